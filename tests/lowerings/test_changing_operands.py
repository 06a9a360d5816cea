"""A number that changes between calls, where a function takes it for an element, needs no trace for each value."""

import warnings

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same_outcome, outcome
from tests.calls import define

CALLS = """
np.putmask(x, x > 5, k); np.putmask(x, x > 5, [k]); np.place(x, x > 5, [k]); np.put(x, [1], k); np.put(x, [1], [k])
x.put([1, 2], k); np.put_along_axis(x, np.arange(3), k, 0); np.insert(x, 1, k)
np.insert(x, 1, [k]); np.fill_diagonal(x.reshape(4, 4), k); np.fill_diagonal(x.reshape(4, 4), [k] * 4)
setattr(x, "real", k); np.pad(x, 2, constant_values=k); np.pad(x, 2, "linear_ramp", end_values=k % 99)
np.nan_to_num(x, nan=k); np.searchsorted(x, k); x.searchsorted(k); np.isin(x, [k]); np.isin(k, x); np.append(x, k)
np.append(x, values=[k]); np.interp(x - 1, x, x, left=k); np.interp(k, x, x); np.select([x > 5], [x], k)
np.select([x > 5], [k]); np.diff(x, prepend=k); np.ediff1d(x, to_end=k); x.max(initial=k); x.sum(initial=k)
np.nanmin(x, initial=k); np.add.reduce(x, initial=k); np.concatenate([x, [k]]); np.r_[k, x]; np.hstack([k, x])
np.polyval([k, 1], x); np.polyval(x[:3], k); np.polynomial.polynomial.polyval(x, [k, 1]); np.isclose(x, k)
np.allclose(k, x); np.array_equal(x, k); np.digitize(x, [k]); np.digitize(k, x); np.dot(x, k); np.inner(k, x)
np.outer(x, [k, 1]); np.add.outer(x, k); np.choose((x > 5) * 1, [k, x]); np.piecewise(x, [x > 5], [k, 0])
np.convolve(x, [k, 1]); np.average(x[:2], weights=[k, 0.5]); np.trapezoid(x, dx=k); np.gradient(x, k)
np.kron(x, k); np.cross(x[:3], [k, 1, 2]); np.array([k, x[1]]); np.stack([k, x[1]]); np.einsum("i,->i", x, k)
np.broadcast_arrays(x, k)[1] + 0; np.linspace(x[1], k, 5); np.std(x, mean=k); x[:2] @ [k, 1]
np.add.at(x, [0, 0], k); np.vstack([x[0], k]); np.tile([k, x[0]], 2); np.atleast_1d(k, x)
np.unwrap(x.astype(int), period=k); np.unwrap(x + 0.5, period=k)
"""
EXTREMES = [300, -1, 2**40, 2**63, 2**70]


def check(compiled, function, dtype, number):
    ours, theirs = np.arange(16).astype(dtype), np.arange(16).astype(dtype)
    with warnings.catch_warnings(action="ignore"):
        wanted, got = outcome(function, theirs, number), outcome(compiled, ours, number)
    assert_same_outcome(got, wanted, tolerance=16)


@pytest.mark.parametrize("call", CALLS.strip().replace("\n", "; ").split("; "))
def test_one_record_serves_every_number(call):
    function = eval(f"lambda x, k: ({call}, x)")
    for kind, dtype in [(int, "f4"), (int, "u1"), (np.int8, "f4"), (np.int64, "i2"), (float, "f8")]:
        compiled = lw.jit(function)
        for number in (3, 4, 5):
            check(compiled, function, dtype, kind(number))
        before = lw.stats().traces
        for number in (6, 7, 9):
            check(compiled, function, dtype, kind(number))
        assert lw.stats().traces == before, (kind, dtype)
        for number in EXTREMES if kind is int else ():
            check(compiled, function, dtype, number)


def test_an_integer_that_is_an_axis_still_decides():
    compiled = lw.jit(lambda x, axis, k: np.append(x, x + k, axis).sum(axis, initial=k))
    x = np.arange(6.0).reshape(2, 3)
    for k in range(6):
        np.testing.assert_array_equal(compiled(x, k % 2, k), np.append(x, x + k, k % 2).sum(k % 2, initial=k))


def test_a_numpy_integer_wraps_on_the_diagonal():
    compiled = lw.jit(np.fill_diagonal)
    for number in (1, 2, 300):
        compiled(matrix := np.zeros((2, 2), np.int8), np.int64(number))
    np.testing.assert_array_equal(matrix, [[44, 0], [0, 44]])


@pytest.mark.parametrize("store", [lambda x, i: np.putmask(x, x >= 0, i), lambda x, i: x.fill(np.array(i, np.uint8))])
def test_a_counter_that_does_not_fit_raises_in_a_loop(store):
    def work(x):
        for i in range(1000):
            store(x, i)

    with pytest.raises(OverflowError, match="256 out of bounds for uint8"):
        lw.jit(work)(np.zeros(4, np.uint8))


@pytest.mark.parametrize("call", ["np.add.at(x, [0, 1], i)", "np.copyto(x, np.choose(x % 2, [i, x], mode='wrap'))"])
def test_a_counter_that_does_not_fit_is_wrapped_or_refused_as_by_numpy(call):
    function = define(f"def f(x, count):\n    for i in range(count):\n        {call}\n    return x")
    compiled = lw.jit(function)
    for count in (200, 1000):
        check(compiled, function, "u1", count)
