"""The types that operands are brought to. NumPy is asked; its rules are not restated here."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from lanewise import ir
from lanewise.ir import DType, Node, dtypes
from lanewise.ir.dtypes import BOOL, FLOAT32, FLOAT64

Given: TypeAlias = DType | type[int] | type[float] | type[complex]
"""An operand's dtype, or the class of a Python number, which gives way to the other operands' types."""
Rule: TypeAlias = np.ufunc | Callable[..., DType]
"""A ufunc to promote as, or a function from what is given to one type for all operands."""

NUMBERS = dtypes.INTEGERS + dtypes.FLOATS
BITS = (BOOL, *dtypes.INTEGERS)
_SUPPORTED = frozenset(dtypes.ALL)


class Varying:
    """A number that changes from call to call. Its `__class__` is the number's."""

    __slots__ = ()

    def node(self, dtype: DType) -> Node:
        """The number as a parameter of this type."""
        raise NotImplementedError

    def satisfies(self, test: Callable[..., bool], *args: object) -> bool:
        """`test(number, *args)`. The graph then serves only the numbers that give the same answer."""
        raise NotImplementedError

    def fits(self, dtype: DType) -> bool:
        """Whether this integer is in the range of an integer dtype. The answer is guarded as in `satisfies`."""
        limits = np.iinfo(dtype)
        return self.satisfies(range(limits.min, limits.max + 1).__contains__)

    def value(self) -> Any:
        """The number itself. The graph then serves no other."""
        raise NotImplementedError


def inside_or_fixed(operand: Any, dtype: DType) -> Any:
    """The operand, but the very number for a changing Python integer that lies outside the range of `dtype`.

    It is for the operators that treat such an integer in their own way.
    """
    if isinstance(operand, Varying) and isinstance(operand, int) and dtype.kind in "iu":
        return operand if operand.fits(dtype) else operand.value()
    return operand


def given(name: str, operand: Any) -> Given:
    """The operand's type, as promotion takes it. `name` is the operator's, for errors."""
    kind = operand.__class__
    if kind is Node:
        dtype: DType = operand.dtype
        return dtype
    if kind is float or kind is int or kind is complex:
        weak: Given = kind
        return weak
    if not isinstance(operand, int | float | complex | np.generic):
        raise TypeError(f"{name}: an operand must be an array or a number, not {kind.__name__}")
    return checked_dtype(name, kind if isinstance(operand, Varying) else np.asarray(operand).dtype)


def checked_dtype(name: str, dtype: Any) -> DType:
    found: DType = np.dtype(dtype)
    if found not in _SUPPORTED:
        raise TypeError(f"{name} does not take {found}")
    # `longlong` equals `int64` but has a scalar class of its own.
    return dtypes.ALL[dtypes.ALL.index(found)]


def common(*kinds: Given) -> DType:
    """The type that holds them all."""
    return np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))


def floating(*kinds: Given) -> DType:
    """The common type for an operator on floats. A Python integer counts as a float, an array of integers does not."""
    return common(float, *kinds) if all(isinstance(kind, type) for kind in kinds) else common(*kinds)


def inexact(*kinds: Given) -> DType:
    """The common type, with float64 for integers, as most of SciPy and NumPy's `mean` take them."""
    dtype = common(*kinds)
    return FLOAT64 if dtype.kind in "biu" else dtype


def converted(name: str, operand: Any, dtype: DType) -> Node:
    if type(operand) is Node:
        return ir.cast(operand, dtype)
    try:
        return number_node(operand, dtype)
    except OverflowError:
        raise OverflowError(f"{name}: Python integer {operand} out of bounds for {dtype}") from None


def as_node(name: str, operand: Any) -> Node:
    return operand if type(operand) is Node else converted(name, operand, common(given(name, operand)))


def widened(x: Node) -> Node:
    """A 16-bit float as float32."""
    return ir.cast(x, FLOAT32) if dtypes.is_half(x.dtype) else x


def option(value: float, like: Node) -> Node:
    """A user's coefficient, in the type of the node that it meets."""
    return number_node(value, like.dtype)


def number_node(value: Any, dtype: DType) -> Node:
    return value.node(dtype) if isinstance(value, Varying) else ir.parameter(value, dtype)
