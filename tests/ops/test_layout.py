"""Views, joining, padding and `take`."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.ir import dtypes
from tests.ops.support import assert_identical, evaluate

X = np.arange(30, dtype=np.float32).reshape(2, 1, 3, 5)
VIEWS = [
    (lambda x: lw.reshape(x, (3, -1)), X.reshape(3, -1)),
    (lambda x: lw.reshape(x, 30), X.ravel()),
    (lw.flatten, X.ravel()),
    (lambda x: lw.flatten(x, axis=-1), X.reshape(6, 5)),
    (lambda x: lw.flatten(x, 4), X.reshape(30, 1)),
    (lw.squeeze, X[:, 0]),
    (lambda x: lw.squeeze(x, [-3]), X[:, 0]),
    (lw.expand_dims, X[None]),
    (lambda x: lw.expand_dims(x, (-1, 1)), X[:, None, ..., None]),
    (lw.permute_dims, X.T),
    (lambda x: lw.permute_dims(x, (2, 0, -1, 1)), X.transpose(2, 0, 3, 1)),
    (lambda x: lw.broadcast_to(x, (2, 2, 4, 3, 5)), np.broadcast_to(X, (2, 2, 4, 3, 5))),
    (lw.flip, np.flip(X)),
    (lambda x: lw.flip(x, (0, -1)), X[::-1, ..., ::-1]),
]


@pytest.mark.parametrize(("function", "wanted"), VIEWS)
def test_a_view_stays_a_view(function, wanted):
    for got in (function(X), lw.jit(lambda x: function(x), strict=True)(X)):
        assert_identical(got, wanted)
        assert np.shares_memory(got, X)
    assert_identical(evaluate(lambda x: [function(x)], X)[0], wanted)


def test_a_view_into_out():
    out = np.empty_like(X)
    assert lw.flip(X, 2, out=out) is out
    assert_identical(out, X[:, :, ::-1])


@pytest.mark.parametrize("axis", [0, 1, -1, None])
def test_concat(axis):
    parts = [X, X[::-1].astype(np.int16), X.astype(float)]
    assert_identical(lw.concat(parts, axis), np.concatenate(parts, axis))


@pytest.mark.parametrize("axis", [0, 2, -1])
def test_stack(axis):
    assert_identical(lw.stack((X, X[::-1]), axis), np.stack((X, X[::-1]), axis))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("widths", [0, 2, [(0, 1), (0, 0), (3, 4)], [(7, 9), (0, 3), (0, 16)]], ids=str)
def test_pad(mode, widths):
    x = X[0].reshape(3, 1, 5)
    assert_identical(lw.pad(x, widths, mode), np.pad(x, widths, mode))


@pytest.mark.parametrize("values", [7, (1, 2), [(1, 2), (3, 4)]], ids=str)
def test_pad_with_constants(values):
    assert_identical(lw.pad(X[0, 0], (1, 2), constant_values=values), np.pad(X[0, 0], (1, 2), constant_values=values))


@pytest.mark.parametrize("axis", [None, 0, 2, -1])
@pytest.mark.parametrize("indices", [-1, [1, -2, 0, 1], np.array([[1], [0]], np.uint8), np.zeros(0, int)], ids=str)
def test_take(indices, axis):
    assert_identical(lw.take(X, indices, axis), np.take(X, indices, axis))


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_every_type_is_moved(dtype):
    x, indices = (np.arange(67) % 3).astype(dtype), np.arange(-40, 60, 3)
    got = evaluate(lambda x, i: [lw.concat([lw.take(x, i), lw.flip(x), lw.pad(x, 2, constant_values=1)])], x, indices)
    assert_identical(got[0], np.concatenate([x[indices], x[::-1], np.pad(x, 2, constant_values=1)]))
