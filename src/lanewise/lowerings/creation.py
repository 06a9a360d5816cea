"""New arrays. They are lazy, so that what is written into them later fuses."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lanewise import ir
from lanewise.array.layout import dense, has_names, window
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import holds_lazy, leaves, mapped
from lanewise.array.placement import RAW, supported
from lanewise.array.registry import Lowering, Numbers, Unsupported, lowers
from lanewise.array.stand_in import StandIn, type_of
from lanewise.array.tracer import Trace
from lanewise.array.views import shape_from
from lanewise.ir import Array
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64
from lanewise.ir.guarded import Guarded
from lanewise.lowerings import borrowed
from lanewise.lowerings.arguments import (
    OrderName,
    Result,
    ShapeLike,
    as_array,
    order_in,
    require_cpu,
    require_lazy,
    tiny,
)
from lanewise.lowerings.choices import copyto

_FEWEST_RECORDED = 4096
"""In elements. NumPy makes a smaller array while tracing, and does all the work that follows from it alone."""
_LEAST_SPARSE = 1 << 29
"""In bytes. NumPy's zeros take memory only where they are written, and a program with so many may depend on that."""
_TOO_MANY = 1 << 60
"""No array can count the bytes of so many elements of int64. NumPy raises the error."""
_EXACT_COUNTERS = (INT32, INT64, FLOAT32, FLOAT64)


@lowers(np.linspace)
def linspace(trace: Trace, start: ArrayLike, stop: ArrayLike, *args: object, **kwargs: object) -> object:
    require_lazy(start, stop)
    start, stop = (x if type_of(x) in (int, float, complex) else as_array(trace, x) for x in (start, stop))
    return borrowed.run(np.linspace, start, stop, *args, **kwargs)


def _shaped_as(trace: Trace, shape: tuple[int, ...], model: Array, fill: ArrayLike | None = None) -> Result:
    """A new array with this shape, and the dtype and order of `model`, which is NumPy's result for a tiny shape."""
    if type(model) is not np.ndarray or model.ndim != len(shape):
        raise Unsupported("it is no plain array of numbers")
    dtype, layout = supported(model.dtype), dense(shape, model.dtype, order_in(model))
    if layout.nbytes >= _TOO_MANY:
        raise Unsupported("it is too large")
    is_host = all(x._storage.is_host for x in leaves(fill) if isinstance(x, LazyArray))
    is_host &= not any(map(trace.is_active, leaves(fill)))
    is_host &= not (trace.only_collects and any(isinstance(x, StandIn) for x in leaves(fill)))
    if is_host and not has_names(layout) and layout.size < _FEWEST_RECORDED:
        small = window(np.empty(layout.size, model.dtype), layout).copy("K")
        if any(isinstance(x, StandIn) for x in leaves(fill)):
            filled: Result = trace.fall_back(_filled_copy, (trace.constant(small), fill), None, is_steady=True)
            return filled
        np.copyto(small, 0 if fill is None else fill, "unsafe")
        result = trace.constant(small)
        result._storage.is_uniform = fill is not None and not np.ndim(fill)
        return result
    result = trace.new(ir.empty(shape, dtype), order_in(model), dtype=model.dtype)
    if fill is not None:
        copyto(trace, result, fill, "unsafe")
    return _perhaps_small(trace, result) if is_host else result


def _filled_copy(model: Array, fill: ArrayLike) -> Array:
    return np.full_like(model, fill)


def _perhaps_small(trace: Trace, array: LazyArray) -> LazyArray:
    """Lets an array of named size be left to NumPy if it turns out small, as one of fixed size would be."""
    array._storage.host_limit = _FEWEST_RECORDED if has_names(array._layout) and not trace.only_collects else 0
    return array


