"""The loops of one nest. It has one of three forms, by where its folded loops lie:

    element-wise            folded along the vector          folded across the vector
    for row:                for row:                         for block of rows:
      for vector:             for block of the row:            for vector:
        compute, store          for vector: accumulate           for row in block: accumulate
                                add the lanes to the total       add to the totals in memory
                              store the total

The vector loop comes twice: several registers wide while they fit, then one register at a time, the last in part.
"""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import TypeAlias

from lanewise.ir.kernel import SUM_DEPTH, Nest, Stream
from lanewise.targets.cpu.folds import Fold
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.cpu.memory import Span
from lanewise.targets.cpu.scope import Scope
from lanewise.targets.cpu.widths import choose_widths
from lanewise.targets.llvm import Value, integer

Body: TypeAlias = Callable[[Scope, list[Value]], Sequence[Value] | None]
ZERO = integer(0)


def write_nest(frame: Frame, nest: Nest) -> None:
    scope = Scope(frame, nest)
    if not nest.loops:
        scope.write_stores()
        return
    writer = _Writer(frame, nest, scope)
    form = writer.across if nest.block is not None else writer.along if nest.loops[-1].folded else writer.elementwise
    writer.loops(scope, [k for k in range(writer.vector) if not nest.loops[k].folded], [], lambda inner, _: form(inner))


