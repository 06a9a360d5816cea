"""The compiler: a program in, a plan out. Read `compile_program` as its table of contents."""

from collections.abc import Callable
from typing import TypeVar

from lanewise.ir import Precision, Program
from lanewise.ir.kernel import Kernel
from lanewise.ir.loops import Driver
from lanewise.ir.plan import Plan
from lanewise.ir.printer import Printable, to_text
from lanewise.ir.verifier import verify
from lanewise.passes.axes import normalise_axes
from lanewise.passes.borrow import borrow_outputs
from lanewise.passes.complex_parts import split_complex
from lanewise.passes.distribute import distribute
from lanewise.passes.expand import expand, expand_driver
from lanewise.passes.fuse import choose_stored
from lanewise.passes.group import group_stages
from lanewise.passes.layers import flatten_layers
from lanewise.passes.lower import lower
from lanewise.passes.merge import merge_stages
from lanewise.passes.pressure import relieve
from lanewise.passes.products import rescale_products
from lanewise.passes.scatters import isolate_scatters, split_scatters
from lanewise.passes.schedule import schedule
from lanewise.passes.simplify import simplify
from lanewise.passes.split import split_reductions
from lanewise.passes.tabulate import tabulate
from lanewise.passes.tile import tile_groups
from lanewise.passes.unmask import unmask
from lanewise.passes.unroll import unroll_tiny_axes
from lanewise.targets import Target

T = TypeVar("T", bound=Printable)


def compile_program(
    program: Program, target: Target, precision: Precision, log: Callable[[str, str], None] | None = None
) -> Plan:
    """Runs the passes. `log` is given the name of each pass that changed something, and the result as text."""
    verify(program)
    show, grain, parameters = _Log(log), target.grain, program.parameters
    show("program", program)

    program = show("isolate scatters", isolate_scatters(program))
    program = show("unmask", unmask(program))
    program = show("rescale products", rescale_products(program))
    program = show("simplify", simplify(program))
    program = show("tabulate", tabulate(program))
    program = show("flatten layers", flatten_layers(program))
    program = show("distribute", distribute(program))

    steps = show("lower", lower(program, relieve(program, choose_stored(program)), parameters))
    steps = show("split complex", split_complex(steps))
    steps = show("normalise axes", normalise_axes(steps))
    steps = show("merge", merge_stages(steps))
    steps = show("unroll", merge_stages(unroll_tiny_axes(steps)))
    steps = show("borrow", borrow_outputs(steps))
    steps = show("split", split_scatters(split_reductions(steps, grain), grain))

    tiled = tile_groups(group_stages(steps, grain), grain)
    return show(
        "schedule", schedule(program, tiled, grain, precision, lambda each: compile_program(each, target, precision))
    )


def emit(kernel: Kernel | Driver, target: Target, name: str = "kernel") -> str:
    """An LLVM module whose one external function is the kernel."""
    if isinstance(kernel, Driver):
        return target.render_driver(expand_driver(kernel, target), name)
    return target.render(expand(kernel, target), name)


class _Log:
    """Hands each result on, and logs it if its text differs from the last one's."""

    def __init__(self, log: Callable[[str, str], None] | None) -> None:
        self._log, self._last = log, ""

    def __call__(self, title: str, result: T) -> T:
        if self._log is not None and (text := to_text(result)) != self._last:
            self._log(title, text)
            self._last = text
        return result
