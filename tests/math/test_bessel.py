import numpy as np
import pytest

from lanewise.math import bessel_i, bessel_j
from tests.math.evaluation import assert_identical, evaluate, in_both_types, largest_error, sizes, uniform
from tools.sweep import special_oracles as exact


@in_both_types
def test_values_at_zero_are_exact(dtype):
    zeros = np.array([0.0, -0.0], dtype)
    for even, odd in [(bessel_j.j0, bessel_j.j1), (bessel_i.i0e, bessel_i.i1e)]:
        assert_identical(evaluate(even, zeros), zeros + 1)
        assert_identical(evaluate(odd, zeros), zeros)


@in_both_types
def test_j1_keeps_its_digits_near_zero(dtype):
    assert largest_error(bessel_j.j1, exact.j1, np.minimum(sizes(dtype, 500), uniform(dtype, 0, 2, 500))) <= 6


@in_both_types
@pytest.mark.parametrize("name", ["j0", "j1"])
def test_the_error_shrinks_with_the_wave(name, dtype):
    x = np.concatenate([np.maximum(sizes(dtype, 300), 7), np.exp2(uniform(dtype, 3, np.finfo(dtype).nmant + 2, 1000))])
    wanted = np.array([float(getattr(exact, name)(value)) for value in x.tolist()])
    error = (evaluate(getattr(bessel_j, name), x) - wanted) * np.sqrt(x)
    assert np.abs(error).max() <= 6 * np.finfo(dtype).eps