class _Writer:
    def __init__(self, frame: Frame, nest: Nest, scope: Scope) -> None:
        self.frame, self.builder, self.nest = frame, frame.builder, nest
        self.vector = len(nest.loops) - 1
        self.folded = [k for k in range(self.vector) if nest.loops[k].folded]
        self.extents = [frame.extent(loop) for loop in nest.loops]
        self.folds = [Fold(frame, store) for store in nest.stores if store.op != "store"]
        fixed = [fold.fixed_lanes for fold in self.folds if fold.fixed_lanes and nest.loops[-1].folded]
        self.widths = choose_widths(frame.machine, nest, [*filter(scope.is_vector, nest.nodes)], max(fixed, default=1))
        self.indices: dict[int, Value] = {}

    def loops(self, scope: Scope, loops: Sequence[int], carried: list[Value], body: Body) -> list[Value]:
        if not loops:
            return list(body(scope, carried) or ())

        def turn(index: Value, values: list[Value]) -> list[Value]:
            self.indices[loops[0]] = index
            return self.loops(scope.inside(loops[0], index), loops[1:], values, body)

        return self.builder.loop(ZERO, self.extents[loops[0]], 1, turn, carried)

    def vector_loop(
        self,
        scope: Scope,
        bounds: tuple[Value, Value],
        body: Body,
        carried: Sequence[Value] = (),
        narrow: Callable[[list[Value]], list[Value]] = list,
    ) -> list[Value]:
        builder, (start, stop), (wide, lanes, slack) = self.builder, bounds, self.widths
        carried = list(carried)
        if wide:
            room = builder.overloaded("smax", builder.binary("sub", builder.binary("sub", stop, start), slack), ZERO)
            middle, outer = builder.binary("add", start, builder.binary("and", room, -wide)), scope.widened(wide)
            carried = builder.loop(
                start, middle, wide, lambda i, values: body(outer.inside(self.vector, i, Span(wide)), values), carried
            )
            start, carried = middle, narrow(carried)
        before = scope.widened(lanes)

        def tail(index: Value, values: list[Value]) -> Sequence[Value] | None:
            active = builder.overloaded("smin", builder.binary("sub", stop, index), integer(lanes))
            return body(before.inside(self.vector, index, Span(lanes, active)), values)

        return builder.loop(start, stop, lanes, tail, carried)

    def elementwise(self, scope: Scope) -> None:
        self.vector_loop(scope, (ZERO, self.extents[-1]), lambda inner, _: inner.write_stores())

    def along(self, scope: Scope) -> None:
        totals = [part for fold in self.folds for part in fold.empty_total(1)]
        totals = self.loops(scope, self.folded, totals, self.scan_row if self.folds[0].is_scan else self.reduce_row)
        for fold, total in zip(self.folds, self.by_fold(totals), strict=True):
            if not fold.is_scan:
                scope.write(fold.store.attr.stream, fold.store, total[0])

    def by_fold(self, totals: list[Value]) -> list[list[Value]]:
        parts = iter(totals)
        return [list(islice(parts, 1 + fold.is_compensated)) for fold in self.folds]

    def scan_row(self, scope: Scope, totals: list[Value]) -> list[Value]:
        def turn(inner: Scope, running: list[Value]) -> list[Value]:
            inner.write_stores()
            results = []
            for fold, before in zip(self.folds, running, strict=True):
                after, steps = fold.scanned(before, inner.vector(fold.store.args[0]))
                inner.write(fold.store.attr.stream, fold.store, steps)
                results.append(after)
            return results

        return self.vector_loop(scope, (ZERO, self.extents[-1]), turn, totals)

    def reduce_row(self, scope: Scope, totals: list[Value]) -> list[Value]:
        builder, folds, length = self.builder, self.folds, self.extents[-1]

        def turn(inner: Scope, accumulators: list[Value]) -> list[Value]:
            inner.write_stores()
            terms = (fold.masked(inner.vector(fold.store.args[0]), inner.span) for fold in folds)
            return list(map(Fold.accumulate, folds, accumulators, terms))

        def narrow(accumulators: list[Value]) -> list[Value]:
            return [fold.narrowed(x, self.widths.tail) for fold, x in zip(folds, accumulators, strict=True)]

        def block(bounds: tuple[Value, Value], totals: list[Value]) -> list[Value]:
            start = [fold.identity(fold.fixed_lanes or self.widths.main or self.widths.tail) for fold in folds]
            results = zip(
                folds, self.by_fold(totals), self.vector_loop(scope, bounds, turn, start, narrow), strict=True
            )
            return [part for fold, total, x in results for part in fold.add_block(total, fold.narrowed(x, 1))]

        step = min(
            (SUM_DEPTH * fold.fixed_lanes for fold in folds if fold.is_compensated and fold.fixed_lanes), default=0
        )
        if not step:
            return block((ZERO, length), totals)
        return builder.loop(
            ZERO, length, step, lambda i, values: block((i, self.block_end(i, step, length)), values), totals
        )

    def block_end(self, start: Value, step: Value | int, length: Value) -> Value:
        return self.builder.overloaded("smin", self.builder.binary("add", start, step), length)

    def across(self, scope: Scope) -> None:
        assert self.nest.block is not None
        builder, step = self.builder, self.frame.number(self.nest.block)
        *outer, rows = self.folded

        def block(around: Scope, start: Value) -> None:
            stop, position = self.block_end(start, step, self.extents[rows]), start
            for loop in outer:
                position = builder.binary("or", position, self.indices[loop])
            is_first = builder.binary("icmp eq", position, 0)
            self.vector_loop(
                around, (ZERO, self.extents[-1]), lambda inner, _: self.column(inner, start, stop, is_first)
            )

        def blocks(around: Scope, _: list[Value]) -> None:
            at_least_one = builder.overloaded("smax", self.extents[rows], integer(1))
            builder.loop(ZERO, at_least_one, step, lambda start, _: block(around, start))

        self.loops(scope, outer, [], blocks)

    def column(self, scope: Scope, start: Value, stop: Value, is_first: Value) -> None:
        """Folds one block of rows, for one vector of columns."""
        builder, folds, lanes = self.builder, self.folds, scope.span.lanes

        def homes(fold: Fold) -> list[Stream]:
            return [fold.store.attr.stream] * (not fold.is_scan) + [fold.store.attr.carry] * bool(fold.store.attr.carry)

        def total(fold: Fold) -> list[Value]:
            return [
                builder.select(is_first, fold.identity(lanes), scope.read(home, fold.store)) for home in homes(fold)
            ]

        def row(index: Value, accumulators: list[Value]) -> list[Value]:
            inner = scope.inside(self.folded[-1], index)
            inner.write_stores()
            results = [
                fold.combine(x, inner.vector(fold.store.args[0])) for fold, x in zip(folds, accumulators, strict=True)
            ]
            for fold, result in zip(folds, results, strict=True):
                if fold.is_scan:
                    inner.write(fold.store.attr.stream, fold.store, result)
            return results

        initial = [fold.identity(lanes) if fold.is_compensated else total(fold)[0] for fold in folds]
        for fold, result in zip(folds, builder.loop(start, stop, 1, row, initial), strict=True):
            parts = fold.add_block(total(fold), result) if fold.is_compensated else [result]
            for home, part in zip(homes(fold), parts, strict=True):
                scope.write(home, fold.store, part)
