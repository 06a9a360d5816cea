"""The decompositions of NumPy's and SciPy's tables, integrals, order statistics and chains of products."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from lanewise import ir, ops
from lanewise.array.registry import Unsupported
from lanewise.array.tracer import Trace
from lanewise.gradient.decompositions import decomposes, floats
from lanewise.ir import Array
from lanewise.ir.dtypes import is_half
from lanewise.ops.shapes import Axes

# Tables, grids and totals


@decomposes(np.interp)
def _interp(
    trace: Trace,
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike | None = None,
    right: ArrayLike | None = None,
    period: float | None = None,
) -> object:
    x, xp, fp = floats(trace, x, xp, fp)
    if period is not None:
        order, x, left, right = np.argsort(xp % period), x % period, None, None
        xp, fp = (xp % period)[order], fp[order]
        xp, fp = np.concatenate([xp[-1:] - period, xp, xp[:1] + period]), np.concatenate([fp[-1:], fp, fp[:1]])
    below = np.clip(np.searchsorted(xp, x, "right") - 1, 0, max(xp.size - 2, 0))
    above = np.minimum(below + 1, trace.exposed(xp.size - 1))
    inside = fp[below] + (fp[above] - fp[below]) * ((x - xp[below]) / (xp[above] - xp[below]))
    first, last = fp[0] if left is None else left, fp[-1] if right is None else right
    return np.where(x < xp[0], first, np.where(x > xp[-1], last, np.where(x == xp[-1], fp[-1], inside)))


@decomposes(np.logspace)
def _logspace(
    trace: Trace, start: ArrayLike, stop: ArrayLike, num: int = 50, endpoint: bool = True, base: ArrayLike = 10.0
) -> object:
    if np.ndim(base):
        raise Unsupported("it has several bases")
    return trace.call(np.power, base, trace.call(np.linspace, start, stop, num, endpoint))


@decomposes(np.geomspace)
def _geomspace(trace: Trace, start: ArrayLike, stop: ArrayLike, num: int = 50, endpoint: bool = True) -> object:
    start, stop = floats(trace, start, stop)
    return start * np.exp(trace.call(np.linspace, 0.0, np.log(stop / start), num, endpoint))


@decomposes(np.fft.fftfreq, np.fft.rfftfreq, with_function=True)
def _frequencies(function: Callable[..., Any], trace: Trace, n: int, d: ArrayLike) -> object:
    return trace.call(np.divide, trace.call(function, n), d)


@decomposes("integrate.trapezoid")
def _trapezoid(trace: Trace, *args: Any, **kwargs: Any) -> object:
    return trace.call(np.trapezoid, *args, **kwargs)


@decomposes("integrate.cumulative_trapezoid")
def _running_trapezoid(
    trace: Trace,
    y: ArrayLike,
    x: ArrayLike | None = None,
    dx: Array | float = 1.0,
    axis: int = -1,
    initial: float | None = None,
) -> object:
    y = np.moveaxis(floats(trace, y)[0], axis, -1)
    if x is not None:
        (x,) = floats(trace, x)
        dx = np.diff(x if x.ndim == 1 else np.moveaxis(x, axis, -1))
    areas = np.cumulative_sum(dx * (y[..., 1:] + y[..., :-1]) / 2, axis=-1, include_initial=initial is not None)
    return np.moveaxis(areas, -1, axis)


@decomposes("spatial.cdist")
def _cdist(trace: Trace, a: Any, b: Any, metric: Any = "euclidean") -> Any:
    (a, b), metric = floats(trace, a, b), trace.known(metric)
    if metric not in ("euclidean", "sqeuclidean", "cityblock"):
        raise Unsupported("it has another metric")
    gaps = a[:, None] - b
    total = (abs(gaps) if metric == "cityblock" else gaps * gaps).sum(-1)
    return np.sqrt(total) if metric == "euclidean" else total


@decomposes(np.add.accumulate, np.multiply.accumulate, with_function=True)
def _running_total(
    function: Callable[..., Any],
    trace: Trace,
    x: Array,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    out: None = None,
) -> object:
    """A running total of 16-bit floats, which NumPy runs, as one of float32."""
    if not is_half(x.dtype) or out is not None:
        raise Unsupported("it has another type, or out=")
    return function(x.astype(np.float32), axis)


@decomposes(np.logaddexp.reduce)
def _log_sum(trace: Trace, x: ArrayLike, axis: int = 0, *, keepdims: bool = False) -> object:
    return ops.logsumexp(floats(trace, x)[0], axis=axis, keepdims=keepdims)


# Order statistics


@decomposes(np.quantile)
def _quantile(
    trace: Trace, a: ArrayLike, q: ArrayLike, axis: Axes = None, *, keepdims: bool = False, method: str = "linear"
) -> object:
    a, q = floats(trace, a, q)
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else trace.known(axis), a.ndim)
    kept = [1 if k in axes else n for k, n in enumerate(a.shape) if keepdims or k not in axes]
    rows = np.sort(np.moveaxis(a, axes, range(len(axes))).reshape(-1, *kept), axis=0)
    last = trace.exposed(rows.shape[0] - 1)
    rank = q * last
    if method != "linear":
        rank = trace.call(np.quantile, trace.new(ir.iota(rows.shape[0])), q, method=method)
    below = np.floor(rank).astype(np.int64)
    share = trace.call(np.asarray, rank - below).reshape((*q.shape, *[1] * len(kept)))
    return rows[below] * (1 - share) + rows[np.minimum(below + 1, last)] * share


@decomposes(np.percentile)
def _percentile(trace: Trace, a: Array, q: ArrayLike, *args: Any, **kwargs: Any) -> object:
    return _quantile(trace, a, trace.call(np.asarray, q) / 100, *args, **kwargs)


@decomposes(np.median)
def _median(trace: Trace, a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> object:
    return _quantile(trace, a, 0.5, axis, keepdims=keepdims)


# Products


@decomposes(np.linalg.multi_dot)
def _multi_dot(trace: Trace, arrays: Sequence[Array]) -> object:
    return functools.reduce(operator.matmul, arrays)


@decomposes(np.linalg.matrix_power)
def _matrix_power(trace: Trace, a: Array, n: int) -> Array:
    if (n := trace.known(n)) < 2:
        return _matrix_power(trace, np.linalg.inv(a), -n) if n < 0 else a * n
    half = _matrix_power(trace, a @ a, n // 2)
    return half @ a if n % 2 else half


@decomposes(np.cov)
def _cov(
    trace: Trace,
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
) -> Array:
    parts = [trace.call(np.asarray, each) for each in (m, y) if each is not None]
    parts[1:] = [x[0] if x.ndim == 2 and x.shape[0] == 1 else x for x in parts[1:]]  # NumPy keeps such a row a row
    rows = np.concatenate([x[None] if x.ndim == 1 else x if rowvar else x.T for x in parts])
    rows = rows - rows.mean(axis=1, keepdims=True)
    freedom: int = trace.exposed(rows.shape[1] - ((not bias) if ddof is None else ddof))
    covariance: Array = np.squeeze(rows @ rows.conj().T / freedom)
    return covariance


@decomposes(np.corrcoef)
def _corrcoef(trace: Trace, x: Array, y: Array | None = None, rowvar: bool = True) -> object:
    covariance = _cov(trace, x, y, rowvar)
    if not covariance.ndim:
        return 1.0
    deviation = np.sqrt(np.diagonal(covariance).real)
    return covariance / deviation[:, None] / deviation
