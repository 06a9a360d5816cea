"""The plans of one program with named sizes.

Each plan is what the passes made at some sizes, with the bounds on the sizes within which they would choose the same.
So a call gets the very plan that a program of its sizes alone would get, and only the numbers are worked out anew.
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
    """A program's plans. The C extension calls this object to add one, when none holds for a call's sizes."""

    fingerprint: Hashable
    precision: Precision
    sources: tuple[tuple[str, Source], ...]
    offsets: Shape
    """The offset of each input in the array that holds it."""
    outputs: tuple[tuple[Shape, Shape], ...]
    """The shape and the strides of each array that is made."""
    program: Program = field(compare=False)
    plans: list[tuple[bytes, BoundPlan]] = field(compare=False, default_factory=list)
    """Each plan after the formula for its bounds and numbers, the newest first."""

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
    """The plans of the program, shared with any recent one that has the same fingerprint and layout."""
    return _shared(
        Schedules(program.fingerprint(), precision, tuple(sources.items()), tuple(offsets), tuple(outputs), program)
    )


@functools.lru_cache(maxsize=RECENT_PROGRAMS)
def _shared(schedules: Schedules) -> Schedules:
    return schedules
