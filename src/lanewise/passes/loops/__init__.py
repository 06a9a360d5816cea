"""Compiles a loop: each statement by the usual passes, and the whole as one launch of a driver.

| file | job |
|---|---|
| `tidy.py` | drops what nothing reads, and fuses neighbouring statements |
| `rounds.py` | makes one statement of independent rounds, where it can |
| `batching.py` | gives the graph of one round an axis for all rounds |
| `independence.py` | proves that rounds keep to their own parts of an array |
| `threads.py` | finds the other independent rounds, for threads to share |
| `skew.py` | finds the loops whose rounds can take turns on a tile while it is in cache |
| `assemble.py` | writes the driver |
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lanewise.ir import Program, Size, sizes
from lanewise.ir.driver import STATE, TASKS_OF_A_DRIVER, WORKSPACE
from lanewise.ir.loops import Loop, with_sizes
from lanewise.ir.plan import Launch, Plan, Window
from lanewise.passes.loops.assemble import Assembler
from lanewise.passes.loops.context import Context
from lanewise.passes.loops.rounds import vectorise_rounds
from lanewise.passes.loops.tidy import tidy

_MUCH_WORK = 1 << 40
"""The work of a loop's launch. Its true time is not known, so it gets every thread and releases the GIL."""


class CompiledLoop(NamedTuple):
    launch: Launch
    workspace: Size


def compile_loop(
    loop: Loop, operands: Sequence[Window], state: Window, workspace: Window, compile: Callable[[Program], Plan]
) -> CompiledLoop:
    """A loop's launch, and the bytes that it needs from `workspace` on. `state` is where the node's value goes."""
    body, values = loop.body, dict(zip(loop.names, loop.values, strict=True))

    def bound(size: Size) -> Size:
        return sizes.substitute(size, values)

    statements = with_sizes(tidy(body), bound) if values else tidy(body)
    context = Context(body, bound, compile)
    statements = vectorise_rounds(statements, context)
    context.count_uses(statements)

    assembler = Assembler(context, may_share=True)
    compiled = assembler.statements(statements)
    given = dict(zip((*body.operands, STATE, WORKSPACE), (*operands, state, workspace), strict=True))
    places = {name: (assembler.number(each.position), assembler.number(each.offset)) for name, each in given.items()}
    driver, size = assembler.driver(compiled, statements, places, places[WORKSPACE])
    numbers, operators = tuple(assembler.numbers), ("loop", *context.operators)
    return CompiledLoop(
        Launch(driver, numbers, TASKS_OF_A_DRIVER, assembler.scratch, _MUCH_WORK, 0, operators, (), ()), size
    )
