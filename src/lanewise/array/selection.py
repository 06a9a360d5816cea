"""`x[mask]`, kept as the whole array and the mask, so that element-wise work on it is done on all lanes at once."""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from lanewise import ir
from lanewise.array import packing, partial
from lanewise.array.density import Cost
from lanewise.array.layout import common_order, geometry
from lanewise.array.lazy import LazyArray
from lanewise.array.memory import MOST_ORPHANED_BYTES
from lanewise.array.operands import broadcasts_to, leaves
from lanewise.array.placement import supported
from lanewise.array.registry import Unsupported
from lanewise.array.stand_in import StandIn, Symbol
from lanewise.array.storage import Storage
from lanewise.array.tracer import Trace
from lanewise.ir import Array, Node
from lanewise.runtime._native import take_over

ALL = slice(None)
NEEDS_LENGTH = "it needs the elements that a mask selects side by side"
_NEWEST = 3
"""So many of the newest selections are taken to be in use, and stay unpacked whatever memory they hold."""


class Lanes(NamedTuple):
    """The parts of a selection. Its `axis` of unknown length stands for the axes of `whole` that `mask` spans."""

    whole: LazyArray
    mask: LazyArray
    """A copy that nothing writes to."""
    axis: int

    @property
    def trailing(self) -> int:
        """How many axes follow those of the mask."""
        count: int = self.whole.ndim - self.axis - self.mask.ndim
        return count

    def spread(self, trace: Trace) -> Node:
        """The mask, with axes added so that it broadcasts against `whole`."""
        return ir.reshape(trace.read(self.mask), (*self.mask.shape, *[1] * self.trailing))

    @contextlib.contextmanager
    def applied(self, trace: Trace) -> Iterator[None]:
        """Inside, operations on whole arrays raise for these lanes alone, and decline where they would fall back."""
        outer, trace.lanes, elements = trace.lanes, self, trace.counts.elements
        try:
            yield
        finally:
            trace.lanes, trace.counts.elements = outer, elements  # NumPy may have very few to work on


