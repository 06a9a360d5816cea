"""Each CPU's own instructions appear where they should, and no others."""

import re

import numpy as np
import pytest

from lanewise import ops, runtime, targets
from tests.targets.cases import case_of, schedule_cases

SINGLES = np.ones(999, np.float32)
CASES = {
    **schedule_cases(),
    "exp": case_of(lambda x: [("exp", ops.exp(x))], SINGLES),
    "log": case_of(lambda x: [("log", ops.log(x))], SINGLES),
    "erf": case_of(lambda x: [("erf", ops.erf(x))], SINGLES.astype(float)),
    "sin": case_of(lambda x: [("sin", ops.sin(x))], SINGLES.astype(float)),
    "maximum": case_of(lambda x, y: [("maximum", ops.maximum(x, y))], SINGLES, SINGLES),
    "to integer": case_of(lambda x: [("astype", ops.astype(x, np.int32))], SINGLES),
}


def assembly(target, case):
    kernels = runtime.prepare(CASES[case].program, target=targets.named(target)).kernels
    return "\n".join(kernel.asm for kernel in kernels)


@pytest.mark.parametrize(
    ("target", "case", "pattern"),
    [
        ("aarch64", "element-wise", r"fmul\s+v\d+\.4s"),
        ("aarch64", "halves", r"fcvtl2?\s+v\d+\.4s"),
        ("aarch64", "halves", r"fcvtn2?\s+v\d+\.[48]h"),
        ("aarch64", "maximum", r"fmax\s+v\d+\.4s"),
        ("aarch64", "planes", r"ld3\s+\{ v\d+\.(8|16)b"),
        ("aarch64", "pixels", r"st3\s+\{ v\d+\.16b"),
        ("aarch64", "exp", r"fmla\s+v\d+\.4s"),
        ("aarch64", "to integer", r"fcvtzs\s+v\d+\.4s"),
        ("x86-64-v2", "element-wise", r"\bmulps\s.*%xmm"),
        ("x86-64-v3", "element-wise", r"vmulps\s.*%ymm"),
        ("x86-64-v3", "halves", r"vcvtph2ps\s.*%ymm"),
        ("x86-64-v3", "exp", r"vfmadd\d+ps\s.*%ymm"),
        ("x86-64-v3", "log", r"vcvtdq2ps\s.*%ymm"),
        ("x86-64-v3", "erf", r"vunpcklpd\s.*%ymm"),
        ("x86-64-v3", "sin", r"vpermilpd\s.*%ymm"),
        ("x86-64-v4", "element-wise", r"vmulps\s.*%zmm"),
        ("x86-64-v4", "element-wise", r"vmovups\s.*%zmm\d+ \{%k\d\} \{z\}"),
        ("x86-64-v4", "element-wise", r"vmovups\s+%zmm\d+, .*\) \{%k\d\}"),
        ("x86-64-v4", "exp", r"vscalefps\s.*%zmm"),
        ("x86-64-v4", "maximum", r"vmaxps\s.*%zmm\d+ \{%k\d\}"),
        ("x86-64-v4", "sin", r"vmovntp[sd]\s+%zmm"),
        ("x86-64-v4", "log", r"vgetmantps\s.*%zmm"),
    ],
)
def test_appears(target, case, pattern):
    assert re.search(pattern, assembly(target, case))


@pytest.mark.parametrize(
    ("target", "case", "pattern"),
    [
        ("aarch64", "element-wise", r"fml[as]|fmadd"),
        ("x86-64-v2", "exp", r"fmadd|%ymm"),
        ("x86-64-v2", "halves", r"cvtph2ps|call"),
        ("x86-64-v3", "element-wise", r"fmadd|%zmm"),
        ("x86-64-v3", "erf", r"vpermd|vpermps|gather"),
        ("x86-64-v3", "exp", r"call"),
        ("x86-64-v4", "element-wise", r"fmadd|mulss"),
    ],
)
def test_is_absent(target, case, pattern):
    assert not re.search(pattern, assembly(target, case))
