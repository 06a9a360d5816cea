"""The storages of one call: how they are read and written, when they are computed, and how memory is lent safely."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable, Sequence

from lanewise import ir, runtime
from lanewise.array import evaluation, placement
from lanewise.array.budget import SMALL_EVALUATION, Counts
from lanewise.array.journal import Journal
from lanewise.array.layout import Layout, address, layout_of, may_overlap_itself, overlap
from lanewise.array.overseer import OVERSEER
from lanewise.array.placement import supported
from lanewise.array.storage import Storage, compact
from lanewise.ir import Array, Node, Precision, Program, topological
from lanewise.ir.interpreter import interpret

_LARGEST_INTERPRETED = 1 << 24
"""Elements, summed over a program's nodes."""
_LARGEST_COPY = 1 << 19
"""Bytes. A larger plain operand is used at once, and so ends a kernel."""
_LARGEST_CONSTANT = 1 << 25
"""The same for a call that may be replayed, which makes the copy only once."""


class Memory:
    is_remote = False
    """Whether the bytes lie on another device. Then only the methods under "Bytes" know where."""

    def __init__(self, precision: Precision, counts: Counts, journal: Journal, is_replayable: bool) -> None:
        self.precision = precision
        self.counts = counts
        self.journal = journal
        self.overseer = OVERSEER.get()
        self.programs: list[Program] = []
        self.held: list[Node] = []
        """The nodes that the operations now being lowered have read."""
        self.outside: dict[tuple[int, Layout], Storage] = {}
        """Memory that Python may change, and that the present operation uses where it lies."""
        self.originals: dict[Storage, Array] | None = None
        """While a call may yet be refused: what the caller's arrays held before they were first written."""
        self.is_interrupted = False
        """Whether the last program was stopped on its way."""
        self._largest_copy = _LARGEST_CONSTANT if is_replayable else _LARGEST_COPY
        self._storages: list[weakref.ref[Storage]] = []

    def add(self, storage: Storage) -> Storage:
        self._storages.append(weakref.ref(storage))
        return storage

    def live(self) -> list[Storage]:
        found = [(reference, storage) for reference in self._storages if (storage := reference()) is not None]
        self._storages = [reference for reference, _ in found]
        return [storage for _, storage in found]

    def waiting(self) -> list[Storage]:
        return [storage for storage in self.live() if storage.pending is not None]

    # Bytes

    def execute(self, program: Program, arrays: Sequence[Array]) -> list[Array]:
        return runtime.run(program, arrays, self.precision)

    def copy(self, array: Array) -> Array:
        return array.copy()

    def overwrite(self, array: Array, values: Array) -> None:
        array[...] = values

    def visible(self, array: Array, is_final: bool) -> Array:
        """What Python is given for the array: to look at, or to keep once the trace has ended."""
        return array

    # Reads and writes

    def read(self, storage: Storage, layout: Layout) -> Node:
        if self.outside:
            self.write_outside()
        if storage.is_exposed:
            return self.read_plain(storage.window(layout))
        dtype = supported(layout.dtype)
        if 0 in layout.shape:
            return ir.empty(layout.shape, dtype)
        place = placement.placement(storage.frame, layout)
        if place is None:  # no index map describes the view, so it becomes an input of its own
            self.evaluate([storage])
            return self.read(storage.part(layout), layout._replace(offset=0))
        node = placement.read(storage.value, place, layout)
        self.counts.elements += layout.size
        self.held.append(node)
        return node

    def read_plain(self, array: Array) -> Node:
        """Python may change a plain array before our kernel runs, so it is copied, or else used at once."""
        if self.outside:
            self.write_outside()
        dtype, distinct = supported(array.dtype), compact(array)
        if distinct.size == 1:
            self.counts.elements += array.size
            return ir.broadcast_to(ir.parameter(distinct.ravel()[0], dtype), array.shape)
        if distinct.nbytes > self._largest_copy:
            return self.read(self._borrow(array), layout_of(array))
        copy = distinct.copy("K")
        return ir.broadcast_to(self.read(Storage.over(copy, is_constant=True), layout_of(copy)), array.shape)

    def write(self, storage: Storage, layout: Layout, node: Node) -> None:
        if self.outside:
            self.write_outside()
        place = placement.placement(storage.frame, layout)
        if place is not None and not storage.is_exposed and not self.is_aliased(storage):
            self.counts.elements += layout.size
            storage.assign(placement.written(storage.value, place, layout, node))
            return
        self.held.append(node)
        self.evaluate([storage])
        self.remember(storage)
        array = storage.window(layout)
        for other in self.sharing(array) if storage.is_constant else ():
            other.is_constant = False
        self.write_plain(array, node)

    def write_plain(self, array: Array, node: Node) -> None:
        """It is done before anything else is read, and at the latest when the operation ends."""
        self.write_outside()
        self.write(self._borrow(array), layout_of(array), node)

    def _borrow(self, array: Array) -> Storage:
        """A storage that lasts for one operation."""
        key = (address(array), layout_of(array))
        if key not in self.outside:
            self.outside[key] = Storage.over(array)
            self.outside[key].is_aliased = False
        return self.outside[key]

    # Evaluation

    def evaluate(self, storages: Iterable[Storage]) -> None:
        """Brings their memory up to date."""
        asked = [storage for storage in dict.fromkeys(storages) if storage.pending is not None]
        if asked:
            waiting = self.waiting()
            # While a replay can still turn back, the caller's arrays must stay as they are.
            optional = [storage for storage in waiting if not (storage.is_given and self.journal.can_branch)]
            chosen = dict.fromkeys(evaluation.choose(asked, optional, is_looping=self.counts.evaluations >= 2))
            work = evaluation.batch(list(chosen), self.copy)
            self.run(work, [storage for storage in waiting if storage not in chosen])

    def abandon(self) -> None:
        """Completes all pending work for a call that goes on in NumPy. Code used once is not worth compiling."""
        work = evaluation.batch(self.waiting(), self.copy)
        elements = sum(math.prod(node.shape) for node in work.program.nodes)
        self.run(work, is_interpreted=isinstance(elements, int) and elements <= _LARGEST_INTERPRETED)
        self._note_loans(self.live())

    def run(self, work: evaluation.Batch, rest: Sequence[Storage] = (), is_interpreted: bool = False) -> None:
        self.journal.add(work)
        if not work.fresh and not work.written:
            return
        self.counts.evaluations += 1
        self.counts.small_evaluations += work.elements < SMALL_EVALUATION
        for storage in work.written:
            self.remember(storage)
            if self.overseer is not None and storage.memory is not None:
                self.overseer.note_write(storage.memory)
        arrays = evaluation.safeguard(work, rest, self.held, self.copy)
        self.is_interrupted = True
        if is_interpreted:
            outputs = interpret(work.program, arrays, precision=self.precision)
        else:
            self.programs.append(work.program)
            outputs = self.execute(work.program, arrays)
        self.is_interrupted = False
        evaluation.commit(work, outputs, rest)

    # Memory that others use

    def sharing(self, array: Array) -> list[Storage]:
        return [storage for storage in self.live() if storage.memory is not None and overlap(storage.memory, array)]

    def is_aliased(self, storage: Storage) -> bool:
        if storage.is_aliased is None:
            assert storage.memory is not None
            others = [other for other in self.sharing(storage.memory) if other is not storage]
            storage.is_aliased = bool(others) or may_overlap_itself(storage.frame)
        return storage.is_aliased

    def lend(self, storages: Sequence[Storage]) -> None:
        """Prepares for other code to write to their memory, which is up to date: pending work reads a copy."""
        memories = [storage.memory for storage in storages if storage.memory is not None]
        self._note_loans(storages)
        if memories:
            self.journal.release(memories)
            nodes = topological([*(storage.value for storage in self.waiting()), *self.held])
            evaluation.detach(nodes, memories, self.copy)

    def _note_loans(self, storages: Sequence[Storage]) -> None:
        for storage in storages:
            if self.overseer is not None and storage.memory is not None:
                self.overseer.note_loan(storage.memory)

    def expose(self, storages: Sequence[Storage]) -> None:
        """From now on their memory is read and written at once, also through other storages."""
        fresh = [storage for storage in storages if not storage.is_exposed]
        self.lend(fresh)
        for storage in fresh:
            assert storage.memory is not None
            for each in self.sharing(storage.memory) if storage.is_aliased is not False else ():
                each.is_exposed = True
            storage.is_exposed = True

    def write_outside(self) -> None:
        self.evaluate(self.outside.values())

    def return_outside(self) -> None:
        """Does the work that reads or writes borrowed memory, before Python can touch it again."""
        storages = list(self.outside.values())
        self.outside.clear()
        self.evaluate([*storages, *evaluation.readers(self.waiting(), [storage.source for storage in storages])])

    def remember(self, storage: Storage) -> None:
        if self.originals is not None and storage.is_given and storage not in self.originals:
            assert storage.memory is not None
            if storage.memory.flags.writeable:
                self.originals[storage] = self.copy(storage.memory)

    def undo(self) -> None:
        """Leaves the caller's arrays as they were before the call."""
        originals, self.originals = self.originals or {}, None
        for storage in self.waiting():
            if storage.is_given:
                storage.settle()
        self.lend(list(originals))
        for storage, original in reversed(originals.items()):
            assert storage.memory is not None
            self.overwrite(storage.memory, original)
