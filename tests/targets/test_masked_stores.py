"""Every target stores only to the elements that a mask selects.

These programs never load from their target, so a store to any other element would change it.
"""

import functools
import re

import numpy as np
import pytest

from lanewise import ir, runtime, targets
from lanewise.ir import affine
from lanewise.ir.interpreter import interpret
from tests.gpu.plans import run_on_gpu
from tests.guarded import guarded
from tests.ops.support import placeholders
from tests.targets.cases import Case
from tests.targets.standalone import Standalone


def masked_case(x, order="C"):
    """The mask has stretches with no element, with every one, and with some."""
    generator = np.random.default_rng(x.size)
    chances = np.repeat(np.resize([0.5, 0, 1, 0.03], x.size), 600)[: x.size]
    mask = (generator.random(x.size) < chances).reshape(x.shape)
    arrays = x, np.array(generator.integers(2, 99, x.shape), x.dtype, order=order), np.array(mask, order=order)
    target, values, selected = inputs = placeholders(arrays)
    written = ir.update(target, values, affine.identity(x.ndim), selected)
    return Case((), ir.Program(inputs, (), ((target, written),)), arrays)


@functools.cache
def cases():
    found = {}
    for dtype in ("uint8", "float16", "float32", "int64"):
        ones = np.ones(5 * 2501, dtype)
        found |= {
            f"dense {dtype}": masked_case(ones[:2501]),
            f"reversed {dtype}": masked_case(ones[:2501][::-1]),
            f"every other {dtype}": masked_case(ones[::2][:2501]),
            f"strided {dtype}": masked_case(ones[::5]),
            f"three channels of four {dtype}": masked_case(ones[:4400].reshape(-1, 4)[:, :3]),
            f"transposed {dtype}": masked_case(ones[:3500].reshape(50, 70), "F"),
        }
    return found | {"bool": masked_case(np.zeros(2501, bool)), "one element": masked_case(np.ones((), np.float32))}


def interpreted(case):
    arrays = [guarded(x)[0] for x in case.arrays]
    interpret(case.program, arrays)
    np.testing.assert_array_equal(arrays[0], np.where(case.arrays[2], case.arrays[1], case.arrays[0]))
    return arrays


def test_the_target_is_never_read():
    for case in cases().values():
        (launch,) = runtime.prepare(case.program).plan.steps
        assert launch.reads == ("input1", "input2")


@pytest.mark.parametrize("name", targets.NAMES)
def test_on_every_cpu(name, tmp_path):
    if name in targets.runnable():
        results = [case.run(targets.named(name)) for case in cases().values()]
    elif name == "x86-64-v4":
        pytest.skip("QEMU has no AVX-512")
    else:
        results = Standalone(cases().values(), targets.named(name), tmp_path).run()
    for case, got in zip(cases().values(), results, strict=True):
        case.assert_same_bits(got, interpreted(case))


@pytest.mark.parametrize("name", cases())
def test_on_a_gpu(gpu, name):
    case = cases()[name]
    case.assert_same_bits(run_on_gpu(case, gpu), interpreted(case))


@pytest.mark.parametrize(
    ("target", "case", "pattern"),
    [
        ("x86-64-v4", "dense uint8", r"vmovdqu8\s+%zmm\d+, .*\) \{%k\d\}"),
        ("x86-64-v3", "dense float32", r"vmaskmovps\s+%ymm\d+, %ymm\d+, .*\)"),
    ],
)
def test_a_cpu_with_masked_stores_uses_them(target, case, pattern):
    (kernel,) = runtime.prepare(cases()[case].program, target=targets.named(target)).kernels
    assert re.search(pattern, kernel.asm)
    assert "movnt" not in kernel.asm
