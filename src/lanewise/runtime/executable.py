"""A program's plan for one target, and the cache that finds it again."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lanewise import passes, targets
from lanewise.ir import Array, Precision, Program, sizes
from lanewise.ir.caching import cached_property
from lanewise.ir.plan import HostCall, Launch, Plan
from lanewise.runtime import llvm
from lanewise.runtime._native import BoundPlan
from lanewise.runtime.binding import binder
from lanewise.runtime.debug import debug_log

if TYPE_CHECKING:
    from lanewise.targets import Target

RECENT_PROGRAMS = 256
RECENT_BINDINGS = 64
"""For how many sets of sizes one program keeps its bound plan."""


@dataclass(frozen=True, repr=False)
class KernelReport:
    """One launch of a plan, with its operators, its LLVM IR and its assembly."""

    launch: Launch
    target: Target

    @property
    def operators(self) -> tuple[str, ...]:
        return self.launch.operators

    @cached_property
    def llvm(self) -> str:
        return passes.emit(self.launch.kernel, self.target)

    @cached_property
    def asm(self) -> str:
        return llvm.emit_assembly(self.llvm, self.target)

    def __repr__(self) -> str:
        return f"<kernel for {self.target.name}: {', '.join(self.operators)}>"


class Timing(NamedTuple):
    """How long one step of a plan took."""

    step: Launch | HostCall
    seconds: float
    traffic: int
    """The bytes that the step reads and writes, or 0 for a call of NumPy."""


class Executable:
    """A compiled plan, which runs every program that has the fingerprint of `program`. Threads may share it."""

    def __init__(self, program: Program, plan: Plan, target: Target) -> None:
        self.program = program
        self.plan = plan
        self.target = target
        loaded = functools.cache(lambda: binder(program, plan, target))
        self._bind = functools.lru_cache(RECENT_BINDINGS)(lambda named: loaded()(dict(named)))

    @property
    def kernels(self) -> list[KernelReport]:
        return [KernelReport(step, self.target) for step in self.plan.steps if isinstance(step, Launch)]

    def bind(self, named: Mapping[str, int] | None = None) -> BoundPlan:
        """The plan at these values of the named sizes, with its kernels loaded."""
        return self._bind(tuple(named.items()) if named else ())

    def run(self, arrays: Sequence[Array], parameters: bytes, named: Mapping[str, int] | None = None) -> list[Array]:
        """Runs the plan and gives its outputs. `parameters` is the `parameter_block()` of the program to run."""
        return self.bind(named).run(tuple(arrays), parameters)

    def profile(
        self, arrays: Sequence[Array], parameters: bytes, named: Mapping[str, int] | None = None
    ) -> list[Timing]:
        """Runs once, and times each step."""
        seconds = np.zeros(len(self.plan.steps))
        self.bind(named).run(tuple(arrays), parameters, seconds)
        return [
            Timing(step, time, sizes.evaluate(step.traffic, named or {}) if isinstance(step, Launch) else 0)
            for step, time in zip(self.plan.steps, seconds.tolist(), strict=True)
        ]


def prepare(program: Program, precision: Precision = "accurate", target: Target | None = None) -> Executable:
    """Runs the passes, unless a recent program had the same fingerprint. Machine code is made at the first run."""
    return _prepare(_Request(program.fingerprint(), precision, target or targets.host(), program))


@dataclass(unsafe_hash=True)
class _Request:
    """The key of the cache of executables. Programs are compared by their fingerprints."""

    fingerprint: object
    precision: Precision
    target: Target
    program: Program = field(compare=False)


@functools.lru_cache(maxsize=RECENT_PROGRAMS)
def _prepare(request: _Request) -> Executable:
    with llvm.LOCK:
        plan = passes.compile_program(request.program, request.target, request.precision, log=debug_log())
    return Executable(request.program, plan, request.target)
