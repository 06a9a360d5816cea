"""The compiler: a program in, a plan out. Read `compile_program` as its table of contents."""

from collections.abc import Callable

from lanewise.ir import Precision, Program
from lanewise.ir.kernel import Kernel
from lanewise.ir.plan import Launch, Plan
from lanewise.ir.printer import format_launch, format_program, format_step
from lanewise.ir.verifier import verify
from lanewise.passes.axes import normalise_axes
from lanewise.passes.borrow import borrow_outputs
from lanewise.passes.expand import expand
from lanewise.passes.fuse import choose_stored
from lanewise.passes.group import group_stages
from lanewise.passes.lower import lower
from lanewise.passes.merge import merge_stages
from lanewise.passes.schedule import schedule
from lanewise.passes.simplify import simplify
from lanewise.passes.split import split_reductions
from lanewise.passes.tabulate import tabulate
from lanewise.passes.tile import tile_groups
from lanewise.passes.unroll import unroll_tiny_axes
from lanewise.targets import Target

STAGE_PASSES = (normalise_axes, merge_stages, unroll_tiny_axes, merge_stages, borrow_outputs)


def compile_program(
    program: Program, target: Target, precision: Precision, log: Callable[[str, str], None] | None = None
) -> Plan:
    """`log` is given the name of each pass that changed something, and the result as text."""
    last = ""

    def show(title: str, text: Callable[[], str]) -> None:
        nonlocal last
        if log is not None and last != (last := text()):
            log(title, last)

    verify(program)
    show("program", lambda: format_program(program))
    simple = simplify(program)
    show("simplify", lambda: format_program(simple))
    simple = tabulate(simple)
    show("tabulate", lambda: format_program(simple))

    def format_steps() -> str:
        return "\n".join(map(format_step, steps))

    steps = lower(simple, choose_stored(simple), program.parameters)
    show("lower", format_steps)
    for stage_pass in STAGE_PASSES:
        steps = stage_pass(steps)
        show(stage_pass.__name__, format_steps)
    steps = split_reductions(steps, target.grain)
    show("split_reductions", format_steps)

    plan = schedule(program, tile_groups(group_stages(steps, target.grain), target.grain), target.grain, precision)
    show("schedule", lambda: "\n".join(format_launch(step) for step in plan.steps if isinstance(step, Launch)))
    return plan


def emit(kernel: Kernel, target: Target, name: str = "kernel") -> str:
    """An LLVM module whose one external function is the kernel."""
    return target.render(expand(kernel, target), name)
