"""Takes an index apart, and works out which elements it picks, by NumPy's rules of basic and advanced indexing."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise import ir
from lanewise.array import selection
from lanewise.array.layout import Order, geometry, miniature, stride_order
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.operands import as_plain, holds_lazy
from lanewise.array.registry import Unsupported
from lanewise.array.selection import ALL
from lanewise.array.stand_in import type_of
from lanewise.array.tracer import Trace
from lanewise.ir import Array, Node
from lanewise.ir.dtypes import BOOL, INT64
from lanewise.lowerings.ranges import checked_index
from lanewise.ops.shapes import broadcast_shapes

BASIC = frozenset({int, slice, type(None), type(...)})
"""The types of the entries of a basic index, which gives a view."""
_LARGEST_LISTED_MASK = 4096
"""A plain mask of more elements is cheaper as a select than as the list of its positions."""


def entries_of(trace: Trace, array: Array, index: object) -> list[Any]:
    """The parts of an index. Each is basic, or an array of integers or booleans."""
    entries = list(index) if isinstance(index, tuple) else [index]
    if BASIC.issuperset(map(type_of, entries)):
        return entries
    # Where integers leave axes over they give a view, whose offset must be known.
    gives_view = len(entries) != array.ndim or any(type_of(entry) in BASIC - {int} for entry in entries)
    gives_view = gives_view and all(type_of(entry) in BASIC or isinstance(entry, np.integer) for entry in entries)
    entry: Any
    for position, entry in enumerate(entries):
        if type_of(entry) in BASIC:
            continue
        is_known = gives_view or not isinstance(entry, LazyScalar)
        if is_known and isinstance(entry, np.integer):
            entry = operator.index(entry)
        elif isinstance(entry, LazyArray) and not selection.is_open(entry) and entry._storage.is_constant:
            entry = trace.peek(entry)
        elif not isinstance(entry, LazyArray):
            entry = _index_array(trace, entry)
        if type_of(entry) is not int and not (entry.dtype.kind in "iu" or (entry.dtype == BOOL and entry.ndim)):
            raise Unsupported(f"the index is a {entry.ndim}-d array of {entry.dtype}")
        entries[position] = entry
    return entries


def _index_array(trace: Trace, entry: object) -> Any:
    if isinstance(entry, list | tuple) and not entry:
        return np.zeros(0, INT64)
    return trace.assembled(entry) if holds_lazy(entry) else as_plain(entry)


def basic_view(trace: Trace, array: Array, entries: list[Any]) -> Array:
    """The view for a basic index, also where NumPy would give a scalar."""
    index = tuple(entries) if ... in entries else (*entries, ...)
    view = trace.view(array, operator.getitem, index) if isinstance(array, LazyArray) else array[index]
    trace.counts.pieces += int in map(type_of, entries)
    return view


def _is_whole(entry: slice | None) -> bool:
    return entry is not None and entry.start is entry.stop is entry.step is None


def is_mask(entry: Any) -> bool:
    return type_of(entry) not in BASIC and entry.dtype == BOOL


def _spelled_out(array: Array, entries: list[Any]) -> list[Any]:
    """The entries with a slice for each axis that the ellipsis, or the end of the index, stands for."""
    used = sum(entry.ndim if is_mask(entry) else entry is not None and entry is not ... for entry in entries)
    dots = [position for position, entry in enumerate(entries) if entry is ...] or [len(entries)]
    if used > array.ndim or len(dots) > 1:
        raise Unsupported("the index does not fit the array")
    return [*entries[: dots[0]], *[ALL] * (array.ndim - used), *entries[dots[0] + 1 :]]


def _are_adjacent(entries: Sequence[object]) -> bool:
    """Whether the axes that arrays and integers pick stay in their place, and do not move to the front."""
    picking = [position for position, entry in enumerate(entries) if type_of(entry) not in BASIC - {int}]
    return picking[-1] - picking[0] < len(picking)


def mask_in(trace: Trace, array: Array, entries: list[Any]) -> tuple[Array, Array, int] | None:
    """For an index whose one array is a mask: the view that the other entries give, the mask, and its first axis."""
    arrays = [entry for entry in entries if type_of(entry) not in BASIC]
    mask = arrays[0]
    if len(arrays) > 1 or not is_mask(mask) or not (isinstance(mask, LazyArray) or mask.size > _LARGEST_LISTED_MASK):
        return None
    full = _spelled_out(array, entries)
    position = next(position for position, entry in enumerate(full) if entry is mask)
    view = basic_view(trace, array, [*full[:position], *[ALL] * mask.ndim, *full[position + 1 :]])
    axis = sum(type_of(entry) is not int for entry in full[:position])
    if view.shape[axis : axis + mask.ndim] != mask.shape or (axis and not _are_adjacent(entries)):
        return None
    return view, mask, axis


class Picked(NamedTuple):
    """What an index with arrays picks."""

    view: Array
    """The array under the index's slices and new axes."""
    arrays: dict[int, tuple[Any, int]]
    """For each axis of the view that an array or an integer indexes: that, and the axis that errors name."""
    shape: tuple[int, ...]
    block: range
    """The axes of the result that the arrays span."""

    def indices(self, trace: Trace) -> list[Node]:
        """For each axis of the view, the checked positions along it, in the shape of the result."""
        others = iter(axis for axis in range(len(self.shape)) if axis not in self.block)
        is_empty = any(self.shape[axis] == 0 for axis in self.block)
        indices = []
        for axis, size in enumerate(self.view.shape):
            if axis not in self.arrays:
                indices.append(ir.coordinate(self.shape, next(others)))
            elif not is_empty or not np.ndim(self.arrays[axis][0]):
                node = checked_index(trace, self.arrays[axis][0], size, self.arrays[axis][1])
                padding = (1,) * (len(self.shape) - self.block.stop)
                indices.append(ir.broadcast_to(ir.reshape(node, (*node.shape, *padding)), self.shape))
        return indices


