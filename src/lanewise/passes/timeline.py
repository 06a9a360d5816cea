"""The stages so far, and where each stored value can be read.

Writes happen in place, so a value may be partly overwritten before its last reader runs. That reader gets a snapshot of
what it reads, taken by a stage that is put back in time to where the value was whole.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from lanewise.ir import Affine, IndexMap, Node, Program, Shape, empty, sizes
from lanewise.ir.stage import Access, Buffer, Footprint, HostStage, LoopStage, Stage, Step
from lanewise.passes import overlap
from lanewise.passes.placement import Place, Placement, restride


class _Version(NamedTuple):
    place: Place
    time: int
    """How many steps had run when the value was complete."""


class Timeline:
    def __init__(self, program: Program, stored: set[Node]) -> None:
        self.placement = Placement(program, stored)
        self._steps: list[Step] = []
        self._versions: dict[Node, _Version] = {}
        self._writes: defaultdict[Buffer | None, list[tuple[int, Footprint]]] = defaultdict(list)
        self._snapshots: defaultdict[int, list[Step]] = defaultdict(list)
        self._whole_snapshots: dict[Node, Place] = {}

    def steps(self) -> list[Step]:
        return [each for time, step in enumerate(self._steps) for each in (*self._snapshots[time], step)]

    def append(self, step: Step) -> None:
        for footprint in step.footprints:
            if footprint.writes:
                self._writes[footprint.access.buffer].append((len(self._steps), footprint))
        self._steps.append(step)

    def call(self, node: Node, place: Place) -> None:
        """Adds a call of NumPy."""
        operands = [Footprint(Access(*self.read_whole(arg), arg.dtype), arg.shape, False) for arg in node.args]
        self.append(HostStage(node.attr, [*operands, Footprint(Access(*place, node.dtype), node.shape, True)]))

    def loop(self, node: Node, written: Mapping[int, Place], place: Place) -> None:
        """Adds a loop. An operand that is not dense, or that shares memory with a written one, is copied first."""

        def whole(of: Node, at: Place, writes: bool) -> Footprint:
            return Footprint(Access(*at, of.dtype, reach=(0, 0)), of.shape, writes)

        writes, reads = [whole(node.args[position], home, True) for position, home in written.items()], []
        for position, arg in enumerate(node.args):
            home = written.get(position) or self.read_whole(arg)
            is_in_the_way = position not in written and any(each.access.buffer is home.buffer for each in writes)
            dense = (), (0,) * (arg.shape == (1,)), (arg.dtype.itemsize,)
            if is_in_the_way or home.address.within(arg.shape).steps not in dense:
                assert position not in written, "a loop writes to elements that lie side by side"
                home = self._copy(arg, home, None)
            reads.append(whole(arg, home, False))
        self.append(LoopStage(node, [*reads, *writes, whole(node, place, True)]))

    def define(self, node: Node, place: Place) -> None:
        """Notes that a node's value is complete at this place."""
        self._versions[node] = _Version(place, len(self._steps))

    def define_reshape(self, node: Node) -> None:
        """Defines a reshape in its source's memory where the strides allow, and otherwise in a dense copy."""
        source = node.args[0]
        place, time = self._version(source)
        address = restride(place.address, source, node)
        if address is None:
            place = self._copy(source, self.read_whole(source), None)
            address, time = Affine(0, sizes.dense_strides(node.shape, node.dtype.itemsize)), len(self._steps)
        self._versions[node] = _Version(Place(place.buffer, address), time)

    def is_defined(self, node: Node) -> bool:
        return node in self._versions

    def was_defined_at(self, node: Node, place: Place) -> bool:
        if node not in self._versions and not (node.op == "view" and node.args[0] in self._versions):
            return False
        buffer, address = self._version(node).place
        return buffer is place.buffer and address.within(node.shape) == place.address.within(node.shape)

    def read(self, node: Node, index: IndexMap, extents: Shape, pending: Footprint | None) -> Access:
        """Where a stage that is about to write `pending` finds `node[index]`."""
        place, time = self._versions[node]
        access = Access(place.buffer, place.address.after(index, len(extents)), node.dtype)
        if not self._is_overwritten(Footprint(access, extents, False), time, pending):
            return access
        part = tuple(1 if step == 0 else extent for step, extent in zip(access.address.steps, extents, strict=True))
        if 2 * sizes.estimate_count(part) > sizes.estimate_count(node.shape) or node in self._whole_snapshots:
            buffer, address = self._snapshot(node)
            return Access(buffer, address.after(index, len(extents)), node.dtype)
        buffer, address = self._copy(empty(part, node.dtype), Place(place.buffer, access.address), time)
        steps = tuple(0 if extent == 1 else step for step, extent in zip(address.steps, part, strict=True))
        return Access(buffer, Affine(0, steps), node.dtype)

    def read_whole(self, node: Node, pending: Footprint | None = None) -> Place:
        """Where a reader that may touch any element at any time finds a node."""
        place, time = self._version(node)
        anywhere = Footprint(Access(*place, node.dtype, reach=(0, 0)), node.shape, False)
        return self._snapshot(node) if self._is_overwritten(anywhere, time, pending) else place

    def _version(self, node: Node) -> _Version:
        """The place and time of a defined node, or of a view of one."""
        if node in self._versions:
            return self._versions[node]
        (buffer, address), time = self._versions[node.args[0]]
        return _Version(Place(buffer, address.after(node.attr, node.ndim)), time)

    def _is_overwritten(self, read: Footprint, since: int, pending: Footprint | None) -> bool:
        """Whether a write since that time, or the `pending` one, may have changed what is read."""
        buffer = read.access.buffer
        for time, write in reversed(self._writes[buffer]):
            if time < since:
                break
            if not overlap.are_disjoint(write, read):
                return True
        if pending is None or pending.access.buffer is not buffer:
            return False
        return not overlap.is_same_element(pending, read) and not overlap.are_disjoint(pending, read)

    def _snapshot(self, node: Node) -> Place:
        if node not in self._whole_snapshots:
            self._whole_snapshots[node] = self._copy(node, *self._version(node))
        return self._whole_snapshots[node]

    def _copy(self, like: Node, source: Place, time: int | None) -> Place:
        """Copies into a new temporary: now, or before the step of that time."""
        target = self.placement.temporary(like)
        load = Node("load", (), like.dtype, (), Access(*source, like.dtype))
        stage = Stage(like.shape, (Node("store", (load,), like.dtype, (), Access(*target, like.dtype)),))
        if time is None:
            self.append(stage)
        else:
            self._snapshots[time].append(stage)
        return target
