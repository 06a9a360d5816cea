"""Indexes a selection, or indexes with selections, and still packs none of them."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from lanewise import ir
from lanewise.array.layout import common_order
from lanewise.array.registry import Unsupported
from lanewise.array.selection import (
    ALL,
    NEEDS_LENGTH,
    Lanes,
    Positions,
    Selection,
    aligned,
    are_equal,
    is_open,
    lanes_of,
    select,
)
from lanewise.array.stand_in import type_of
from lanewise.array.tracer import Trace
from lanewise.ir.dtypes import BOOL


def with_masks(array: object, index: object) -> object:
    """The index, with the mask itself in place of what `np.nonzero` made of it."""
    entries = list(index) if type(index) is tuple else [index]
    start = next((k for k, entry in enumerate(entries) if type(entry) is Positions), None)
    if start is None or not is_open(entries[start]) or is_open(array) or not isinstance(array, np.ndarray):
        return index
    mask = lanes_of(entries[start]).mask
    run, before = entries[start : start + mask.ndim], entries[:start]
    if [x.axis_of(mask) if type(x) is Positions else None for x in run] != list(range(mask.ndim)):
        return index
    if any(type_of(entry) not in (int, slice, type(...)) for entry in [*before, *entries[start + mask.ndim :]]):
        return index
    axis = start if ... not in before else array.ndim - (len(entries) - start)
    if array.shape[axis : axis + mask.ndim] != mask.shape:
        return index
    return (*before, mask, *entries[start + mask.ndim :])


def _nested(trace: Trace, array: Selection, index: object) -> Lanes | None:
    """The lanes of `array[index]`, if the index is a selection of booleans along the array's own lanes."""
    outer = array._lanes
    if outer is None or not is_open(array) or not is_open(index) or outer.axis:
        return None
    inner = lanes_of(index)
    if inner.whole.dtype != BOOL or inner.axis or inner.whole.shape != outer.whole.shape[: inner.whole.ndim]:
        return None
    if not are_equal(trace, inner.mask, outer.mask):
        return None
    both = ir.broadcast_to(inner.spread(trace), inner.whole.shape) & trace.read(inner.whole)
    return Lanes(outer.whole, trace.new(both, common_order(inner.whole)), 0)


def getitem(trace: Trace, array: object, index: object) -> Selection:
    """`array[index]`, where the array or the index is a selection."""
    entries = index if type(index) is tuple else (index,)
    if not is_open(array):
        return _gather(trace, array, entries)
    assert isinstance(array, Selection)
    if (lanes := _nested(trace, array, index)) is not None:
        return select(trace, *lanes)
    whole, mask, axis = lanes_of(array)
    if not all(type_of(entry) in (int, slice, type(None), type(...)) for entry in entries) or entries.count(...) > 1:
        raise Unsupported(NEEDS_LENGTH)
    dots = entries.index(...) if ... in entries else len(entries)
    spare = array.ndim - sum(entry is not None and entry is not ... for entry in entries)
    entries = (*entries[:dots], *[ALL] * spare, *entries[dots + 1 :])
    position = [position for position, entry in enumerate(entries) if entry is not None][axis]
    if spare < 0 or entries[position] != ALL:
        raise Unsupported(NEEDS_LENGTH)
    view = whole[(*entries[:position], *[ALL] * mask.ndim, *entries[position + 1 :])]
    return Selection(trace, Lanes(view, mask, sum(type_of(x) is not int for x in entries[:position])), (array, index))


def setitem(trace: Trace, array: Selection, index: object, value: object) -> None:
    if (lanes := _nested(trace, array, index)) is not None:
        lanes.whole[lanes.mask] = value
    else:
        target = lanes_of(getitem(trace, array, index))
        target.whole[...] = aligned(trace, target, value)


def _gather(trace: Trace, table: object, entries: tuple[Any, ...]) -> Selection:
    """`table[indices]` for selected integers. The other lanes read the first element."""
    count = sum(map(is_open, entries))
    indices, rest = entries[:count], entries[count:]
    if not all(is_open(x) and x.dtype.kind in "iu" and not x._lanes.axis for x in indices):
        raise Unsupported(NEEDS_LENGTH)
    if (
        not isinstance(table, np.ndarray)
        or not table.size
        or not all(type_of(x) in (int, slice, type(...)) for x in rest)
    ):
        raise Unsupported(NEEDS_LENGTH)
    lanes = indices[0]._lanes
    nodes = [trace.read(aligned(trace, lanes, x)) for x in indices]
    safe = [trace.new(ir.where(ir.broadcast_to(lanes.spread(trace), node.shape), node, 0)) for node in nodes]
    with lanes.applied(trace):
        return Selection(trace, Lanes(trace.call(operator.getitem, table, (*safe, *rest)), lanes.mask, 0))
