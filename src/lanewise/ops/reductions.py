"""Reductions"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lanewise import ir
from lanewise.ir import DType, Node, dtypes, sizes
from lanewise.ir.dtypes import BOOL, FLOAT64, INT32, INT64
from lanewise.ops import complex_folds
from lanewise.ops.promotion import as_node, checked_dtype, common, inexact, number_node, widened
from lanewise.ops.record import Kind, Out, Tensor, operator
from lanewise.ops.requirements import require_equal
from lanewise.ops.rows import count, deviations, extent, over_rows, squared_modulus
from lanewise.ops.shapes import Axes, checked_axes


def _operand(name: str, x: Tensor, axis: Axes) -> tuple[Node, tuple[int, ...]]:
    x = as_node(name, x)
    # NumPy lets a scalar be reduced along its first or last axis.
    return x, () if not x.shape and axis in (0, -1) else checked_axes(name, axis, x.shape)


def _filled_operand(name: str, x: Tensor, axis: Axes) -> tuple[Node, tuple[int, ...]]:
    """As `_operand`, for a reduction that has no identity, and so needs an element in each row."""
    x, axes = _operand(name, x, axis)
    for size in (x.shape[k] for k in axes):
        if not sizes.provably_le(1, size):
            message = f"{name}: zero-size array to reduction operation which has no identity (axes {axes} of {x.shape})"
            require_equal(sizes.minimum(size, 1), 1, message)
    return x, axes


@functools.cache
def _total_type(function: Callable[..., Any], dtype: DType) -> DType:
    return checked_dtype(function.__name__, function(np.zeros(1, dtype)).dtype)


@operator(Kind.REDUCTION, numpy=np.sum, types=dtypes.ALL)
def sum(
    x: Tensor, axis: Axes = None, keepdims: bool = False, *, dtype: DTypeLike | None = None, out: Out = None
) -> Node:
    """The sum. Bool and integers are summed in 64 bits; 16-bit floats in float32, and rounded once."""
    x, axes = _operand("sum", x, axis)
    x = ir.cast(x, _total_type(np.sum, x.dtype) if dtype is None else checked_dtype("sum", dtype))
    return ir.reduce("or" if x.dtype == BOOL else "add", x, axes, keepdims)


@operator(Kind.REDUCTION, numpy=np.prod, types=dtypes.ALL)
def prod(
    x: Tensor, axis: Axes = None, keepdims: bool = False, *, dtype: DTypeLike | None = None, out: Out = None
) -> Node:
    """The product, in the type that `sum` gives. Of over four real floats, only the result overflows or underflows."""
    x, axes = _operand("prod", x, axis)
    x = ir.cast(x, _total_type(np.prod, x.dtype) if dtype is None else checked_dtype("prod", dtype))
    if dtypes.is_complex(x.dtype):
        return complex_folds.product(x, axes, keepdims)
    return ir.reduce("and" if x.dtype == BOOL else "multiply", x, axes, keepdims)


@operator(Kind.REDUCTION, numpy=np.mean, types=dtypes.ALL)
def mean(
    x: Tensor, axis: Axes = None, keepdims: bool = False, *, dtype: DTypeLike | None = None, out: Out = None
) -> Node:
    """The mean: float64 for bool and integers, and NaN of nothing."""
    x = as_node("mean", x)
    axes = checked_axes("mean", axis, x.shape)
    result = inexact(x.dtype) if dtype is None else checked_dtype("mean", dtype)
    x = widened(ir.cast(x, result))
    total = ir.cast(sum.build(x, axis=axes, keepdims=keepdims, dtype=x.dtype), inexact(x.dtype))
    return ir.cast(total / count(x, axes, total.dtype), result)


def _variance(
    name: str, x: Tensor, axis: Axes, keepdims: bool, ddof: float, dtype: DTypeLike | None
) -> tuple[Node, DType]:
    """The variance in at least float32, and the type to round it to."""
    x = as_node(name, x)
    axes = checked_axes(name, axis, x.shape)
    result = dtypes.part_of(inexact(x.dtype)) if dtype is None else checked_dtype(name, dtype)
    if not dtypes.is_float(result):
        raise TypeError(f"{name}: dtype must be a float type, not {result}")
    centred = deviations(widened(ir.cast(x, common(result, complex) if dtypes.is_complex(x.dtype) else result)), axes)
    freedom = ir.maximum(count(x, axes, FLOAT64) - number_node(ddof, FLOAT64), 0)
    total = ir.reduce("add", squared_modulus(centred), axes, keepdims)
    return total / ir.cast(freedom, total.dtype), result


@operator(Kind.REDUCTION, numpy=np.var, types=dtypes.ALL)
def var(
    x: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
    out: Out = None,
) -> Node:
    """The sum of squared deviations from the mean, over `count - ddof`. Two passes, so nothing cancels."""
    return ir.cast(*_variance("var", x, axis, keepdims, ddof, dtype))


@operator(Kind.REDUCTION, numpy=np.std, types=dtypes.ALL)
def std(
    x: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
    out: Out = None,
) -> Node:
    """The square root of `var`."""
    variance, result = _variance("std", x, axis, keepdims, ddof, dtype)
    return ir.cast(ir.sqrt(variance), result)


@operator(Kind.REDUCTION, numpy=(np.max, np.amax), types=dtypes.ALL)
def max(x: Tensor, axis: Axes = None, keepdims: bool = False, *, out: Out = None) -> Node:
    """The greatest element, or NaN if there is one. Of nothing, it raises ValueError."""
    return _extreme("maximum", *_filled_operand("max", x, axis), keepdims)


@operator(Kind.REDUCTION, numpy=(np.min, np.amin), types=dtypes.ALL)
def min(x: Tensor, axis: Axes = None, keepdims: bool = False, *, out: Out = None) -> Node:
    """The least element, or NaN if there is one. Of nothing, it raises ValueError."""
    return _extreme("minimum", *_filled_operand("min", x, axis), keepdims)


def _extreme(fold: str, x: Node, axes: tuple[int, ...], keepdims: bool) -> Node:
    if not dtypes.is_complex(x.dtype):
        return ir.reduce(fold, x, axes, keepdims)
    first = over_rows(_first_position(fold, x, axes, True), x)
    return complex_folds.picked(x, ir.equal(_positions(x, axes), first), axes, keepdims)


def _positions(x: Node, axes: tuple[int, ...]) -> Node:
    """Each element's position in its row."""
    row = tuple(size if k in axes else 1 for k, size in enumerate(x.shape))
    return ir.broadcast_to(ir.reshape(ir.iota(extent(x, axes)), row), x.shape)


