import operator

import numpy as np
import pytest

import lanewise as lw
from tests.array.tracing import Traced, agree, grid


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: (x + k, 2 - x, np.float64(2) * x, k / 4, k // 3, k % 3, -k, abs(x), ~k, k << 2, 1 & k),
        lambda x, k: (x < k, x == 1, k <= [1, 2, 3, 4], np.ones(4, np.float16) * k, divmod(k, 3)[1], (k > 0) ** 2),
        lambda x, k: (np.add(k, k, dtype=np.float32), np.add(x, x, dtype=np.int16, casting="unsafe")),
        lambda x, k: (np.add(x, 1, x), np.add(k, 1.5, out=k, casting="unsafe"), np.negative(k[0], out=x)),
        lambda x, k: (np.add(x[0, 0], 1), x[0, 0] * k[0, 0], np.modf(x / 4)[0]),
        lambda x, k: (np.multiply.outer(x[0], k), np.add.outer(2, k), np.less.outer(k[0], [1, 2])),
        lambda x, k: (np.add.reduce(k), np.maximum.reduce(x, (0, 1), keepdims=True), np.bitwise_or.reduce(k, None)),
        lambda x, k: (np.add.reduce(x, 1, initial=5, where=k > 0), np.minimum.reduce(k, initial=0, where=k > 2)),
        lambda x, k: (np.add.reduce(k > 0, dtype=bool), np.logical_and.reduce(x, 1), np.add.reduce(k, out=x[0])),
        lambda x, k: (
            np.maximum.reduce(x, where=k > 0, initial=0),
            x[:2] * [k[0], k[1]],
            np.fmax.reduce(x / k, 1),
        ),
        lambda x, k: (np.add.accumulate(k, 1), np.maximum.accumulate(x.T), np.logical_or.accumulate(k > 3)),
    ],
)
def test_ufuncs_are_numpys(function):
    assert agree(function, lambda: (grid(3, 4), grid(4, 3, dtype=np.int8).T)).evaluations == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: operator.iadd(k, 1.5),
        lambda x, k: operator.iadd(k[0], k),
        lambda x, k: k + 300,
        lambda x, k: x & k,
        lambda x, k: -(k > 0),
        lambda x, k: k**-1,
        lambda x, k: k**k,
        lambda x, k: x + "a",
        lambda x, k: np.add(x, k, casting="no"),
        lambda x, k: np.add(x, 1, out=x, where=k),
        lambda x, k: np.add(x[0, 0], 1, out=x[0, 0]),
        lambda x, k: np.maximum.reduce(x[:0]),
        lambda x, k: np.maximum.reduce(x, where=k > 0),
        lambda x, k: np.add.reduce(x, out=x),
        lambda x, k: x.astype(np.int8, casting="safe"),
        lambda x, k: x.reshape(5),
        lambda x, k: bool(x),
        lambda x, k: len(x[0, 0]),
    ],
)
def test_errors_are_numpys(function):
    with pytest.raises((TypeError, ValueError, OverflowError)):
        function(grid(3, 4), grid(3, 4, dtype=np.int8))
    agree(function, lambda: (grid(3, 4), grid(3, 4, dtype=np.int8)))


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda x: x + x.T, ValueError, r"add: .*\(3, 4\) \(4, 3\)"),
        (lambda x: np.exp(x, out=x[1:]), ValueError, r"exp: .*\(3, 4\) \(2, 4\)"),
        (lambda x: np.add.reduce(x, 2), np.exceptions.AxisError, r"add.reduce .*\(3, 4\).*axis 2"),
        (lambda x: np.abs(x[0, :3], out=x.diagonal()), ValueError, r"absolute: .*\(3,\) is read-only"),
        (lambda x: operator.setitem(x, 0, x[:, 0]), ValueError, r"shape \(3,\) into shape \(4,\)"),
    ],
)
def test_errors_name_the_operation_and_the_shapes(function, kind, message):
    x = grid(3, 4)
    with pytest.raises(kind, match=message):
        Traced(function)(x)
    np.testing.assert_array_equal(x, grid(3, 4))


def test_our_operators_fuse_and_their_views_stay_views():
    def work(x):
        lw.flip(x, axis=0)[0] = 1
        return lw.sum(lw.relu(x, out=x) * 2, axis=0)

    x, wanted = grid(3, 4), np.maximum(grid(3, 4), 0)
    wanted[-1] = 1
    traced = Traced(work)
    np.testing.assert_array_equal(traced(x), wanted.sum(0) * 2)
    np.testing.assert_array_equal(x, wanted)
    assert traced.evaluations == 1


def test_a_list_of_lazy_arrays_is_reduced_lazily():
    x = grid(3, 4)
    traced = Traced(lambda x: np.maximum.reduce([x, -x, x * 0]))
    np.testing.assert_array_equal(traced(x), abs(x))


def test_scalars_behave_as_numpys():
    def describe(x, k):
        a, n = x[1] / 4, k[0]
        values = [float(a), int(a), round(a), f"{a:.3f}", repr(a), a.item(), a.is_integer(), {n: 1}, list(range(n))]
        return str([*values, [0] * n, "abcd"[n], a.dtype, a.shape, a.real, a.T, a.astype(np.int8), n.bit_count()])

    agree(describe, lambda: (grid(4, dtype=float), np.array([2])), strict=False)
