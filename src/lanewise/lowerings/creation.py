"""New arrays. They are lazy, so that what is written into them later fuses."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import holds_lazy, leaves
from lanewise.array.placement import RAW, supported
from lanewise.array.registry import Lowering, Numbers, Unsupported, lowers
from lanewise.array.stand_in import StandIn, Symbol, type_of
from lanewise.array.tracer import Trace
from lanewise.ir import Array
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64
from lanewise.lowerings import borrowed
from lanewise.lowerings.arguments import OrderName, Result, ShapeLike, as_array, order_in, require_cpu, require_lazy
from lanewise.lowerings.choices import copyto

_FEWEST_RECORDED = 4096
"""Elements. NumPy makes a smaller array while tracing, and does all the work that follows from it alone."""
_LEAST_SPARSE = 1 << 29
"""Bytes. NumPy's zeros take memory only where they are written, and a program with so many may depend on that."""
_TOO_MANY = 1 << 60
"""Elements of int64, whose bytes no array can count. NumPy raises the error."""
_EXACT_COUNTERS = (INT32, INT64, FLOAT32, FLOAT64)


@lowers(np.linspace, numbers=Numbers.FLOATS)
def linspace(trace: Trace, start: ArrayLike, stop: ArrayLike, *args: object, **kwargs: object) -> object:
    require_lazy(start, stop)
    start, stop = (x if type_of(x) in (int, float) else as_array(trace, x) for x in (start, stop))
    return borrowed.run(np.linspace, start, stop, *args, **kwargs)


def _shaped_as(trace: Trace, model: Array, fill: ArrayLike | None = None) -> Result:
    """`model` is NumPy's own empty result. The memory of a large one is never touched."""
    if type(model) is not np.ndarray:
        raise Unsupported(f"{type(model).__name__} has a meaning of its own")
    dtype = supported(model.dtype)
    if model.size < _FEWEST_RECORDED and not any(
        not x._storage.is_host for x in leaves(fill) if isinstance(x, LazyArray)
    ):
        if any(isinstance(x, StandIn) for x in leaves(fill)):
            raise Unsupported("it is small, and follows from numbers alone")
        np.copyto(model, 0 if fill is None else fill, "unsafe")
        return trace.constant(model)
    result = trace.new(ir.empty(model.shape, dtype), order_in(model), dtype=model.dtype)
    if fill is not None:
        copyto(trace, result, fill, "unsafe")
    return result


def _filled(
    fill: int | None,
    trace: Trace,
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: Literal["C", "F"] = "C",
    *,
    device: Literal["cpu"] | None = None,
) -> Result:
    model = np.empty(shape, dtype, order, device=device)
    if fill == 0 and model.nbytes >= _LEAST_SPARSE and model.dtype in RAW:
        raise Unsupported("it is very large")
    return _shaped_as(trace, model, fill)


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
    model = trace.call(np.asarray, a).dummy() if holds_lazy(a) else a
    if not isinstance(model, np.ndarray | np.generic | list | tuple):
        raise Unsupported(f"{type(a).__name__} is not an array")
    model = np.empty_like(model, dtype, order, subok, trace.known(shape), device=device)
    if model.size < _FEWEST_RECORDED and type(fill) is Symbol:
        small: Result = trace.fall_back(np.full_like, (trace.constant(model), fill), None, is_steady=True)
        return small
    return _shaped_as(trace, model, fill)


_MAKERS: list[tuple[int | None, Callable[..., Any], Callable[..., Any]]] = [
    (None, np.empty, np.empty_like),
    (0, np.zeros, np.zeros_like),
    (1, np.ones, np.ones_like),
]
for _fill, _by_shape, _by_example in _MAKERS:
    lowers(_by_shape, creates=True)(functools.partial(_filled, _fill))
    lowers(_by_example, elementwise=True)(functools.partial(_filled_like, _fill))


@lowers(np.full, numbers=Numbers.FLOATS, creates=True)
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
    return _shaped_as(trace, np.empty(shape, value.dtype if dtype is None else dtype, order, device=device), value)


@lowers(np.full_like, elementwise=True)
def full_like(trace: Trace, a: ArrayLike, fill_value: ArrayLike, *args: object, **kwargs: object) -> object:
    if fill_value is None:
        raise Unsupported("None is not a number")
    return trace.lower(Lowering(functools.partial(_filled_like, fill_value)), (a, *args), kwargs)


@lowers(np.arange, numbers=Numbers.FLOATS, creates=True)
def arange(
    trace: Trace, *bounds: Any, dtype: DTypeLike | None = None, device: Literal["cpu"] | None = None, **named: object
) -> Result:
    """A long count from 0 takes no memory, and as an index it is known to be in range."""
    require_cpu(device)
    is_count = not named and len(bounds) == 1 and type(bounds[0]) is int and _FEWEST_RECORDED <= bounds[0] < _TOO_MANY
    if is_count and (dtype is None or (np.dtype(dtype) in _EXACT_COUNTERS and bounds[0] <= 2**24)):
        dtype = INT64 if dtype is None else np.dtype(dtype)
        return trace.new(ir.cast(ir.iota(bounds[0]), supported(dtype)), dtype=dtype)
    raise Unsupported("it is no long count")


@lowers(np.indices, creates=True)
def indices(trace: Trace, dimensions: Sequence[int], dtype: DTypeLike | None = int, sparse: bool = False) -> object:
    return borrowed.run(np.indices, dimensions, dtype, sparse)
