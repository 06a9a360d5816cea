"""Calls that Python or NumPy runs, written again in operations that have derivatives. Each takes the trace first.

A spelling gives only the derivative; the value is still the call's own. One that raises `TypeError` or `Unsupported`
does not apply.
"""

import copy
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from lanewise import ir, ops
from lanewise.array.lazy import LazyArray
from lanewise.array.registry import Method, Unsupported
from lanewise.array.selection import selection
from lanewise.array.stand_in import Symbol
from lanewise.array.tracer import Trace
from lanewise.ir.dtypes import is_half

Spelling: TypeAlias = Callable[..., Any]

SPELLINGS: dict[object, Spelling] = {}
"""By `key_of` the function."""
REPLACEMENTS: dict[object, Spelling] = {}
"""These write, so they are done in the call's place."""


def spelling_of(key: object) -> Spelling | None:
    return _itself if isinstance(key, type) and issubclass(key, np.inexact) else SPELLINGS.get(key)


def spells(
    *keys: object, table: dict[object, Spelling] = SPELLINGS, with_function: bool = False
) -> Callable[[Spelling], Spelling]:
    def register(spelling: Spelling) -> Spelling:
        table.update({key: functools.partial(spelling, key) if with_function else spelling for key in keys})
        return spelling

    return register


def floats(trace: Trace, *values: object) -> list[Any]:
    """As arrays, so that no number takes Python's way, and with floats in place of integers."""
    arrays = [trace.call(np.asarray, each) for each in values]
    return [x.astype(float) if x.dtype.kind in "biu" else x for x in arrays]


# Calls that only move elements


@spells(float, Method("item"), Method("__float__"))
def _itself(trace: Trace, x: Any, *index: Any) -> Any:
    return (
        x.reshape(-1)[index[0]]
        if len(index) == 1 and type(index[0]) is not tuple
        else x[tuple(*index)]
        if index
        else x.reshape(())
    )


@spells(copy.copy, copy.deepcopy)
def _copy(trace: Trace, x: Any) -> Any:
    return x



def _positions(trace: Trace, x: Any) -> Any:
    return trace.new(ir.reshape(ir.iota(x.size), x.shape))


def _moved(function: Callable[..., Any], trace: Trace, x: Any, *args: Any, **kwargs: Any) -> Any:
    """The same call on the elements' positions says where each came from."""
    if not isinstance(x, LazyArray) or any(isinstance(each, LazyArray) and each.dtype.kind in "fc" for each in args):
        raise Unsupported("it takes more than one array")
    return x.reshape(-1)[trace.call(function, _positions(trace, x), *args, **kwargs)]


for _function in (operator.getitem, selection, np.take, np.repeat, np.tile, np.roll, np.delete, np.resize):
    SPELLINGS[_function] = functools.partial(_moved, _function)
for _name in ("take", "repeat", "compress", "flatten", "ravel", "copy"):
    SPELLINGS[Method(_name)] = functools.partial(_moved, Method(_name))


@spells(operator.setitem, table=REPLACEMENTS)
def _set_item(trace: Trace, x: Any, index: Any, value: Any) -> None:
    if type(x) is Symbol or x.dtype.kind not in "fc":
        raise Unsupported("the target is no array of floats")
    value, origins = trace.call(np.asarray, value), trace.call(np.full, x.shape, -1)
    origins[index] = _positions(trace, value)
    if value.size:
        np.copyto(x, value.reshape(-1)[np.maximum(origins, 0)], "unsafe", where=origins >= 0)


@spells(Method("sort"), table=REPLACEMENTS)
def _sort_in_place(trace: Trace, x: Any, axis: int = -1, *args: Any, **kwargs: Any) -> None:
    x[...] = np.sort(x, operator.index(axis), *args, **kwargs)


