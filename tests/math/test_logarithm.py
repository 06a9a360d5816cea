import gmpy2
import numpy as np
import pytest
from scipy import special

from lanewise.math import logarithm
from tests.math.evaluation import assert_identical, evaluate, in_both_types, largest_error, sizes, uniform
from tools.sweep import oracles, samples

pytestmark = in_both_types


def test_log_holds_where_the_power_of_two_changes(dtype):
    x = uniform(dtype, 0.99, 1.01) * np.resize(np.sqrt([0.125, 0.5, 1, 2, 8], dtype=dtype), 2000)
    assert largest_error(logarithm.log, gmpy2.log, x) <= 1


@pytest.mark.parametrize("precision", ["accurate", "fast"])
def test_log2_of_every_power_of_two_is_exact(dtype, precision):
    limits = np.finfo(dtype)
    power = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    assert_identical(evaluate(logarithm.log2, np.ldexp(dtype(1), power), precision=precision), power.astype(dtype))


def test_log10_of_every_normal_power_of_ten_is_whole(dtype):
    power = np.arange(*{np.float32: (-37, 39), np.float64: (-307, 309)}[dtype])
    assert_identical(evaluate(logarithm.log10, np.array([f"1e{k}" for k in power], dtype)), power.astype(dtype))


def test_logit_keeps_its_digits_around_one_half(dtype):
    p = 0.5 + uniform(dtype, -1, 1) * np.exp2(uniform(dtype, -np.finfo(dtype).nmant, -1, seed=1))
    assert largest_error(logarithm.logit, lambda p: 2 * gmpy2.atanh(2 * p - 1), p) <= 4


def test_logaddexp2_holds_the_bound_of_logaddexp(dtype):
    def exact(a, b):
        return oracles.logaddexp(a * gmpy2.log(2), b * gmpy2.log(2)) / gmpy2.log(2)

    for operands in (samples.seeded(np.dtype(dtype), 2, 2000), samples.special(np.dtype(dtype), 2)):
        assert largest_error(logarithm.logaddexp2, exact, *operands, floor=1) <= 2


def test_logaddexp2_of_equal_numbers_adds_one(dtype):
    x = np.arange(-5, 6, dtype=dtype)
    assert_identical(evaluate(logarithm.logaddexp2, x, x), x + 1)


def test_xlog1py_holds_the_bound_of_xlogy(dtype):
    x, y = uniform(dtype, -9, 9, 4000), np.concatenate([sizes(dtype), uniform(dtype, -1, 2, seed=1)])
    assert largest_error(logarithm.xlog1py, lambda x, y: x * gmpy2.log1p(y), x, y) <= 2


@pytest.mark.parametrize("name", ["xlogy", "xlog1py"])
def test_products_with_a_logarithm_have_scipys_special_values(dtype, name):
    x, y = (a.ravel() for a in np.meshgrid(*[np.array([0, -0.0, 1, -1, -2, np.inf, -np.inf, np.nan], dtype)] * 2))
    got, wanted = evaluate(getattr(logarithm, name), x, y), getattr(special, name)(x, y)
    np.testing.assert_allclose(got, wanted, rtol=np.finfo(dtype).eps)
    assert_identical(got[wanted == 0], wanted[wanted == 0])
