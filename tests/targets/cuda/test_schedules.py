"""Block and thread indices, shuffles and barriers give NumPy's values, and element-wise work the CPU's bits."""

import math

import numpy as np
import pytest

from lanewise import ir, ops, runtime
from lanewise.ir import dtypes
from lanewise.ir.interpreter import interpret
from lanewise.targets.cuda import cuda
from tests.gpu.fixtures import with_cupy
from tests.gpu.plans import run_on_gpu
from tests.ops.support import assert_identical
from tests.targets.cases import COVER, case_of, every_family, family_case, schedule_cases, single

SUMMING = {"reductions", "normalisation", "pooling", "resizing"}


def assert_close(got, wanted):
    """The same but for the order of sums."""
    if dtypes.is_complex(wanted.dtype):
        return assert_close(np.stack([got.real, got.imag]), np.stack([wanted.real, wanted.imag]))
    if not dtypes.is_float(wanted.dtype):
        return assert_identical(got, wanted)
    assert got.dtype == wanted.dtype
    tolerance = {2: 1e-2, 4: 1e-5, 8: 1e-13}[wanted.itemsize]
    return np.testing.assert_allclose(got.astype(float), wanted.astype(float), tolerance, 30 * tolerance)


@pytest.mark.parametrize("name", schedule_cases())
def test_schedule_agrees_with_numpy_at_any_alignment(gpu, name):
    case = schedule_cases()[name]
    got = run_on_gpu(case, gpu)
    (wanted,) = interpret(case.program, case.arrays)
    sums = any(node.op == "reduce" and node.attr[0] == "add" for node in case.program.nodes)
    (assert_close if sums else assert_identical)(got[0], wanted)
    case.assert_same_bits(run_on_gpu(case, gpu, shift=1), got)


@pytest.mark.parametrize(("family", "dtype"), every_family(COVER))
def test_every_operator_agrees_with_the_cpu(gpu, family, dtype):
    case = family_case(family, dtype)
    if family not in SUMMING:
        return case.assert_same_bits(run_on_gpu(case, gpu), case.run())
    for got, wanted in zip(run_on_gpu(case, gpu), case.run(), strict=True):
        assert_close(got, wanted)
    return None


def test_fast_precision_stays_close(gpu):
    case = single(
        lambda x: ops.softmax(ops.gelu(x * x + x) / ir.parameter(3, x.dtype)), schedule_cases()["softmax"].arrays[0]
    )
    assert_close(run_on_gpu(case, gpu, "fast")[0], case.run()[0])


@pytest.mark.parametrize("shape", [(3, 1025), (9, 130), (70, 33), (300, 7)], ids=str)
@pytest.mark.parametrize("dtype", [dtypes.UINT8, dtypes.FLOAT64], ids=str)
def test_every_size_of_team(gpu, shape, dtype):
    x = np.random.default_rng(0).integers(0, 99, shape).astype(dtype)
    folds = [(f"{fold.__name__} {axis}", fold, axis) for fold in (ir.reduce, ir.scan) for axis in (0, 1)]
    for label, fold, axis in folds:
        case = single(lambda x, fold=fold, axis=axis: fold("add", x, [axis] if fold is ir.reduce else axis), x)
        assert_identical(run_on_gpu(case, gpu)[0], interpret(case.program, [x])[0], label)


@pytest.mark.parametrize(("shape", "axis"), [((400_000,), 0), ((50_000, 8), 0), ((8, 50_000), 1)], ids=str)
def test_a_long_sum_is_within_a_few_roundings(gpu, shape, axis):
    case = single(lambda x: ops.sum(x, axis=axis), np.full(shape, 0.1, np.float32))
    np.testing.assert_allclose(run_on_gpu(case, gpu)[0], shape[axis] * float(np.float32(0.1)), 8 * 2.0**-24)


def test_a_sum_keeps_infinities(gpu):
    x = np.ones((4, 3000), np.float32)
    x[0, 5], x[1, 5], x[1, 2000], x[2, 9], x[3, :] = np.inf, np.inf, -np.inf, np.nan, 3e38
    assert_identical(
        run_on_gpu(single(lambda x: ops.sum(x, axis=1), x), gpu)[0], np.float32([np.inf, np.nan, np.nan, np.inf])
    )


def test_equal_rows_have_equal_sums_in_every_tile(gpu):
    x = np.tile(np.random.default_rng(0).standard_normal(500, np.float32), (101, 1))
    assert len(set(run_on_gpu(single(lambda x: ops.sum(x, axis=1), x), gpu)[0])) == 1


def test_a_parameter_can_be_read_as_bytes(gpu):
    case = case_of(lambda: [("bytes", ir.reinterpret(ir.parameter(math.pi, dtypes.FLOAT64), dtypes.UINT8, (8,)) + 0)])
    assert run_on_gpu(case, gpu)[0].tobytes() == np.float64(math.pi).tobytes()


def test_scratch_that_shared_memory_cannot_hold_lies_in_the_workspace(simulated):
    x = np.random.default_rng(0).random((6, 7000))
    case = single(lambda x: ir.reduce("maximum", ops.flip(y := ops.exp(x), 1) * y, [1]), x)
    (launch,) = runtime.prepare(case.program, target=cuda(90)).plan.steps
    assert launch.scratch > 48 << 10
    assert_identical(run_on_gpu(case, with_cupy(simulated))[0], case.run()[0])
    assert [args[1] for args in simulated.driver.made("cuLaunchKernel")] == [4]  # so blocks stride over the six tasks


@pytest.mark.parametrize(("name", "launches"), [("softmax", 1), ("layer norm", 1), ("full sum", 2)])
def test_launches(name, launches):
    assert len(runtime.prepare(schedule_cases()[name].program, target=cuda(90)).plan.steps) == launches
