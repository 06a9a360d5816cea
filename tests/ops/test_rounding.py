"""Rounding to decimals."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.ir import dtypes
from tests.ops.support import assert_identical, evaluate, mixed_operands


def rounded(x, places):
    return zip(places, evaluate(lambda x: [lw.round(x, decimals) for decimals in places], x), strict=True)


@pytest.mark.parametrize("dtype", dtypes.INTEGERS, ids=str)
def test_integers_are_exact_and_wrap(dtype):
    x = np.concatenate([*mixed_operands(dtype, 1), np.arange(-125, 126, 5).astype(dtype)])
    digits = len(str(np.iinfo(dtype).max))
    for decimals, got in rounded(x, (2, -1, -2, 1 - digits, -digits, -digits - 1, -100)):
        wanted = np.array([round(n, decimals) % 2**64 for n in x.tolist()], np.uint64).astype(dtype)
        assert_identical(got, wanted, str(decimals))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ordinary_floats_have_numpys_bits(dtype):
    x = np.concatenate([np.random.default_rng(0).normal(0, 100, 500), np.arange(-40, 40) / 8]).astype(dtype)
    for decimals, got in rounded(x, (1, 2, 4, -1, -2, -30)):
        assert_identical(got, np.round(x, decimals), str(decimals))
    tiny = x * dtype(1e-27)
    for decimals, got in rounded(tiny, (25, 28)):
        assert_identical(got, np.round(tiny, decimals), str(decimals))


@pytest.mark.parametrize(
    ("dtype", "decimals", "given", "wanted"),
    [
        (np.float32, 0, [1.499996, 2.5, 3.5, -0.3], [1, 2, 4, -0.0]),
        (np.float16, 3, [300.5, 700, 0.12345], [300.5, 700, 0.123]),
        (np.float32, 1, [1e38, 16777215, 0.25, -0.01, np.inf, np.nan], [1e38, 16777215, 0.2, -0.0, np.inf, np.nan]),
        (np.float32, -1, [1e38, 16777215, 15], [1e38, 16777220, 20]),
        (np.float32, 50, [0, 1.5, 1e-30], [0, 1.5, 1e-30]),
        (np.float32, -39, [3e38, -3e38, -np.inf, np.nan], [0, -0.0, -np.inf, np.nan]),
        (np.float64, -(10**12), [1e308, -1], [0, -0.0]),
        (np.float64, 10**12, [0.1, -0.0], [0.1, -0.0]),
    ],
)
def test_the_ends_of_the_range(dtype, decimals, given, wanted):
    assert_identical(lw.round(np.array(given, dtype), decimals), np.array(wanted, dtype))
