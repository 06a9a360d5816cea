"""The storages of one call: how they are read and written, and when their pending work is done."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from lanewise import ir
from lanewise.array import evaluation, placement
from lanewise.array.aliases import Aliases
from lanewise.array.counts import Counts
from lanewise.array.device import Device, Placed
from lanewise.array.following import Follower
from lanewise.array.layout import Layout, dense, has_names, layout_of, may_overlap_itself
from lanewise.array.placement import supported
from lanewise.array.storage import Access, Binding, Storage, compact
from lanewise.ir import Array, Node, Precision, Program, sizes
from lanewise.ir.loops import FAILURES_TO_BEGIN
from lanewise.runtime._native import with_parameters
from lanewise.tape import Operand, Register, Roster, Tape, value_of

MOST_ORPHANED_BYTES = 1 << 24
"""Pending work may keep this much memory that NumPy would have freed, and less if the tape keeps constants too."""


class Memory:
    def __init__(self, tape: Tape, device: Device, precision: Precision, counts: Counts) -> None:
        self.tape, self.device, self.precision, self.counts = tape, device, precision, counts
        self.programs: list[Program] = []
        self.held: list[Node] = []
        """The nodes that the operations now being lowered have read."""
        self.follower: Follower | None = None
        self.unwritten: dict[Storage, None] = {}
        """The shared storages with a write pending. None of them overlaps another that is in use."""
        self.before_write: Callable[[Storage], None] = lambda storage: None
        self.watchers: list[Callable[[], object]] = []
        """The callbacks that `watch` has been given, and that have not been called yet."""
        self.storage_count = 0
        self.new_bytes = 0
        """The memory that has come since `let_go` last looked for orphans."""
        self.constant_bytes = 0
        """The size of the constants that programs read, which the tape keeps."""
        self._aliases = Aliases(tape, device)
        self._storages: Roster[Storage] = Roster(tape)

    def add(self, storage: Storage) -> Storage:
        if storage.access is Access.SHARED:
            self._meet(storage)
        storage.serial, self.storage_count = self.storage_count, self.storage_count + 1
        return self._storages.add(storage)

    def storages(self) -> list[Storage]:
        return self._storages.alive()

    def is_spare(self, binding: Binding) -> bool:
        """Whether nothing can write to the binding's memory any more."""
        is_private = binding.is_constant or not self._aliases.is_shared(binding.memory)
        return is_private and (binding.is_constant or evaluation.is_orphan(binding, self._storages.alive()))

    def waiting(self, since: int | None = None) -> list[Storage]:
        """The storages with work pending.

        With `since`, only those from that serial on, and not a selection's plain copy, which may never be made.
        """
        pending = [each for each in self._storages.alive() if each.pending is not None]
        return pending if since is None else [each for each in pending if each.serial >= since and each.copied is None]

    def original_of(self, copy: Storage) -> Storage | None:
        """The storage from which this one is yet to be `copied`, if that still has the same values."""
        if copy.copied is None or not evaluation.is_free(copy.value):
            return None
        leaf = ir.topological([copy.value])[0]
        if leaf.op != "bound" or leaf.attr.is_constant or evaluation.is_orphan(leaf.attr, self._storages.alive()):
            return None
        owner: Storage = leaf.attr.owner()
        return owner if owner.value is leaf else None

    # Reads and writes

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        """Releases, at its end, the nodes that were read inside it. It is for reads outside a lowering.

        An array that stayed held would be copied before its next write.
        """
        count = len(self.held)
        try:
            yield
        finally:
            del self.held[count:]

    def read(self, storage: Storage, layout: Layout) -> Node:
        """The node for this view of the storage, in native byte order."""
        dtype = supported(layout.dtype)
        if 0 in layout.shape:
            return ir.empty(layout.shape, dtype)
        for part, whole in placement.wholes(storage.frame, layout):
            if placement.placement(storage.frame, whole) is not None:
                return part(self.read(storage, whole))
        if storage.is_uniform and storage.is_constant and layout.dtype == storage.layout.dtype:
            # With a named size it would be no load either, and the loads of a stage decide the order of its sums.
            assert isinstance(storage.memory, np.ndarray)
            self.counts.elements += layout.size
            return ir.broadcast_to(ir.parameter(storage.memory.flat[0], dtype), layout.shape)
        place = placement.placement(storage.frame, layout)
        if place is None:  # no index map describes the view, so it becomes an input of its own
            if self.follower is not None:
                self.follower.refuse(storage, "no index map describes this view")
            self.evaluate([storage])
            _ = storage.source
            return self.read(storage.part(layout), layout._replace(offset=0))
        if storage.is_constant and not storage.has_been_read:
            self.constant_bytes += storage.frame.nbytes
        node = placement.read(storage.value, place, layout)
        self.counts.elements += layout.size
        self.held.append(node)
        return node

    def read_plain(self, array: Array) -> Node:
        """The node for a plain array, which is copied, since a lowering may change it before the kernel runs."""
        dtype, distinct = supported(array.dtype), compact(array)
        if distinct.size == 1:
            self.counts.elements += array.size
            return ir.broadcast_to(ir.parameter(distinct.ravel()[0], dtype), array.shape)
        copy = distinct.copy("K")
        layout = layout_of(copy)
        return ir.broadcast_to(self.read(Storage.over(copy, layout, Access.CONSTANT), layout), array.shape)

    def write(self, storage: Storage, layout: Layout, node: Node) -> None:
        """Stores the node through this view.

        The write stays pending, unless no index map describes the view or another array overlaps the storage.
        """
        self.counts.elements += layout.size
        place = placement.placement(storage.frame, layout)
        if place is not None and not self._aliases.of(storage.memory) and not may_overlap_itself(storage.frame):
            storage.assign(placement.written(storage.value, place, layout, node))
            if storage.access is Access.SHARED:
                self.unwritten[storage] = None
            return
        if self.follower is not None:
            for written in (storage, node):
                self.follower.refuse(written, "it writes to an array that shares memory with another")
        self.held.append(node)
        self.tell_watchers()
        self.evaluate([storage, *(self.unwritten if storage.access is Access.SHARED else ())])
        self.vary(storage)
        self.before_write(storage)
        self._aliases.of(storage.memory)
        part, layout = storage.part(layout), layout._replace(offset=0)
        part.access = Access.PRIVATE
        place = placement.placement(part.frame, layout)
        assert place is not None
        part.assign(placement.written(part.value, place, layout, node))
        self._run([part], self.waiting(), is_reusable=False)

    def with_aliases(self, storages: list[Storage]) -> list[Storage]:
        """These storages, and then the others that share memory with one of them."""
        found = list(storages)
        for storage in storages:
            if aliases := set(map(id, self._aliases.of(storage.memory))):
                found += [each for each in self.storages() if id(each.memory) in aliases]
        return found

    def is_aliased(self, storage: Storage) -> bool:
        return bool(self._aliases.of(storage.memory))

    # Memory that other code uses

    def watch(self, storage: Storage, callback: Callable[[], object]) -> Register:
        """Has the callback called once, before anything may write to a shared storage's memory.

        The watch lasts while the caller keeps the result. That is an alias, so no write to the memory stays pending.
        """
        self.watchers.append(callback)
        self._aliases.add(alias := self.tape.call(np.ndarray.view, storage.memory))
        return alias

    def tell_watchers(self) -> None:
        while self.watchers:
            self.watchers.pop()()

    def vary(self, storage: Storage) -> Register:
        """The register of a storage with no work pending. A constant first gets a copy of its own in each call."""
        if storage.is_constant:
            assert storage.memory is not None
            self.constant_bytes += 0 if storage.has_been_read else storage.frame.nbytes
            storage.settle(self.tape.call(_copy_constant, storage.memory, commits=True))
            storage.access = Access.PRIVATE
        assert type(storage.memory) is Register
        return storage.memory

    def share(self, storage: Storage) -> None:
        """Makes a storage with no work pending shared, because other code is about to get hold of it."""
        if storage.access is not Access.SHARED:
            self._aliases.add(self.vary(storage))
            storage.access = Access.SHARED

    def _meet(self, storage: Storage) -> None:
        """Adds a shared storage, after the pending writes to memory that it overlaps."""
        assert type(storage.memory) is Register
        memories = {id(each.memory): each for each in self.unwritten}
        overlapping = self._aliases.among(storage.memory, [self.vary(each) for each in self.unwritten])
        self.evaluate([memories[id(memory)] for memory in overlapping])
        self._aliases.add(storage.memory)

    def release(self, storages: Sequence[Storage] | None = None) -> None:
        """Does the work that reads these storages, or else any shared one, because other code may write to them."""
        while waiting := self.waiting():
            nodes = evaluation.reached(waiting)
            is_at_risk = self._is_at_risk(storages)
            leaves = [node for node in nodes if node.op == "bound" and is_at_risk(node.attr.memory)]
            if not (readers := evaluation.readers(waiting, nodes, leaves)):
                break
            self.evaluate(readers)
        if needed := self._still_needed():
            is_at_risk = self._is_at_risk(storages)
            self._detach(needed, lambda binding: is_at_risk(binding.memory))

    def _still_needed(self) -> list[Node]:
        return [*ir.topological(self.held), *(() if self.follower is None else self.follower.retained)]

    def _is_at_risk(self, storages: Sequence[Storage] | None) -> Callable[[Operand], bool]:
        if storages is None:
            return self._aliases.is_shared
        memories = [storage.memory for storage in storages]
        reached = {id(each) for memory in memories for each in (memory, *self._aliases.of(memory))}
        return lambda memory: id(memory) in reached

    def let_go(self) -> None:
        """Does the pending work that keeps more memory alive than it may."""
        self.new_bytes = 0
        alive = dict.fromkeys(self._storages.alive())
        waiting = [storage for storage in alive if storage.pending is not None]
        nodes = evaluation.reached(waiting)
        orphans = [node for node in nodes if node.op == "bound" and evaluation.is_orphan(node.attr, alive)]
        kept = self.bytes_behind([(node.attr.memory, node.attr.layout) for node in orphans])
        if kept > MOST_ORPHANED_BYTES - self.constant_bytes // 2:
            self.evaluate(evaluation.readers(waiting, nodes, orphans))

    def bytes_behind(self, arrays: Sequence[Placed]) -> int:
        """The bytes that these arrays keep alive. A view keeps all of its base."""
        named = sum(layout.nbytes for _, layout in arrays if has_names(layout))
        return named + self.tape.note(
            lambda: sum(_bytes_kept_by(value_of(each)) for each, _ in arrays) - sizes.hint(named)
        )

    # Evaluation

    def evaluate(self, storages: Iterable[Storage]) -> None:
        """Does the pending work of these storages, so that their memory is up to date."""
        asked = [storage for storage in dict.fromkeys(storages) if storage.pending is not None]
        if asked:
            alive = dict.fromkeys(self._storages.alive())
            waiting = [storage for storage in alive if storage.pending is not None]
            chosen = dict.fromkeys(evaluation.choose(asked, waiting, alive, is_looping=self.counts.evaluations >= 2))
            if not chosen.keys().isdisjoint(self.unwritten):  # an interrupt must find them all at one point
                chosen |= {storage: None for storage in self.unwritten if storage.pending is not None}
            self._run(list(chosen), [storage for storage in waiting if storage not in chosen])

    def flush(self) -> None:
        """Does the pending writes of a call that has raised. One that there is no memory for stops no other."""
        try:
            self.evaluate(self.unwritten)
        except MemoryError:
            for storage in [each for each in self.unwritten if each.pending is not None]:
                with contextlib.suppress(MemoryError):
                    self._run([storage], [each for each in self.waiting() if each is not storage])
            raise

    def _run(self, chosen: list[Storage], rest: Sequence[Storage], is_reusable: bool = True) -> None:
        """Computes `chosen` in one program. The pending work of the `rest` then reads the results.

        Unless the result `is_reusable`, other code may change it while the rest is pending, so they do not read it.
        """
        self.counts.evaluations += 1
        origins = {} if self.follower is None else self.follower.before_evaluation(chosen)
        written = [storage for storage in chosen if storage.memory is not None]
        targets, nodes = [storage.source for storage in written], evaluation.work_of(chosen)
        for storage, target in zip(written, targets, strict=True):
            if storage.access is Access.SHARED:
                self.before_write(storage)
            self._detach([node for node in nodes if node is not target], self._overwritten_by([target]))
        work = evaluation.batch(chosen, nodes, targets)
        inputs = [(binding.memory, binding.layout) for binding in work.bindings]
        if written:
            needed = [*evaluation.reached(rest, chosen if is_reusable else ()), *self._still_needed()]
            self._detach(needed, self._overwritten_by(targets))
        self.programs.append(work.program)
        parameters = self._parameters(work)
        try:
            layouts = [storage.layout for storage in work.fresh]
            outputs = self.device.run(self.tape, work.program, self.precision, parameters, inputs, layouts)
        except BaseException as error:
            if self._is_interrupt(error, work.program):  # they are partly written, and must not be written again
                for storage in written:
                    storage.settle()
            raise
        evaluation.commit(work, outputs, rest if is_reusable else ())
        if self.follower is not None:
            for storage, origin in origins.items():
                self.follower.link(storage.source, origin)
        self.new_bytes += sum(layout.nbytes for layout in layouts)
        for storage in written:
            self.unwritten.pop(storage, None)

    def _parameters(self, work: evaluation.Batch) -> Operand:
        block, slots = work.program.parameter_block(), enumerate(work.program.parameters)
        varying = [each for slot, node in slots if node in work.symbols for each in (slot, work.symbols[node])]
        return self.tape.call(with_parameters, block, *varying) if varying else block

    def _overwritten_by(self, targets: Sequence[Node]) -> Callable[[Binding], bool]:
        regions = [(target.attr.memory, target.attr.layout) for target in targets]
        return lambda binding: any(self._aliases.meet(binding.memory, binding.layout, *each) for each in regions)

    def _is_interrupt(self, error: BaseException, program: ir.Program) -> bool:
        """Whether the error stopped the program part of the way through.

        A signal's handler may raise anything, such as a `TimeoutError`. Kernels raise nothing once begun.
        """
        if not isinstance(error, Exception):
            return True
        ops, is_of_step = {node.op for node in program.nodes}, self.tape.has_raised(error)
        has_only_kernels = self.device.runs_loops and "call" not in ops
        return is_of_step and ("loop" in ops or has_only_kernels) and not isinstance(error, FAILURES_TO_BEGIN)

    def _detach(self, nodes: Iterable[Node], is_about_to_change: Callable[[Binding], bool]) -> None:
        """Points the leaves whose memory is about to change at copies, so that their readers keep the old values."""
        for binding in [node.attr for node in nodes if node.op == "bound"]:
            if is_about_to_change(binding):
                binding.memory = self.device.copy(self.tape, binding.memory, binding.layout)
                binding.layout, binding.is_detached = dense(binding.layout.shape, binding.layout.dtype), True
                self.new_bytes += binding.layout.nbytes


def _copy_constant(array: Array) -> Array:
    return array.copy("K")


def _bytes_kept_by(array: Array) -> int:
    """The size of the array or buffer that owns this array's memory, as after a slice or `np.frombuffer`."""
    base = getattr(array, "base", None)
    base = base.obj if type(base) is memoryview else base
    if isinstance(base, bytes | bytearray):
        return len(base)
    return max(array.nbytes, _bytes_kept_by(base)) if isinstance(base, type(array)) else array.nbytes
