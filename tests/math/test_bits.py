import numpy as np
import pytest

from lanewise.math import bits
from tests.math.evaluation import assert_identical, evaluate, in_both_types, sizes, uniform

pytestmark = in_both_types


def test_exponent_and_mantissa_take_every_positive_number_apart(dtype):
    x = sizes(dtype)
    half_mantissa, next_exponent = np.frexp(x)
    assert_identical(evaluate(bits.mantissa, x), half_mantissa * 2)
    assert_identical(evaluate(bits.exponent, x), (next_exponent - 1).astype(dtype))


@pytest.mark.parametrize(
    ("function", "values", "wanted"),
    [
        (bits.exponent, [0, -0.0, np.inf, np.nan], [-np.inf, -np.inf, np.inf, np.nan]),
        (bits.mantissa, [0, -0.0, np.inf, -np.inf, -3, -1e-45], [1, 1, 1, np.nan, np.nan, np.nan]),
    ],
)
def test_special_values_that_log_relies_on(dtype, function, values, wanted):
    assert_identical(evaluate(function, np.array(values, dtype)), np.array(wanted, dtype))


def test_scale_rounds_once_into_overflow_and_underflow(dtype):
    reach, least = {np.float32: (250, 2.0**-100), np.float64: (2040, 2.0**-960)}[dtype]
    x = np.append(np.maximum(sizes(dtype), least), np.array([0, -0.0, np.inf, np.nan, -1.5], dtype))
    power = np.random.default_rng(0).integers(-reach, reach, len(x), endpoint=True)
    with np.errstate(over="ignore"):
        assert_identical(evaluate(bits.scale, x, power.astype(dtype)), np.ldexp(x, power))


def test_a_promise_to_shrink_changes_no_bit(dtype):
    x = uniform(dtype, 0.5, 2, 20_000)
    power = np.resize(np.arange({np.float32: -200, np.float64: -1100}[dtype], 1), len(x))
    got = evaluate(lambda x, power: bits.scale(x, power, shrinks=True), x, power.astype(dtype))
    assert_identical(got, np.ldexp(x, power))


def test_power_of_two_covers_the_normal_range(dtype):
    power = np.arange(np.finfo(dtype).minexp, np.finfo(dtype).maxexp)
    assert_identical(evaluate(bits.power_of_two, power.astype(dtype)), np.ldexp(dtype(1), power))


@pytest.mark.parametrize("numerator", [0.55, 0.9, 1])
def test_a_rough_quotient_is_within_a_tenth(dtype, numerator):
    x = np.exp2(uniform(dtype, -100, 100))
    np.testing.assert_allclose(evaluate(lambda x: bits.rough_quotient(numerator, x), x), numerator / x, rtol=0.1)


def test_nearest_power_ends_in_zero_and_infinity(dtype):
    limits = np.finfo(dtype)
    x = np.array([limits.minexp - 1, -2.3, 2.6, limits.maxexp], dtype) - 10
    assert_identical(evaluate(lambda x: bits.nearest_power(x, 1, 10)[0], x), np.rint(x))
    assert_identical(evaluate(lambda x: bits.nearest_power(x, 1, 10)[1], x), np.array([0, 0.25, 8, np.inf], dtype))
