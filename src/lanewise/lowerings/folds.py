"""Lowers `ufunc.reduce`, `ufunc.accumulate` and `ufunc.reduceat`."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lanewise import ir
from lanewise.array.layout import common_order, geometry, reduced_order
from lanewise.array.lazy import LazyArray
from lanewise.array.placement import supported
from lanewise.array.registry import LOWERINGS, Unsupported, lowers
from lanewise.array.stand_in import Symbol
from lanewise.array.tracer import Trace
from lanewise.ir import Array, DType, Node, dtypes, sizes
from lanewise.ir.dtypes import BOOL, FLOAT32, FLOAT64
from lanewise.ir.tensors import fold_identity
from lanewise.lowerings.arguments import (
    ABSENT,
    Axes,
    Out,
    Result,
    as_element,
    ask,
    has_nothing_to_fuse,
    is_integer,
    order_in,
    packed_array,
    require_real,
    tiny,
    where_mask,
)
from lanewise.lowerings.segments import fold_segments, longest_plain_sum
from lanewise.ops.promotion import number_node
from lanewise.ops.shapes import checked_axes, checked_axis, stretch

_FOLDS: dict[np.ufunc, str] = {
    np.add: "add", np.multiply: "multiply", np.maximum: "maximum", np.minimum: "minimum",
    np.logical_and: "and", np.logical_or: "or", np.logical_xor: "xor",
    np.bitwise_and: "and", np.bitwise_or: "or", np.bitwise_xor: "xor",
}  # fmt: skip
_SKIPPING_NAN: dict[np.ufunc, Any] = {np.fmax: np.nanmax, np.fmin: np.nanmin}
_ON_BOOL = {"add": "or", "multiply": "and"}
_LONG_SEGMENT = 16
_NUMPY_IS_FASTER = "NumPy is faster at long segments that no other work feeds"


@lowers(np.ufunc.reduce)
def reduce(
    trace: Trace,
    ufunc: np.ufunc,
    array: ArrayLike,
    axis: Axes = 0,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: object = False,
    initial: object = ABSENT,
    where: ArrayLike = True,
) -> object:
    name, wants_array = f"{ufunc.__name__}.reduce", out is ...
    out = _target(out)
    array = trace.assembled(array)
    if ufunc in _SKIPPING_NAN and dtype is None and not wants_array:
        options = {"initial": initial, **({} if where is True else {"where": where})}
        return trace.lower(LOWERINGS[_SKIPPING_NAN[ufunc]], (array, axis, out, keepdims), options)
    fold, x, dtype = _prepared(trace, ufunc, array, dtype, out)
    if type(axis) is list or initial is None or keepdims is ABSENT:
        raise Unsupported("Lanewise has no kernel for it with these arguments")
    parts = (initial.real, initial.imag) if isinstance(initial, complex | np.complexfloating) else (initial,)
    if fold == "add" and any(isinstance(x, float | np.floating) and x == 0 and np.signbit(x) for x in parts):
        raise Unsupported("initial= is -0.0, and kernels start a sum from 0.0")
    axes = () if not x.ndim and axis in (0, -1) else checked_axes(name, axis, x.shape)
    if ufunc.identity is None and initial is ABSENT:
        if where is not True:
            raise ValueError(f"{name} has no identity, so to use a where mask one has to specify 'initial'")
        if any(x.shape[axis] == 0 for axis in axes):
            raise ValueError(f"{name}: zero-size array of shape {x.shape} to a reduction which has no identity")
    if where is not True:
        mask = where_mask(trace, where)
        x = ir.where(stretch(name, "where", mask, x.shape), x, fold_identity(fold, x.dtype))
    start = None
    if type(initial) is Symbol and is_integer(initial):
        start = ir.cast(as_element(trace, initial, supported(dtype)), x.dtype)
    elif initial is not ABSENT:
        is_parameter = type(initial) is Symbol and dtype.kind in "fc" and (initial._kind, dtype.kind) != (complex, "f")
        number = initial if is_parameter else np.array([trace.known(initial)], dtype).item()
        start = ir.cast(number_node(number, supported(dtype)), x.dtype)
    if start is not None and fold == "multiply" and dtypes.is_float(x.dtype) and axes and 0 not in x.shape:
        # It joins the first factor, as in NumPy: the product of the others alone may be out of range.
        is_first = functools.reduce(Node.__and__, (ir.equal(ir.coordinate(x.shape, axis), 0) for axis in axes))
        x, start = ir.where(is_first, start * x, x), None
    result = ir.reduce(fold, x, axes, bool(keepdims)) if axes else x
    if start is not None:
        result = ir.primitive(fold, start, result)
    result = ir.cast(result, supported(dtype))
    order = reduced_order(array, axes, bool(keepdims), where) if result.ndim > 1 else None
    if wants_array:
        return trace.new(result, order, dtype=dtype)
    return trace.deliver(name, result, out, order, "unsafe", dtype)


@lowers(np.ufunc.accumulate)
def accumulate(
    trace: Trace,
    ufunc: np.ufunc,
    array: ArrayLike,
    axis: int | tuple[int, ...] | None = 0,
    dtype: DTypeLike | None = None,
    out: Out = None,
) -> object:
    name, out = f"{ufunc.__name__}.accumulate", _target(out)
    array = trace.assembled(array)
    if ufunc in _SKIPPING_NAN and dtype is None and out is None and isinstance(array, LazyArray) and type(axis) is int:
        return _running_extreme_of_numbers(ufunc, array, axis)
    fold, x, dtype = _prepared(trace, ufunc, array, dtype, out)
    if not x.ndim or axis is None or isinstance(axis, tuple):
        raise Unsupported("Lanewise has no kernel for it with these arguments")
    if dtypes.is_half(dtype) and fold in _ON_BOOL:
        raise Unsupported(f"each step would have to round to {dtype}")
    result = ir.cast(ir.scan(fold, x, checked_axis(name, axis, x.shape)), supported(dtype))
    return trace.deliver(name, result, out, common_order(array), "unsafe", dtype)


@lowers(np.ufunc.reduceat)
def reduceat(
    trace: Trace,
    ufunc: np.ufunc,
    array: ArrayLike,
    indices: ArrayLike,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    out: Out = None,
) -> object:
    name, out = f"{ufunc.__name__}.reduceat", _target(out)
    array, starts = (packed_array(trace, each) for each in (array, indices))
    if starts.ndim != 1 or not starts.size or starts.dtype.kind not in "iu" or not array.size or type(axis) is not int:
        raise Unsupported("the indices are no list of integers, or the array is empty")
    model = ask(ufunc.reduceat, tiny(array), tiny(starts), axis, dtype)
    axis, starts = checked_axis(name, axis, array.shape), starts.astype(np.intp)
    fold, x, dtype = _prepared(trace, ufunc, array, dtype, out)
    if x.dtype.kind == "c" or (fold == "multiply" and x.dtype.kind == "f"):
        raise Unsupported(f"Lanewise has no kernel for it on {dtype}")
    is_alone = has_nothing_to_fuse(trace, array) and axis == x.ndim - 1 and x.dtype == supported(array.dtype)
    if is_alone and array.shape[axis] >= _LONG_SEGMENT * starts.size:
        raise Unsupported(_NUMPY_IS_FASTER)
    is_careful = _check_starts(trace, array.shape, starts, axis, fold == "add" and x.dtype == FLOAT64)
    if is_alone and is_careful:
        raise Unsupported(_NUMPY_IS_FASTER)
    result = ir.cast(fold_segments(fold, x, trace.read(starts), axis, is_careful), supported(dtype))
    return trace.deliver(name, result, out, order_in(model), "unsafe", dtype)


def _target(out: Out) -> Array | None:
    return None if out is ... else out[0] if isinstance(out, tuple) else out


def _check_starts(trace: Trace, shape: tuple[int, ...], starts: Array, axis: int, is_float64_sum: bool) -> bool:
    """Declines starts that are out of range or order. Gives whether a sum may be too long to be taken plainly.

    Where neither is so, it takes one test of data.
    """
    length, steps = shape[axis], starts[1:] - starts[:-1]
    is_wrong = (starts[0] < 0) | (starts[-1] >= length) | (starts[1:] < starts[:-1]).any()
    may_be_long = is_float64_sum and not sizes.provably_le(length, most := longest_plain_sum(shape, starts.size, axis))
    if may_be_long and not trace.only_collects and not (is_wrong | (starts[-1] < length - most) | (steps > most).any()):
        return False
    if is_wrong:
        raise Unsupported("the indices are out of range, or not in order")
    return may_be_long


def _running_extreme_of_numbers(ufunc: np.ufunc, array: LazyArray, axis: int) -> Result:
    """`fmax.accumulate` or `fmin.accumulate`, which skip NaN."""
    extreme, loser = (np.maximum, -np.inf) if ufunc is np.fmax else (np.minimum, np.inf)
    if supported(array.dtype).kind in "biu":
        return extreme.accumulate(array, axis)
    require_real(array)
    missing = np.isnan(array)
    running = extreme.accumulate(np.where(missing, array.dtype.type(loser), array), axis)
    return np.where(np.logical_and.accumulate(missing, axis), array, running)


def fold_of(ufunc: np.ufunc, dtype: DType) -> str:
    """The primitive that does the ufunc's work in this type."""
    if ufunc not in _FOLDS:
        raise Unsupported("Lanewise has no kernel for it")
    if dtypes.is_complex(dtype) and ufunc is not np.add:
        raise Unsupported("Lanewise has no kernel for it on complex numbers")
    return _ON_BOOL.get(_FOLDS[ufunc], _FOLDS[ufunc]) if dtype == BOOL else _FOLDS[ufunc]


def _prepared(trace: Trace, ufunc: np.ufunc, array: ArrayLike, dtype: Any, out: Out) -> tuple[str, Node, DType]:
    """The primitive, the operand in the type to fold in, and the result's type."""
    if ufunc not in _FOLDS:
        raise Unsupported("Lanewise has no kernel for it")
    x = trace.read(array)
    kinds = (getattr(out, "dtype", None), geometry(array).dtype, None)
    try:
        signature = (dtype, None, None)
        found = ufunc.resolve_dtypes(kinds, signature=signature, casting="unsafe", reduction=True)[0]
    except TypeError as error:
        raise Unsupported(str(error)) from None
    trace.check_cast(x.dtype, found)
    x = ir.cast(x, supported(found))
    return fold_of(ufunc, found), ir.cast(x, FLOAT32) if dtypes.is_half(found) else x, found
