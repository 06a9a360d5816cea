"""The loops of one nest. It has one of three forms:

element-wise          along the vector (`along.py`)      across it (`across.py`)
for row:              for row:                           for block of rows:
  for vector:           for block of the row:              for vector:
    compute, store        for vector: accumulate             for row in block: accumulate
                          add the lanes to the total         add to the totals in memory
                        store the total
"""

import functools

from lanewise.ir.kernel import Kernel, Nest
from lanewise.targets.cpu.across import write_across
from lanewise.targets.cpu.along import write_along
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.cpu.joined_rows import can_join, write_joined_rows
from lanewise.targets.cpu.loops import ZERO, Loops
from lanewise.targets.cpu.prefetch import choose_prefetches
from lanewise.targets.cpu.scope import Scope
from lanewise.targets.cpu.stores import write_stores
from lanewise.targets.llvm import Value, integer


def write_nest(frame: Frame, kernel: Kernel, nest: Nest) -> None:
    ahead = choose_prefetches(frame, kernel, nest)
    scope = Scope(frame, nest, ahead)
    if not nest.loops:
        write_stores(scope)
        return
    form = write_across if nest.block is not None else write_along if nest.loops[-1].folded else _write_elementwise
    outer = [k for k in range(len(nest.loops) - 1 - (nest.block is not None)) if not nest.loops[k].folded]

    def write(scope: Scope) -> None:
        loops = Loops(scope)
        if loops.phases and can_join(nest):
            loops.scalar(scope, outer[:-1], lambda inner, _: write_joined_rows(loops, inner))
        elif form is _write_elementwise and _rewrites_rows(kernel, nest):
            loops.scalar(scope, outer[:-1], lambda inner, _: _write_alternate_rows(loops, inner))
        else:
            loops.scalar(scope, outer, lambda inner, _: form(loops, inner))

    if nest.conditions:  # the loops get a scope of their own, so that a tile that skips them finds no addresses
        frame.builder.branch(_is_needed(scope, Loops(scope)), lambda: write(Scope(frame, nest, ahead)), is_rare=True)
    else:
        write(scope)


def _is_needed(scope: Scope, loops: Loops) -> Value:
    """Whether any condition holds anywhere in the tile."""
    builder, nest = loops.builder, loops.nest

    def look(inner: Scope, found: list[Value]) -> list[Value]:
        flags = (builder.any(inner.values[condition]) for condition in nest.conditions)
        return [functools.reduce(functools.partial(builder.binary, "or"), flags, found[0])]

    outer = [k for k, loop in enumerate(nest.loops[:-1]) if not loop.folded]
    row = look if nest.loops[-1].folded else lambda inner, found: loops.vector(inner, look, found)
    return loops.scalar(scope, outer, row, [integer(0, "i1")])[0]


def _write_elementwise(loops: Loops, scope: Scope) -> None:
    loops.vector(scope, lambda inner, _: write_stores(inner))


def _rewrites_rows(kernel: Kernel, nest: Nest) -> bool:
    """Whether the nest changes in place rows that an earlier nest has left in the cache, as a softmax does."""
    earlier = kernel.nests[: kernel.nests.index(nest)]
    cached = {store.attr.stream.base for each in earlier for store in each.stores} - {"scratch"}
    loaded = {node.attr.stream.base for node in nest.nodes if node.op == "load"}
    is_plain = not nest.scatters and all(store.attr.fold is None for store in nest.stores)
    return len(nest.loops) > 1 and is_plain and any(store.attr.stream.base in cached & loaded for store in nest.stores)


def _write_alternate_rows(loops: Loops, scope: Scope) -> None:
    """The even rows and then the odd ones, so that no row's first load waits for the last row's masked store."""
    builder, rows = loops.builder, len(loops.extents) - 2

    def write_row(row: Value) -> None:
        _write_elementwise(loops, scope.inside(rows, row))

    builder.repeat(ZERO, integer(2), 1, lambda first: builder.repeat(first, loops.extents[rows], 2, write_row))
