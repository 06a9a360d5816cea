import operator

import numpy as np
import pytest

from tests.array.tracing import Traced, agree, grid

INDICES = [
    lambda i: i,
    lambda i: (i, i),
    lambda i: (slice(None), i),
    lambda i: (..., i),
    lambda i: (i[:, None], i),
    lambda i: (i, slice(1, 3), i[::-1]),
    lambda i: (1, slice(None), i),
    lambda i: (slice(None), -1, i),
    lambda i: (None, i, None, ..., i),
    lambda i: (slice(None, None, -1), i, ..., i),
    lambda i: (np.arange(3), i),
    lambda i: (i[0], i[1], i[2]),
    lambda i: (i[0], slice(2)),
    lambda i: i[1, ...],
    lambda i: (slice(None), [0, -1]),
    lambda i: (np.array([True, False, True, True]), i),
    lambda i: i[:0],
    lambda i: [],
    lambda i: (slice(0), i),
]


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize("order", "CF")
def test_reading_and_writing_by_integer_arrays(index, order):
    def work(x, i):
        picked = x[index(i)]
        doubled = picked * 2
        x[index(i)] += 100
        return picked, doubled

    agree(work, lambda: (grid(4, 5, 6).copy(order), np.array([2, -4, 1], np.int16)))


def test_the_last_of_repeated_indices_wins():
    agree(operator.setitem, lambda: (grid(5), np.array([1, 1, 4, -4]), grid(4) + 9))


@pytest.mark.parametrize("bad", [5, -6, 2**62, -(2**63)])
@pytest.mark.parametrize("length", [3, 2000])
def test_an_index_out_of_range_raises_at_its_line(bad, length):
    def read(x, i):
        x += 1
        try:
            x[i + 0]
        except IndexError as error:
            return str(error)

    def write(x, i):
        x += 1
        x[i] = 0
        x += 1

    for function in (read, write):
        agree(function, lambda: (grid(5), np.array([0] * length + [bad, 1])))


@pytest.mark.parametrize(
    "index",
    [lambda k: k.astype(np.uint8), lambda k: k & 255, lambda k: np.minimum(np.maximum(k, 0), 255), lambda k: k > 0,
     lambda k: k.astype(np.uint16) >> 8, lambda k: np.maximum(np.minimum(k * 0.5, 255), 0).astype(int),
     lambda k: (k & 15) * 16 + 15],
)  # fmt: skip
def test_an_index_that_is_provably_in_range_is_not_evaluated(index):
    traced = agree(lambda table, k: table[index(k) * 1], lambda: (grid(256), grid(40, dtype=int) * 37))
    assert traced.evaluations == 1
    assert traced.replay is not None


@pytest.mark.parametrize(
    "index",
    [lambda k: (k & 127).astype(np.int8) + np.int8(100), lambda k: k & 511, lambda k: np.minimum(k, 100),
     lambda k: (k & 63).astype(np.uint8) - np.uint8(1), lambda k: (k & 63).astype(np.uint64) - np.uint64(200)],
)  # fmt: skip
def test_no_proof_survives_wrapping(index):
    agree(lambda table, k: table[index(k)], lambda: (grid(110), grid(128, dtype=int) * 3))


def test_a_plain_table():
    table = grid(256)
    k = grid(9, dtype=int).astype(np.uint8)
    np.testing.assert_array_equal(Traced(lambda k: table[k])(k), table[k])


@pytest.mark.parametrize("index", [9, (0, 0, 0), (..., ...), 1.5, "a", [0.5], [[0], [0, 1]], ([0, 1], [0, 1, 2]), [7]])
def test_bad_indices_raise_what_numpy_raises(index):
    agree(lambda x: x[index], lambda: (grid(3, 4),))
    agree(lambda x: operator.setitem(x, index, 0), lambda: (grid(3, 4),))


@pytest.mark.parametrize("value", [300, -1.9, np.nan, np.float64("nan"), np.int64(300), [1, 300], [1, 2, 3], "7", None])
@pytest.mark.parametrize("index", [0, slice(2), [0, 1]])
def test_values_convert_as_in_numpy(value, index):
    if isinstance(value, np.floating) and isinstance(index, list):
        value = np.float64(3.5)  # NumPy casts this one as an array, which leaves NaN to the machine
    agree(lambda x: operator.setitem(x, index, value), lambda: (grid(4, dtype=np.int8),), strict=False)


def test_a_lazy_scalar_that_does_not_fit_raises():
    agree(lambda x, y: operator.setitem(x, 0, y[0]), lambda: (grid(4, dtype=np.int8), np.array([300])))


def test_a_list_of_lazy_values_can_be_assigned():
    def assign(x):
        x[0] = [x[1, 1], 5, x[2, 0] * 2]

    agree(assign, lambda: (grid(3, 3),))
