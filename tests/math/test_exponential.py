import gmpy2
import numpy as np
import pytest

from lanewise.math import exponential
from lanewise.math.bits import scale
from tests.math.evaluation import (
    assert_identical,
    elementary_bound,
    evaluate,
    in_both_types,
    largest_error,
    sizes,
    uniform,
)

pytestmark = in_both_types


def test_exp_holds_where_it_overflows_and_through_the_subnormals(dtype):
    limits = np.finfo(dtype)
    top, bottom = np.log(limits.max), np.log(limits.smallest_subnormal)
    x = np.concatenate(
        [top + np.arange(-50, 50, dtype=dtype) * np.spacing(top), uniform(dtype, bottom - 2, bottom + 40)]
    )
    assert largest_error(exponential.exp, gmpy2.exp, x) <= 1
    assert largest_error(exponential.expm1, gmpy2.expm1, x) <= elementary_bound(dtype)


def test_expm1_holds_where_the_one_cancels_and_where_it_is_lost(dtype):
    x = np.concatenate([uniform(dtype, 0.34, 0.42), np.log(2 / np.finfo(dtype).eps) + uniform(dtype, -1, 2)])
    assert largest_error(exponential.expm1, gmpy2.expm1, np.append(x, -x)) <= elementary_bound(dtype)


def test_exp_nonpositive_is_exp(dtype):
    x = np.concatenate([-sizes(dtype), uniform(dtype, -800, 0), np.array([0, -0.0, -np.inf, np.nan], dtype)])
    assert_identical(evaluate(exponential.exp_nonpositive, x), evaluate(exponential.exp, x))
    assert largest_error(exponential.exp_nonpositive, gmpy2.exp, x, floor=1, precision="fast") <= 8


@pytest.mark.parametrize("precision", ["accurate", "fast"])
@pytest.mark.parametrize("function", [exponential.exp, exponential.exp_nonpositive])
def test_a_masked_score_has_no_weight_and_the_largest_has_one(dtype, function, precision):
    x = np.array([-np.inf, np.finfo(dtype).min, -1e4, 0], dtype)
    assert_identical(evaluate(function, x, precision=precision), np.array([0, 0, 0, 1], dtype))


def test_exp_parts_takes_a_low_word(dtype):
    high = uniform(dtype, -80, 80)
    low = np.spacing(high) * uniform(dtype, -0.5, 0.5, seed=1)
    error = largest_error(lambda *x: scale(*exponential.exp_parts(*x)), lambda a, b: gmpy2.exp(a + b), high, low)
    assert error <= 1


def test_exp2_of_every_whole_number_is_exact(dtype):
    limits = np.finfo(dtype)
    power = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    assert_identical(evaluate(exponential.exp2, power.astype(dtype)), np.ldexp(dtype(1), power))


def test_exp10_is_exact_at_every_power_that_the_type_holds(dtype):
    power = np.arange({np.float32: 11, np.float64: 23}[dtype])
    assert_identical(evaluate(exponential.exp10, power.astype(dtype)), np.array([10**k for k in power.tolist()], dtype))
