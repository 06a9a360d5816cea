"""Calls that Python or NumPy runs, written again in operations that have derivatives. Each takes the trace first.

A spelling gives only the derivative; the value is still the call's own. One that raises `TypeError` or `Unsupported`
does not apply.
"""

import cmath
import functools
import math
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from lanewise import ir, ops
from lanewise.array.lazy import LazyArray
from lanewise.array.registry import Method, Unsupported
from lanewise.array.selection import selection
from lanewise.array.stand_in import Symbol
from lanewise.array.tracer import Trace

Spelling: TypeAlias = Callable[..., Any]

_SPELLINGS: dict[object, Spelling] = {}
REPLACEMENTS: dict[object, Spelling] = {}
"""These write, so they are done in the call's place."""


def spelling_of(function: object) -> Spelling | None:
    if isinstance(function, type) and issubclass(function, np.inexact):
        return _itself
    return _SPELLINGS.get(function) if isinstance(function, Hashable) else None


def _spells(*functions: object, table: dict[object, Spelling] = _SPELLINGS) -> Callable[[Spelling], Spelling]:
    def register(spelling: Spelling) -> Spelling:
        table.update(dict.fromkeys(functions, spelling))
        return spelling

    return register


# Python's numbers


@_spells(float, Method("item"), Method("__float__"))
def _itself(trace: Trace, x: Any, *index: Any) -> Any:
    return (
        x.reshape(-1)[index[0]]
        if len(index) == 1 and type(index[0]) is not tuple
        else x[tuple(*index)]
        if index
        else x.reshape(())
    )


@_spells(complex)
def _complex(trace: Trace, real: Any, imag: Any = 0.0) -> Any:
    return trace.call(np.add, real, trace.call(np.multiply, imag, 1j))


@_spells(Method("tolist"))
def _items(trace: Trace, x: Any) -> Any:
    return list(x.reshape(-1)) if x.size <= 4096 else trace.lower(None, (), {})


def _through(function: Callable[..., Any]) -> Spelling:
    return lambda trace, *args: trace.call(function, *args)


_NAMES = """sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh
    fabs copysign fmod degrees radians pow ldexp erf erfc""".split()  # noqa: SIM905
_SPELLINGS |= {
    getattr(module, name): _through(getattr(ops, name))
    for module in (math, cmath)
    for name in _NAMES
    if hasattr(module, name)
}
_SPELLINGS |= {abs: _through(np.abs), pow: _through(np.power), divmod: _through(np.divmod), round: _through(np.round)}


@_spells(math.log, cmath.log)
def _log(trace: Trace, x: Any, *base: Any) -> Any:
    return functools.reduce(operator.truediv, [trace.call(np.log, each) for each in (x, *base)])


@_spells(math.hypot)
def _hypot(trace: Trace, *sides: Any) -> Any:
    return functools.reduce(_through(np.hypot).__get__(trace), sides, 0.0)


@_spells(sum, math.fsum)
def _sum(trace: Trace, items: Sequence[Any], start: Any = 0.0) -> Any:
    return functools.reduce(operator.add, items, start)


@_spells(math.prod)
def _prod(trace: Trace, items: Sequence[Any], start: Any = 1.0) -> Any:
    return functools.reduce(operator.mul, items, start)


def _extreme(fold: Callable[..., Any], trace: Trace, *items: Any) -> Any:
    return fold(trace.call(np.asarray, items[0] if len(items) == 1 else items, float))


_SPELLINGS |= {min: functools.partial(_extreme, np.min), max: functools.partial(_extreme, np.max)}


@_spells(sorted)
def _sorted(trace: Trace, items: Any, reverse: bool = False) -> Any:
    return list(np.sort(trace.call(np.asarray, items, float))[:: -1 if reverse else 1])


@_spells(getattr)
def _part(trace: Trace, x: Any, name: str) -> Any:
    if name not in ("real", "imag"):
        raise Unsupported(name)
    return getattr(ops, name)(x)


# Calls that only move elements


def _positions(trace: Trace, x: Any) -> Any:
    return trace.new(ir.reshape(ir.iota(x.size), x.shape))


def _moved(function: Callable[..., Any], trace: Trace, x: Any, *args: Any, **kwargs: Any) -> Any:
    """The same call on the elements' positions says where each came from."""
    if not isinstance(x, LazyArray) or any(isinstance(each, LazyArray) and each.dtype.kind in "fc" for each in args):
        raise Unsupported("it takes more than one array")
    return x.reshape(-1)[trace.call(function, _positions(trace, x), *args, **kwargs)]


for _function in (operator.getitem, selection, np.take, np.repeat, np.tile, np.roll, np.delete, np.resize):
    _SPELLINGS[_function] = functools.partial(_moved, _function)
for _name in ("take", "repeat", "compress", "flatten", "ravel", "copy"):
    _SPELLINGS[Method(_name)] = functools.partial(_moved, Method(_name))


@_spells(operator.setitem, table=REPLACEMENTS)
def _set_item(trace: Trace, x: Any, index: Any, value: Any) -> None:
    if type(x) is Symbol or x.dtype.kind not in "fc":
        raise Unsupported("the target is no array of floats")
    value, origins = trace.call(np.asarray, value), trace.call(np.full, x.shape, -1)
    origins[index] = _positions(trace, value)
    if value.size:
        np.copyto(x, value.reshape(-1)[np.maximum(origins, 0)], "unsafe", where=origins >= 0)


@_spells(Method("sort"), table=REPLACEMENTS)
def _sort_in_place(trace: Trace, x: Any, axis: int = -1, *args: Any, **kwargs: Any) -> None:
    x[...] = np.sort(x, operator.index(axis), *args, **kwargs)


# Order statistics


@_spells(np.quantile)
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


@_spells(np.percentile)
def _percentile(trace: Trace, a: Any, q: Any, *args: Any, **kwargs: Any) -> Any:
    return _quantile(trace, a, trace.call(np.asarray, q) / 100, *args, **kwargs)


@_spells(np.median)
def _median(trace: Trace, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _quantile(trace, a, 0.5, axis, keepdims=keepdims)


# Products


@_spells(np.linalg.multi_dot)
def _multi_dot(trace: Trace, arrays: Sequence[Any]) -> Any:
    return functools.reduce(operator.matmul, arrays)


@_spells(np.linalg.matrix_power)
def _matrix_power(trace: Trace, a: Any, n: int) -> Any:
    if (n := trace.known(n)) < 2:
        return _matrix_power(trace, np.linalg.inv(a), -n) if n < 0 else a * n
    half = _matrix_power(trace, a @ a, n // 2)
    return half @ a if n % 2 else half


@_spells(np.cov)
def _cov(trace: Trace, m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    parts = [trace.call(np.asarray, each) for each in (m, y) if each is not None]
    rows = np.concatenate([x[None] if x.ndim == 1 else x if rowvar else x.T for x in parts])
    rows = rows - rows.mean(axis=1, keepdims=True)
    return np.squeeze(rows @ rows.conj().T / trace.exposed(rows.shape[1] - ((not bias) if ddof is None else ddof)))


@_spells(np.corrcoef)
def _corrcoef(trace: Trace, x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariance = _cov(trace, x, y, rowvar)
    if not covariance.ndim:
        return 1.0
    deviation = np.sqrt(np.diagonal(covariance).real)
    return covariance / deviation[:, None] / deviation
