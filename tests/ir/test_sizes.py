import operator
import random

import pytest

from lanewise.ir import sizes

n, m = sizes.named("n"), sizes.named("m")


def test_equal_polynomials_compare_equal():
    assert (n + 1) * (n - 1) == n * n - 1
    assert n * m - m * n == 0
    assert type(n + 3 - n) is int


def test_exact_division():
    assert sizes.exact_div(4 * n * m - 4 * m, n - 1) == 4 * m
    assert sizes.exact_div(n * m + 1, n) is None
    assert sizes.exact_div(6 * n, 4) is None
    assert sizes.exact_div(n, 0) is None


def test_order_is_claimed_only_with_proof():
    assert sizes.provably_le(n, n + m * m)
    assert sizes.provably_le(0, sizes.maximum(n - 5, 0))
    assert not sizes.provably_le(1, n)
    assert not sizes.provably_le(0, sizes.minimum(n - 5, m))


@pytest.mark.parametrize("seed", range(50))
def test_an_expression_has_the_value_of_its_arithmetic(seed):
    r = random.Random(seed)
    values = {"n": r.randrange(9), "m": r.randrange(9)}
    pairs = [(n, values["n"]), (m, values["m"]), (3, 3), (-2, -2)]
    for _ in range(8):
        (a, a_value), (b, b_value) = r.choices(pairs, k=2)
        op = r.choice([operator.add, operator.sub, operator.mul, sizes.minimum, sizes.maximum, sizes.floor_div])
        if op is not sizes.floor_div or b_value:
            pairs.append((op(a, b), op(a_value, b_value)))
    for size, value in pairs:
        assert sizes.evaluate(size, values) == value
        assert value >= 0 or not sizes.provably_le(0, size)


def test_deeply_shared_expressions_stay_cheap():
    size = n
    for _ in range(60):
        size = size - sizes.minimum(20, size)
    assert sizes.evaluate(size, {"n": 1234}) == 34
    assert len(repr(size)) < 20_000


def test_a_missing_name_is_named():
    with pytest.raises(ValueError, match="needs a value for m"):
        sizes.evaluate(n * m, {"n": 2})
