"""Opens a nest's loops, with a scope for each turn."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import TypeAlias

from lanewise.ir import Node
from lanewise.targets.cpu.folds import Fold
from lanewise.targets.cpu.memory import Span
from lanewise.targets.cpu.pipeline import choose_phases
from lanewise.targets.cpu.scope import Scope
from lanewise.targets.cpu.widths import choose_widths
from lanewise.targets.llvm import Value, element_type, integer

Body: TypeAlias = Callable[[Scope, list[Value]], Sequence[Value] | None]
"""Takes the values that a loop carries, and gives those for the next turn."""
ZERO = integer(0)


class Loops:
    def __init__(self, scope: Scope) -> None:
        frame, nest = scope.frame, scope.nest
        self.builder, self.nest = frame.builder, nest
        self.extents = [frame.extent(loop) for loop in nest.loops]
        self.indices: dict[int, Value] = {}
        self.folds = [Fold(frame, store) for store in nest.stores if store.op != "store"]
        fixed = [fold.fixed_lanes for fold in self.folds if fold.fixed_lanes and nest.loops[-1].folded]
        body = [*filter(scope.is_vector, nest.nodes)]
        self.widths = choose_widths(frame.machine, nest, body, max(fixed, default=1))
        self.phases = choose_phases(frame.machine, nest, body, scope.guarded) if self.widths.main else []

    def scalar(self, scope: Scope, loops: Sequence[int], body: Body, carried: Sequence[Value] = ()) -> list[Value]:
        """These loops, one within another."""
        if not loops:
            return list(body(scope, list(carried)) or ())

        def turn(index: Value, values: list[Value]) -> list[Value]:
            self.indices[loops[0]] = index
            return self.scalar(scope.inside(loops[0], index), loops[1:], body, values)

        return self.builder.loop(ZERO, self.extents[loops[0]], 1, turn, carried)

    def vector(
        self,
        scope: Scope,
        body: Body,
        carried: Sequence[Value] = (),
        bounds: tuple[Value, Value] | None = None,
        narrow: Callable[[list[Value]], list[Value]] = list,
    ) -> list[Value]:
        """The vector loop, twice: whole vectors while they fit, then the tail, whose last vector is a part."""
        builder, loop = self.builder, len(self.extents) - 1
        (start, stop), (main, tail) = bounds or (ZERO, self.extents[loop]), self.widths
        if main:
            room = builder.binary("sub", stop, start)
            middle, wide = builder.binary("add", start, builder.binary("and", room, -main)), scope.widened(main)

            def whole(index: Value, values: list[Value]) -> Sequence[Value] | None:
                return body(wide.inside(loop, index, Span(main, None, is_main=True)), values)

            if self.phases:
                self._pipelined(wide, body, start, middle)
            else:
                carried = builder.loop(start, middle, main, whole, carried)
            start, carried = middle, narrow(carried)
        around = scope.widened(tail)

        def part(index: Value, values: list[Value]) -> Sequence[Value] | None:
            active = builder.overloaded("smin", builder.binary("sub", stop, index), integer(tail))
            return body(around.inside(loop, index, Span(tail, active, not main and not self.nest.is_short)), values)

        return builder.loop(start, stop, tail, part, carried)

    def _pipelined(self, scope: Scope, body: Body, start: Value, stop: Value) -> None:
        """The main loop in phases, of which the last runs `body`. One that has no vector to work on is skipped."""
        builder, phases, lanes = self.builder, self.phases, self.widths.main
        span, length = Span(lanes, None, is_main=True), builder.binary("sub", stop, start)
        unset = [[Value("poison", element_type(node.dtype), lanes) for node in phase.results] for phase in phases]

        def run(number: int, index: Value, given: dict[Node, Value]) -> list[Value]:
            phase, offset = phases[number], builder.binary("sub", index, number * lanes)

            def work() -> list[Value]:
                inner = scope.in_phase(builder.binary("add", start, offset), span, phase.nodes, given)
                if phase is phases[-1]:
                    body(inner, [])
                return [inner.values[node] for node in phase.results]

            return builder.when(builder.binary("icmp ult", offset, length), work, unset[number])

        def turn(index: Value, carried: list[Value]) -> list[Value]:
            values = iter(carried)
            given = [{}, *({node: next(values) for node in phase.results} for phase in phases)]
            # The last phase goes first, so that each frees the registers into which the one before it writes.
            results = [run(number, index, given[number]) for number in reversed(range(len(phases)))]
            return [*chain(*reversed(results))]

        drained = builder.binary("add", length, (len(phases) - 1) * lanes)
        end = builder.select(builder.binary("icmp eq", length, 0), ZERO, drained)
        builder.loop(ZERO, end, lanes, turn, [*chain(*unset)])

    def block_end(self, loop: int, start: Value, length: Value | int) -> Value:
        return self.builder.overloaded("smin", self.builder.binary("add", start, length), self.extents[loop])