def _first_extreme(name: str, fold: str, x: Tensor, axis: int | None, keepdims: bool) -> Node:
    return _first_position(fold, *_filled_operand(name, x, axis), keepdims)


def _first_position(fold: str, x: Node, axes: tuple[int, ...], keepdims: bool) -> Node:
    """The least position that holds the extreme: two plain reductions, which fuse."""
    x, length = widened(x), extent(x, axes)
    if dtypes.is_complex(x.dtype):
        is_extreme = complex_folds.is_extreme(fold, x, axes)
    else:
        is_extreme = ir.equal(x, over_rows(ir.reduce(fold, x, axes, keepdims=True), x))
    if x.dtype.kind == "f":
        is_extreme = is_extreme | ir.isnan(x)
    narrow = INT32 if x.dtype.itemsize < 8 and sizes.provably_le(length, np.iinfo(INT32).max) else INT64
    candidates = ir.where(is_extreme, ir.cast(_positions(x, axes), narrow), np.iinfo(narrow).max)
    return ir.cast(ir.reduce("minimum", candidates, axes, keepdims), INT64)


@operator(Kind.REDUCTION, numpy=np.argmax, types=dtypes.ALL)
def argmax(x: Tensor, axis: int | None = None, keepdims: bool = False, *, out: Out = None) -> Node:
    """The position of the first greatest element, or of the first NaN. With no axis, it is in the flattened array."""
    return _first_extreme("argmax", "maximum", x, axis, keepdims)


@operator(Kind.REDUCTION, numpy=np.argmin, types=dtypes.ALL)
def argmin(x: Tensor, axis: int | None = None, keepdims: bool = False, *, out: Out = None) -> Node:
    """The position of the first least element, or of the first NaN. With no axis, it is in the flattened array."""
    return _first_extreme("argmin", "minimum", x, axis, keepdims)


@operator(Kind.REDUCTION, numpy=np.any, types=dtypes.ALL)
def any(x: Tensor, axis: Axes = None, keepdims: bool = False, *, out: Out = None) -> Node:
    """Whether some element is not zero."""
    x, axes = _operand("any", x, axis)
    return ir.reduce("or", ir.cast(x, BOOL), axes, keepdims)


@operator(Kind.REDUCTION, numpy=np.all, types=dtypes.ALL)
def all(x: Tensor, axis: Axes = None, keepdims: bool = False, *, out: Out = None) -> Node:
    """Whether no element is zero."""
    x, axes = _operand("all", x, axis)
    return ir.reduce("and", ir.cast(x, BOOL), axes, keepdims)


@operator(Kind.REDUCTION, reference=lambda x, **options: np.all(x == 0, **options), types=dtypes.ALL)
def all_zeros(x: Tensor, axis: Axes = None, keepdims: bool = False, *, out: Out = None) -> Node:
    """Whether every element is exactly zero, of either sign."""
    x, axes = _operand("all_zeros", x, axis)
    return ~ir.reduce("or", ir.cast(x, BOOL), axes, keepdims)
