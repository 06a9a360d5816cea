"""Lowers `x[index]` and `x[index] = value`: to views, to selections, or to gathers and scatters."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise import ir
from lanewise.array import partial, selection
from lanewise.array.counts import ELEMENT_WRITE, REGION_WRITE
from lanewise.array.density import Cost
from lanewise.array.layout import Order, geometry, miniature, stride_order
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.operands import PLAIN_ARRAYS, as_plain, fitted, holds_lazy
from lanewise.array.placement import supported
from lanewise.array.registry import LOWERINGS, Numbers, Unsupported, lowers
from lanewise.array.stand_in import type_of
from lanewise.array.tracer import Trace
from lanewise.ir import Array, DType, Node
from lanewise.ir.dtypes import BOOL, INT64
from lanewise.ir.guarded import are_same
from lanewise.lowerings.arguments import as_element, native
from lanewise.lowerings.ranges import checked_index, value_range
from lanewise.ops.shapes import broadcast_shapes

_ALL = slice(None)
_BASIC = frozenset({int, slice, type(None), type(...)})
_LARGEST_LISTED_MASK = 4096
"""A plain mask of more elements is cheaper as a select than as the list of its positions."""


@lowers(operator.getitem, numbers=Numbers.SIZES)
def getitem(trace: Trace, array: Any, index: object) -> object:
    if not _is_array(array):
        return array[index]
    if _names_fields(array, index):
        return trace.view(array, operator.getitem, index)
    entries = _entries(trace, array, index)
    if _BASIC.issuperset(map(type_of, entries)):
        view = _basic(trace, array, entries)
        is_element = not view.ndim and ... not in entries
        return trace.new(trace.read(view), scalar=True, dtype=native(view.dtype)) if is_element else view
    if (masked := _masked(trace, array, entries)) is not None:
        return selection.select(trace, *masked)
    picked = _advanced(trace, array, entries)
    indices = picked.indices(trace)
    source = trace.read(picked.view)
    node = ir.empty(picked.shape, source.dtype) if 0 in picked.shape else ir.gather(source, indices)
    is_scalar = not picked.shape and ... not in [entry for entry in entries if type_of(entry) in _BASIC]
    order = _order(array, entries) if len(picked.shape) > 1 else None
    return trace.new(
        ir.broadcast_to(node, picked.shape), order, is_scalar, native(array.dtype) if is_scalar else array.dtype
    )


@lowers(operator.setitem, numbers=Numbers.ALL)
def setitem(trace: Trace, array: Any, index: object, value: Any) -> None:
    if not _is_array(array):
        array[index] = value
        return
    if not geometry(array).writeable:
        raise ValueError(f"assignment destination of shape {array.shape} is read-only")
    index = trace.sized(index)
    if _names_fields(array, index):
        array, index = trace.view(array, operator.getitem, index), ...
    entries = _entries(trace, array, index)
    if _BASIC.issuperset(map(type_of, entries)):
        view = _basic(trace, array, entries)
        trace.counts.pieces += REGION_WRITE if view.ndim else ELEMENT_WRITE
        if _is_same_view(view, value):  # the last step of `x[index] += value`
            return
        node = assigned(trace, value, view.dtype, view.ndim)
        if node.ndim and not view.ndim and ... not in entries:
            raise Unsupported("an array is assigned to one element")
        trace.write(view, node)
    elif len(entries) == 1 and _is_mask(entries[0]) and entries[0].ndim == array.ndim and np.ndim(value) > 1:
        raise Unsupported("a mask of all axes takes a value with at most one")
    elif (masked := _masked(trace, array, entries)) is not None:
        view, mask, axis = masked
        if not selection.is_open(value):
            if _is_wasteful_store(trace, view, mask):
                raise Unsupported("the mask selects few of many long rows")
            value = trace.new(assigned(trace, value, view.dtype))
        selection.store(trace, view, mask, axis, value)
    else:
        picked = _advanced(trace, array, entries)
        node = fitted(assigned(trace, value, array.dtype), picked.shape, supported(array.dtype))
        indices = picked.indices(trace)
        if 0 not in picked.shape:
            trace.write(picked.view, partial.scattered(picked.view.shape, node, indices))


def _is_wasteful_store(trace: Trace, view: Array, mask: Array) -> bool:
    """A store into an array that is still to be computed costs nothing more."""
    if isinstance(view, LazyArray) and view._storage.pending is not None:
        return False
    if view.size == mask.size:
        return False
    return Cost().is_wasteful(trace, trace.new(trace.read(mask)), view.size)


def assigned(trace: Trace, value: object, dtype: DType, rank: int | None = None) -> Node:
    """The value of an assignment. NumPy converts a scalar or a list as it does in Python, with errors of range."""
    dtype = supported(dtype)
    if isinstance(value, np.ndarray | np.generic):
        trace.check_cast(value.dtype, dtype)
    if type(value) is LazyScalar and dtype.kind == "i" and not np.can_cast(value.dtype, dtype):
        (low, high), limits = value_range(trace.read(value)), np.iinfo(dtype)
        if value.dtype.kind not in "iu" or low < limits.min or high > limits.max:
            return as_element(trace, value, dtype)
    if isinstance(value, LazyArray):
        return trace.read(value)
    if isinstance(value, np.generic) and rank is None:
        return trace.read(value)
    if isinstance(value, int | float | complex | np.generic):
        return as_element(trace, value, dtype)
    if type(value) in (list, tuple) and holds_lazy(value):
        value = trace.lower(LOWERINGS[np.asarray], (value, dtype), {})
    elif type(value) in (list, tuple):
        if rank is not None and geometry(trace.assembled(value)).shape[rank:]:
            raise Unsupported("the sequence is nested more deeply than the array")
        value = trace.call(np.array, value, dtype)
    return trace.read(value)


def _is_array(value: object) -> bool:
    if isinstance(value, LazyArray) or type(value) in PLAIN_ARRAYS:
        return True
    if type(value) in (list, tuple, dict, str, range):
        return False
    raise Unsupported(f"the indexed value is a {type(value).__name__}")


def _names_fields(array: Array, index: object) -> bool:
    return isinstance(array, LazyArray) and array.dtype.names is not None and isinstance(index, str | list)


def _is_same_view(view: object, value: object) -> bool:
    if type(view) is not LazyArray or type(value) is not LazyArray:
        return False
    return (
        view._storage is value._storage and view.dtype == value.dtype and are_same(view._layout[:3], value._layout[:3])
    )


def _entries(trace: Trace, array: Array, index: object) -> list[Any]:
    """The parts of an index. Each is basic, or an array of integers or booleans."""
    entries = list(index) if isinstance(index, tuple) else [index]
    if _BASIC.issuperset(map(type_of, entries)):
        return entries
    # Where integers leave axes over they give a view, whose offset must be known.
    gives_view = len(entries) != array.ndim or any(type_of(entry) in _BASIC - {int} for entry in entries)
    gives_view = gives_view and all(type_of(entry) in _BASIC or isinstance(entry, np.integer) for entry in entries)
    entry: Any
    for position, entry in enumerate(entries):
        if type_of(entry) in _BASIC:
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


def _basic(trace: Trace, array: Array, entries: list[Any]) -> Array:
    """The view, also where NumPy would give a scalar."""
    index = tuple(entries) if ... in entries else (*entries, ...)
    view = trace.view(array, operator.getitem, index) if isinstance(array, LazyArray) else array[index]
    trace.counts.pieces += int in map(type_of, entries)
    return view


def _is_whole(entry: slice | None) -> bool:
    return entry is not None and entry.start is entry.stop is entry.step is None


def _is_mask(entry: Any) -> bool:
    return type_of(entry) not in _BASIC and entry.dtype == BOOL


def _spelled_out(array: Array, entries: list[Any]) -> list[Any]:
    """With slices for the ellipsis."""
    used = sum(entry.ndim if _is_mask(entry) else entry is not None and entry is not ... for entry in entries)
    dots = [position for position, entry in enumerate(entries) if entry is ...] or [len(entries)]
    if used > array.ndim or len(dots) > 1:
        raise Unsupported("the index does not fit the array")
    return [*entries[: dots[0]], *[_ALL] * (array.ndim - used), *entries[dots[0] + 1 :]]


def _are_adjacent(entries: Sequence[object]) -> bool:
    """Whether the axes that arrays and integers pick stay in their place, and do not move to the front."""
    picking = [position for position, entry in enumerate(entries) if type_of(entry) not in _BASIC - {int}]
    return picking[-1] - picking[0] < len(picking)


def _masked(trace: Trace, array: Array, entries: list[Any]) -> tuple[Array, Array, int] | None:
    """For an index whose one array is a mask: the view that the other entries give, the mask, and its first axis."""
    arrays = [entry for entry in entries if type_of(entry) not in _BASIC]
    mask = arrays[0]
    if len(arrays) > 1 or not _is_mask(mask) or not (isinstance(mask, LazyArray) or mask.size > _LARGEST_LISTED_MASK):
        return None
    full = _spelled_out(array, entries)
    position = next(position for position, entry in enumerate(full) if entry is mask)
    view = _basic(trace, array, [*full[:position], *[_ALL] * mask.ndim, *full[position + 1 :]])
    axis = sum(type_of(entry) is not int for entry in full[:position])
    if view.shape[axis : axis + mask.ndim] != mask.shape or (axis and not _are_adjacent(entries)):
        return None
    return view, mask, axis


class _Picked(NamedTuple):
    """What an index with arrays picks."""

    view: Array
    """The array under the index's slices and new axes."""
    arrays: dict[int, tuple[Any, int]]
    """For each axis of the view that an array or an integer indexes: that, and the axis that errors name."""
    shape: tuple[int, ...]
    block: range
    """The axes of the result that the arrays span."""

    def indices(self, trace: Trace) -> list[Node]:
        """One for each axis of the view, in the shape of the result."""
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


