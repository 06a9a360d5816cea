import math

import gmpy2
import numpy as np
import pytest

from lanewise.math import hyperbolic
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


def test_tanh_holds_where_its_guess_is_worst_and_where_it_reaches_one(dtype):
    x = np.concatenate([uniform(dtype, 0.15, 1.2), (np.finfo(dtype).nmant + uniform(dtype, -2, 4)) * math.log(2) / 2])
    assert largest_error(hyperbolic.tanh, gmpy2.tanh, x) <= elementary_bound(dtype)


@pytest.mark.parametrize("name", ["sinh", "cosh"])
def test_the_smaller_exponential_counts_until_it_is_lost(dtype, name):
    x = (np.finfo(dtype).nmant / 2 + uniform(dtype, -1, 3)) * math.log(2)
    assert largest_error(getattr(hyperbolic, name), getattr(gmpy2, name), x) <= elementary_bound(dtype)


@pytest.mark.parametrize("precision", ["accurate", "fast"])
def test_tanh_is_odd_and_reaches_one_but_never_passes_it(dtype, precision):
    x = np.concatenate([np.array([0, 25, np.inf], dtype), sizes(dtype), uniform(dtype, 5, 25)])
    got = evaluate(hyperbolic.tanh, x, precision=precision)
    assert_identical(evaluate(hyperbolic.tanh, -x, precision=precision), -got)
    assert_identical(got[:3], np.array([0, 1, 1], dtype))
    assert got.max() == 1


@pytest.mark.parametrize("name", ["sinh", "cosh"])
def test_the_result_is_finite_past_where_exp_overflows(dtype, name):
    x = np.log(np.finfo(dtype).max) + uniform(dtype, 0, 0.8)
    assert largest_error(getattr(hyperbolic, name), getattr(gmpy2, name), x) <= elementary_bound(dtype)


def test_cosh_is_never_below_one(dtype):
    assert evaluate(hyperbolic.cosh, np.exp2(uniform(dtype, -60, 0))).min() == 1


def test_the_inverses_hold_at_the_ends_of_their_domains(dtype):
    gap = np.exp2(uniform(dtype, -np.finfo(dtype).nmant - 2, 0))
    assert largest_error(hyperbolic.acosh, gmpy2.acosh, 1 + gap) <= elementary_bound(dtype)
    assert largest_error(hyperbolic.atanh, gmpy2.atanh, 1 - gap) <= elementary_bound(dtype)


@pytest.mark.parametrize("name", ["asinh", "atanh"])
def test_the_inverses_hold_where_one_plus_x_is_about_one(dtype, name):
    x = uniform(dtype, 0, 4) * np.finfo(dtype).eps
    assert largest_error(getattr(hyperbolic, name), getattr(gmpy2, name), x) <= elementary_bound(dtype)
