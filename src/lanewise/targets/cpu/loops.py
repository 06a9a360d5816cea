"""Opens a nest's loops, with a scope for each turn."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from lanewise.targets.cpu.folds import Fold
from lanewise.targets.cpu.memory import Span
from lanewise.targets.cpu.scope import Scope
from lanewise.targets.cpu.widths import choose_widths
from lanewise.targets.llvm import Value, integer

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
        self.widths = choose_widths(frame.machine, nest, [*filter(scope.is_vector, nest.nodes)], max(fixed, default=1))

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

            start, carried = middle, narrow(builder.loop(start, middle, main, whole, carried))
        around = scope.widened(tail)

        def part(index: Value, values: list[Value]) -> Sequence[Value] | None:
            active = builder.overloaded("smin", builder.binary("sub", stop, index), integer(tail))
            return body(around.inside(loop, index, Span(tail, active, not main and not self.nest.is_short)), values)

        return builder.loop(start, stop, tail, part, carried)

    def block_end(self, loop: int, start: Value, length: Value | int) -> Value:
        return self.builder.overloaded("smin", self.builder.binary("add", start, length), self.extents[loop])
