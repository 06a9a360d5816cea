"""A block of memory that lazy arrays are views of, and the value that it is still to receive."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from lanewise.array.layout import Layout, layout_of, stride_order, window
from lanewise.array.placement import RAW
from lanewise.ir import Array, DType, Node

Copier: TypeAlias = Callable[[Array], Array]


class Place(NamedTuple):
    """Where a later call finds an array: in one that it was given, or in an output of its programs."""

    kind: Literal["given", "output"]
    position: int
    layout: Layout | None = None
    """None for that very array."""
    scalar: bool = False
    is_owner: bool = False
    """Whether NumPy would have a new array with this layout, and not a view."""


@dataclass(slots=True, eq=False)
class Binding:
    """The attribute of a `bound` node: a leaf that exists only while tracing, and becomes an input of a program.

    The node holds its array, so memory is freed as soon as no pending work reads it.
    """

    array: Array
    owner: weakref.ref[Storage]
    place: Place | None
    is_constant: bool
    is_detached: bool = False

    @property
    def is_orphan(self) -> bool:
        """Whether pending work alone keeps this memory from being freed."""
        return self.is_detached or (not self.is_constant and self.owner() is None)

    def detach(self, copy: Copier) -> None:
        """Keeps today's values for the work that reads them, because the memory is about to change."""
        self.array, self.place, self.is_detached = copy(self.array), None, True


@dataclass(slots=True, weakref_slot=True, eq=False)
class Storage:
    """Its node has the axes in memory order, since that is how a program lays out its outputs."""

    frame: Layout
    pending: Node | None = None
    """The value, if the memory does not hold it yet."""
    is_derived: bool = False
    """Whether the value depends on an argument."""
    memory: Array | None = None
    place: Place | None = None
    """Where a replay finds the memory."""
    is_constant: bool = False
    """Whether the memory holds plain data that every call would compute alike."""
    is_exposed: bool = False
    """Whether code that we do not see may read or write the memory."""
    is_aliased: bool | None = False
    """Whether another storage shares the memory. None until a write needs to know."""
    owner: Array | None = None
    """The output that a program made. Its shape is the user's to change, so `memory` is a view of it."""
    _source: Node | None = None

    @classmethod
    def over(
        cls, array: Array, is_derived: bool = False, place: Place | None = None, is_constant: bool = False
    ) -> Storage:
        """A storage for memory that exists. Its first element is the array's."""
        dtype: DType = array.dtype
        memory = compact(array.view(RAW.get(dtype, dtype), np.ndarray))
        if (order := stride_order(memory.shape, memory.strides)) is not None:
            memory = memory.transpose(order)
        return cls(layout_of(memory), None, is_derived, memory, place, is_constant, is_aliased=None)

    def window(self, layout: Layout) -> Array:
        assert self.memory is not None
        return window(self.memory, layout)

    def part(self, layout: Layout) -> Storage:
        """A storage for reading one view of this one's memory."""
        place = None if self.place is None else self.place._replace(layout=layout)
        return Storage.over(self.window(layout), self.is_derived, place, self.is_constant)

    @property
    def is_given(self) -> bool:
        """Whether the memory is the caller's."""
        return self.place is not None and self.place.kind == "given"

    @property
    def source(self) -> Node:
        """The node of what the memory holds."""
        if self._source is None or self._source.attr.is_detached:
            assert self.memory is not None
            binding = Binding(self.memory, weakref.ref(self), self.place, self.is_constant)
            self._source = Node("bound", (), self.frame.dtype, self.frame.shape, binding)
        return self._source

    @property
    def value(self) -> Node:
        return self.source if self.pending is None else self.pending

    def assign(self, value: Node) -> None:
        if self.is_constant:
            # A replay uses the constant again, so the new value needs memory of its own.
            self.memory, self._source, self.is_constant = None, None, False
        is_unchanged = value is self._source and not value.attr.is_detached
        self.pending = None if is_unchanged else value

    def settle(self) -> None:
        """Notes that the memory holds the value."""
        self.pending = self._source = None


def compact(array: Array) -> Array:
    """The array with each broadcast axis cut to one element."""
    if 0 not in array.strides:
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]
