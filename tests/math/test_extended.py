from fractions import Fraction

import numpy as np
import pytest

from lanewise.math import extended
from lanewise.math.extended import DoubleWord
from tests.math.evaluation import evaluate, in_both_types, uniform

pytestmark = in_both_types


def exactly(x):
    return np.array([Fraction(float(value)) for value in x])


def both_words(function, *arrays):
    return sum(exactly(evaluate(lambda *nodes, word=word: function(*nodes)[word], *arrays)) for word in (0, 1))


def spread(dtype, seed):
    return uniform(dtype, -1, 1, 300, seed) * np.exp2(uniform(dtype, -20, 20, 300, seed + 1))


def test_sums_and_products_are_exact(dtype):
    a, b = spread(dtype, 0), spread(dtype, 2)
    large, small = np.where(abs(a) > abs(b), [a, b], [b, a])
    assert (both_words(extended.two_sum, a, b) == exactly(a) + exactly(b)).all()
    assert (both_words(extended.fast_two_sum, large, small) == exactly(a) + exactly(b)).all()
    assert (both_words(extended.two_product, a, b) == exactly(a) * exactly(b)).all()


def test_a_product_is_added_with_twice_the_digits(dtype):
    large, a, b = uniform(dtype, 1, 2, 300), uniform(dtype, -0.7, 0.7, 300, 1), uniform(dtype, -0.7, 0.7, 300, 2)
    error = both_words(extended.add_product, large, a, b) - (exactly(large) + exactly(a) * exactly(b))
    assert abs(error).max() < float(np.finfo(dtype).eps) ** 2


@pytest.mark.parametrize(("function", "operation"), [(extended.multiply, np.multiply), (extended.divide, np.divide)])
def test_a_double_word_operand_gives_twice_the_digits(dtype, function, operation):
    epsilon = np.finfo(dtype).eps
    a, high = spread(dtype, 0), spread(dtype, 2)
    low = high * uniform(dtype, -0.5, 0.5, len(a)) * epsilon
    got = both_words(lambda a, high, low: function(a, DoubleWord(high, low)), a, high, low)
    assert abs(got / operation(exactly(a), exactly(high) + exactly(low)) - 1).max() < 4 * float(epsilon) ** 2
