"""A block of memory that lazy arrays are views of, and the value that it is still to receive."""

from __future__ import annotations

import enum
import weakref
from dataclasses import dataclass, field

import numpy as np

from lanewise.array.layout import Layout, stride_order, window
from lanewise.array.placement import RAW
from lanewise.ir import Array, Node
from lanewise.tape import Register


class Access(enum.Enum):
    """Who can see a storage's memory."""

    CONSTANT = "it is the same in every call, and lies on the tape, which never writes to it"
    PRIVATE = "this call made it, and only the trace can reach it"
    SHARED = "other code can reach it, perhaps through another array"


@dataclass(slots=True, eq=False)
class Binding:
    """The attribute of a `bound` node: a leaf that exists only while tracing, and becomes an input of a program.

    The node holds the register, so memory is freed as soon as no pending work reads it.
    """

    memory: Register | Array
    layout: Layout
    owner: weakref.ref[Storage]
    is_detached: bool = False
    """Whether it reads a copy, because the storage's memory has changed since."""

    @property
    def is_constant(self) -> bool:
        return type(self.memory) is not Register

    @property
    def array(self) -> Array:
        """The values of a constant."""
        assert isinstance(self.memory, np.ndarray)
        return window(self.memory, self.layout)


@dataclass(slots=True, weakref_slot=True, eq=False)
class Storage:
    """The memory behind some lazy arrays, its pending value, or both.

    Its node has the axes in memory order, since that is how a program lays out its outputs.
    """

    layout: Layout
    """The layout of the array that it was made for. The offset counts from the first element of `memory`."""
    frame: Layout
    """The layout of the node."""
    access: Access
    memory: Register | Array | None = None
    pending: Node | None = None
    """The value, if the memory does not hold it yet."""
    is_derived: bool = False
    """Whether the value depends on an argument."""
    is_host: bool = False
    """Whether it follows from Python's numbers alone. Work on such arrays is NumPy's, whether or not they change."""
    host_limit: int = 0
    """For a new array of named size: it will count as `is_host` if it has fewer elements than this."""
    kind: type = np.ndarray
    serial: int = 0
    """How many storages the trace had made before this one."""
    arrays: dict[int, tuple[Register, Layout, weakref.ref[object]]] = field(default_factory=dict)
    """The real arrays on this memory that other code has, by register, each with the lazy array that stands for it."""
    eras: dict[int, int] = field(default_factory=dict)
    """For each of those, when its geometry was last guarded."""
    copied: Layout | None = None
    """For as long as the pending value is a plain copy of a part of another storage's memory: that part."""
    is_uniform: bool = False
    """For a constant: whether it is still as `np.zeros` or the like made it."""
    _source: Node | None = None

    @classmethod
    def over(cls, memory: Register | Array, layout: Layout, access: Access) -> Storage:
        """A storage for memory that exists. Each broadcast axis is cut to one element."""
        shape = tuple([size if stride else min(size, 1) for size, stride in zip(*layout[1:3], strict=True)])
        order = stride_order(shape, layout.strides) or range(len(shape))
        shape, strides = (tuple([each[axis] for axis in order]) for each in (shape, layout.strides))
        frame = Layout(0, shape, strides, RAW.get(layout.dtype, layout.dtype))
        return cls(layout, frame, access, memory, is_host=access is Access.CONSTANT)

    def part(self, layout: Layout) -> Storage:
        """A storage for one view of this one's memory."""
        assert self.memory is not None
        return Storage.over(self.memory, layout, self.access)

    @property
    def is_constant(self) -> bool:
        return self.access is Access.CONSTANT

    @property
    def is_claimed(self) -> bool:
        """Whether a lazy array already stands for the very array that `memory` is."""
        return type(self.memory) is Register and self.memory.number in self.arrays

    @property
    def source(self) -> Node:
        """The node of what the memory holds."""
        if self._source is None or self._source.attr.is_detached:
            assert self.memory is not None
            binding = Binding(self.memory, self.frame._replace(offset=self.layout.offset), weakref.ref(self))
            self._source = Node("bound", (), self.frame.dtype, self.frame.shape, binding)
        return self._source

    @property
    def has_been_read(self) -> bool:
        return self._source is not None

    @property
    def value(self) -> Node:
        return self.source if self.pending is None else self.pending

    def assign(self, value: Node) -> None:
        """Makes this node the pending value."""
        self.copied = None
        if value is self._source and not value.attr.is_detached:
            self.pending = None
            return
        if self.is_constant:  # a replay uses the constant again, so the new value needs memory of its own
            self.memory, self._source, self.access = None, None, Access.PRIVATE
        self.pending = value

    def leave_memory(self) -> None:
        """Drops the memory, so that the value gets new memory when it is computed. No other code may have the old."""
        self.pending = self.value
        self.memory, self._source, self.access = None, None, Access.PRIVATE
        self.arrays.clear()

    def settle(self, memory: Register | Array | None = None) -> None:
        """Notes that the memory holds the value. If `memory` is given, that is the storage's from now on."""
        self.pending = self._source = self.copied = None
        self.memory = self.memory if memory is None else memory


def compact(array: Array) -> Array:
    """The array with each broadcast axis cut to one element."""
    if 0 not in array.strides:
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]
