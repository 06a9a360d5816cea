"""How each function is computed on the whole arrays behind its selections. A rule that cannot raises `Unsupported`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from lanewise.array.layout import geometry
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves, mapped
from lanewise.array.placement import supported
from lanewise.array.registry import LOWERINGS, Body, Lowering, Method, Unsupported
from lanewise.array.selection import (
    ALL,
    NEEDS_LENGTH,
    Lanes,
    Selection,
    aligned,
    has_selection,
    is_open,
    lanes_of,
)
from lanewise.array.tracer import Trace
from lanewise.ir.dtypes import FLOAT32, is_half
from lanewise.ir.tensors import fold_identity

_OnWhole: TypeAlias = Callable[..., LazyArray]
"""One of NumPy's functions, as it acts on lazy arrays."""
_Axes: TypeAlias = int | tuple[int, ...] | None

_RULES: dict[object, Callable[..., object]] = {}
"""The rules of functions that are not element-wise. Each takes the trace, the function, and the call's arguments."""


def rule_for(function: object) -> Callable[..., object] | None:
    return _fold if getattr(function, "__name__", None) == "reduce" else _RULES.get(function)


def _rule(*functions: Callable[..., object]) -> Callable[[Body], Body]:
    def register(body: Body) -> Body:
        _RULES.update(dict.fromkeys(functions, body))
        return body

    return register


