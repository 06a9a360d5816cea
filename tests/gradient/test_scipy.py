"""Gradients of the solvers, filters, special functions and distributions that models are written with."""

import cmath
import math

import numpy as np
import pytest
from scipy import fft, integrate, linalg, ndimage, signal, sparse, special, stats
from scipy.sparse.linalg import spsolve
from scipy.spatial.distance import cdist

import lanewise as lw
from tests.gradient.support import arrays, check_map, check_second_order, weighed

EYE, GRID, COUNTS = np.eye(5), np.linspace(0.4, 1.6, 5), np.array([0, 1, 2, 5, 3])
SPARSE = sparse.random(5, 5, 0.5, "csr", random_state=0) + 3 * sparse.eye(5, format="csr")


def definite(x):
    return x @ x.conj().T + EYE


def into(x, y):
    z = np.empty_like(x)
    np.dot(x, x * y, out=z)
    z @= x
    return z


MATRICES = {
    "cho_solve": lambda x, y: (
        linalg.cho_solve(linalg.cho_factor(definite(x)), y)
        + linalg.cho_solve((linalg.cholesky(definite(x), lower=True), True), x, check_finite=False)
    ),
    "one triangle": lambda x, y: (
        linalg.solve(definite(x) + np.triu(x, 1) / 9, y, assume_a="pos")
        + linalg.solve_triangular(x + EYE, y, trans="T", lower=True)
        + linalg.solve_triangular(x + EYE, y, 2)
    ),
    "bands": lambda x, y: linalg.solve_banded((1, 2), x[:4] + 3 * EYE[2, :4, None], y) + spsolve(SPARSE, y * x[0].real),
    "least squares": lambda x, y: (
        np.linalg.pinv(x[:3]) + np.linalg.lstsq(x[:, :3], y)[0] + np.linalg.lstsq(x[:, :3], y)[1]
    ),
    "expm": lambda x, y: linalg.expm(x / 4) @ y,
    "convolutions": lambda x, y: (
        signal.convolve2d(x, x[:2, :4] * y[0], "same") + signal.fftconvolve(x, x[:3, :2])[2:, 1:]
    ),
    "lfilter": lambda x, y: signal.lfilter(y[:3], [2, -y[4] / 2, 0.1], x, axis=0),
    "out": into,
    "eigenvectors' phases": lambda x, y: sum(np.linalg.eigh(definite(x), side)[1] ** 2 for side in "LU"),
    "transforms' axes": lambda x, y: np.fft.fft2(x, axes=None) + fft.fftn(x, axes=0) + fft.rfftn(x.real, 8),
    "items": lambda x, y: x.item(1, 2) * x.item((0, 3)) * x.item(7),
    "covariance with a row": lambda x, y: np.cov(x, y[None], rowvar=False),
}
VECTORS = {
    "modes by number": lambda x, y: np.concatenate(
        [f(np.tile(x, 15), np.tile(y, 14), mode) for f, mode in [(np.convolve, 0), (np.convolve, 1), (np.correlate, 2)]]
    ),
    "polyfit": lambda x, y: np.polyfit(x, y, 2),
    "sampling": lambda x, y: ndimage.map_coordinates(np.outer(x, y), [x * 4 - 2.5, y * 4 - 1], order=1),
    "distances": lambda x, y: cdist(x[:4].reshape(2, 2), y[:4].reshape(2, 2)),
    "integrals": lambda x, y: integrate.trapezoid(x, y) + integrate.cumulative_trapezoid(x, y, initial=0),
    "tables": lambda x, y: np.interp(float(x[1]), GRID, y) + np.interp(x * 3, GRID, y, period=1.3),
    "grids": lambda x, y: np.geomspace(x[0], y[0], 5) + np.logspace(float(x[0]), 1, 5) + np.fft.fftfreq(5, y[1]),
    "fills": lambda x, y: np.full(7, float(y[0])) * np.pad(x, 1, constant_values=y[1]) + np.full_like(GRID, x[0])[0],
    "lists": lambda x, y: np.linalg.solve([[x[0] + 2, float(x[1])], [1, 4]], [y[0], 2]),
    "special": lambda x, y: (
        sum(f(x * 3 - 3) for f in (special.gamma, special.i1, special.log_expit))
        + sum(f(x, y) for f in (special.beta, special.kl_div, special.huber, special.pseudo_huber))
        + special.boxcox(x, y - y[0])
    ),
    "math": lambda x, y: math.lgamma(x[0]) + math.gamma(x[1]) + math.remainder(x[2] * 4, y[0]) + math.dist(x, y),
    "cmath": lambda x, y: cmath.sqrt(float(y[0]) - 3) + cmath.rect(x[0], y[1]) + (-float(x[2])) ** float(y[2]),
    "locations": lambda x, y: sum(
        each.pdf(GRID, x[0], scale=y[1])
        for each in (
            stats.norm,
            stats.cauchy,
            stats.laplace,
            stats.logistic,
            stats.gumbel_r,
            stats.uniform,
            stats.expon,
        )
    ),
    "shapes": lambda x, y: (
        sum(each.pdf(GRID, x[0], y[0] / 2, y[1]) for each in (stats.t, stats.gamma, stats.chi2, stats.lognorm))
        + stats.weibull_min.pdf(GRID, x[2])
        + stats.beta.pdf(GRID, x[0], x[1], scale=y[0])
    ),
    "tails": lambda x, y: (
        sum(each.cdf(GRID, x[0]) + each.logsf(GRID, scale=y[0]) for each in (stats.norm, stats.logistic, stats.expon))
        + sum(each.cdf(GRID, x[0]) + each.logsf(GRID, y[0]) for each in (stats.lognorm, stats.weibull_min))
    ),
    "counts": lambda x, y: (
        stats.poisson.pmf(COUNTS, x)
        + stats.binom.pmf(COUNTS, 4, y / 2)
        + stats.nbinom.pmf(COUNTS, x, p=y / 2)
        + stats.bernoulli.logpmf(COUNTS % 2, y / 2)
    ),
    "normal vectors": lambda x, y: stats.multivariate_normal.pdf(EYE[:, :3], x[:3], np.diag(y[:3]) + x[4] / 4),
}


