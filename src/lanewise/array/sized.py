"""The steps that run a program or make a view on this CPU, where sizes are named."""

from collections.abc import Sequence
from typing import cast

from lanewise.array.layout import Layout
from lanewise.array.named import NamedSizes
from lanewise.ir import Precision, Program, Size
from lanewise.ir.guarded import Guarded, expression_of
from lanewise.runtime._native import sized_view_of
from lanewise.runtime.schedules import schedules_of
from lanewise.tape import Operand, Register, Tape, Window


def run(
    tape: Tape,
    program: Program,
    precision: Precision,
    parameters: Operand,
    inputs: Sequence[tuple[Operand, Layout]],
    outputs: Sequence[Layout],
) -> list[Register] | None:
    """Writes the step that runs a program with named sizes. It gives None, and does nothing, if there are none."""
    named: dict[Size, Guarded] = {}

    def plain(size: object) -> Size:
        return named.setdefault(size.expression, size).expression if type(size) is Guarded else expression_of(size)

    general, offsets = program.with_sizes(plain), [plain(layout.offset) for _, layout in inputs]
    geometries = [(tuple(map(plain, layout.shape)), tuple(map(plain, layout.strides))) for layout in outputs]
    if not named:
        return None
    operands, sources = cast(NamedSizes, next(iter(named.values())).guards).sources_of(named)
    schedules = schedules_of(general, precision, sources, offsets, geometries)
    arrays, windows = [array for array, _ in inputs], tuple([_outline(layout) for _, layout in inputs])
    return tape.run_sized(schedules, parameters, arrays, operands, windows, tuple(map(_outline, outputs)))


def view(tape: Tape, array: Operand, layout: Layout) -> Register:
    numbers = layout.offset, *layout.shape, *layout.strides
    names = cast(NamedSizes, next(size.guards for size in cast(Sequence[object], numbers) if type(size) is Guarded))
    return tape.call(sized_view_of, array, (_outline(layout),), *names.formula_of(numbers))


def _outline(layout: Layout) -> Window:
    """The layout's dtype, rank and flag. A formula gives the numbers in each call."""
    nothing = (0,) * len(layout.shape)
    return 0, 0, layout.dtype, nothing, nothing, layout.writeable
