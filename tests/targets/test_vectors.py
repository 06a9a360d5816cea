"""The short cuts of vector code, on each target that this machine runs."""

import numpy as np
import pytest

from lanewise import ops, targets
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
