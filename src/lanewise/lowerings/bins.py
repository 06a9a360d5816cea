"""Finds the bin of each sample among edges that are evenly spaced, or nearly so.

A product estimates it to within one bin, and comparisons with the very edges that NumPy has decide. Edges that follow
from constants are plain arrays here, so that the test of their spacing costs a replay nothing.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lanewise import ir
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.registry import Unsupported
from lanewise.array.stand_in import StandIn, type_of
from lanewise.array.tracer import Trace
from lanewise.ir import Array, DType, Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64
from lanewise.ir.guarded import is_named
from lanewise.lowerings.arguments import ask, is_integer, packed_array

_MOST_BINS = 1 << 22
"""A float32 estimate can still tell the halves of so many bins apart."""


class Bins(NamedTuple):
    """The bins along one axis. Each number is a NumPy scalar, or a lazy one if it depends on the call."""

    edges: Any
    size: int
    first: Any
    """The first edge. Like `last`, it has the type that samples are compared in."""
    last: Any
    scale: Any
    """The number of bins in a unit of length."""
    edge: Callable[[Any], Any]
    """The edges at these positions, which are whole floats."""

    def locate(self, trace: Trace, samples: Array) -> Node:
        """The index of each sample's bin, or anything for a sample outside. The last bin has both its edges."""
        x, top = samples.astype(self.first.dtype), self.size - 1
        k = np.floor(np.clip((x - self.first) * self.scale, 0, top))
        k = np.where(x < self.edge(k), k - 1, np.where((x >= self.edge(k + 1)) & (k < top), k + 1, k))
        return _whole(trace.read(k))


def _whole(position: Node) -> Node:
    return ir.convert(ir.convert(position, INT32), INT64)


def bins_of(trace: Trace, samples: Array, bins: Any, ends: Any, mask: Array | None, is_typed: bool) -> Bins:
    """The bins for a count or a list of edges. It declines edges that are not evenly spaced.

    `ends` are None to take them from the samples. Computed edges have the samples' type too if `is_typed`.
    """
    if samples.dtype.kind not in "iuf":
        raise Unsupported(f"the samples are of {samples.dtype}")
    with np.errstate(all="ignore"):
        if is_integer(bins):
            count = trace.plain_integers(trace.sized(bins))
            first, last = _extremes(samples, mask) if ends is None else _pair(ends)
            found = _spaced(trace, samples, count, first, last, is_typed)
        else:
            found = _listed(trace, samples, bins)
        edges = found.edges.astype(found.first.dtype)
        error = abs((edges - found.first) * found.scale - _positions(trace, edges, found.size, edges.dtype))
    if ~(error < 0.5).all():
        raise Unsupported("the edges of the bins are not finite, increasing and evenly spaced")
    is_astray = trace.memory.device.target is not None and not isinstance(found.edges, LazyArray)
    return found._replace(edges=trace.new(trace.read(found.edges))) if is_astray else found


def _pair(ends: Any) -> tuple[Any, Any]:
    is_pair = len(ends) == 2 if type(ends) in (list, tuple) else isinstance(ends, np.ndarray) and ends.shape == (2,)
    if not is_pair or not all(isinstance(ends[k], int | float | np.integer | np.floating) for k in range(2)):
        raise Unsupported("the range is no pair of numbers")
    for number, other in ((ends[0], ends[1]), (ends[1], ends[0])):
        if type_of(number) is int and isinstance(other, np.integer) and other.dtype != INT64:
            limits = np.iinfo(other.dtype)
            if not limits.min <= number <= limits.max:
                raise Unsupported("one end of the range does not fit the other's type")
    return ends[0], ends[1]


def _extremes(samples: Array, mask: Array | None) -> tuple[Any, Any]:
    if not samples.size:
        return 0, 1
    chosen = samples if mask is None else samples[mask]
    first, last = (each if samples.dtype.kind == "f" else each.astype(FLOAT64) for each in (chosen.min(), chosen.max()))
    is_point = first == last
    return np.where(is_point, first - 0.5, first)[()], np.where(is_point, last + 0.5, last)[()]


def _positions(trace: Trace, like: object, count: int, dtype: DType) -> Any:
    if isinstance(like, LazyArray):
        return trace.new(ir.cast(ir.iota(count + 1), dtype))
    return np.arange(count + 1, dtype=dtype)


def _spaced(trace: Trace, samples: Array, count: Any, first: Any, last: Any, is_typed: bool) -> Bins:
    """`count` bins whose edges are those that `linspace` makes."""
    models = [each.dtype.type() if type(each) is LazyScalar else type_of(each)() for each in (first, last)]
    if is_typed and (whole := np.result_type(*models)).kind in "iu" and int in map(type, models):
        limits = np.iinfo(whole)
        if not all(limits.min <= end <= limits.max for end in (first, last) if type_of(end) is int):
            raise Unsupported("one end of the range does not fit the type of the other")
    exact = ask(np.linspace, *models, 2).dtype
    kept = np.result_type(*models, samples.dtype) if is_typed else exact
    kept = FLOAT64 if kept.kind in "iu" else kept
    compared = kept if is_typed else np.promote_types(kept, samples.dtype)
    if not {exact, kept, compared} <= {FLOAT32, FLOAT64} or not 0 < count <= _MOST_BINS:
        raise Unsupported("Lanewise has no kernel for so many bins, or for edges of this type")
    if is_named(count) or isinstance(first, StandIn) or isinstance(last, StandIn):
        first, last = (trace.new(ir.cast(trace.read(each), exact), scalar=True) for each in (first, last))
    else:
        first, last = (ask(exact.type, each) for each in (first, last))
    step, positions = (last - first) / count, _positions(trace, first, count, exact)

    def edge(position: Any) -> Any:
        return (position.astype(exact) * step + first).astype(kept)

    edges = np.where(positions == count, last.astype(kept), edge(positions))
    scale = np.where(step > 0, 1 / step, np.nan)[()]
    low, high, scale = (each.astype(kept).astype(compared) for each in (first, last, scale))
    return Bins(edges, count, low, high, scale, edge)


def _listed(trace: Trace, samples: Array, bins: Any) -> Bins:
    edges = given = packed_array(trace, bins)
    if edges.ndim != 1 or not 1 < edges.size <= _MOST_BINS or edges.dtype.kind not in "iuf":
        raise Unsupported("the bins are no list of edges")
    if isinstance(edges, LazyArray) and edges._storage.is_constant and not is_named(edges.size):
        edges = trace.peek(edges)
    common = np.promote_types(edges.dtype, samples.dtype)
    edges = edges.astype(FLOAT32 if common.kind == "f" and common.itemsize <= 4 else FLOAT64)
    first, last, count = edges[0], edges[-1], edges.size - 1
    is_valid = first < last if common.kind == "f" else (first < last) & (abs(first) < 2.0**53) & (abs(last) < 2.0**53)

    def edge(position: Any) -> Any:
        return trace.new(ir.gather(trace.read(edges), [_whole(trace.read(position))]))

    return Bins(given, count, first, last, np.where(is_valid, 1 / ((last - first) / count), np.nan)[()], edge)
