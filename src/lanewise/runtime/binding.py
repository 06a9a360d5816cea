"""Hands a plan to the C extension: its sizes become numbers, and its kernels addresses."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from lanewise.ir import Array, HostFunction, Program, Size, sizes
from lanewise.ir.evaluation import evaluator
from lanewise.ir.plan import HostCall, Launch, Plan
from lanewise.runtime import loader
from lanewise.runtime._native import BoundPlan
from lanewise.runtime.formula import MOST_COUNTED

if TYPE_CHECKING:
    from lanewise.targets import Target


def binder(program: Program, plan: Plan, target: Target) -> Callable[[Mapping[str, int]], BoundPlan]:
    """Loads the kernels, and gives a function that binds the plan to values of the named sizes."""

    def step(of: Launch | HostCall) -> tuple[object, ...]:
        if isinstance(of, HostCall):
            operands = [(*operand, False) for operand in of.operands]
            return functools.partial(_call_host, of.function), ((*of.result, True), *operands)
        code = loader.load(of.kernel, target)
        return code, code.address, of.numbers, *map(_saturated, (of.tasks, of.scratch, of.work))

    targets = dict(program.writes)
    inputs = [(0, 0, node.dtype, node.shape, node.attr, node in targets) for node in program.inputs]
    outputs = [(0, 0, dtype, shape, sizes.dense_strides(shape, dtype.itemsize), True) for dtype, shape in plan.outputs]
    description = evaluator((tuple(inputs), tuple(outputs), _saturated(plan.workspace), tuple(map(step, plan.steps))))
    return lambda named: BoundPlan(*description(named))


def _saturated(size: Size) -> Size:
    return min(size, MOST_COUNTED) if isinstance(size, int) else sizes.minimum(size, MOST_COUNTED)


def _call_host(function: HostFunction, result: Array, *operands: Array) -> None:
    with np.errstate(all="ignore"):  # like the kernels around it
        function.run(*operands, out=result)
