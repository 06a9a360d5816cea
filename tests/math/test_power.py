import itertools

import gmpy2
import numpy as np
import pytest

import lanewise as lw
from lanewise.math import power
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


def whole_numbers(dtype, root, count=3000, seed=0):
    """Those whose `root`-th power the type holds with all below it."""
    limit = int(gmpy2.iroot(2 ** (np.finfo(dtype).nmant + 1), root)[0])
    return np.random.default_rng(seed).integers(1, limit, count, endpoint=True)


def test_pow_holds_where_the_error_of_the_logarithm_is_magnified_most(dtype):
    limits = np.finfo(dtype)
    x = np.concatenate([uniform(dtype, 0.68, 1.45), 1 + uniform(dtype, 1, 999) * limits.eps, sizes(dtype)])
    ends = np.resize([limits.maxexp - 1, limits.minexp, limits.minexp - limits.nmant], len(x))
    y = ((ends + uniform(dtype, -2, 2, len(x), seed=1)) / np.log2(x, dtype=np.float64)).astype(dtype)
    assert largest_error(power.pow, pow, x, y) <= elementary_bound(dtype)


def test_whole_powers_of_whole_numbers_are_exact(dtype):
    exponents = range(1, np.finfo(dtype).nmant + 2)
    x = np.concatenate([whole_numbers(dtype, y) for y in exponents])
    y = np.repeat(exponents, len(x) // len(exponents))
    for signed in (x, -x):
        assert_identical(evaluate(power.pow, signed.astype(dtype), y.astype(dtype)), (signed**y).astype(dtype))


def test_roots_of_perfect_powers_are_exact(dtype):
    side, edge = whole_numbers(dtype, 2).astype(dtype), whole_numbers(dtype, 3).astype(dtype)
    assert_identical(evaluate(power.pow, side * side, dtype(0.5)), side)
    assert_identical(evaluate(power.pow, edge * edge, dtype(1.5)), edge * edge * edge)
    assert_identical(evaluate(power.cbrt, -edge * edge * edge), -edge)


def test_pow_has_the_special_values_of_c(dtype):
    limits = np.finfo(dtype)
    largest_odd = 2.0 ** (limits.nmant + 1) - 1
    magnitudes = [0, limits.smallest_subnormal, 0.5, 1, 2, 3, largest_odd, largest_odd + 1, limits.max, np.inf, np.nan]
    x, y = np.array(list(itertools.product([*magnitudes, *np.negative(magnitudes)], repeat=2)), dtype).T
    with np.errstate(all="ignore"):
        wanted = np.power(x, y)
    is_special = ~np.isfinite(wanted) | (wanted == 0) | (abs(wanted) == 1)
    assert_identical(evaluate(power.pow, x, y)[is_special], wanted[is_special])


def test_hypot_of_a_pythagorean_triple_is_exact(dtype):
    m, n = (whole_numbers(dtype, 2, 50_000, seed) * 7 // 10 for seed in (0, 1))
    a, b, c = np.array([m * m - n * n, 2 * m * n, m * m + n * n], dtype)
    assert_identical(evaluate(power.hypot, a, b), c)


def test_hypot_neither_overflows_nor_underflows_on_the_way(dtype):
    x = sizes(dtype)
    assert largest_error(power.hypot, gmpy2.hypot, x, x * uniform(dtype, -1, 1, seed=1)) <= elementary_bound(dtype)


@pytest.mark.parametrize("exponent", [3, 4])
def test_cubes_and_fourth_powers_keep_the_bound_of_pow(dtype, exponent):
    x = np.concatenate([uniform(dtype, -2, 2), sizes(dtype), -sizes(dtype), np.array([np.inf, -np.inf, np.nan], dtype)])
    assert largest_error(lambda x: lw.pow.build(x, exponent), lambda x: x**exponent, x) <= elementary_bound(dtype)
    zeros = np.array([0, -0.0, -np.finfo(dtype).smallest_normal], dtype)
    assert_identical(lw.pow(zeros, exponent), zeros**exponent)
