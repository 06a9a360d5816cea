"""The decompositions of the methods of SciPy's common distributions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lanewise import ops
from lanewise.array.registry import Unsupported
from lanewise.array.tracer import Trace
from lanewise.gradient.decompositions import decomposes, floats
from lanewise.gradient.pullbacks import scipy
from lanewise.ir import Array
from lanewise.ops import betaln, gammaln, xlog1py, xlogy

_LOG_ROOT_TAU = math.log(math.tau) / 2


def _above_zero(x: Array, value: ArrayLike, otherwise: float = -np.inf) -> Array:
    return np.where(x >= 0, value, otherwise)


def _counted(k: Array, value: ArrayLike) -> Array:
    """`value` where `k` is a whole number that is not negative, and minus infinity elsewhere."""
    return np.where((k >= 0) & (k == np.floor(k)), value, -np.inf)


def _gamma(x: Array, a: Array) -> Array:
    return _above_zero(x, xlogy(a - 1, x) - x - gammaln(a))


def _logistic(x: Array) -> Array:
    """The form with `cosh` would overflow in the tails, and the derivative of the other would cancel near 0."""
    far: Array = -ops.softplus(x) - ops.softplus(-x)
    return np.where(abs(x) < 1, -2 * np.log(2 * np.cosh(x / 2)), far)


def _log_of(x: Array) -> Array:
    return np.where(x > 0, np.log(x), -np.inf)


_LOG_DENSITIES: dict[str, Callable[..., Array]] = {
    "norm": lambda x: -x * x / 2 - _LOG_ROOT_TAU,
    "lognorm": lambda x, s: np.where(x > 0, -((np.log(x) / s) ** 2) / 2 - np.log(s * x) - _LOG_ROOT_TAU, -np.inf),
    "t": lambda x, df: -betaln(df / 2, 0.5) - np.log(df) / 2 - (df + 1) / 2 * np.log1p(x * x / df),
    "cauchy": lambda x: -np.log1p(x * x) - math.log(math.pi),
    "laplace": lambda x: -abs(x) - math.log(2),
    "logistic": _logistic,
    "gumbel_r": lambda x: -x - np.exp(-x),
    "uniform": lambda x: np.where((x >= 0) & (x <= 1), 0.0, -np.inf),
    "expon": lambda x: _above_zero(x, -x),
    "gamma": _gamma,
    "chi2": lambda x, df: _gamma(x / 2, df / 2) - math.log(2),
    "weibull_min": lambda x, c: _above_zero(x, np.log(c) + xlogy(c - 1, x) - x**c),
    "beta": lambda x, a, b: _above_zero(x * (1 - x), xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b)),
    "poisson": lambda k, mu: _counted(k, xlogy(k, mu) - mu - gammaln(k + 1)),
    "bernoulli": lambda k, p: np.where(k == 1, np.log(p), np.where(k == 0, np.log1p(-p), -np.inf)),
    "binom": lambda k, n, p: np.where(
        k <= n, _counted(k, xlogy(k, p) + xlog1py(n - k, -p) - betaln(k + 1, n - k + 1) - np.log1p(n)), -np.inf
    ),
    "nbinom": lambda k, n, p: _counted(k, n * np.log(p) + xlog1py(k, -p) - betaln(k + 1, n) - np.log(k + n)),
}
"""The log density of each standard form, with `loc=0` and `scale=1`. The shape parameters follow the point."""

_LOG_SURVIVALS: dict[str, Callable[..., Array]] = {
    "norm": lambda x: ops.log_ndtr(-x),
    "lognorm": lambda x, s: ops.log_ndtr(-_log_of(x) / s),
    "logistic": lambda x: -ops.softplus(x),
    "expon": lambda x: _above_zero(x, -x, 0),
    "weibull_min": lambda x, c: _above_zero(x, -(x**c), 0),
}
_LOG_DISTRIBUTIONS: dict[str, Callable[..., Array]] = {
    "norm": ops.log_ndtr,
    "lognorm": lambda x, s: ops.log_ndtr(_log_of(x) / s),
    "logistic": lambda x: -ops.softplus(-x),
    "expon": lambda x: _log_of(-np.expm1(-x)),
    "weibull_min": lambda x, c: _above_zero(x, _log_of(-np.expm1(-(x**c)))),
}
_TABLES = {"pdf": _LOG_DENSITIES, "pmf": _LOG_DENSITIES, "sf": _LOG_SURVIVALS, "cdf": _LOG_DISTRIBUTIONS}


def is_distribution(value: object) -> bool:
    """Whether the value is one of SciPy's own distributions that has a formula here."""
    return any(value is getattr(scipy("stats"), name, None) for name in (*_LOG_DENSITIES, "multivariate_normal"))


def _normal_vector(trace: Trace, x: ArrayLike, mean: ArrayLike | None = None, cov: ArrayLike = 1.0) -> Array:
    x, centre, cov = floats(trace, x, 0.0 if mean is None else mean, cov)
    if cov.ndim != 2 or cov.shape[0] < 2:
        raise Unsupported("the covariance is no matrix")
    factor, gaps = np.linalg.cholesky(cov), x - centre
    white = np.linalg.solve(factor, gaps.reshape(-1, gaps.shape[-1]).T)
    constant = np.sum(np.log(np.diagonal(factor)) + _LOG_ROOT_TAU)
    logarithm: Array = -(white * white).sum(0) / 2 - constant
    return np.squeeze(logarithm.reshape(gaps.shape[:-1]))


def _univariate(kind: str, trace: Trace, distribution: Any, x: ArrayLike, *args: Any, **kwargs: Any) -> Array:
    if (formula := _TABLES[kind].get(distribution.name)) is None:
        raise Unsupported("it has no formula here")
    names = [*(distribution.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0.0, "scale": 1.0} | dict(zip(names, args, strict=False)) | kwargs
    x, *shapes, centre, scale = floats(trace, x, *(given[name] for name in names))
    logarithm = formula((x - centre) / scale, *shapes)
    return logarithm - np.log(scale) if kind == "pdf" else logarithm


@decomposes(*(f"stats.{prefix}{kind}" for kind in _TABLES for prefix in ("", "log")), with_function=True)
def _method(key: str, trace: Trace, distribution: Any, *args: Any, **kwargs: Any) -> object:
    kind = (name := key.removeprefix("stats.")).removeprefix("log")
    if not is_distribution(distribution):
        raise Unsupported("it has no formula here")
    if distribution is not scipy("stats").multivariate_normal:
        logarithm = _univariate(kind, trace, distribution, *args, **kwargs)
    elif kind == "pdf":
        logarithm = _normal_vector(trace, *args, **kwargs)
    else:
        raise Unsupported("it has no formula here")
    return np.exp(logarithm) if kind == name else logarithm
