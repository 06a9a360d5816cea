"""The storages of a body. Each is a variable: an array from outside the loop, or a value of the body's own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass

from lanewise import ir
from lanewise.array import partial, placement
from lanewise.array.layout import Layout, dense, extent, may_overlap_itself
from lanewise.array.lazy import LazyArray
from lanewise.array.memory import Memory
from lanewise.array.placement import RAW, Placement, supported
from lanewise.array.registry import Unsupported
from lanewise.array.storage import Access, Storage, compact
from lanewise.array.tracer import Trace
from lanewise.body.code import Code, Refusal
from lanewise.ir import Affine, Array, Node, Size, dtypes, sizes
from lanewise.ir.guarded import expression_of
from lanewise.ir.loops import varies


@dataclass(slots=True, eq=False)
class Place(Storage):
    """A storage that is a variable of the loop."""

    name: str = ""
    outer: Storage | None = None
    """The storage from outside that it mirrors. The variable has all that memory, from its lowest element on."""
    start: Size = 0
    """Where in the variable an offset counts from, in bytes."""

    @property
    def source(self) -> Node:
        if self._source is None:
            self._source = Node("variable", (), self.frame.dtype, self.frame.shape, self.name)
        return self._source

    def position(self, offset: Size) -> Size:
        """A layout's offset as a number of elements from the start of the variable."""
        return _in_elements(expression_of(offset) + self.start, self.frame.dtype.itemsize)


def place_of(array: LazyArray) -> Place:
    """The storage of an array or a scalar of a body's."""
    assert isinstance(array._storage, Place)
    return array._storage


def _in_elements(size: Size, itemsize: int) -> Size:
    if (count := sizes.exact_div(size, itemsize)) is None:
        raise Unsupported("its elements are not aligned")
    return count


def span_of(storage: Storage) -> Layout:
    """All the memory that a storage reaches, with one axis."""
    dtype = storage.frame.dtype
    before, after = extent(storage.frame)
    length = (before + after) // dtype.itemsize if storage.frame.size else 0
    return Layout(storage.layout.offset - before, (length,), (dtype.itemsize,), dtype)


def moves(layout: Layout) -> bool:
    """Whether the layout differs from round to round."""
    return any(varies(expression_of(size)) for size in (layout.offset, *layout.shape, *layout.strides))


