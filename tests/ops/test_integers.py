"""Integer division, powers and shifts."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.ir import dtypes
from tests.ops.support import assert_identical, evaluate, mixed_operands

every_integer = pytest.mark.parametrize("dtype", dtypes.INTEGERS, ids=str)
DIVISIONS = (lw.floor_divide, lw.remainder, lw.fmod, lw.ceil_div)


def assert_divides(x, y):
    results = evaluate(lambda x, y: [division(x, y) for division in DIVISIONS], x, y)
    with np.errstate(all="ignore"):
        for division, got in zip(DIVISIONS, results, strict=True):
            assert_identical(got, division.reference(x, y), division.name)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_every_pair_of_bytes_divides(dtype):
    values = np.arange(256).astype(dtype)
    assert_divides(values.repeat(256), np.tile(values, 256))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
def test_every_pair_of_16_bit_integers_divides(dtype):
    values = np.arange(1 << 16).astype(dtype)
    for divisors in values.reshape(-1, 16, 1):
        assert_divides(values, divisors)


@every_integer
def test_division_beside_a_multiple(dtype):
    """Where an estimate in floats would land on the wrong side."""
    x, y = mixed_operands(dtype, 2, ordinary=20_000)
    with np.errstate(all="ignore"):
        multiple = x // y * y
    assert_divides(np.concatenate([multiple - 1, multiple, multiple + 1]), np.tile(y, 3))


@every_integer
@pytest.mark.parametrize(
    "operator", [lw.floor_divide, lw.remainder, lw.pow, lw.bitwise_left_shift, lw.bitwise_right_shift], ids=repr
)
def test_a_number_as_the_second_operand(operator, dtype):
    (x,), limits = mixed_operands(dtype, 1), np.iinfo(dtype)
    numbers = [0, 1, 2, 3, 4, 7, limits.bits - 1, limits.bits, limits.max // 2 + 1, limits.max]
    if dtype.kind == "i" and operator is not lw.pow:
        numbers += [-1, -2, -4, limits.min]
    for number, got in zip(numbers, evaluate(lambda x: [operator(x, n) for n in numbers], x), strict=True):
        with np.errstate(all="ignore"):
            assert_identical(got, operator.reference(x, number), str(number))


def test_a_negative_power_is_refused():
    with pytest.raises(ValueError, match=r"pow: Integers to negative integer powers.*-2"):
        lw.pow(np.arange(3), -2)
    with pytest.raises(ValueError, match=r"pow: Integers to negative integer powers.*-5"):
        lw.pow(np.arange(3), np.array([1, -5, 2]))
    assert lw.pow(np.arange(0), -2).shape == (0,)


def test_int64_and_uint64_compare_exactly():
    signed = np.array([-1, -(2**63), 0, 2**63 - 1, 2**53 + 1])[:, None]
    unsigned = np.array([2**64 - 1, 2**63, 0, 2**63 - 1, 2**53], np.uint64)
    comparisons = (lw.equal, lw.not_equal, lw.less, lw.less_equal, lw.greater, lw.greater_equal)
    for operands in ((signed, unsigned), (unsigned, signed)):
        results = evaluate(lambda x, y: [compare(x, y) for compare in comparisons], *operands)
        for compare, got in zip(comparisons, results, strict=True):
            assert_identical(got, compare.reference(*operands), compare.name)


@every_integer
def test_comparing_with_a_number_out_of_range(dtype):
    limits = np.iinfo(dtype)
    x, numbers = np.array([limits.min, 0, limits.max], dtype), (limits.min - 1, limits.max + 1, 10**400)
    got = evaluate(lambda x: [y for n in numbers for y in (lw.less(x, n), lw.less_equal(n, x), lw.equal(x, n))], x)
    assert_identical(got, [y for n in numbers for y in (x < n, n <= x, x == n)])
