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
from lanewise.array.registry import Body, name_of
from lanewise.array.stand_in import Held
from lanewise.capture.ownership import package_of
from lanewise.ir import Array


class Back(NamedTuple):
    """What a pullback is given besides the call's arguments."""

    trace: Dispatch
    cotangent: Array
    result: Array
    output: int
    """Which of the call's results those belong to."""
    position: int
    """The position of the argument whose cotangent is wanted."""


Rule: TypeAlias = Callable[..., object]
_RULES: dict[object, Rule] = {}
"""The pullbacks, by the `key_of` each function."""
SPARSE_PRODUCT, SPARSE_SOLVE = "a sparse product", "sparse.spsolve"
BY_NUMPY = "NumPy runs it in the backward pass"


def is_sparse(value: object) -> bool:
    return isinstance(value, Held) and value._kind.__module__.startswith("scipy.sparse")


def key_of(function: object, args: Sequence[object] = ()) -> object:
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


def pulls_back(*functions: object) -> Callable[[Body], Body]:
    """Declares the pullback of these functions, or of those with these keys."""

    def register(rule: Body) -> Body:
        _RULES.update(dict.fromkeys(functions, rule))
        return rule

    return register


def conjugate(x: Array) -> Array:
    return x.conj() if x.dtype.kind == "c" else x


def adjoint(x: Array) -> Array:
    """The conjugate transpose."""
    return conjugate(x).mT


def as_arrays(back: Back, *values: object) -> list[Array]:
    return [back.trace.call(np.asarray, each) for each in values]


# Sorts


@pulls_back(np.sort)
def _sort(back: Back, a: Array, axis: int | None = -1, kind: object = None, *, stable: object = None) -> object:
    return _unsorted(back, a, axis, back.cotangent)


@pulls_back(np.partition)
def _partition(back: Back, a: Array, kth: object, axis: int | None = -1) -> object:
    along = -1 if axis is None else axis
    return _unsorted(back, a, axis, np.take_along_axis(back.cotangent, np.argsort(back.result, along), along))


def _unsorted(back: Back, a: Array, axis: int | None, cotangent: Array) -> object:
    """Moves the cotangent of a sorted array back to where its elements came from.

    It is a scatter of nodes, since `put_along_axis` would end the kernel to check its indices.
    """
    trace, values = back.trace, back.trace.read(cotangent)
    indices = [ir.coordinate(values.shape, k) for k in range(values.ndim)]
    indices[0 if axis is None else trace.known(axis)] = trace.read(np.argsort(a, axis, kind="stable"))
    return trace.new(ir.scatter(ir.empty(values.shape, values.dtype), values, indices)).reshape(a.shape)
