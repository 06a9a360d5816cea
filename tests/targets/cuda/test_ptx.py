"""NVIDIA's assembler accepts the PTX of every operator and schedule, which has the instructions that it should."""

import re

import numpy as np
import pytest

from lanewise import ops, runtime
from lanewise.ir import dtypes
from lanewise.targets.cuda import cuda
from tests.targets.cases import COVER, FAMILIES, case_of, family_case, schedule_cases
from tests.targets.standalone import tool


def ptx(case, capability=90):
    return [kernel.asm for kernel in runtime.prepare(case.program, target=cuda(capability)).kernels]


def assert_assembles(cases, capability, folder):
    modules = {text for case in cases for text in ptx(case, capability)}
    for number, text in enumerate(modules):
        assert not re.search(r"\.extern\s+\.func|\.ftz|\.approx", text), "a library call, or an inexact instruction"
        (folder / f"{number}.ptx").write_text(text)
        tool("ptxas", "--warning-as-error", f"--gpu-name=sm_{capability}", f"{number}.ptx", folder=folder)


@pytest.mark.parametrize("capability", [75, *(pytest.param(each, marks=pytest.mark.slow) for each in (90, 120))])
def test_every_schedule_assembles(capability, tmp_path):
    assert_assembles(schedule_cases().values(), capability, tmp_path)


def test_every_operator_assembles(tmp_path):
    assert {operator for key in COVER for operator in FAMILIES[key]} == set(ops.OPERATORS.values())
    assert_assembles([family_case(*key) for key in COVER], 90, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
@pytest.mark.parametrize("capability", [75, 90, 120])
def test_every_operator_assembles_in_every_type(capability, dtype, tmp_path):
    assert_assembles([family_case(*key) for key in FAMILIES if key[1] == dtype], capability, tmp_path)


@pytest.mark.parametrize(
    ("name", "patterns"),
    [
        ("element-wise", [r"ld\.global\.v4\.b32", r"st\.global\.v4\.b32", r"mul\.rn\.f32", r"add\.rn\.f32", "%nctaid"]),
        ("bytes", [r"ld\.global\.v4\.b32", r"st\.global\.v4\.b32"]),
        ("halves", [r"ld\.global\.v4\.b32", r"cvt\.f32\.f16", r"cvt\.rn\.f16\.f32"]),
        ("softmax", [r"shfl\.sync", r"bar\.sync", r"ld\.shared", r"max\.NaN\.f32"]),
        ("columns", [r"ld\.global\.v4\.b32", r"st\.shared\.v4\.b32"]),
        ("scatter", [r"match\.any\.sync"]),
    ],
)
def test_instructions_appear(name, patterns):
    text = "\n".join(ptx(schedule_cases()[name]))
    assert [pattern for pattern in patterns if not re.search(pattern, text)] == []


def test_the_assembler_may_not_contract():
    """It fuses a `mul` and an `add` unless they name their rounding."""
    for dtype in (np.float32, np.float64):
        (text,) = ptx(case_of(lambda x: [("result", ops.sqrt(x * x + x - 1 / x))], np.ones(99, dtype)))
        assert not re.search(r"fma\.|(mul|add|sub|div|sqrt|rcp)\.f(32|64)", text)


def test_an_old_gpu_is_refused():
    with pytest.raises(RuntimeError, match=r"compute capability 7\.5 or later, and this has 6\.1"):
        cuda(61)
