"""A pipelined loop loads several vectors ahead of its stores, which no write in place may notice."""

import re

import numpy as np
import pytest

import lanewise as lw
from lanewise import ops, passes, runtime, targets
from lanewise.runtime import llvm
from tests.guarded import guarded
from tests.targets.cases import single

LENGTHS = (33, 64, 65, 128, 129, 193, 320, 321, 1031)
"""From no whole turn of the loop to more than it has phases."""


def chain(x):
    y = ((x * 0.75 + 0.5) * 0.75 - 0.25) * 0.75 + 0.5
    return (((y * 0.75 - 0.25) * 0.75 + 0.5) * 0.75 - 0.25) * x


def whole(x, row):
    x[...] = chain(x * row)


def from_the_right(x, row):
    x[:, :-1] = chain(x[:, 1:]) + x[:, :-1]


def from_the_left(x, row):
    x[:, 1:] = chain(x[:, :-1]) + x[:, 1:]


def from_the_first_row(x, row):
    x[...] = chain(x - x[0])


def masked(x, row):
    np.copyto(x, chain(x * row), where=row > 0)


@pytest.mark.parametrize("target", targets.runnable())
@pytest.mark.parametrize("update", [whole, from_the_right, from_the_left, from_the_first_row, masked])
def test_an_update_in_place_has_numpys_bits(target, update, monkeypatch):
    monkeypatch.setenv("LANEWISE_TARGET", target)
    jitted, generator = lw.jit(update, strict=True), np.random.default_rng(0)
    for length in LENGTHS:
        x, row = (generator.standard_normal(shape, np.float32) for shape in ((37, length), length))
        got, _ = guarded(x)
        jitted(got, guarded(row)[0])
        update(x, row)
        np.testing.assert_array_equal(got, x, strict=True)
    assert any("usual" in kernel.llvm for kernel in jitted.explain(x, row).kernels), "no loop is pipelined"


def test_spilled_vectors_are_aligned():
    """Otherwise a loop's time depends on where the stack happens to lie."""
    target = targets.named("x86-64-v3")
    (launch,) = runtime.prepare(single(ops.tanh, np.ones(5000, np.float32)).program, target=target).plan.steps
    assembly = llvm.emit_assembly(passes.emit(launch.kernel, target), target)
    spills = re.findall(r"(vmov\w+)\s+%ymm\d+, -?\d*\(%rsp\)", assembly)
    assert spills
    assert set(spills) <= {"vmovaps", "vmovapd", "vmovdqa"}
