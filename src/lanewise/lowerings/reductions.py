"""Reductions and running totals that are a ufunc's `reduce` or `accumulate`, or nearly so."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lanewise import ops
from lanewise.array.registry import Unsupported, lowers
from lanewise.array.tracer import Trace
from lanewise.ir import Array
from lanewise.lowerings.arguments import ABSENT, Axes, Result, along, as_array, deliver, require_lazy, require_real
from lanewise.ops import Operator


def _total(
    ufunc: np.ufunc,
    trace: Trace,
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = ABSENT,
    initial: ArrayLike = ABSENT,
    where: ArrayLike = ABSENT,
) -> Result:
    require_lazy(a, where, out)
    given = {"keepdims": keepdims, "initial": initial, "where": where}
    options = {name: value for name, value in given.items() if value is not ABSENT}
    total: Result = trace.call(ufunc.reduce, as_array(trace, a), axis=axis, dtype=dtype, out=out, **options)
    return total


def _extreme(ufunc: np.ufunc, trace: Trace, a: ArrayLike, axis: Axes = None, *args: Any, **kwargs: Any) -> Result:
    return _total(ufunc, trace, a, axis, None, *args, **kwargs)


def _truth(ufunc: np.ufunc, trace: Trace, a: ArrayLike, axis: Axes = None, *args: Any, **kwargs: Any) -> Result:
    return _total(ufunc, trace, a, axis, bool, *args, **kwargs)


def _extreme_of_numbers(
    ufunc: np.ufunc,
    trace: Trace,
    a: ArrayLike,
    axis: Any = None,
    out: Array | None = None,
    keepdims: bool = ABSENT,
    initial: ArrayLike = ABSENT,
    where: ArrayLike = ABSENT,
) -> Result:
    """`nanmax` or `nanmin`."""
    require_lazy(a)
    a = as_array(trace, a)
    if a.dtype.kind in "biu":
        return _total(ufunc, trace, a, axis, None, out, keepdims, initial, where)
    require_real(a)
    if out is not None or initial is None or (initial is ABSENT and (where is not ABSENT or a.size == 0)):
        raise Unsupported("it has out=, or lacks the initial= that it may need")
    number = a.dtype.type
    counted = ~np.isnan(a) if where is ABSENT else ~np.isnan(a) & where
    loser = number(-np.inf if ufunc is np.maximum else np.inf)
    start = trace.call(number, np.nan if initial is ABSENT else initial)
    found = _total(ufunc, trace, a, axis, None, None, keepdims, loser if np.isnan(start) else start, counted)
    result = np.where(np.any(counted, axis, keepdims=keepdims), found, start)
    return result if result.ndim else result[()]


def _position(
    operator: Operator[...],
    trace: Trace,
    a: ArrayLike,
    axis: Axes = None,
    out: Array | None = None,
    *,
    keepdims: bool = False,
) -> Result:
    require_lazy(a)
    node = operator.build(trace.read(as_array(trace, a)), axis=axis, keepdims=keepdims is not ABSENT and bool(keepdims))
    return deliver(trace, operator.name, node, out)


def _running(
    ufunc: np.ufunc,
    trace: Trace,
    a: ArrayLike,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> object:
    require_lazy(a)
    return ufunc.accumulate(*along(as_array(trace, a), axis), dtype, out)


_FAMILIES: list[tuple[Callable[..., object], dict[Callable[..., object], Any]]] = [
    (_total, {np.sum: np.add, np.prod: np.multiply}),
    (_extreme, {np.max: np.maximum, np.amax: np.maximum, np.min: np.minimum, np.amin: np.minimum}),
    (_truth, {np.any: np.logical_or, np.all: np.logical_and}),
    (_extreme_of_numbers, {np.nanmax: np.maximum, np.nanmin: np.minimum}),
    (_position, {np.argmax: ops.argmax, np.argmin: ops.argmin}),
    (_running, {np.cumsum: np.add, np.cumprod: np.multiply}),
]
for _body, _members in _FAMILIES:
    for _function, _fold in _members.items():
        lowers(_function)(functools.partial(_body, _fold))


@lowers(np.count_nonzero)
def count_nonzero(trace: Trace, a: ArrayLike, axis: Any = None, *, keepdims: bool = False) -> object:
    require_lazy(a)
    return as_array(trace, a).astype(bool, copy=False).sum(axis, np.intp, keepdims=keepdims)


@lowers(np.trace)
def diagonal_sum(
    trace: Trace,
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> object:
    require_lazy(a)
    return as_array(trace, a).diagonal(offset, axis1, axis2).sum(-1, dtype, out)