class BodyMemory(Memory):
    """Keeps a body's pending writes, and turns them into statements where another memory would run kernels."""

    def __init__(self, outer: Trace, code: Code) -> None:
        super().__init__(outer.tape, outer.memory.device, outer.memory.precision, type(outer.counts)())
        self._outer, self._code = outer, code
        self._pending: dict[Place, None] = {}
        self._mirrors: dict[Storage, Place] = {}
        self._is_heavy: dict[Node, bool] = {}
        self.storage_count = 1
        self.written: list[int] = []
        """The serial number of the storage, for each write."""
        self.older = self.sealed = 0
        """How many storages there were when the statement began, and when a call began that must write to none."""

    def add(self, storage: Storage) -> Place:
        frame = storage.frame
        name = self._code.variable(frame.dtype, expression_of(frame.size) if frame.shape else None)
        place = Place(storage.layout, frame, Access.PRIVATE, None, storage.pending, True, name=name)
        self.storage_count = place.serial = self.storage_count + 1
        self._pending |= {} if place.pending is None else {place: None}
        return place

    def mirror(self, storage: Storage) -> Place:
        """The variable for a storage from outside."""
        if storage not in self._mirrors:
            if storage.frame.dtype not in RAW:
                raise Refusal(f"Lanewise has no kernels for {storage.frame.dtype}")
            span, facts = span_of(storage), self._code.facts
            name = self._code.variable(span.dtype, expression_of(span.size), storage)
            frame = dense((facts.inside(span.size),), span.dtype)
            start = -self.aligned(span.offset, span.dtype.itemsize)
            place = Place(frame, frame, storage.access, None, None, True, kind=storage.kind, name=name, outer=storage)
            self._mirrors[storage], place.start, place.access = place, expression_of(start), Access.PRIVATE
        return self._mirrors[storage]

    def aligned(self, size: int, itemsize: int) -> int:
        """An offset or a stride from outside, written so that it is plainly a multiple of the item size."""
        if size % itemsize:
            raise Refusal("the elements of an array are not aligned")
        whole: int = self._code.facts.inside(size // itemsize * itemsize)
        return whole

    # Reads and writes

    def _placed(self, place: Place, layout: Layout) -> Placement:
        dtype, raw = place.frame.dtype, RAW.get(layout.dtype)
        if placement.wholes(place.frame, layout):
            dtype = layout.dtype
        elif raw is None or (raw.itemsize, dtypes.is_complex(raw)) != (dtype.itemsize, dtypes.is_complex(dtype)):
            raise Unsupported("it views an array as another type")
        if place.outer is None and not varies(expression_of(layout.offset)):
            try:
                if (found := placement.placement(place.frame, layout)) is not None:
                    return found
            except Unsupported:
                pass
        itemsize, inside = dtype.itemsize, self._code.facts.inside
        steps = tuple([inside(_in_elements(expression_of(stride), itemsize)) for stride in layout.strides])
        start = inside(_in_elements(expression_of(layout.offset) + place.start, itemsize))
        return Placement(dtype, (place.frame.size * (place.frame.dtype.itemsize // itemsize),), (Affine(start, steps),))

    def read(self, storage: Storage, layout: Layout) -> Node:
        assert isinstance(storage, Place)
        if not layout.shape and not storage.frame.shape and (layout.dtype, layout.offset) == (storage.frame.dtype, 0):
            return storage.value
        if 0 in layout.shape:
            return ir.empty(layout.shape, supported(layout.dtype))
        for part, whole in placement.wholes(storage.frame, layout):
            with contextlib.suppress(Unsupported):
                return part(self.read(storage, whole))
        return placement.read(storage.value, self._placed(storage, layout), layout)

    def read_plain(self, array: Array) -> Node:
        """The node of a constant array: one number if all its elements are equal, and otherwise an operand."""
        first = array[(slice(1),) * array.ndim]
        if array.size > 1 and compact(array).tobytes() != first.tobytes() * compact(array).size:
            table = self._outer.constant(array.copy())
            return self.read(self.mirror(table._storage), table._layout)
        number = first.ravel()[0] if array.size else 0
        return ir.broadcast_to(ir.parameter(number, supported(array.dtype)), array.shape)

    def write(self, storage: Storage, layout: Layout, node: Node) -> None:
        assert isinstance(storage, Place)
        if storage.serial <= self.sealed and self.sealed:
            raise Refusal("a call that writes to an array is in the middle of an expression; make a statement of it")
        if storage.outer is not None and self._outer.memory.is_aliased(storage.outer):
            raise Refusal("it writes to an array that shares memory with another")
        if storage.outer is not None and may_overlap_itself(storage.outer.frame):
            raise Refusal("it writes to an array that overlaps itself")
        place = self._placed(storage, layout)
        is_fixed = not (moves(layout) or moves(storage.frame) or storage.outer)
        if place.map is None or node.op in partial.PARTIAL or is_fixed:
            storage.pending = placement.written(storage.value, place, layout, node)
        else:
            value = placement.encoded(node, layout.dtype)
            whole = ir.reinterpret(storage.value, place.dtype, place.shape)
            value = value if value.dtype == whole.dtype else ir.bitcast(value, whole.dtype)
            updated = ir.update(whole, value, place.map)
            storage.pending = ir.reinterpret(updated, storage.frame.dtype, storage.frame.shape)
        self._pending[storage] = None
        self.written.append(storage.serial)
        if storage.serial <= self.older:
            self._code.path.latest = None

    # Evaluation

    @property
    def is_settled(self) -> bool:
        return not self._pending

    def is_heavy(self, root: Node) -> bool:
        """Whether the node needs work on arrays, or a pending write."""
        for node in ir.topological([root], self._is_heavy):
            is_work = bool(node.shape) and node.op not in ("variable", "view", "reshape")
            self._is_heavy[node] = is_work or any(map(self._is_heavy.__getitem__, node.args))
        return self._is_heavy[root]

    def flush(self) -> None:
        """Writes the statement that does all pending work."""
        if self._pending:
            self._code.path.anchor = self._code.path.latest
            self._settle(list(self._pending))
        self._is_heavy.clear()

    def flush_scalars(self) -> None:
        """Computes the cheap pending scalars. They have variables of their own, so no pending work can tell."""
        scalars = [each for each in self._pending if not each.has_been_read and not each.frame.shape]
        self._settle([each for each in scalars if not self.is_heavy(each.value)])

    def _settle(self, places: list[Place]) -> None:
        self._code.assign({place.source: place.value for place in places})
        for place in places:
            place.pending = None
            del self._pending[place]

    def forget(self) -> None:
        """Drops the pending work of a path that has ended."""
        for place in self._pending:
            place.pending = None
        self._pending.clear()

    def evaluate(self, storages: Iterable[Storage]) -> None:
        raise Refusal("it needs the values of an array")