@spells(np.matmul, np.dot, np.einsum, Method("dot"), table=REPLACEMENTS, with_function=True)
def _into(function: Callable[..., Any], trace: Trace, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    (target,) = out if type(out) is tuple else (out,)
    if not isinstance(target, LazyArray):
        raise Unsupported("it has no out=")
    result = trace.call(function, *args, **kwargs)
    if result.shape != target.shape or result.dtype != target.dtype:
        raise Unsupported("out= has another shape or type")
    target[...] = result
    return target


@spells(operator.imatmul, table=REPLACEMENTS)
def _multiply_in_place(trace: Trace, x: Any, y: Any) -> Any:
    return _into(np.matmul, trace, x, y, out=x)


# Tables and grids


@spells(np.interp)
def _interp(trace: Trace, x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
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


@spells(np.logspace)
def _logspace(trace: Trace, start: Any, stop: Any, num: Any = 50, endpoint: bool = True, base: Any = 10.0) -> Any:
    if np.ndim(base):
        raise Unsupported("it has several bases")
    return trace.call(np.power, base, trace.call(np.linspace, start, stop, num, endpoint))


@spells(np.geomspace)
def _geomspace(trace: Trace, start: Any, stop: Any, num: Any = 50, endpoint: bool = True) -> Any:
    start, stop = floats(trace, start, stop)
    return start * np.exp(trace.call(np.linspace, 0.0, np.log(stop / start), num, endpoint))


@spells(np.fft.fftfreq, np.fft.rfftfreq, with_function=True)
def _frequencies(function: Callable[..., Any], trace: Trace, n: Any, d: Any) -> Any:
    return trace.call(np.divide, trace.call(function, n), d)


@spells("integrate.trapezoid")
def _trapezoid(trace: Trace, *args: Any, **kwargs: Any) -> Any:
    return trace.call(np.trapezoid, *args, **kwargs)


@spells("integrate.cumulative_trapezoid")
def _running_trapezoid(trace: Trace, y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1, initial: Any = None) -> Any:
    y = np.moveaxis(*floats(trace, y), axis, -1)
    if x is not None:
        (x,) = floats(trace, x)
        dx = np.diff(x if x.ndim == 1 else np.moveaxis(x, axis, -1))
    areas = np.cumulative_sum(dx * (y[..., 1:] + y[..., :-1]) / 2, axis=-1, include_initial=initial is not None)
    return np.moveaxis(areas, -1, axis)


@spells("spatial.cdist")
def _cdist(trace: Trace, a: Any, b: Any, metric: Any = "euclidean") -> Any:
    (a, b), metric = floats(trace, a, b), trace.known(metric)
    if metric not in ("euclidean", "sqeuclidean", "cityblock"):
        raise Unsupported("it has another metric")
    gaps = a[:, None] - b
    total = (abs(gaps) if metric == "cityblock" else gaps * gaps).sum(-1)
    return np.sqrt(total) if metric == "euclidean" else total


@spells(np.add.accumulate, np.multiply.accumulate, with_function=True)
def _running_total(function: Callable[..., Any], trace: Trace, x: Any, axis: Any = 0, dtype: Any = None, out: None = None) -> Any:
    """NumPy runs those of 16-bit floats."""
    if not is_half(x.dtype) or out is not None:
        raise Unsupported("it has another type, or out=")
    return function(x.astype(np.float32), axis)


@spells(np.logaddexp.reduce)
def _log_sum(trace: Trace, x: Any, axis: Any = 0, *, keepdims: bool = False) -> Any:
    return ops.logsumexp(*floats(trace, x), axis=axis, keepdims=keepdims)


# Order statistics


@spells(np.quantile)
def _quantile(trace: Trace, a: Any, q: Any, axis: Any = None, *, keepdims: bool = False, method: str = "linear") -> Any:
    a, q = trace.call(np.asarray, a), trace.call(np.asarray, q)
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


@spells(np.percentile)
def _percentile(trace: Trace, a: Any, q: Any, *args: Any, **kwargs: Any) -> Any:
    return _quantile(trace, a, trace.call(np.asarray, q) / 100, *args, **kwargs)


@spells(np.median)
def _median(trace: Trace, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _quantile(trace, a, 0.5, axis, keepdims=keepdims)


# Products


@spells(np.linalg.multi_dot)
def _multi_dot(trace: Trace, arrays: Sequence[Any]) -> Any:
    return functools.reduce(operator.matmul, arrays)


@spells(np.linalg.matrix_power)
def _matrix_power(trace: Trace, a: Any, n: int) -> Any:
    if (n := trace.known(n)) < 2:
        return _matrix_power(trace, np.linalg.inv(a), -n) if n < 0 else a * n
    half = _matrix_power(trace, a @ a, n // 2)
    return half @ a if n % 2 else half


@spells(np.cov)
def _cov(trace: Trace, m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    parts = [trace.call(np.asarray, each) for each in (m, y) if each is not None]
    rows = np.concatenate([x[None] if x.ndim == 1 else x if rowvar else x.T for x in parts])
    rows = rows - rows.mean(axis=1, keepdims=True)
    return np.squeeze(rows @ rows.conj().T / trace.exposed(rows.shape[1] - ((not bias) if ddof is None else ddof)))


@spells(np.corrcoef)
def _corrcoef(trace: Trace, x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariance = _cov(trace, x, y, rowvar)
    if not covariance.ndim:
        return 1.0
    deviation = np.sqrt(np.diagonal(covariance).real)
    return covariance / deviation[:, None] / deviation
