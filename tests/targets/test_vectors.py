"""The short cuts of vector code, on each target that this machine runs."""

import numpy as np
import pytest

from lanewise import ir, ops, targets
from lanewise.ir.affine import along, fixed
from tests.ops.support import assert_identical
from tests.targets.cases import case_of, single

pytestmark = pytest.mark.parametrize("target", targets.runnable().values(), ids=targets.runnable())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [20, 64, 150])
def test_an_extreme_finds_a_nan_in_any_place(target, dtype, length):
    x = np.random.default_rng(0).standard_normal((2 * length, length)).astype(dtype)
    x[0::2][np.diag_indices(length)] = np.nan
    x[1::2][np.diag_indices(length)] = np.resize([np.inf, -np.inf, 9, -9], length)
    high, low, _ = case_of(lambda x: [("max", ops.max(x, axis=1)), ("min", ops.min(x, axis=1))], x).run(target)
    np.testing.assert_array_equal(high, x.max(1))
    np.testing.assert_array_equal(low, x.min(1))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.complex128])
@pytest.mark.parametrize("step", [2, 3, 4])
def test_a_strided_array_of_whole_vectors_is_not_read_past_its_end(target, dtype, step):
    x = np.arange(1280 * step).astype(dtype)[::step]
    np.testing.assert_array_equal(single(lambda x: ops.add(x, x), x).run(target)[0], x + x)


def test_a_clipped_half_is_rounded_as_if_before_the_clip(target):
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    y, low, high = np.random.default_rng(0).permutation(x), x[::-1].copy(), np.roll(x, 999)
    case = single(lambda x, y, low, high: ops.minimum(ops.maximum(ops.multiply(x, y), low), high), x, y, low, high)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(case.run(target)[0], np.minimum(np.maximum(x * y, low), high))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint16])
def test_samples_over_a_number_have_the_bits_of_a_division(target, dtype):
    unusual = [255, -3, 32767, 2 - 2.0**-23, 0.0, -0.0, np.inf, np.nan, 1e-45, 1e-37, 1e-18, 1e18, 3e38]
    x = np.arange(1 << 16).astype(dtype)
    divisors = np.float32([*unusual, *np.random.default_rng(0).standard_normal(20)])[:, None]
    samples = np.tile(x, (len(divisors), 1))
    got = single(lambda x, y: ops.divide(ops.astype(x, np.float32), y), samples, divisors).run(target)[0]
    with np.errstate(all="ignore"):
        assert_identical(got, samples.astype(np.float32) / divisors, "divide")


@pytest.mark.parametrize("step", [2, 3, 4, 5])
@pytest.mark.parametrize("channels", [(0,), (1,), (0, 1), (0, -1)])
def test_interleaved_bytes_are_widened_up_to_the_end_of_their_array(target, step, channels):
    x = np.random.default_rng(0).integers(0, 256, (1280, step), np.uint8)[
        :, : None if -1 in channels else channels[-1] + 1
    ]

    def planes(x):
        return [
            (k, ops.astype(ir.view(x, x.shape[:1], (along(0, 1), fixed(k % x.shape[1], 1))), np.float32))
            for k in channels
        ]

    for k, got in zip(channels, case_of(planes, x).run(target), strict=False):
        np.testing.assert_array_equal(got, x[:, k].astype(np.float32), strict=True)


def _hardswish(x, scale, shift):
    y = ops.add(ops.multiply(x, scale), shift)
    return ops.divide(ops.multiply(y, ops.clip(ops.subtract(y, -3), 0, 6)), 6)


def _some_halves(*shape):
    """Any bits in a third of the places, and ordinary numbers in the others."""
    generator = np.random.default_rng(sum(shape))
    anything = generator.integers(0, 1 << 16, shape, np.uint16).view(np.float16)
    return np.where(generator.random(shape) < 1 / 3, anything, generator.standard_normal(shape).astype(np.float16))


@pytest.mark.parametrize("along_rows", [False, True])
@pytest.mark.parametrize("gap", [0, 3])
def test_a_pipelined_loop_takes_rows_of_any_length(target, along_rows, gap):
    """Without a gap, short rows with an operand for each column are joined."""
    for length in (33, 63, 64, 65, 96, 128, 197, 319, 320, 321, 400, 1000):
        x = _some_halves(211, length + gap)[:, :length]
        scale, shift = _some_halves(2, 211, 1) if along_rows else _some_halves(2, length)
        with np.errstate(all="ignore"):
            y = x * scale + shift
            wanted = y * np.clip(y - -3, 0, 6) / 6
        assert_identical(single(_hardswish, x, scale, shift).run(target)[0], wanted, length, signed_zeros=False)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_a_clipped_float_saturates_whatever_its_bound(target, dtype):
    x = np.resize(np.float32([np.nan, np.inf, -np.inf, 3e9, -3e9, 2.0**31 - 128, 300.7, -1.5, 7e4]), (6, 300))
    bounds = np.float32([255, 2.0**31 - 128, 2.0**31, np.inf, np.nan, -4e9])[:, None]
    got = single(lambda x, bound: ops.astype(ops.minimum(x, bound), dtype), x, bounds).run(target)[0]
    clipped = np.nan_to_num(np.minimum(x, bounds).astype(float)).clip(-(2**31), 2**31 - 1)
    np.testing.assert_array_equal(got, clipped.astype(np.int32).astype(dtype), strict=True)
