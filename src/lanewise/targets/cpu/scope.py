"""What is known at one depth of a nest: the streams' addresses, and the values computed so far.

A value is computed in the outermost loop that it does not change within. Outside the vector loop it has one lane.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from lanewise.ir import Node, dtypes
from lanewise.ir.kernel import Nest, Site, Stream
from lanewise.ir.stage import ADDRESSED, PACK, WRITES
from lanewise.targets.cpu.compute import compute, run_routine
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.cpu.guards import Guard, find_guards, find_rare_rows
from lanewise.targets.cpu.lookups import Pairs, find_pairs
from lanewise.targets.cpu.memory import WORD, Memory, Span
from lanewise.targets.cpu.packed import new_cursor
from lanewise.targets.cpu.pipeline import Phase
from lanewise.targets.cpu.prefetch import Prefetches
from lanewise.targets.llvm import Value, element_type, integers

ONE = Span(1)


class Block(NamedTuple):
    """Rows on the stack, each as long as the vector."""

    origin: Value
    """Where row 0 of the nest would be."""
    pitch: Value
    itemsize: int


class Scope:
    def __init__(self, frame: Frame, nest: Nest, ahead: Prefetches) -> None:
        self.frame, self.builder, self.nest = frame, frame.builder, nest
        self.vector_loop = 1 << len(nest.loops) >> 1
        self.loops_of = _dependences(nest)
        self.open_loops = 0
        self.span = ONE
        self.values: dict[Node, Value] = {}
        self._widened: dict[Node, Value] = {}
        sites: list[Site] = [node.attr for node in nest.nodes if node.op in ADDRESSED]
        streams = dict.fromkeys(stream for site in sites for stream in (site.stream, site.carry) if stream)
        self.addresses = {stream: frame.start(stream) for stream in streams}
        self._steps: dict[int | None, Value] = {
            slot: frame.number(slot) for stream in streams for slot in _run_time_steps(stream)
        }
        self.cursors = {store: new_cursor(self.builder) for store in nest.stores if store.attr.fold == PACK}
        self._ahead = ahead
        self._itemsizes: dict[Stream, int] = {}
        self._wraps: dict[Stream, Callable[[Value], Value]] = {}
        self._rare_rows = find_rare_rows(nest.nodes, self.is_vector)
        rare = set[Node]().union(*self._rare_rows.values())
        self.guards = find_guards([*filter(self.is_vector, nest.nodes)], rare)
        self._pairs = find_pairs(filter(self.is_vector, nest.nodes), frame.machine)
        self._entries: dict[Pairs, list[Value]] = {}
        self.guarded = rare.union(*(guard.nodes for guard in self.guards.values()))
        self._compute(nest.nodes)

    def inside(self, loop: int, index: Value, span: Span | None = None) -> Scope:
        """The scope of one turn of a loop. The vector loop's has a span."""
        inner = self._moved(loop, index, span)
        inner._compute(self.nest.nodes)
        return inner

    def in_phase(self, index: Value, span: Span, phase: Phase, given: Mapping[Node, Value]) -> Scope:
        """The scope of a turn of the vector loop that computes only a phase's nodes, from the values given."""
        inner = self._moved(len(self.nest.loops) - 1, index, span)
        inner.values.update(given)
        inner._ahead = {load: distances for load, distances in self._ahead.items() if load not in phase.reloads}
        inner._compute(node for node in self.nest.nodes if node in phase.nodes)
        return inner

    def _moved(self, loop: int, index: Value, span: Span | None) -> Scope:
        inner = self._child()
        inner.open_loops |= 1 << loop
        inner.span = span or self.span
        for stream, address in self.addresses.items():
            if (slot := stream.steps[loop]) is not None:
                step = self.lane_step(stream) if span else self._steps[slot]
                position = self._wraps[stream](index) if stream in self._wraps else index
                inner.addresses[stream] = self.builder.advance(address, self.builder.binary("mul", position, step))
        return inner

    def widened(self, lanes: int) -> Scope:
        """This scope with the values that the vector loop needs from outside broadcast, once, before it starts."""
        outer = copy.copy(self)
        body = (node for node in self.nest.nodes if self.is_vector(node) and node not in self._rare_rows)
        needed = (arg for node in body for arg in node.args if arg in self.values)
        outer._widened = {arg: self.builder.splat(self.values[arg], lanes) for arg in dict.fromkeys(needed)}
        return outer

    def in_blocks(self, blocks: dict[Stream, Block]) -> Scope:
        """This scope with these streams read from and written to their transposed blocks."""
        moved = copy.copy(self)
        moved.addresses = self.addresses | {stream: block.origin for stream, block in blocks.items()}
        moved._steps = self._steps | {stream.steps[-2]: block.pitch for stream, block in blocks.items()}
        moved._itemsizes = {stream: block.itemsize for stream, block in blocks.items()}
        return moved

    def repeating(self, copies: dict[Stream, Value], wrap: Callable[[Value], Value]) -> Scope:
        """This scope with these streams read from copies, at the position that `wrap` makes of the vector loop's."""
        moved = copy.copy(self)
        moved.addresses, moved._wraps = self.addresses | copies, dict.fromkeys(copies, wrap)
        return moved

    def is_vector(self, node: Node) -> bool:
        return bool(self.loops_of[node] & self.vector_loop)

    def vector(self, node: Node) -> Value:
        """The node's value in every lane of the span."""
        if self.is_vector(node):
            return self.values[node]
        if node not in self._widened:
            self._widened[node] = self.builder.splat(self.values[node], self.span.lanes)
        return self._widened[node]

    def lane_step(self, stream: Stream) -> int | Value:
        if stream in self._itemsizes:
            return self._itemsizes[stream]
        slot = stream.steps[-1] if stream.steps else None
        return 0 if slot is None else self._steps[slot] if stream.lane_step is None else stream.lane_step

    def read(self, stream: Stream, like: Node) -> Value:
        return self.memory(like).load(self.addresses[stream], self.lane_step(stream))[0]

    def write(self, stream: Stream, like: Node, value: Value) -> None:
        step = self.lane_step(stream) if self.span is not ONE else like.dtype.itemsize
        self.memory(like).store(self.addresses[stream], step, {0: value})

    def jumped(self, address: Value, jumps: tuple[Node, ...]) -> Value:
        """The address moved by a jump that is the same for all lanes, if there is one."""
        return self.builder.advance(address, self.builder.lane(self.values[jumps[0]], 0)) if jumps else address

    def memory(self, node: Node) -> Memory:
        return Memory(self.builder, self.frame.machine, node.dtype, self.span if self.is_vector(node) else ONE)

    def _compute(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            is_ready = node.op not in WRITES and not self.loops_of[node] & ~self.open_loops
            if is_ready and node not in self.values and node not in self.guarded:
                self._evaluate(node)

    def _evaluate(self, node: Node) -> None:
        if node.op == "load":
            self._load(node)
        elif node.op == "index":
            self.values[node] = self._index(node)
        elif node in self.guards:
            self.values[node] = self._select_if_needed(node, self.guards[node])
        elif node in self._rare_rows:
            self.values[node] = self._call_if_needed(node)
        elif node in self._pairs and self.span.lanes > 1:
            self._load_pair(node, self._pairs[node])
        elif self.is_vector(node):
            self.values[node] = compute(self.frame, node, [*map(self.vector, node.args)], self.span.lanes)
        else:
            self.values[node] = compute(self.frame, node, [self.values[arg] for arg in node.args], 1)

    def _load_pair(self, node: Node, pairs: Pairs) -> None:
        if pairs not in self._entries:  # a new dict, since a child must not add to its parent's
            self._entries = self._entries | {pairs: pairs.addresses(self.frame, self.values[node.args[0]])}
        if node not in self.values:
            self.values.update(pairs.load(self.frame, node, self._entries[pairs]))

    def _select_if_needed(self, node: Node, guard: Guard) -> Value:
        builder, condition, other = self.builder, self.vector(node.args[0]), self.vector(node.args[3 - guard.side])

        def select() -> Value:
            return builder.select(*map(self.computing(guard.nodes).vector, node.args))

        needed = condition if guard.side == 1 else builder.binary("xor", condition, -1)
        return builder.branch(builder.any(needed), select, lambda: other)

    def _call_if_needed(self, node: Node) -> Value:
        def call() -> Value:
            return run_routine(self.frame, node.attr, *map(self.computing(self._rare_rows[node]).vector, node.args[2:]))

        condition, otherwise = self.builder.lane(self.values[node.args[0]], 0), self.vector(node.args[1])
        return self.builder.branch(condition, call, lambda: otherwise, is_rare=True)

    def computing(self, guarded: Iterable[Node]) -> Scope:
        """A child scope in which these nodes are computed too."""
        inner = self._child()
        for node in guarded:
            inner._evaluate(node)
        return inner

    def _child(self) -> Scope:
        """A copy of this scope. What is computed in the copy is not seen here."""
        child = copy.copy(self)
        child.values, child._widened, child.addresses = dict(self.values), dict(self._widened), dict(self.addresses)
        return child

    def _load(self, node: Node) -> None:
        stream, memory = node.attr.stream, self.memory(node)
        address, step = self.addresses[stream], self.lane_step(stream)
        if node.args and self.is_vector(node.args[0]):
            self.values[node] = memory.gather(address, step, self.values[node.args[0]])
            return
        address = self.jumped(address, node.args)
        together = [node]
        if not node.args and isinstance(step, int) and abs(step) > node.dtype.itemsize:
            together = [n for n in self.nest.nodes if n.op == "load" and not n.args and n.attr.stream == stream]
        for distance in self._ahead.get(node, ()):
            memory.prefetch(self.builder.advance(address, distance), stream.lane_step)
        members = tuple(each.attr.member for each in together)
        if isinstance(step, int) and step > 1 and node.dtype == dtypes.UINT8 and self._are_widened(together):
            loaded = memory.load_into_words(address, step, members)
        else:
            loaded = memory.load(address, step or node.dtype.itemsize, members)
        self.values.update(zip(together, loaded, strict=True))

    def _are_widened(self, loads: list[Node]) -> bool:
        users = (node for node in self.nest.nodes if not set(loads).isdisjoint(node.args))
        return all(user.op == "convert" and user.dtype.itemsize == WORD for user in users)

    def _index(self, node: Node) -> Value:
        builder, element, step = self.builder, element_type(node.dtype), self.lane_step(node.attr.stream)
        first = builder.convert("trunc", self.addresses[node.attr.stream], element)
        if isinstance(step, int):
            return builder.splat(first, 1)
        lanes = self.span.lanes
        steps = builder.splat(builder.convert("trunc", step, element), lanes)
        distances = builder.binary("mul", integers(range(lanes), element), steps)
        return builder.binary("add", builder.splat(first, lanes), distances)


def _run_time_steps(stream: Stream) -> list[int]:
    return [slot for slot in (stream.steps if stream.lane_step is None else stream.steps[:-1]) if slot is not None]


def _dependences(nest: Nest) -> dict[Node, int]:
    """For each node, a bit for each loop that it must be inside."""
    folded = sum(1 << k for k, loop in enumerate(nest.loops) if loop.folded)
    loops: dict[Node, int] = {}
    for node in nest.nodes:
        mask = (1 << len(nest.loops)) - 1 if node.op in WRITES else 0
        if node.op in ADDRESSED:
            mask |= sum(1 << k for k, slot in enumerate(node.attr.stream.steps) if slot is not None)
        for arg in node.args:
            mask |= loops[arg]
        # Across the vector loop, the outer folded loops also run when they are empty.
        loops[node] = mask | folded if nest.block is not None and mask & folded else mask
    return loops
