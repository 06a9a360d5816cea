"""The loops of one nest. It has one of three forms:

element-wise          along the vector (`along.py`)      across it (`across.py`)
for row:              for row:                           for block of rows:
  for vector:           for block of the row:              for vector:
    compute, store        for vector: accumulate             for row in block: accumulate
                          add the lanes to the total         add to the totals in memory
                        store the total
"""

import functools

from lanewise.ir.kernel import Nest
from lanewise.targets.cpu.across import write_across
from lanewise.targets.cpu.along import write_along
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.cpu.loops import Loops
from lanewise.targets.cpu.prefetch import Prefetches
from lanewise.targets.cpu.rows import can_join, write_rows
from lanewise.targets.cpu.scope import Scope
from lanewise.targets.llvm import Value, integer


def write_nest(frame: Frame, nest: Nest, ahead: Prefetches) -> None:
    scope = Scope(frame, nest, ahead)
    if not nest.loops:
        scope.write_stores()
        return
    form = write_across if nest.block is not None else write_along if nest.loops[-1].folded else _write_elementwise
    outer = [k for k in range(len(nest.loops) - 1 - (nest.block is not None)) if not nest.loops[k].folded]

    def write(scope: Scope) -> None:
        loops = Loops(scope)
        if loops.phases and can_join(nest):
            loops.scalar(scope, outer[:-1], lambda inner, _: write_rows(loops, inner))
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
    loops.vector(scope, lambda inner, _: inner.write_stores())
