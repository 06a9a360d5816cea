"""The table of pullbacks for the calls that NumPy runs, and those of sorts. They are NumPy code, so they nest.

Each takes the `Back` and then the call's own arguments, and gives the cotangent of one of those. That may still have
axes to be summed, where the argument was broadcast.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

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
"""By the function, or by the name of one of SciPy's."""
SPARSE_PRODUCT = "a sparse product"
BY_NUMPY = "NumPy runs it on the way back"


def is_sparse_product(function: object, args: Sequence[object]) -> bool:
    has_matrix = any(isinstance(each, Held) and each._kind.__module__.startswith("scipy.sparse") for each in args)
    is_its_own = isinstance(function, Held) or package_of(function) in ("scipy", "_operator")
    return has_matrix and is_its_own and name_of(function).rpartition(".")[2] in ("matmul", "mul", "dot")


def rule_for(function: object, args: Sequence[object]) -> Rule | None:
    if is_sparse_product(function, args):
        return _RULES[SPARSE_PRODUCT]
    if not isinstance(function, Hashable) or isinstance(function, Held):
        return None
    return _RULES.get(
        f"{function.__module__.split('.')[1]}.{name_of(function)}"
        if package_of(function) == "scipy" and "." in function.__module__
        else function
    )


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
    result, along = back.trace.call(np.zeros, cotangent.shape, cotangent.dtype), -1 if axis is None else axis
    np.put_along_axis(result, np.argsort(a, axis, kind="stable"), cotangent, along)
    return result.reshape(a.shape)
