"""Folds along the vector loop: a row's lanes are folded into one at its end."""

from functools import partial
from itertools import islice

from lanewise.ir.kernel import SUM_DEPTH
from lanewise.targets.cpu.folds import Fold
from lanewise.targets.cpu.loops import ZERO, Loops
from lanewise.targets.cpu.scope import Scope
from lanewise.targets.cpu.stores import write_stores
from lanewise.targets.llvm import Value


def write_along(loops: Loops, scope: Scope) -> None:
    folds = loops.folds
    totals = [part for fold in folds for part in fold.empty_total(1)]
    if folds[0].is_scan:
        loops.vector(scope, partial(_scan, folds), totals)
        return
    outer = [k for k, loop in enumerate(loops.nest.loops[:-1]) if loop.folded]
    if not outer and (loops.nest.is_short or not any(fold.is_compensated for fold in folds)):
        results = _block(loops, scope)
    else:
        results = [total[0] for total in _by_fold(folds, loops.scalar(scope, outer, partial(_row, loops), totals))]
    for fold, result in zip(folds, results, strict=True):
        scope.write(fold.store.attr.stream, fold.store, result)


def _scan(folds: list[Fold], scope: Scope, running: list[Value]) -> list[Value]:
    write_stores(scope)
    results = []
    for fold, before in zip(folds, running, strict=True):
        after, steps = fold.scanned(before, scope.vector(fold.store.args[0]))
        scope.write(fold.store.attr.stream, fold.store, steps)
        results.append(after)
    return results


def _row(loops: Loops, scope: Scope, totals: list[Value]) -> list[Value]:
    folds = loops.folds

    def add(totals: list[Value], blocks: list[Value]) -> list[Value]:
        return [part for total in map(Fold.add_block, folds, _by_fold(folds, totals), blocks) for part in total]

    lengths = [SUM_DEPTH * fold.fixed_lanes for fold in folds if fold.is_compensated and fold.fixed_lanes]
    if not lengths or loops.nest.is_short:
        return add(totals, _block(loops, scope))

    def add_block(start: Value, totals: list[Value]) -> list[Value]:
        blocks = _block(loops, scope, (start, loops.block_end(-1, start, min(lengths))))
        if any(loop.folded for loop in loops.nest.loops[:-1]):
            return add(totals, blocks)
        # Most rows have one block, which is their total. The loop runs once for any later one.
        first = [part for fold, block in zip(folds, blocks, strict=True) for part in (block, *fold.empty_total(1)[1:])]
        return loops.builder.loop(ZERO, start, start, lambda *_: add(totals, blocks), first)

    return loops.builder.loop(ZERO, loops.extents[-1], min(lengths), add_block, totals)


def _block(loops: Loops, scope: Scope, bounds: tuple[Value, Value] | None = None) -> list[Value]:
    """Each fold of a stretch of the row, in one lane."""
    folds, (main, tail) = loops.folds, loops.widths

    def turn(inner: Scope, accumulators: list[Value]) -> list[Value]:
        write_stores(inner)
        terms = (fold.masked(inner.vector(fold.store.args[0]), inner.span) for fold in folds)
        return list(map(Fold.accumulate, folds, accumulators, terms))

    def narrowed(lanes: int, accumulators: list[Value]) -> list[Value]:
        return [fold.narrowed(x, lanes) for fold, x in zip(folds, accumulators, strict=True)]

    start = [fold.identity(fold.lanes(main, tail)) for fold in folds]
    return narrowed(1, loops.vector(scope, turn, start, bounds, partial(narrowed, tail)))


def _by_fold(folds: list[Fold], totals: list[Value]) -> list[list[Value]]:
    parts = iter(totals)
    return [list(islice(parts, 1 + fold.is_compensated)) for fold in folds]
