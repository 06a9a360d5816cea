"""The reference interpreter of thread programs: it runs all the threads of a launch at once, in NumPy.

It raises `Fault` for what a GPU might let pass: an access outside an allocation or not aligned, a barrier or a shuffle
that a thread misses, and two threads at one byte, of which one writes, with no barrier between them.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence

import numpy as np

from lanewise.ir import Array, Node, semantics, topological
from lanewise.targets.cuda import simt
from lanewise.targets.cuda.simt import THREADS, WARP
from tests.gpu.simulated_memory import Accesses, Fault, SimulatedMemory


def simulate(
    program: simt.ThreadProgram, arguments: Sequence[int], blocks: int, shared_bytes: int, memory: SimulatedMemory
) -> None:
    shared = [memory.allocate(shared_bytes) for _ in range(blocks)]
    try:
        threads = _Threads(arguments, np.repeat(shared, THREADS), memory)
        with np.errstate(all="ignore"):
            threads.run(program.body)
        threads.accesses.check_for_races()
    finally:
        for address in shared:
            memory.free(address)


class _Threads:
    """Those that have entered one block of statements. A value has an entry for every thread, or one for all."""

    def __init__(self, arguments: Sequence[int], shared: Array, memory: SimulatedMemory) -> None:
        self.arguments, self.shared, self.memory = arguments, shared, memory
        self.number = np.arange(len(shared))
        self.active = np.ones(len(shared), bool)
        self.barriers = np.zeros(len(shared), int)
        self.accesses = Accesses()
        self.known: dict[Node, Array] = {
            simt.THREAD: self.number % THREADS,
            simt.BLOCK: self.number // THREADS,
            simt.BLOCKS: np.array(len(shared) // THREADS),
            simt.SHARED: shared,
        }

    def run(self, block: simt.Block) -> list[Array]:
        for statement in block.statements:
            self.execute(statement)
        return self.values(block.results)

    def inner(self, active: Array, given: Iterable[tuple[Node, Array]] = ()) -> _Threads:
        inner = copy.copy(self)
        inner.active, inner.known = active, self.known | dict(given)
        return inner

    def execute(self, statement: simt.Statement) -> None:
        match statement:
            case simt.Compute(nodes):
                self.values(nodes)
            case simt.Load(space, address, results):
                loaded = np.zeros((len(self.number), len(results)), results[0].dtype)
                loaded[self.active] = self.memory.bytes[self.locate(space, address, results, False)].view(loaded.dtype)
                self.define(results, [*loaded.T])
            case simt.Store(space, address, nodes):
                stored = np.stack([*map(self.each, nodes)], axis=1)[self.active]
                self.memory.bytes[self.locate(space, address, nodes, True)] = stored.view(np.uint8)
            case simt.Shuffle(members, value, source, result):
                self.require_members(self.each(members), self.each(source))
                self.known[result] = self.each(value)[self.number // WARP * WARP + self.each(source) % WARP]
            case simt.Match(value, result):
                self.require_members(np.full(len(self.number), 2**WARP - 1), self.number % WARP)
                warps = self.each(value).reshape(-1, WARP)
                self.known[result] = _masks(warps[:, :, None] == warps[:, None, :])
            case simt.Barrier():
                if (self.active != self.active[::THREADS].repeat(THREADS)).any():
                    raise Fault("only some threads of a block came to a barrier")
                self.barriers += self.active
            case simt.Loop():
                self.loop(statement)
            case simt.Branch(condition, then, otherwise, results):
                values = [np.zeros((), node.dtype) for node in results]
                for arm, takes in ((then, self.each(condition)), (otherwise, ~self.each(condition))):
                    if (active := self.active & takes).any():
                        values = _merged(active, self.inner(active).run(arm), values)
                self.define(results, values)

    def loop(self, loop: simt.Loop) -> None:
        (index, stop, step), values = self.values(loop.bounds), self.values(loop.initial)
        while (active := self.active & (index < stop)).any():
            inner = self.inner(active, zip((loop.counter, *loop.carried), (index, *values), strict=True))
            index, values = index + step, _merged(active, inner.run(loop.body), values)
        self.define(loop.results, values)

    def define(self, registers: simt.Nodes, values: Sequence[Array]) -> None:
        self.known.update(zip(registers, values, strict=True))

    def locate(self, space: simt.Space, address: Node, elements: simt.Nodes, writes: bool) -> Array:
        """A row of positions in the memory's bytes for each active thread."""
        addresses = (self.each(address) + self.shared * (space == "shared"))[self.active]
        if space == "global" and np.isin(self.memory.allocation_of(addresses), self.shared[::THREADS]).any():
            raise Fault("a global access to shared memory")
        positions = self.memory.locate(addresses, len(elements) * elements[0].dtype.itemsize)
        self.accesses.add(positions, self.number[self.active], self.barriers[self.active], writes)
        return positions

    def require_members(self, members: Array, source: Array) -> None:
        present = _masks(self.active.reshape(-1, WARP)).repeat(WARP)
        is_met = (members & ~present == 0) & (members >> source & members >> self.number % WARP & 1 == 1)
        if not is_met[self.active].all():
            raise Fault("a lane is missing from an exchange within its warp")

    def each(self, node: Node) -> Array:
        return np.broadcast_to(self.values([node])[0], self.number.shape)

    def values(self, nodes: simt.Nodes) -> list[Array]:
        for node in topological(nodes, self.known):
            is_given = node.op == "argument"
            self.known[node] = np.array(self.arguments[node.attr]) if is_given else _value(node, self.known)
        return [self.known[node] for node in nodes]


def _value(node: Node, known: dict[Node, Array]) -> Array:
    args = [known[arg] for arg in node.args]
    if node.op != "rarely":
        return semantics.compute(node, args)
    if not args[0].any():
        return args[1]
    inside = dict(zip(node.attr.arguments, args[2:], strict=True))
    for step in topological([node.attr.result], inside):
        inside[step] = _value(step, inside)
    return np.where(args[0], inside[node.attr.result], args[1])


def _merged(active: Array, new: Sequence[Array], old: Sequence[Array]) -> list[Array]:
    return [np.where(active, *pair) for pair in zip(new, old, strict=True)]


def _masks(lanes: Array) -> Array:
    """A uint32 for each row of 32 booleans."""
    return np.packbits(lanes, axis=-1, bitorder="little").view("<u4").ravel()
