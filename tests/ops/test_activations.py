"""The options of activations. Their defaults are tested from the records."""

import numpy as np
import pytest

import lanewise as lw
from tests.ops.support import assert_identical, assert_within, evaluate, mixed_operands

X = np.linspace(-8, 8, 257, dtype=np.float32)


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (lambda x: lw.leaky_relu(x, -1.5), lambda x: np.where(x >= 0, x, -1.5 * x)),
        (lambda x: lw.elu(x, 0.5), lambda x: np.where(x > 0, x, 0.5 * np.expm1(x))),
        (lambda x: lw.celu(x, alpha=3), lambda x: np.where(x > 0, x, 3 * np.expm1(x / 3))),
        (lambda x: lw.selu(x, 2, 3), lambda x: 3 * np.where(x > 0, x, 2 * np.expm1(x))),
        (lambda x: lw.hardsigmoid(x, 0.125, 0.75), lambda x: np.clip(x / 8 + 0.75, 0, 1)),
        (lambda x: lw.shrink(x, 1.5, 2), lambda x: np.where(np.abs(x) > 2, x - np.copysign(1.5, x), 0)),
        (lambda x: lw.thresholded_relu(x, -2), lambda x: np.where(x > -2, x, 0)),
        (lambda x: lw.log2(x, eps=0.25), lambda x: np.log2(np.maximum(x, 0.25))),
    ],
)
def test_options(function, formula):
    assert_within(function(X), formula(X.astype(float)), 4)


def test_gelu_by_tanh():
    x = X.astype(float)
    assert_within(lw.gelu(X, "tanh"), x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))), 6, floor=1)


def test_a_slope_of_zero_has_a_limit_at_infinity():
    x = np.array([-np.inf, np.inf, np.nan])
    np.testing.assert_array_equal(lw.leaky_relu(x, 0), [0, np.inf, np.nan])
    np.testing.assert_array_equal(lw.hardsigmoid(x, 0, 0.25), [0.25, 0.25, np.nan])


def test_hardswish_stays_above_its_minimum():
    assert lw.hardswish(np.linspace(-1.501, -1.499, 20_000, dtype=np.float32)).min() == -0.375


def test_shrink_of_integers():
    assert lw.shrink(np.array([2**62 + 1, -5, 1]), 2, 1.5).tolist() == [2**62 - 1, -3, 0]
    assert lw.shrink(np.array([5, -5, 1], np.int8), 1.5, 1.5).tolist() == [3, -3, 0]


@pytest.mark.parametrize(
    ("shape", "axis", "placed"),
    [((3,), 1, (3, 1, 1)), ((1,), 1, ()), ((3,), None, (3,)), ((3, 1, 1), None, (3, 1, 1)), ((2,), -4, (2, 1, 1, 1))],
)
def test_prelu_slopes(shape, axis, placed):
    generator = np.random.default_rng(0)
    x, slope = generator.standard_normal((2, 3, 7, 3), np.float32), generator.standard_normal(shape, np.float32) * 2
    assert_identical(lw.prelu(x, slope, axis), np.where(x >= 0, x, slope.reshape(placed) * x))


def test_isinf_by_sign():
    x = np.array([np.inf, -np.inf, np.nan, 1])
    choices = [(True, False), (False, True), (False, False)]
    got = evaluate(lambda x: [lw.isinf(x, *choice) for choice in choices], x)
    assert_identical(got, [x == np.inf, x == -np.inf, np.zeros(4, bool)])


@pytest.mark.parametrize("dtype", [np.dtype(np.float32), np.dtype(np.float64)], ids=str)
def test_numbers_that_have_a_cheaper_graph(dtype):
    (x,) = mixed_operands(dtype, 1)
    divisors = [2, -0.25, 2.0**125, 2.0**127, 2.0**-140, 3, 0.0]
    got = evaluate(lambda x: [*(lw.pow(x, n) for n in (2, 0.5, -1)), *(lw.divide(x, n) for n in divisors)], x)
    with np.errstate(all="ignore"):
        assert_identical(got, [np.square(x), np.sqrt(x), np.reciprocal(x), *(x / n for n in divisors)])


@pytest.mark.parametrize("exponent", [3, 4])
def test_small_powers_keep_the_bound(exponent):
    x = np.concatenate([np.arange(1, 2, 2.0**-20, np.float32), *mixed_operands(np.dtype(np.float32), 1)])
    assert_within(lw.pow(x, exponent), x.astype(float) ** exponent, lw.pow.bound.ulp)