def elementwise(trace: Trace, lowering: Lowering, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """Lowers an element-wise call on the whole arrays, and selects the same lanes of its results."""
    selections = [x for x in leaves((args, kwargs)) if is_open(x)]
    lanes = selections[0]._lanes
    if not all(out is None or is_open(out) for out in leaves(kwargs.get("out"))):
        raise Unsupported(NEEDS_LENGTH)
    whole = functools.partial(_whole, trace, lanes)
    args, kwargs = tuple(map(whole, args)), {name: whole(value) for name, value in kwargs.items()}
    with lanes.applied(trace):
        return mapped(functools.partial(_selected, trace, selections), trace.lower(lowering, args, kwargs))


def _whole(trace: Trace, lanes: Lanes, value: object) -> object:
    if type(value) is tuple and any(map(is_open, value)):
        return tuple([_whole(trace, lanes, item) for item in value])
    return aligned(trace, lanes, value) if isinstance(value, np.ndarray | list | tuple) else value


def _selected(trace: Trace, selections: list[LazyArray], result: object) -> object:
    if not isinstance(result, LazyArray):
        return result
    same = [x for x in selections if x._lanes.whole is result]
    lanes = selections[0]._lanes
    axis = result.ndim - lanes.trailing - lanes.mask.ndim
    if axis < 0 or result.shape[axis : axis + lanes.mask.ndim] != lanes.mask.shape:
        raise Unsupported(NEEDS_LENGTH)
    return same[0] if same else Selection(trace, lanes._replace(whole=result, axis=axis))


@_rule(np.where)
def _where(trace: Trace, function: object, condition: object, chosen: object, otherwise: object) -> object:
    """`np.where` has a rule of its own, since with one operand it is not element-wise."""
    return elementwise(trace, LOWERINGS[np.where], (condition, chosen, otherwise), {})


@_rule(np.select)
def _select(
    trace: Trace,
    function: Callable[..., object],
    condlist: Sequence[object],
    choicelist: Sequence[object],
    default: object = 0,
) -> object:
    selections = [x for x in (*condlist, *choicelist, default) if isinstance(x, LazyArray) and is_open(x)]
    lanes = selections[0]._lanes
    with lanes.applied(trace):
        lists = ([_whole(trace, lanes, x) for x in given] for given in (condlist, choicelist))
        return _selected(trace, selections, function(*lists, _whole(trace, lanes, default)))


@_rule(np.interp)
def _on_first(trace: Trace, function: _OnWhole, array: object, /, *args: object, **kwargs: object) -> object:
    """The rule for a function that maps each element, or each row, of its first operand."""
    lanes = lanes_of(array)
    if has_selection(args, kwargs) or "out" in kwargs:
        raise Unsupported(NEEDS_LENGTH)
    with lanes.applied(trace):
        return Selection(trace, lanes._replace(whole=function(lanes.whole, *args, **kwargs)))


@_rule(operator.matmul, np.matmul, np.dot, Method("dot"))
def _product(trace: Trace, function: _OnWhole, rows: object, matrix: object, /) -> object:
    if not lanes_of(rows).trailing or is_open(matrix) or len(geometry(matrix).shape) > 2:
        raise Unsupported(NEEDS_LENGTH)
    return _on_first(trace, function, rows, matrix)


@_rule(np.stack, np.concatenate)
def _join(trace: Trace, function: Callable[..., Any], arrays: Sequence[LazyArray], axis: int = 0) -> object:
    lanes = lanes_of(arrays[0])
    axis = normalize_axis_index(axis, arrays[0].ndim + (function is np.stack))
    if axis <= lanes.axis or any(lanes_of(x).axis != lanes.axis for x in arrays):
        raise Unsupported(NEEDS_LENGTH)
    wholes = [aligned(trace, lanes, x) for x in arrays]
    with lanes.applied(trace):
        return Selection(trace, lanes._replace(whole=function(wholes, axis + lanes.mask.ndim - 1)))


@_rule(np.column_stack)
def _columns(trace: Trace, function: object, arrays: Sequence[LazyArray]) -> object:
    return _join(trace, np.concatenate, [x[:, None] if lanes_of(x) and x.ndim == 1 else x for x in arrays], 1)


@_rule(Method("reshape"), Method("ravel"))
def _reshape(trace: Trace, function: object, array: LazyArray, *shape: object) -> object:
    """The reshapes that leave a selection of single elements flat, or make it a column."""
    shape = shape[0] if len(shape) == 1 and type(shape[0]) is tuple else shape
    if not lanes_of(array) or array.ndim != 1 or shape not in [(-1,), (-1, 1)] + [()] * (function == Method("ravel")):
        raise Unsupported(NEEDS_LENGTH)
    return array[:, None] if len(shape) == 2 else array[:]


@_rule(*(each for name in ("mean", "var", "std") for each in (getattr(np, name), Method(name))))
def _moment(trace: Trace, function: _OnWhole, array: LazyArray, axis: _Axes = None, **options: object) -> object:
    return _reduced(trace, function, array, axis, **options)


@_rule(np.nanmean, np.nanvar, np.nanstd, np.nanmax, np.nanmin)
def _skipping_nan(trace: Trace, function: Callable[..., object], array: LazyArray) -> object:
    lanes = lanes_of(array)
    if array.dtype.kind not in "fc":
        return getattr(np, function.__name__.removeprefix("nan"))(array)
    if function in (np.nanmax, np.nanmin):
        _require_any(lanes)
    return function(np.where(trace.new(lanes.spread(trace)), lanes.whole, np.nan))


def _fold(
    trace: Trace,
    function: _OnWhole,
    ufunc: np.ufunc,
    array: LazyArray,
    axis: _Axes = 0,
    dtype: object = None,
    **options: object,
) -> object:
    """The rule for `ufunc.reduce`."""
    lanes = lanes_of(array)
    is_across = axis is None or lanes.axis in normalize_axis_tuple(axis, array.ndim)
    if ufunc.identity is None and is_across and "initial" not in options:
        if ufunc not in (np.maximum, np.minimum) or dtype is not None:
            raise Unsupported(NEEDS_LENGTH)
        _require_any(lanes)
        kind = supported(array.dtype)
        options["initial"] = fold_identity(ufunc.__name__, FLOAT32 if is_half(kind) else kind)
    return _reduced(trace, function, array, axis, dtype=dtype, **options)


def _require_any(lanes: Lanes) -> None:
    if not lanes.mask.any():
        raise Unsupported("the selection is empty")


def _reduced(
    trace: Trace, function: _OnWhole, array: LazyArray, axis: _Axes, keepdims: object = False, **options: object
) -> object:
    """Reduces the whole array. If the selected axis is among those reduced, the mask becomes `where=`."""
    whole, mask, first = lanes = lanes_of(array)
    if any(out is not None for out in leaves(options.get("out"))) or options.pop("where", True) is not True:
        raise Unsupported(NEEDS_LENGTH)
    axes = range(array.ndim) if axis is None else normalize_axis_tuple(axis, array.ndim)
    folded = [axis if axis < first else axis + mask.ndim - 1 for axis in axes if axis != first]
    if first in axes:
        folded += range(first, first + mask.ndim)
        options["where"] = trace.new(lanes.spread(trace))
    with lanes.applied(trace):
        result = function(whole, axis=tuple(folded), keepdims=keepdims, **options)
    if first not in axes:
        return Selection(trace, Lanes(result, mask, first if keepdims else first - sum(axis < first for axis in axes)))
    return result[(*[ALL] * first, *[0] * (mask.ndim - 1), ...)].copy("K") if keepdims else result
