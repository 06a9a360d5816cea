"""Lowers the histograms whose bins are even."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lanewise import ir
from lanewise.array.layout import Order, common_order
from lanewise.array.lazy import LazyArray
from lanewise.array.placement import supported
from lanewise.array.registry import Numbers, Unsupported, lowers
from lanewise.array.tracer import Trace
from lanewise.ir import Array, DType, Node
from lanewise.ir.dtypes import FLOAT64, INT64
from lanewise.lowerings.arguments import is_integer, known, packed_array, require_lazy
from lanewise.lowerings.bins import Bins, bins_of
from lanewise.lowerings.scatters import binned, samples

_MOST_CELLS = 1 << 31


@lowers(np.histogram, numbers=Numbers.ALL)
def histogram(
    trace: Trace, a: ArrayLike, bins: Any = 10, range: Any = None, density: object = None, weights: Any = None
) -> tuple[Any, Any]:
    require_lazy(a, weights)
    (x, weights), mask = samples(trace, a, weights)
    is_counted = is_integer(bins)
    if weights is not None and (weights.shape != x.shape or weights.dtype.kind not in "iuf" or not is_counted):
        raise Unsupported("the weights are no numbers in the samples' shape, or the edges are listed")
    x, is_density = _lazy(trace, x), bool(known(trace, density, "density"))
    order = common_order(x)
    x, weights, mask = (_transposed(each, order) for each in (x, weights, mask))
    found = bins_of(trace, x, bins, range, mask, is_typed=True)
    if range is not None or not is_counted:
        first, last = (range[0], range[1]) if is_counted else (found.first, found.last)
        is_inside = (x >= first) & (x <= last)
        mask = is_inside if mask is None else mask & is_inside

    dtype = INT64 if weights is None else weights.dtype
    index, terms = found.locate(trace, x), _terms(trace, weights, FLOAT64 if dtype.kind == "f" else INT64)
    sums = binned(index, terms, found.size, None if mask is None else trace.read(mask))
    counts: Any = trace.new(ir.cast(sums, supported(dtype)), dtype=dtype)
    return counts / np.diff(found.edges).astype(float) / counts.sum() if is_density else counts, found.edges


@lowers(np.histogramdd, numbers=Numbers.ALL)
def histogramdd(
    trace: Trace, sample: Any, bins: Any = 10, range: Any = None, density: object = None, weights: Any = None
) -> tuple[Any, list[Any]]:
    require_lazy(sample, weights)
    if type(sample) in (list, tuple):
        columns = list(sample)
    else:
        table = packed_array(trace, sample)
        columns = list(np.unstack(table, axis=1)) if table.ndim == 2 else [table]
    (*columns, weights), mask = samples(trace, *columns, weights)
    rank, is_density = len(columns), bool(known(trace, density, "density"))
    bins = [bins] * rank if is_integer(bins) else _items(bins)
    ranges = [None] * rank if range is None else _items(range)
    shapes = [each.shape for each in (*columns, weights) if each is not None]
    if not rank or len(shapes[0]) != 1 or shapes.count(shapes[0]) < len(shapes) or not len(bins) == len(ranges) == rank:
        raise Unsupported("the samples, weights, bins and ranges do not fit together")
    if weights is not None and weights.dtype.kind not in "biuf":
        raise Unsupported(f"the weights are of {weights.dtype}")
    common = np.result_type(*(each.dtype for each in columns))
    columns = [_lazy(trace, each).astype(common) for each in columns]
    axes = [bins_of(trace, *each, mask, is_typed=False) for each in zip(columns, bins, ranges, strict=True)]

    shape = tuple([axis.size + 2 for axis in axes])
    if math.prod(shape) > _MOST_CELLS:
        raise Unsupported("there are too many bins")
    index = ir.constant(0, INT64)
    for x, axis in zip(columns, axes, strict=True):
        index = index * ir.size_value(axis.size + 2) + _with_outliers(trace, axis, x)
    sums = binned(index, _terms(trace, weights, FLOAT64), math.prod(shape), None if mask is None else trace.read(mask))
    counts: Any = trace.new(ir.reshape(sums, shape))[(slice(1, -1),) * rank]
    if is_density:
        total = counts.sum()
        for k, axis in enumerate(axes):
            counts = counts / np.diff(axis.edges)[(..., *[None] * (rank - 1 - k))]
        counts /= total
    return counts, [axis.edges for axis in axes]


@lowers(np.histogram2d, numbers=Numbers.ALL)
def histogram2d(
    trace: Trace, x: Any, y: Any, bins: Any = 10, range: Any = None, density: object = None, weights: Any = None
) -> tuple[Any, Any, Any]:
    if not is_integer(bins) and (len(bins) if type(bins) in (list, tuple) else np.size(bins)) > 2:
        bins = [edges := packed_array(trace, bins), edges] if np.ndim(bins) == 1 else bins
    counts, found = histogramdd(trace, [x, y], bins, range, density, weights)
    return counts, found[0], found[1]


def _items(value: Any) -> list[Any]:
    if type(value) not in (list, tuple) and not (isinstance(value, np.ndarray) and value.ndim):
        raise Unsupported("the bins or the ranges are no list")
    return list(value)


def _lazy(trace: Trace, array: Array) -> Any:
    """The array as data, also if it is a constant, so that kernels do the work on it."""
    return array if isinstance(array, LazyArray) and not array._storage.is_host else trace.new(trace.read(array))


def _transposed(array: Array | None, order: Order) -> Any:
    """The array with its axes in the order of the samples' memory, since a scatter keeps the order of its axes."""
    return array if array is None else array.transpose(order) if array.ndim else array[None]


def _terms(trace: Trace, weights: Array | None, dtype: DType) -> Node:
    return ir.constant(1, dtype) if weights is None else ir.cast(trace.read(weights), dtype)


def _with_outliers(trace: Trace, axis: Bins, x: Array) -> Node:
    """The index of each sample, in a row of bins with one more at each end."""
    is_below, is_above = trace.read(x < axis.first), ~trace.read(x <= axis.last)
    return ir.where(is_below, 0, ir.where(is_above, ir.size_value(axis.size + 1), axis.locate(trace, x) + 1))