def _shape(trace: Trace, given: object) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The shape, and a tiny one that NumPy lays out in the same way."""
    shape = shape_from(mapped(trace.plain_integers, trace.sized(given)))
    if shape is None or any(size < 0 for size in shape):
        raise Unsupported("the shape is no plain one")
    return shape, tuple([2 if size > 1 else int(size) for size in shape])


def _filled(
    fill: int | None,
    trace: Trace,
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: Literal["C", "F"] = "C",
    *,
    device: Literal["cpu"] | None = None,
) -> Result:
    shape, small = _shape(trace, shape)
    model = np.empty(small, dtype, order, device=device)
    if (
        fill == 0
        and not trace.only_collects
        and math.prod(shape) * model.itemsize >= _LEAST_SPARSE
        and model.dtype in RAW
    ):
        raise Unsupported("it is very large")
    return _shaped_as(trace, shape, model, fill)


def _filled_like(
    fill: ArrayLike | None,
    trace: Trace,
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: OrderName = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Literal["cpu"] | None = None,
) -> Result:
    if shape is not None and trace.lanes is not None:
        raise Unsupported("shape= is not that of the selection")
    example = trace.call(np.asarray, a) if holds_lazy(a) or isinstance(a, list | tuple) else a
    if not isinstance(example, np.ndarray | np.generic) or type(example) not in (
        LazyArray,
        np.ndarray,
        example.dtype.type,
    ):
        raise Unsupported(f"{type(a).__name__} is not a plain array")
    shape, small = _shape(trace, example.shape if shape is None else shape)
    return _shaped_as(trace, shape, np.empty_like(tiny(example), dtype, order, subok, small, device=device), fill)


_MAKERS: list[tuple[int | None, Callable[..., object], Callable[..., object]]] = [
    (None, np.empty, np.empty_like),
    (0, np.zeros, np.zeros_like),
    (1, np.ones, np.ones_like),
]
for _fill, _by_shape, _by_example in _MAKERS:
    lowers(_by_shape, numbers=Numbers.SIZES, creates=True)(functools.partial(_filled, _fill))
    lowers(_by_example, elementwise=True)(functools.partial(_filled_like, _fill))


@lowers(np.full, numbers=Numbers.ALL, creates=True)
def full(
    trace: Trace,
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: Literal["C", "F"] = "C",
    *,
    device: Literal["cpu"] | None = None,
) -> Result:
    value = as_array(trace, fill_value) if dtype is None or fill_value is None else fill_value
    shape, small = _shape(trace, shape)
    return _shaped_as(
        trace, shape, np.empty(small, value.dtype if dtype is None else dtype, order, device=device), value
    )


@lowers(np.full_like, elementwise=True)
def full_like(trace: Trace, a: ArrayLike, fill_value: ArrayLike, *args: object, **kwargs: object) -> object:
    if fill_value is None:
        raise Unsupported("None is not a number")
    return trace.lower(Lowering(functools.partial(_filled_like, fill_value)), (a, *args), kwargs)


@lowers(np.arange, numbers=Numbers.SIZES, creates=True)
def arange(
    trace: Trace, *bounds: Any, dtype: DTypeLike | None = None, device: Literal["cpu"] | None = None, **named: object
) -> Result:
    """Only a long count from 0 is lowered. It takes no memory, and as an index it is known to be in range."""
    require_cpu(device)
    least = 0 if bounds and type(bounds[0]) is Guarded else _FEWEST_RECORDED
    is_count = not named and len(bounds) == 1 and type_of(bounds[0]) is int and least <= bounds[0] < _TOO_MANY
    if is_count and (dtype is None or (np.dtype(dtype) in _EXACT_COUNTERS and bounds[0] <= 2**24)):
        dtype = INT64 if dtype is None else np.dtype(dtype)
        return _perhaps_small(trace, trace.new(ir.cast(ir.iota(bounds[0]), supported(dtype)), dtype=dtype))
    raise Unsupported("it is no long count")


@lowers(np.indices, numbers=Numbers.SIZES, creates=True)
def indices(trace: Trace, dimensions: Sequence[int], dtype: DTypeLike | None = int, sparse: bool = False) -> object:
    return borrowed.run(np.indices, dimensions, dtype, sparse)