@pytest.mark.parametrize("shape", [(5, 5), ("c", 5, 5)], ids=["real", "complex"])
@pytest.mark.parametrize("name", MATRICES)
def test_functions_of_matrices_agree_with_differences(name, shape):
    check_map(MATRICES[name], shape, (5,))


@pytest.mark.parametrize("name", VECTORS)
def test_functions_of_vectors_agree_with_differences(name):
    check_map(VECTORS[name], (5,), (5,))


def test_a_likelihood_has_second_derivatives():
    def loss(x, y):
        return stats.norm.logpdf(GRID, x[0, 0], y[0]).sum() + weighed(MATRICES["cho_solve"](x, y))

    check_second_order(loss, *arrays((5, 5), (5,)))


def test_points_at_which_the_value_takes_a_short_cut():
    knots = np.arange(4.0)
    np.testing.assert_equal(lw.grad(lambda x: np.interp(x, knots, knots**2).sum())(knots), [1, 3, 5, 5])
    np.testing.assert_allclose(lw.grad(lambda b: special.logsumexp(knots[:2], b=b))(np.array([1.0, 0])), [1, math.e])


def test_even_functions_have_accurate_derivatives_near_zero():
    assert lw.grad(special.i0)(1e-12) == pytest.approx(5e-13, rel=1e-14, abs=0)
    assert lw.grad(lambda x: stats.logistic.logpdf(x))(1e-12) == pytest.approx(-5e-13, rel=1e-14, abs=0)


def test_a_transform_that_takes_an_axis_twice_is_refused():
    with pytest.raises(lw.FallbackError, match="an axis twice"):
        lw.grad(lambda x: np.fft.fftn(x, (2, 6), (0, 0)).real.sum())(GRID)


def test_a_running_total_of_16_bit_floats():
    found = lw.grad(lambda x: np.cumsum(x).sum())(np.ones(3, np.float16))
    np.testing.assert_array_equal(found, np.array([3, 2, 1], np.float16), strict=True)
