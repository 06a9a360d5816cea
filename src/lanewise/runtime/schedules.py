"""The plans of one program with named sizes.

Each is what the passes make at some sizes, with the bounds that they kept to. So a call gets the very plan that a
program of its sizes alone would get, and only the numbers are worked out anew.
"""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from lanewise import passes, targets
from lanewise.ir import Precision, Program, Shape, Size, sizes
from lanewise.ir.guarded import Guards, expression_of
from lanewise.ir.plan import Launch
from lanewise.runtime import llvm
from lanewise.runtime._native import BoundPlan, size_of
from lanewise.runtime.binding import binder
from lanewise.runtime.debug import debug_log
from lanewise.runtime.formula import Source, formula

MOST_PLANS = 64
RECENT_PROGRAMS = 256


@dataclass(unsafe_hash=True)
class Schedules:
    """It is called with the operands that its sources count, when none of its plans holds for them."""

    fingerprint: Hashable
    precision: Precision
    sources: tuple[tuple[str, Source], ...]
    offsets: Shape
    """Of the inputs, in the arrays that hold them."""
    outputs: tuple[tuple[Shape, Shape], ...]
    """The shape and the strides of each array that is made."""
    program: Program = field(compare=False)
    plans: list[tuple[bytes, BoundPlan]] = field(compare=False, default_factory=list)
    """Each with a formula for its numbers, the newest first."""

    def __call__(self, *operands: object) -> None:
        sources, guards = dict(self.sources), Guards()
        named = {
            name: guards.name(name, size_of(formula([sizes.named(name)], {}, sources), *operands)) for name in sources
        }
        with llvm.LOCK, guards.in_use():
            program = self.program.with_sizes(functools.cache(lambda size: sizes.substitute(size, named)))
            plan = passes.compile_program(program, target := targets.host(), self.precision, log=debug_log())
        numbers: list[Size] = [
            plan.workspace,
            *self.offsets,
            *(n for output in self.outputs for part in output for n in part),
        ]
        for launch in plan.steps:
            assert isinstance(launch, Launch)
            numbers += [launch.tasks, launch.scratch, launch.work, *launch.numbers]
        rule = formula([*map(expression_of, numbers)], guards.tightened, sources)
        self.plans[:] = [(rule, binder(program, plan, target)({})), *self.plans[: MOST_PLANS - 1]]


def schedules_of(
    program: Program,
    precision: Precision,
    sources: dict[str, Source],
    offsets: Sequence[Size],
    outputs: Sequence[tuple[Shape, Shape]],
) -> Schedules:
    return _shared(
        Schedules(program.fingerprint(), precision, tuple(sources.items()), tuple(offsets), tuple(outputs), program)
    )


@functools.lru_cache(maxsize=RECENT_PROGRAMS)
def _shared(schedules: Schedules) -> Schedules:
    return schedules