def picked_by(trace: Trace, array: Array, index: object) -> _Picked:
    """For any index but one with a lazy mask."""
    entries = _entries(trace, array, trace.sized(index))
    if not _BASIC.issuperset(map(type_of, entries)):
        return _advanced(trace, array, entries)
    view = _basic(trace, array, entries)
    return _Picked(view, {}, view.shape, range(0))


def _advanced(trace: Trace, array: Array, entries: list[Any]) -> _Picked:
    basic: list[Any] = []
    arrays = {}
    for entry in _spelled_out(array, entries):
        if entry is None or type(entry) is slice:
            basic.append(entry)
            continue
        axis = len(basic) - basic.count(None)
        if _is_mask(entry) and (isinstance(entry, LazyArray) or entry.shape != array.shape[axis : axis + entry.ndim]):
            raise Unsupported("it needs the positions that a mask selects")
        for offset, part in enumerate(entry.nonzero() if _is_mask(entry) else [entry]):
            arrays[len(basic)] = part, axis + offset
            basic.append(_ALL)
    view = array if all(map(_is_whole, basic)) else _basic(trace, array, basic)
    try:
        block: Any = broadcast_shapes("index", [geometry(part).shape for part, _ in arrays.values()])
    except ValueError:
        raise Unsupported("the index arrays do not broadcast together") from None
    others = [size for axis, size in enumerate(view.shape) if axis not in arrays]
    start = min(arrays) if _are_adjacent(entries) else 0
    return _Picked(view, arrays, (*others[:start], *block, *others[start:]), range(start, start + len(block)))


def _order(array: Array, entries: list[Any]) -> Order:
    """The order in which NumPy lays out what these entries pick."""

    def shrunk(entry: Any) -> Any:
        if type(entry) is slice:
            return _ALL
        if type_of(entry) in _BASIC:
            return 0 if type_of(entry) is int else entry
        small = miniature(geometry(entry))
        return np.ones_like(small) if entry.dtype == BOOL else small

    arrays = [entry for entry in entries if type_of(entry) not in _BASIC]
    if 0 in array.shape or (len(arrays) > 1 and any(map(_is_mask, arrays))):
        return None
    probe = miniature(geometry(array))[tuple(map(shrunk, entries))]
    return stride_order(probe.shape, probe.strides)