def picked_by(trace: Trace, array: Array, index: object) -> Picked:
    """What any index picks. One with a lazy mask is declined."""
    entries = entries_of(trace, array, trace.sized(index))
    if not BASIC.issuperset(map(type_of, entries)):
        return advanced(trace, array, entries)
    view = basic_view(trace, array, entries)
    return Picked(view, {}, view.shape, range(0))


def advanced(trace: Trace, array: Array, entries: list[Any]) -> Picked:
    """What an index picks that has arrays among its entries."""
    basic: list[Any] = []
    arrays = {}
    for entry in _spelled_out(array, entries):
        if entry is None or type(entry) is slice:
            basic.append(entry)
            continue
        axis = len(basic) - basic.count(None)
        if is_mask(entry) and (isinstance(entry, LazyArray) or entry.shape != array.shape[axis : axis + entry.ndim]):
            raise Unsupported("it needs the positions that a mask selects")
        for offset, part in enumerate(entry.nonzero() if is_mask(entry) else [entry]):
            arrays[len(basic)] = part, axis + offset
            basic.append(ALL)
    view = array if all(map(_is_whole, basic)) else basic_view(trace, array, basic)
    try:
        block: Any = broadcast_shapes("index", [geometry(part).shape for part, _ in arrays.values()])
    except ValueError:
        raise Unsupported("the index arrays do not broadcast together") from None
    others = [size for axis, size in enumerate(view.shape) if axis not in arrays]
    start = min(arrays) if _are_adjacent(entries) else 0
    return Picked(view, arrays, (*others[:start], *block, *others[start:]), range(start, start + len(block)))


def result_order(array: Array, entries: list[Any]) -> Order:
    """The order in which NumPy lays out what these entries pick."""

    def shrunk(entry: Any) -> Any:
        if type(entry) is slice:
            return ALL
        if type_of(entry) in BASIC:
            return 0 if type_of(entry) is int else entry
        small = miniature(geometry(entry))
        return np.ones_like(small) if entry.dtype == BOOL else small

    arrays = [entry for entry in entries if type_of(entry) not in BASIC]
    if 0 in array.shape or (len(arrays) > 1 and any(map(is_mask, arrays))):
        return None
    probe = miniature(geometry(array))[tuple(map(shrunk, entries))]
    return stride_order(probe.shape, probe.strides)
