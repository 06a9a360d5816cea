"""Packs the elements that a mask selects, in kernels. One program counts them, and a later one has that length.

The count is a named size, so one trace serves them all. But a count that is small is often 0 or 1, and each of those
would need a trace. So a few elements are packed into a fixed room, and from there on they are NumPy's.
"""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from lanewise import ir
from lanewise.array.density import SPARSE, Cost
from lanewise.array.layout import Order, miniature, stride_order
from lanewise.array.lazy import LazyArray
from lanewise.array.stand_in import StandIn, Symbol
from lanewise.array.tracer import Trace
from lanewise.ir import Affine, Array, DType, Node, affine, sizes
from lanewise.ir.dtypes import INT64
from lanewise.ir.picking import picked
from lanewise.math import integers

LEAST_MASK = 1 << 13
"""In elements. NumPy is done with a smaller mask before a second program has begun."""
FEW = 1 << 11
"""A selection of fewer elements is packed into room for so many, and then left to NumPy."""


class _Count(NamedTuple):
    room: int
    """The length that kernels pack into."""
    few: Symbol | None
    """The count, unless that is `room`."""


def can_pack(trace: Trace) -> bool:
    return not trace.only_collects and trace.memory.device.names_sizes


def is_for_kernels(trace: Trace, mask: LazyArray, whole: LazyArray | None = None) -> bool:
    """Whether kernels pack this selection. NumPy does so for a small mask, unless costly work is pending."""
    if not can_pack(trace) or not mask.size or (whole is not None and not whole.size):
        return False
    if trace.strict or mask.size >= LEAST_MASK:
        return True
    cost = Cost()
    cost.add([] if whole is None else [whole._storage.value], ())
    return cost.is_high(mask)


def packed(trace: Trace, whole: LazyArray, mask: LazyArray, axis: int) -> StandIn:
    """`whole[:, ..., mask]`, with the mask from `axis` on."""
    before, after = whole.shape[:axis], whole.shape[axis + mask.ndim :]
    count = _counted(trace, mask, math.prod(before + after))
    values, shape, order = _read(trace, whole), (*before, count.room, *after), None
    if len(shape) > 1:
        small = miniature(whole._layout)
        index: Any = (*[slice(None)] * axis, np.ones(small.shape[axis : axis + mask.ndim], bool))
        probe = small[index]
        order = stride_order(probe.shape, probe.strides)
    if count.room == 0:
        node = ir.empty(shape, values.dtype)
    elif len(shape) == 1 and count.few is None and count.room * SPARSE >= mask.size:
        node = ir.pack(values, _read(trace, mask), count.room)
    else:
        indices = [ir.coordinate(shape, k) for k in range(len(shape))]
        along = (affine.along(axis, len(shape)),)
        indices[axis : axis + 1] = [ir.view(x, shape, along) for x in _coordinates(_read(trace, mask), count.room)]
        node = picked(values, shape, lambda leaf: ir.gather(leaf, indices))
    is_derived = whole._storage.is_derived or mask._storage.is_derived
    return _finished(trace, node, count, axis, is_derived, order, whole.dtype)


def positions(trace: Trace, mask: LazyArray) -> list[StandIn]:
    """`np.nonzero(mask)`, whose results are the columns of one array."""
    count = _counted(trace, mask, 1)
    if count.room == 0:
        node = ir.empty((0, mask.ndim), INT64)
    else:
        node = ir.concatenate([ir.reshape(x, (count.room, 1)) for x in _coordinates(_read(trace, mask), count.room)], 1)
    if mask.ndim == 1:
        return [_finished(trace, ir.reshape(node, (count.room,)), count, 0, mask._storage.is_derived)]
    table = _finished(trace, node, count, 0, mask._storage.is_derived)
    columns = [(slice(None), axis) for axis in range(mask.ndim)]
    if isinstance(table, LazyArray):
        return [trace.view(table, operator.getitem, column) for column in columns]
    return [trace.fall_back(operator.getitem, (table, column), None) for column in columns]


def _read(trace: Trace, array: LazyArray) -> Node:
    return trace.memory.read(array._storage, array._layout)


def _counted(trace: Trace, mask: LazyArray, row: int) -> _Count:
    """Counts the mask, each element of which selects `row` elements.

    Kernels trust the count. So the mask gets memory of its own, which no other thread can change.
    """
    total = trace.new(ir.reduce("add", ir.cast(_read(trace, mask), INT64), range(mask.ndim)), scalar=True)
    trace.memory.evaluate([mask._storage, total._storage])
    count: Any = trace.fall_back(int, (total,), None)
    room = next(rows for rows in (FEW, FEW // 8, FEW // 64, 2) if rows == 2 or rows * row < 8 * FEW)
    if not trace.strict and trace.satisfies(count, operator.lt, room):
        return _Count(room, count)
    return _Count(trace.length_from_data(count), None)


def _coordinates(mask: Node, room: int) -> list[Node]:
    """The positions of the mask's true elements, as one node for each axis."""
    steps = sizes.dense_strides(mask.shape, 1)
    rest = ir.pack(ir.view(ir.iota(sizes.product(mask.shape)), mask.shape, (Affine(0, steps),)), mask, room)
    found = []
    for step in map(ir.size_value, steps[:-1]):
        found.append(integers.quotient(rest, step, rounding="floor"))
        rest = rest - found[-1] * step
    return [*found, rest]


def _finished(
    trace: Trace,
    node: Node,
    count: _Count,
    axis: int,
    is_derived: bool,
    order: Order = None,
    dtype: DType | None = None,
) -> StandIn:
    result = trace.new(node, order, dtype=dtype)
    result._storage.is_derived = is_derived
    trimmed: StandIn = result if count.few is None else trace.fall_back(_first, (result, count.few, axis), None)
    return trimmed


def _first(array: Array, count: int, axis: int) -> Array:
    return array[(*[slice(None)] * axis, slice(count))].copy("K")
