"""Writes the loops of one nest. `layout.py` says which threads share a row. Each row has one of these forms:

    element-wise, or folded across the vector       folded along the vector
    for the thread's columns:                       for the thread's parts:
      for its parts: accumulate                       for its columns: accumulate
      fold the team's parts                         fold the whole team
      store                                         store

A scan keeps NumPy's order. One across the vector has a single part. In one along it, the threads load at once and then
take turns.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from itertools import chain, islice

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import UINT32
from lanewise.ir.kernel import Nest
from lanewise.targets.cuda.folds import Fold, shuffled
from lanewise.targets.cuda.frame import Frame
from lanewise.targets.cuda.layout import Layout
from lanewise.targets.cuda.scope import Scope, Span
from lanewise.targets.cuda.simt import THREAD, THREADS, WARP, Nodes, integer


class Rows:
    def __init__(self, frame: Frame, nest: Nest) -> None:
        self.writer, self.nest = frame.writer, nest
        self.layout, self.scope = Layout(frame, nest), Scope(frame, nest)
        self.folds = [Fold(store) for store in nest.stores if store.op != "store"]

    def write(self) -> None:
        layout, writer = self.layout, self.writer
        is_along, step = self.nest.loops[-1].folded, integer(THREADS) >> layout.row_shift
        if any(store.op == "reduce" for store in self.nest.stores):
            # A team may fold at barriers, so a team with no row left must still run the loop.
            reduce = self.reduce_along if is_along else self.reduce_across
            writer.loop((0, layout.rows.count, step), lambda start, _: reduce(start + layout.row))
        else:
            form = self.scan_along if is_along else self.columns
            writer.loop((layout.row, layout.rows.count, step), lambda row, _: form(self.in_row(row)))

    def in_row(self, row: Node) -> Scope:
        return self.scope.inside(self.layout.rows.indices(row))

    def over_parts(self, scope: Scope, body: Callable[[Scope, Nodes], Nodes], initial: Nodes) -> Nodes:
        layout = self.layout
        if not layout.parts.positions:
            return body(scope, initial)
        bounds = layout.part, layout.parts.count, layout.team >> layout.column_bits
        return self.writer.loop(bounds, lambda part, x: body(scope.inside(layout.parts.indices(part)), x), initial)

    def over_columns(self, scope: Scope, body: Callable[[Scope, Nodes], Nodes | None], initial: Nodes = ()) -> Nodes:
        layout = self.layout
        bounds = layout.first, layout.elements.count, layout.stride
        return self.writer.loop(bounds, lambda first, x: body(scope.inside({}, layout.span(first)), x), initial)

    def columns(self, scope: Scope) -> None:
        """Writes a row of element-wise work, or of scans across the vector."""

        def turn(inner: Scope, _: Nodes) -> None:
            self.accumulate_lanes(inner)

        self.over_columns(scope, turn)

    def accumulate_lanes(self, scope: Scope) -> Nodes:
        """Folds the thread's parts, for each fold and each lane."""
        each = [(fold, lane) for fold in self.folds for lane in range(self.layout.lanes)]
        folds = [fold for fold, _ in each]

        def turn(inner: Scope, flat: Nodes) -> Nodes:
            inner.write_stores()
            terms = (inner.lanes(fold.term)[lane] for fold, lane in each)
            totals = [*map(Fold.add, folds, _totals(folds, flat), terms)]
            results = self.by_fold([total[0] for total in totals])
            inner.write({store: lanes for store, lanes in results.items() if store.op == "scan"})
            return [*chain(*totals)]

        return self.where_needed(scope, folds, lambda empty: self.over_parts(scope, turn, empty))

    def where_needed(self, scope: Scope, folds: Sequence[Fold], accumulate: Callable[[Nodes], Nodes]) -> Nodes:
        """The folds' values after `accumulate`, which is skipped where none of the nest's conditions holds."""
        empty, flags = _empty_totals(folds), [lane for node in self.nest.conditions for lane in scope.lanes(node)]
        if flags:
            flat = self.writer.branch(functools.reduce(operator.or_, flags), lambda: accumulate(empty), lambda: empty)
        else:
            flat = accumulate(empty)
        return [total[0] for total in _totals(folds, flat)]

    def by_fold(self, lanes: Nodes) -> dict[Node, Nodes]:
        """Splits a flat list into the lanes of each fold's store."""
        remaining = iter(lanes)
        return {fold.store: [*islice(remaining, self.layout.lanes)] for fold in self.folds}

    def reduce_across(self, row: Node) -> None:
        layout, writer = self.layout, self.writer

        def turn(start: Node, _: Nodes) -> None:
            first = start + layout.first
            is_inside = (row < layout.rows.count) & (first < layout.elements.count)
            lanes = writer.branch(
                is_inside,
                lambda: self.accumulate_lanes(self.in_row(row).inside({}, layout.span(first))),
                lambda: [fold.identity for fold in self.folds for _ in range(layout.lanes)],
            )
            results = self.by_fold(lanes)
            for fold in self.folds if layout.parts.positions else ():
                results[fold.store] = fold.of_threads(writer, results[fold.store], layout.column_bits, layout.row_shift)
            writer.branch(is_inside & ir.equal(layout.part, 0), lambda: self.finish(row, results, layout.span(first)))

        writer.loop((0, layout.elements.count, layout.stride), turn)

    def reduce_along(self, row: Node) -> None:
        layout, writer, folds = self.layout, self.writer, self.folds

        def turn(inner: Scope, flat: Nodes) -> Nodes:
            assert inner.span is not None
            inner.write_stores()
            terms = (fold.of_lanes(fold.masked(inner.lanes(fold.term), inner.span.is_inside)) for fold in folds)
            return [*chain(*map(Fold.add, folds, _totals(folds, flat), terms))]

        def accumulate() -> Nodes:
            scope = self.in_row(row)
            return self.where_needed(
                scope,
                folds,
                lambda empty: self.over_parts(scope, lambda part, x: self.over_columns(part, turn, x), empty),
            )

        is_inside = row < layout.rows.count
        values = writer.branch(is_inside, accumulate, lambda: [fold.identity for fold in folds])
        results = {
            fold.store: fold.of_threads(writer, [value], integer(0), layout.row_shift)
            for fold, value in zip(folds, values, strict=True)
        }
        writer.branch(is_inside & ir.equal(THREAD & (layout.team - 1), 0), lambda: self.finish(row, results))

    def finish(self, row: Node, results: dict[Node, Nodes], span: Span | None = None) -> None:
        self.scope.at(self.layout.rows.indices(row), span).write(results)

    def scan_along(self, scope: Scope) -> None:
        layout, writer, folds = self.layout, self.writer, self.folds
        leader = THREAD - layout.column
        members = ir.convert(((integer(1) << layout.columns) - 1) << (leader & (WARP - 1)), UINT32)

        def turn(start: Node, running: Nodes) -> Nodes:
            first = start + layout.first
            is_inside, span = first < layout.elements.count, layout.span(first)

            def load() -> Nodes:
                inner = scope.inside({}, span)
                inner.write_stores()
                return [term for fold in folds for term in fold.masked(inner.lanes(fold.term), span.is_inside)]

            lanes = writer.branch(is_inside, load, lambda: [f.identity for f in folds for _ in range(layout.lanes)])
            terms, count = self.by_fold(lanes), len(folds)

            def pass_on(thread: Node, carried: Nodes) -> Nodes:
                """Carries the running folds, and what they were when this thread had its turn."""
                running, received = carried[:count], carried[count:]
                ends = [steps[-1] for steps in map(Fold.scanned, folds, running, terms.values())]
                is_its_turn = ir.equal(thread, THREAD)
                return [
                    *(shuffled(writer, end, thread, members) for end in ends),
                    *(ir.where(is_its_turn, new, old) for new, old in zip(running, received, strict=True)),
                ]

            carried = writer.loop((leader, leader + layout.columns, 1), pass_on, [*running, *running])
            steps = dict(zip(terms, map(Fold.scanned, folds, carried[count:], terms.values()), strict=True))
            writer.branch(is_inside, lambda: scope.at({}, span).write(steps))
            return carried[:count]

        writer.loop((0, layout.elements.count, layout.stride), turn, [fold.identity for fold in folds])


def _empty_totals(folds: Sequence[Fold]) -> Nodes:
    return [part for fold in folds for part in fold.empty_total]


def _totals(folds: Sequence[Fold], flat: Nodes) -> list[Nodes]:
    """Splits a loop's carried values into the total of each fold."""
    parts = iter(flat)
    return [[*islice(parts, len(fold.empty_total))] for fold in folds]
