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
        self.phases = choose_phases(frame.machine, nest, body, scope.guarded)

    def scalar(self, scope: Scope, loops: Sequence[int], body: Body, carried: Sequence[Value] = ()) -> list[Value]:
        """Opens these loops, one within another, around `body`."""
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

        def whole(_: Value) -> Span:
            return Span(main, None, is_main=True)

        def part(index: Value) -> Span:
            active = builder.overloaded("smin", builder.binary("sub", stop, index), integer(tail))
            return Span(tail, active, not main and not self.nest.is_short)

        def run(
            lanes: int, span: Callable[[Value], Span], start: Value, stop: Value, carried: Sequence[Value]
        ) -> list[Value]:
            wide = scope.widened(lanes)
            if self.phases and (span is whole or not main):
                self._pipelined(wide, body, lanes, span, start, stop)
                return []
            return builder.loop(
                start, stop, lanes, lambda k, values: body(wide.inside(loop, k, span(k)), values), carried
            )

        if main:
            middle = builder.binary("add", start, builder.binary("and", builder.binary("sub", stop, start), -main))
            start, carried = middle, narrow(run(main, whole, start, middle, carried))
        return run(tail, part, start, stop, carried)

    def _pipelined(
        self, scope: Scope, body: Body, lanes: int, span: Callable[[Value], Span], start: Value, stop: Value
    ) -> None:
        """A vector loop in phases, of which the last runs `body`. One that has no vector to work on is skipped."""
        builder, phases, length = self.builder, self.phases, self.builder.binary("sub", stop, start)
        unset = [[Value("poison", element_type(node.dtype), lanes) for node in phase.results] for phase in phases]

        def run(number: int, index: Value, given: dict[Node, Value]) -> list[Value]:
            phase, offset = phases[number], builder.binary("sub", index, number * lanes)

            def work() -> list[Value]:
                position = builder.binary("add", start, offset)
                inner = scope.in_phase(position, span(position), phase, given)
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
        end = builder.select(builder.binary("icmp sgt", length, 0), drained, ZERO)
        builder.loop(ZERO, end, lanes, turn, [*chain(*unset)])

    def block_end(self, loop: int, start: Value, length: Value | int) -> Value:
        return self.builder.overloaded("smin", self.builder.binary("add", start, length), self.extents[loop])
