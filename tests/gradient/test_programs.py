"""Gradients of NumPy's views, writes, gathers, folds and steps."""

import math

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view

import lanewise as lw
from tests.gradient.support import arrays, check, check_map, check_second_order, weighed

INDEX = np.array([3, 0, 3, 1, -1])
SPARSE = scipy.sparse.random(7, 6, 0.5, "csr", random_state=0)


def written(x, y):
    x[1:] = x[:-1] * y[1:]
    x[::2] += np.sin(y[0])
    x.T[0] *= x[:, 1]
    return x


def scattered(x, y):
    x[INDEX] = y
    np.add.at(x, INDEX, y * x[0])
    np.maximum.at(x, INDEX, 3 * y)
    np.multiply.at(x, INDEX, y)
    return x


def through_a_mask(x, y):
    mask = x > 1
    x[mask] = np.cumsum(y[mask])
    return x * x[mask].mean() + np.sort(y[~mask])[0]


def sorted_in_place(x):
    x.sort()
    return x


def parts(x, y):
    z = np.empty(x.shape, complex)
    z.real, z.imag = x, y
    z[1:].imag *= x[:-1]
    return np.exp(z).view(float) * np.angle(z).repeat(2)


def positive_definite(x):
    return x @ x.mT + np.eye(x.shape[-1])


FUSED = {
    "views": (lambda x: x.T[::-1, 1:].reshape(-1)[::2] * x.ravel()[3] + np.diagonal(x).sum(), (4, 5)),
    "broadcasts": (lambda x, y, z: x[:, None] * y / z, (4, 1), (3, 5), ()),
    "windows": (lambda x: sliding_window_view(x, (2, 3)) ** 2, (5, 6)),
    "long windows": (lambda x: sliding_window_view(x, 20) ** 2, (50,)),
    "joins": (lambda x, y: np.roll(np.pad(np.concatenate([x, y * x, x]), 2, "reflect"), 3) ** 2, (4,), (4,)),
    "stacks": (lambda x: np.tile(np.stack([x, x * x], -1), 2).repeat(2, 0), (3,)),
    "writes": (written, (4, 5), (4, 5)),
    "gathers": (lambda x: x[INDEX[1:]][:, INDEX] * np.take_along_axis(x, INDEX[None], 1), (4, 5)),
    "scatters": (scattered, (6,), (5,)),
    "bins": (lambda x: np.bincount(INDEX % 4, x) * np.add.reduceat(x, [0, 1, 2, 4]), (5,)),
    "masks": (through_a_mask, (30,), (30,)),
    "folds": (lambda x: x.prod((0, 2)) + x.min((0, 2)) + np.nanstd(x, (0, 2)) + np.average(x, weights=x), (2, 3, 4)),
    "totals": (lambda x: np.cumsum(x, 0) * np.cumprod(x, 1) + np.maximum.accumulate(x), (3, 4)),
    "tables": (lambda x, y: np.interp(x, np.linspace(0, 2, 6), y) + np.polyval(y, x), (9,), (6,)),
    "filters": (lambda x, y: np.convolve(x, y, "same") + np.gradient(x), (30,), (5,)),
    "thin products": (lambda x, y: np.cross(x @ y, x), (9, 3), (3, 3)),
    "parts": (parts, (6,), (6,)),
    "numbers": (lambda x: math.exp(x[0]) * float(x[1]) ** 2 + max(x[2], x[3].item()) + math.hypot(*x), (4,)),
    "lists": (lambda x: np.array([a * b for a, b in zip(x.tolist(), sorted(x.tolist()), strict=True)]), (3,)),
    "a branch": (lambda x: x * x if x.sum() > 1 else x, (4,)),
}
STEPS = {
    "matmul": (lambda x, y: x @ y, (6, 7), (7, 8)),
    "stacked matmul": (lambda x, y, z: x @ y @ z, (2, 1, 6, 7), (3, 7, 8), (8, 6)),
    "dot": (
        lambda x, y: np.dot(x, y).sum(1) + np.inner(x, y[0].T) + np.tensordot(x, y, (1, 1))[:, 0],
        (6, 7),
        (2, 7, 8),
    ),
    "einsum": (lambda x, y: np.einsum("...ij,jkk->...ki", x, y, optimize=True), (2, 6, 7), (7, 5, 5)),
    "complex matmul": (lambda x, y: x @ y, ("c", 6, 7), (7, 8)),
    "chains": (lambda x: np.linalg.multi_dot([x, x.T, x]) + np.linalg.matrix_power(x / 4, 5) + np.corrcoef(x), (6, 6)),
    "solve": (lambda x, y: np.linalg.solve(x + 3 * np.eye(5), y), (2, 5, 5), (5,)),
    "complex solve": (lambda x, y: np.linalg.solve(x + 3 * np.eye(5), y), ("c", 5, 5), (5, 2)),
    "triangles": (lambda x, y: scipy.linalg.solve_triangular(x, y, lower=True), (5, 5), (5,)),
    "inverse": (lambda x: np.linalg.inv(x + 3 * np.eye(4)) * np.linalg.det(x) + np.linalg.slogdet(x)[1], (4, 4)),
    "cholesky": (lambda x, y: np.linalg.cholesky(positive_definite(x) + y / 9), (4, 4), (4, 4)),
    "eigh": (lambda x: np.linalg.eigvalsh(x) + np.linalg.eigh(x, "U").eigenvectors ** 2, (4, 4)),
    "singular values": (lambda x: np.linalg.svd(x, compute_uv=False) + np.linalg.norm(x, 2), (4, 5)),
    "sparse": (lambda x, y: (SPARSE @ x) * y + (y @ SPARSE).sum() + SPARSE.dot(x), (6,), (7,)),
    "long filters": (lambda x, y: np.convolve(x, y, "same") + np.correlate(y, x, "same"), (100,), (70,)),
    "sorts": (lambda x: np.sort(x, 0) + np.partition(x, 2)[:, 2:3] + np.sort(x, None)[3], (4, 5)),
    "a sort in place": (sorted_in_place, (4, 5)),
    "quantiles": (lambda x: np.median(x, 1) + np.percentile(x, [10, 80], axis=1) * np.median(x), (4, 6)),
    "fft": (lambda x: np.fft.fft(x, 7) * np.fft.ifft(x, 7, norm="ortho") + np.fft.fft2(x, (3, 7)), ("c", 3, 5)),
    "rfft": (lambda x: np.fft.rfft(x) + np.fft.rfft(x, 9) + scipy.fft.rfft2(x, norm="forward"), (3, 8)),
    "irfft": (lambda x: np.fft.irfft(x) + np.fft.irfft(x, 9)[:, 1:] + np.fft.irfftn(x, (3, 8), (0, 1)), ("c", 3, 5)),
    "cropped fft": (lambda x: np.fft.irfft(np.fft.rfft(x, 5, 0), 3, 0), (8, 2)),
}


