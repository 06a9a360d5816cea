"""The table of pullbacks for the calls that NumPy runs, and those of sorts. They are NumPy code, so they nest.

Each takes the `Back` and then the call's own arguments, and gives the cotangent of one of those. That may still have
axes to be summed, where the argument was broadcast.
"""

import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lanewise import ir
from lanewise.array.dispatch import Dispatch
from lanewise.array.registry import name_of
from lanewise.array.stand_in import Held
from lanewise.capture.ownership import package_of


class Back(NamedTuple):
    trace: Dispatch
    cotangent: Any
    result: Any
    output: int
    """Which of the call's results those belong to."""
    position: int
    """Of the argument whose cotangent is wanted."""


Rule: TypeAlias = Callable[..., Any]
_RULES: dict[object, Rule] = {}
"""By `key_of` the function."""
SPARSE_PRODUCT, SPARSE_SOLVE = "a sparse product", "sparse.spsolve"
BY_NUMPY = "NumPy runs it on the way back"


def is_sparse(value: object) -> bool:
    return isinstance(value, Held) and value._kind.__module__.startswith("scipy.sparse")


def key_of(function: Any, args: Sequence[object] = ()) -> object:
    """The function itself, or a name such as "linalg.solve" for one of SciPy's, which is never imported here."""
    is_its_own = isinstance(function, Held) or package_of(function) in ("scipy", "_operator")
    if is_its_own and any(map(is_sparse, args)) and name_of(function).rpartition(".")[2] in ("matmul", "mul", "dot"):
        return SPARSE_PRODUCT
    if isinstance(function, Held) or not isinstance(function, Hashable):
        return None
    if isinstance(function, np.ufunc):
        is_special = getattr(scipy("special"), function.__name__, None) is function
        return f"special.{function.__name__}" if is_special else function
    module = str(getattr(function, "__module__", "")).split(".")
    return f"{module[1]}.{name_of(function)}" if module[0] == "scipy" and module[1:] else function


def scipy(name: str) -> Any:
    """A part of SciPy, if the program has imported it."""
    return sys.modules.get(f"scipy.{name}")


def rule_for(key: object) -> Rule | None:
    return _RULES.get(key)


def pulls_back(*functions: object) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(functions, rule))
        return rule

    return register


def conjugate(x: Any) -> Any:
    return x.conj() if x.dtype.kind == "c" else x


def adjoint(x: Any) -> Any:
    return conjugate(x).mT


def as_arrays(back: Back, *values: object) -> list[Any]:
    return [back.trace.call(np.asarray, each) for each in values]


# Sorts


@pulls_back(np.sort)
def _sort(back: Back, a: Any, axis: Any = -1, kind: object = None, *, stable: object = None) -> Any:
    return _unsorted(back, a, axis, back.cotangent)


@pulls_back(np.partition)
def _partition(back: Back, a: Any, kth: object, axis: Any = -1) -> Any:
    along = -1 if axis is None else axis
    return _unsorted(back, a, axis, np.take_along_axis(back.cotangent, np.argsort(back.result, along), along))


def _unsorted(back: Back, a: Any, axis: Any, cotangent: Any) -> Any:
    """A scatter of nodes, since `put_along_axis` would end the kernel to check its indices."""
    trace, values = back.trace, back.trace.read(cotangent)
    indices = [ir.coordinate(values.shape, k) for k in range(values.ndim)]
    indices[0 if axis is None else trace.known(axis)] = trace.read(np.argsort(a, axis, kind="stable"))
    return trace.new(ir.scatter(ir.empty(values.shape, values.dtype), values, indices)).reshape(a.shape)
