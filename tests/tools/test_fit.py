import gmpy2
import numpy as np
import pytest

from lanewise.ir.dtypes import FLOAT32, FLOAT64
from tools.fit import minimax, words
from tools.fit.recipes import FAMILIES, regenerated, source_path


@pytest.mark.parametrize("family", FAMILIES)
def test_the_source_holds_what_its_recipes_give(family):
    assert source_path(family).read_text() == regenerated(family)


def test_the_best_cubic_for_a_fourth_power_leaves_chebyshevs_polynomial():
    with gmpy2.context(precision=200):
        coefficients = minimax(lambda x: x**4, (-1, 1), 4, FLOAT64, lambda x: 1)
    np.testing.assert_allclose(coefficients, [-1 / 8, 0, 1, 0], atol=1e-3)


def test_words_are_numbers_of_the_type_that_add_up():
    with gmpy2.context(precision=200):
        parts = words(gmpy2.const_pi(), FLOAT32, 3)
        assert abs(gmpy2.fsum(parts) - gmpy2.const_pi()) < 2.0**-70
    assert all(float(np.float32(part)) == part for part in parts)