@pytest.mark.parametrize("name", FUSED | STEPS)
def test_the_gradient_agrees_with_differences(name):
    function, *shapes = (FUSED | STEPS)[name]
    check_map(function, *shapes)


@pytest.mark.parametrize(
    "name", ["writes", "gathers", "folds", "totals", "numbers", "matmul", "solve", "rfft", "sorts"]
)
def test_so_does_the_gradient_of_the_gradient(name):
    function, *shapes = (FUSED | STEPS)[name]
    check_second_order(lambda *args: weighed(function(*args) ** 2), *arrays(*shapes))


def test_rows_that_a_large_product_does_not_pass_on_may_hold_nan():
    x, w = arrays((8, 6), (6, 7))
    wanted = np.repeat(x[1:].sum(0)[:, None], 7, 1)
    x[0] = np.nan
    for product in (np.matmul, lambda x, w: np.einsum("ij,jk", x, w, optimize=True)):
        np.testing.assert_allclose(lw.grad(lambda w, x, product=product: product(x, w)[1:].sum())(w, x), wanted)


def test_the_determinant_of_a_singular_matrix():
    np.testing.assert_allclose(lw.grad(np.linalg.det)(np.array([[1.0, 2], [2, 4]])), [[4, -2], [-2, 1]], atol=1e-14)


def test_the_bits_do_not_depend_on_earlier_sizes():
    def loss(x, grid):
        return weighed(np.sin((grid * x).mean(1)) * np.exp(x)) + x.std()

    compiled = lw.grad(loss)
    for n in (10, 11, 13):
        found = compiled(*(args := arrays((n,), (n, n))))
    np.testing.assert_equal(found, lw.grad(loss)(*args))


def test_new_sizes_and_numbers_replay():
    def loss(x, w, rate):
        return (np.diff(np.tanh(x @ w), axis=0) ** 2).mean() * math.exp(rate) + (x[1:] * x[:-1]).max()

    compiled = check(loss, *arrays((40, 6), (6, 8)), 0.5)
    compiled(*arrays((41, 6), (6, 8)), 0.6)
    before, args = lw.stats().traces, (*arrays((47, 6), (6, 8)), 0.7)
    found = compiled(*args)
    assert lw.stats().traces == before
    np.testing.assert_equal(found, check(loss, *args)(*args))