class Selection(LazyArray):
    """The result of `x[mask]`. It has no storage or layout until something asks for one, and is then packed."""

    __slots__ = ("_cost", "_lanes", "_parent", "_unsteady")
    _trace: Trace

    def __init__(self, trace: Trace, lanes: Lanes, parent: tuple[Selection, object] | None = None) -> None:
        self._trace, self._base, self._real, self._era = trace, None, None, 0
        self._unsteady: Symbol | None = None
        """The packed elements, if they are so few that they are left to NumPy."""
        self._lanes: Lanes | None = lanes
        self._parent = parent
        """For a view of another selection: that one, and the index."""
        self._cost = Cost()
        trace.has_selections = True
        trace.selections.add(self)

    def __getattr__(self, name: str) -> Any:
        if name not in ("_storage", "_layout"):
            return super().__getattr__(name)
        if self.settled() is not self:
            raise Unsupported(NEEDS_LENGTH)
        return getattr(self, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    def settled(self) -> StandIn:
        if self._lanes is not None and self._unsteady is None:
            if self._trace.lanes is not None:
                raise Unsupported(NEEDS_LENGTH)
            with self._trace.paused(), self._trace.memory.holding():
                packed = self._packed(self._lanes)
            if isinstance(packed, LazyArray):
                self._storage, self._layout, self._base = packed._storage, packed._layout, packed._base
                self._real, self._era = packed._real, packed._era
                if packed._real is not None:
                    packed._storage.arrays[packed._real.number] = packed._real, packed._layout, weakref.ref(self)
            else:
                self._unsteady = packed
            self._lanes = self._parent = None
        return self if self._unsteady is None else self._unsteady

    def _packed(self, lanes: Lanes) -> Any:
        if self._parent is not None:
            return self._parent[0].settled()[self._parent[1]]
        trace, (whole, mask, axis) = self._trace, lanes
        if packing.is_for_kernels(trace, mask, whole):
            return packing.packed(trace, whole, mask, axis)
        whole, mask = _original(trace, whole), _original(trace, mask)
        if trace.may_decline and whole.ndim == mask.ndim:  # a replay then runs no Python
            return trace.fall_back(operator.getitem, (whole, mask), NEEDS_LENGTH)
        return trace.fall_back(selection, (whole, mask, axis), NEEDS_LENGTH)

    @property
    def dtype(self) -> Any:
        return self._layout.dtype if self._lanes is None else self._lanes.whole.dtype

    @property
    def ndim(self) -> int:
        return len(self._layout.shape) if self._lanes is None else self._lanes.axis + 1 + self._lanes.trailing

    @property
    def shape(self) -> Any:
        if self._lanes is None:
            return self._layout.shape
        whole, mask, axis = self._lanes
        trace = self._trace
        if trace.is_busy and trace.lanes is None and packing.is_for_kernels(trace, mask, whole):
            return self._layout.shape
        count = trace.fall_back(int, (trace.call(np.add.reduce, mask, axis=None),), None)
        return (*whole.shape[:axis], trace.known(count) if trace.is_busy else count, *whole.shape[axis + mask.ndim :])

    @shape.setter
    def shape(self, shape: object) -> None:
        if self.settled() is not self:
            raise Unsupported(NEEDS_LENGTH)
        self.reshape_in_place(shape)

    @property
    def size(self) -> Any:
        return functools.reduce(operator.mul, self.shape)


def selection(whole: Array, mask: Array, axis: int) -> Array:
    """Packs a selection in NumPy.

    NumPy picks along a later axis into a transpose. The result is made to own its data, since it may stand for a new
    array.
    """
    index: tuple[slice | Array, ...] = (*[ALL] * axis, mask)
    return take_over(whole[index])


class Positions(Selection):
    """One of the results of `np.nonzero`. As an index, all of them together act as their mask."""

    __slots__ = ("_axis", "_coordinates", "_found")

    def __init__(self, trace: Trace, mask: LazyArray, axis: int, found: list[StandIn]) -> None:
        """`found` is shared by all axes, so that the mask is searched once."""
        self._axis, self._found, self._coordinates = axis, found, ir.coordinate(mask.shape, axis)
        super().__init__(trace, Lanes(trace.new(self._coordinates), mask, 0))

    def axis_of(self, mask: LazyArray) -> int | None:
        """The axis of `mask` along which these are the positions, unless they have been changed since."""
        lanes = self._lanes
        is_intact = lanes is not None and lanes.mask is mask and lanes.whole._storage.pending is self._coordinates
        return self._axis if is_intact else None

    def _packed(self, lanes: Lanes) -> Any:
        if self.axis_of(lanes.mask) is None:
            return super()._packed(lanes)
        if not self._found and packing.is_for_kernels(self._trace, lanes.mask):
            self._found += packing.positions(self._trace, lanes.mask)
        elif not self._found:
            nonzero = np.ndarray.nonzero if self._trace.may_decline else np.nonzero  # a replay then runs no Python
            self._found += self._trace.fall_back(nonzero, (_original(self._trace, lanes.mask),), NEEDS_LENGTH)
        return self._found[self._axis]


def is_open(value: object) -> bool:
    """Whether `value` is a selection that has not been packed."""
    while type(value) is Selection and value._parent is not None:
        value = value._parent[0]
    return (type(value) is Selection or type(value) is Positions) and value._lanes is not None


def has_selection(args: tuple[object, ...], kwargs: dict[str, object]) -> bool:
    return any(map(is_open, leaves((args, kwargs) if kwargs else args)))


def lanes_of(value: object) -> Lanes:
    """The lanes of a selection that has not been packed. Anything else raises `Unsupported`."""
    if not is_open(value) or not isinstance(value, Selection) or value._lanes is None:
        raise Unsupported(NEEDS_LENGTH)
    return value._lanes


def pack_old_selections(trace: Trace) -> None:
    """Packs the older selections if their whole arrays take too much memory, as those in a list can."""
    opened = [each for each in cast(list[Selection], trace.selections.alive()) if is_open(each)][:-_NEWEST]
    parts = ([part._storage for part in each._lanes[:2]] if each._lanes else [] for each in opened)
    computed = [{each for each in storages if each.memory is not None} for storages in parts]
    if sum(each.layout.nbytes for each in set[Storage]().union(*computed)) > MOST_ORPHANED_BYTES // 2:
        for each in itertools.compress(opened, computed):
            each.settled()


def select(trace: Trace, array: LazyArray | Array, mask: LazyArray | Array, axis: int) -> Selection:
    return Selection(trace, Lanes(snapshot(trace, array), snapshot(trace, mask), axis))


def snapshot(trace: Trace, array: LazyArray | Array) -> LazyArray:
    """A lazy copy of the array, which need not be made while the array keeps its values."""
    copy = trace.new(trace.read(array), common_order(array), dtype=array.dtype)
    if type(array) is LazyArray and array._storage.pending is None:
        copy._storage.copied = array._layout
    return copy


def _original(trace: Trace, copy: LazyArray) -> LazyArray:
    """The array that a snapshot was taken of, if NumPy can still read that in its place. Else the snapshot."""
    if (original := trace.memory.original_of(copy._storage)) is None:
        return copy
    assert copy._storage.copied is not None
    return LazyArray(trace, original, copy._storage.copied, base=copy)


def store(trace: Trace, array: Any, mask: Any, axis: int, value: LazyArray) -> None:
    """`array[:, ..., mask] = value`, with the mask from `axis` on."""
    lanes = Lanes(array, mask, axis)
    value = aligned(trace, lanes, value)
    if not broadcasts_to(value.shape, array.shape):
        raise Unsupported("the value does not fit the selection")
    trace.check_cast(value.dtype, array.dtype)
    new = ir.broadcast_to(ir.cast(trace.read(value), supported(array.dtype)), array.shape)
    trace.write(array, partial.masked(new, lanes.spread(trace)))


def aligned(trace: Trace, lanes: Lanes, value: Any) -> Any:
    """The whole array that stands for an operand which meets these lanes."""
    if is_open(value):
        if value._lanes.trailing == lanes.trailing and are_equal(trace, value._lanes.mask, lanes.mask):
            return value._lanes.whole
    else:
        shape = geometry(value).shape
        if len(shape) <= lanes.trailing or (len(shape) == lanes.trailing + 1 and shape[0] == 1):
            return value
    raise Unsupported(NEEDS_LENGTH)


def are_equal(trace: Trace, first: LazyArray, second: LazyArray) -> bool:
    """Whether two masks are equal. Their values are compared only if their nodes do not show it."""
    if first is second:
        return True
    if first.shape != second.shape:
        return False
    a, b = trace.read(first), trace.read(second)
    return _is_same_work(a, b) or not trace.new(ir.reduce("or", ir.not_equal(a, b), range(a.ndim)))


def _is_same_work(first: Node, second: Node) -> bool:
    """Whether two nodes do the same work on the same leaves, as the masks of `x[x > 0] = x[x > 0] * 2` do."""
    stack, seen = [(first, second)], set()
    while stack:
        a, b = pair = stack.pop()
        if a is b or pair in seen:
            continue
        seen.add(pair)
        if (a.op, a.dtype, a.shape, len(a.args)) != (b.op, b.dtype, b.shape, len(b.args)):
            return False
        if a.op == "empty":  # memory that is not yet written may hold anything
            is_same = 0 in a.shape
        elif a.op in ("constant", "parameter"):
            is_same = a.attr.tobytes() == b.attr.tobytes()
        elif a.op == "bound":
            is_same = a.attr.is_constant and b.attr.is_constant and a.attr.array.tobytes() == b.attr.array.tobytes()
        else:
            is_same = a.attr == b.attr
        if not is_same:
            return False
        stack += zip(a.args, b.args, strict=True)
    return True
