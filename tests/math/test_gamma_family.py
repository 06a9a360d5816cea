"""gammaln, digamma, trigamma and betaln, where their terms cancel. Seeded samples seldom land there."""

import math

import numpy as np
import scipy.special

import lanewise as lw
from lanewise.math.log_beta import betaln
from lanewise.math.log_gamma import gammaln
from lanewise.math.polygamma import digamma, trigamma
from tests.math.evaluation import assert_identical, evaluate, in_both_types, largest_error, sizes, uniform
from tools.sweep import special_oracles as exact

BOUND = 6
COUNT = 1000


def around(centres, dtype, count=COUNT, seed=0):
    """At every distance from the centres, down to their neighbours."""
    rng = np.random.default_rng(seed)
    offsets = rng.choice([-1, 1], count) * np.exp2(-rng.uniform(1, np.finfo(dtype).nmant + 1, count))
    return (rng.choice(centres, count) + offsets).astype(dtype)


@in_both_types
def test_gammaln_keeps_its_digits_above_zero(dtype):
    x = np.concatenate([around([1, 2], dtype), uniform(dtype, 0, 9, COUNT)])
    assert largest_error(gammaln, exact.gammaln, x) <= BOUND


@in_both_types
def test_digamma_keeps_its_digits_above_zero(dtype):
    x = np.concatenate([around([1.4616321449683622], dtype), uniform(dtype, 0, 9, COUNT)])
    assert largest_error(digamma, exact.digamma, x) <= BOUND


@in_both_types
def test_gammaln_near_its_poles(dtype):
    assert largest_error(gammaln, exact.gammaln, around(np.arange(-24, 1), dtype), floor=1) <= BOUND


@in_both_types
def test_digamma_near_its_negative_zeros(dtype):
    wholes = np.rint(np.exp2(uniform(float, 0, np.finfo(dtype).nmant - 4, COUNT)))
    x = -wholes + np.arctan(np.pi / np.log(wholes + 0.5)) / np.pi * uniform(float, 0.9, 1.1, COUNT, seed=1)
    assert largest_error(digamma, exact.digamma, x.astype(dtype), floor=1) <= BOUND


@in_both_types
def test_trigamma_keeps_its_digits(dtype):
    spread = sizes(dtype, COUNT // 4)
    x = np.concatenate([spread, -spread, uniform(dtype, -9, 9, COUNT), around(np.arange(-5, 1), dtype, COUNT // 4)])
    assert largest_error(trigamma, exact.trigamma, x) <= BOUND


@in_both_types
def test_trigamma_is_scipys(dtype):
    x = np.array([0.01, 0.5, 1, 7, 1e20, -0.5, -3.25, 0, -1, np.inf, np.nan], dtype)
    np.testing.assert_allclose(evaluate(trigamma, x), scipy.special.polygamma(1, x.astype(float)), rtol=1e-6)


@in_both_types
def test_betaln_near_its_zeros(dtype):
    q = np.maximum(np.concatenate([sizes(dtype, COUNT // 2), np.exp2(uniform(dtype, 0, 31, COUNT))]), 1)
    p = np.full(len(q), 0.5)
    for _ in range(20):
        p = (p + (scipy.special.gammaln(p) + p) / (np.log(q) + 1)) / 2
    assert largest_error(betaln, exact.betaln, p.astype(dtype), q, floor=1) <= BOUND


@in_both_types
def test_betaln_near_poles_of_an_operand_or_the_sum(dtype):
    a, b = around(np.arange(-60, 1), dtype), uniform(dtype, -60, 60, COUNT)
    assert largest_error(betaln, exact.betaln, a, b, floor=1) <= BOUND
    assert largest_error(betaln, exact.betaln, b, a - b, floor=1) <= BOUND
    assert largest_error(betaln, exact.betaln, a, around(np.arange(-60, 60), dtype, seed=1), floor=1) <= BOUND


@in_both_types
def test_betaln_at_whole_numbers_and_infinities_is_scipys(dtype):
    a = np.array([np.nan, -np.inf, -(2.0**32), -7, -2.5, -2, -1, -0.5, -0.0, 0, 0.5, 1, 2, 2.5, 7, np.inf], dtype)
    got = lw.betaln(a[:, None], a)
    np.testing.assert_allclose(got, scipy.special.betaln(a[:, None], a), rtol=1e-6, atol=1e-6)
    assert_identical(got, got.T)


@in_both_types
def test_exact_zeros(dtype):
    assert_identical(evaluate(gammaln, np.array([1, 2], dtype)), np.zeros(2, dtype))
    assert_identical(evaluate(betaln, np.ones(1, dtype), np.ones(1, dtype)), np.zeros(1, dtype))


def test_lgamma_is_compiled_in_a_loop():
    def logarithms(x):
        y = np.empty(len(x))
        for i in range(len(x)):
            y[i] = math.lgamma(x[i])
        return y

    x, loops = np.concatenate([np.arange(-20.25, 200), [np.inf, -np.inf, np.nan]]), lw.stats().loops
    np.testing.assert_allclose(lw.jit(logarithms, strict=True)(x), logarithms(x), rtol=1e-14)
    assert lw.stats().loops == loops + 1
