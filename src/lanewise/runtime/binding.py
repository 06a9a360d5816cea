"""Hands a plan to the C extension: its sizes become numbers, and its kernels addresses."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from lanewise.ir import Array, HostFunction, Program, Shape, Size, sizes
from lanewise.ir.plan import HostCall, Launch, Plan, Window
from lanewise.runtime import loader
from lanewise.runtime._native import BoundPlan

if TYPE_CHECKING:
    from lanewise.runtime._native import _HostCall, _Launch, _Window
    from lanewise.targets import Target

_GREATEST = 2**62
"""Stands for more work or memory than 64 bits can count."""


def bind(program: Program, plan: Plan, target: Target, named: Mapping[str, int]) -> BoundPlan:
    number = sizes.evaluator(named)

    def numbers(shape: Shape) -> tuple[int, ...]:
        return tuple(map(number, shape))

    def amount(size: Size) -> int:
        return min(number(size), _GREATEST)

    def window(of: Window, written: bool) -> _Window:
        return of.position, number(of.offset), of.dtype, numbers(of.shape), numbers(of.strides), written

    def step(of: Launch | HostCall) -> _Launch | _HostCall:
        if isinstance(of, HostCall):
            operands = [window(operand, False) for operand in of.operands]
            return functools.partial(_call_host, of.function), (window(of.result, True), *operands)
        code = loader.load(of.kernel, target)
        return code, code.address, numbers(of.numbers), amount(of.tasks), amount(of.scratch), amount(of.work)

    targets = dict(program.writes)
    inputs = [window(Window(0, 0, node.dtype, node.shape, node.attr), node in targets) for node in program.inputs]
    outputs = [
        window(Window(0, 0, dtype, shape, sizes.dense_strides(shape, dtype.itemsize)), True)
        for dtype, shape in plan.outputs
    ]
    return BoundPlan(tuple(inputs), tuple(outputs), amount(plan.workspace), tuple(map(step, plan.steps)))


def _call_host(function: HostFunction, result: Array, *operands: Array) -> None:
    with np.errstate(all="ignore"):  # like the kernels around it
        function.run(*operands, out=result)
