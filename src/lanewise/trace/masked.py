"""Lowers a call that has selections among its operands, by making it on the whole arrays."""

from __future__ import annotations

import contextlib
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise import ir
from lanewise.ir.dtypes import BOOL, FLOAT32, is_half
from lanewise.ir.tensors import fold_identity
from lanewise.trace.layout import common_order
from lanewise.trace.lazy import LazyArray
from lanewise.trace.placement import supported
from lanewise.trace.registry import Lowering, Method, Unsupported
from lanewise.trace.selection import ALL, NEEDS_LENGTH, Lanes, Selection, aligned, are_equal, is_open, select

if TYPE_CHECKING:
    from lanewise.trace.tracer import Trace


def has_selection(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return any(map(is_open, _operands(args, kwargs)))


def _operands(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Any]:
    for value in itertools.chain(args, kwargs.values()):
        yield from value if type(value) is tuple else [value]


def lower(
    trace: Trace, function: Callable[..., Any], lowering: Lowering | None, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """A call with selections among its operands."""
    if function is operator.getitem:
        return _getitem(trace, *args)
    if function is operator.setitem and is_open(args[0]):
        return _setitem(trace, *args)
    if function is operator.setitem and not has_selection(args[:2], {}):
        return trace.lower(lowering, args, kwargs)
    if lowering is None:
        raise Unsupported(NEEDS_LENGTH)
    name = function.name if isinstance(function, Method) else _REDUCTIONS.get(function)
    if name in _REDUCTIONS.values() and 0 < len(args) <= 2 and is_open(args[0]) and set(kwargs) <= _REDUCTION_OPTIONS:
        return _reduce(trace, str(name), *args, **kwargs)
    if name in ("ravel", "flatten") or function in (np.ndim, np.size, np.shape):
        return _trivial(name or function.__name__, *args, **kwargs)
    if lowering.is_elementwise and not (function is np.where and len(args) == 1):
        with contextlib.suppress(Unsupported, ValueError):
            return _elementwise(trace, lowering, args, kwargs)
    return trace.lower(lowering, args, kwargs)


def _trivial(name: str, array: Any, *args: Any, **kwargs: Any) -> Any:
    if args or kwargs or (name in ("ravel", "flatten") and array.ndim != 1):
        raise Unsupported(NEEDS_LENGTH)
    return array if name == "ravel" else array.copy() if name == "flatten" else getattr(array, name)


@contextlib.contextmanager
def _on_lanes(trace: Trace, lanes: Lanes) -> Iterator[None]:
    outer, trace.lanes = trace.lanes, trace.new(lanes.spread(trace))
    try:
        yield
    finally:
        trace.lanes = outer


def _elementwise(trace: Trace, lowering: Lowering, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    selections = [x for x in _operands(args, kwargs) if is_open(x)]
    lanes = selections[0]._lanes
    if not all(out is None or is_open(out) for out in _operands((), {"out": kwargs.get("out")})):
        raise Unsupported(NEEDS_LENGTH)

    def whole(value: Any) -> Any:
        if type(value) is tuple and any(map(is_open, value)):
            return tuple(map(whole, value))
        return aligned(trace, lanes, value) if isinstance(value, np.ndarray | list | tuple) else value

    def selected(result: Any) -> Any:
        if type(result) is tuple:
            return tuple(map(selected, result))
        if not isinstance(result, LazyArray):
            return result
        same = [x for x in selections if x._lanes.whole is result]
        axis = result.ndim - lanes.trailing - lanes.mask.ndim
        if axis < 0 or result.shape[axis : axis + lanes.mask.ndim] != lanes.mask.shape:
            raise Unsupported(NEEDS_LENGTH)
        return same[0] if same else Selection(trace, Lanes(result, lanes.mask, axis))

    args, kwargs = tuple(map(whole, args)), {key: whole(value) for key, value in kwargs.items()}
    with _on_lanes(trace, lanes):
        return selected(trace.lower(lowering, args, kwargs))


def _nested(trace: Trace, array: Selection, index: Any) -> Lanes | None:
    """For `array[index]` with a mask that is itself a selection along the same lanes: the lanes that both select."""
    outer = array._lanes
    if outer is None or not is_open(array) or not is_open(index) or index.dtype != BOOL or outer.axis:
        return None
    inner = index._lanes
    if inner.axis or inner.whole.shape != outer.whole.shape[: inner.whole.ndim]:
        return None
    if not are_equal(trace, inner.mask, outer.mask):
        return None
    both = ir.broadcast_to(inner.spread(trace), inner.whole.shape) & trace.read(inner.whole)
    return Lanes(outer.whole, trace.new(both, common_order(inner.whole)), 0)


def _getitem(trace: Trace, array: Any, index: Any) -> Any:
    entries = index if type(index) is tuple else (index,)
    if not is_open(array):
        return _gather(trace, array, entries)
    if (lanes := _nested(trace, array, index)) is not None:
        return select(trace, *lanes)
    whole, mask, axis = array._lanes
    if not all(type(entry) in (int, slice, type(None), type(...)) for entry in entries) or entries.count(...) > 1:
        raise Unsupported(NEEDS_LENGTH)
    dots = entries.index(...) if ... in entries else len(entries)
    spare = array.ndim - sum(entry is not None and entry is not ... for entry in entries)
    entries = (*entries[:dots], *[ALL] * spare, *entries[dots + 1 :])
    position = [position for position, entry in enumerate(entries) if entry is not None][axis]
    if spare < 0 or entries[position] != ALL:
        raise Unsupported(NEEDS_LENGTH)
    view = whole[(*entries[:position], *[ALL] * mask.ndim, *entries[position + 1 :])]
    return Selection(trace, Lanes(view, mask, sum(type(x) is not int for x in entries[:position])), (array, index))


def _setitem(trace: Trace, array: Selection, index: Any, value: Any) -> None:
    if (lanes := _nested(trace, array, index)) is not None:
        lanes.whole[lanes.mask] = value
    else:
        target = _getitem(trace, array, index)._lanes
        target.whole[...] = aligned(trace, target, value)


def _gather(trace: Trace, table: Any, entries: tuple[Any, ...]) -> Selection:
    """`table[indices]` for selected integers. The other lanes read the first element."""
    count = sum(map(is_open, entries))
    indices, rest = entries[:count], entries[count:]
    if not all(is_open(x) and x.dtype.kind in "iu" and not x._lanes.axis for x in indices):
        raise Unsupported(NEEDS_LENGTH)
    if not isinstance(table, np.ndarray) or not table.size or not all(type(x) in (int, slice, type(...)) for x in rest):
        raise Unsupported(NEEDS_LENGTH)
    lanes = indices[0]._lanes
    nodes = [trace.read(aligned(trace, lanes, x)) for x in indices]
    safe = [trace.new(ir.where(ir.broadcast_to(lanes.spread(trace), node.shape), node, 0)) for node in nodes]
    with _on_lanes(trace, lanes):
        return Selection(trace, Lanes(trace.call(operator.getitem, table, (*safe, *rest)), lanes.mask, 0))


_REDUCTIONS: dict[object, str] = {
    **{getattr(np, name): name for name in ("sum", "prod", "mean", "var", "std", "max", "min", "any", "all")},
    np.amax: "max",
    np.amin: "min",
    np.count_nonzero: "count_nonzero",
}
_REDUCTION_OPTIONS = {"axis", "dtype", "ddof", "keepdims"}


def _reduce(trace: Trace, name: str, array: Any, axis: Any = None, keepdims: bool = False, **options: Any) -> Any:
    whole, mask, first = lanes = array._lanes
    axes = range(array.ndim) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, array.ndim)
    spanned = [*range(first, first + mask.ndim)]
    groups = [*([axis] for axis in range(first)), spanned, *([axis] for axis in range(spanned[-1] + 1, whole.ndim))]
    folded = tuple(inner for axis in axes for inner in groups[axis])
    if name == "count_nonzero":
        name, whole = "sum", whole != 0
    if first in axes and name in ("max", "min"):
        if not np.logical_or.reduce(mask, axis=None):
            raise Unsupported("the selection is empty")
        dtype = supported(whole.dtype)
        options["initial"] = fold_identity(f"{name}imum", FLOAT32 if is_half(dtype) else dtype)
    with _on_lanes(trace, lanes):
        if first in axes:
            options["where"] = trace.lanes
        result = getattr(np, name)(whole, axis=folded, keepdims=keepdims, **options)
    if first not in axes:
        return Selection(trace, Lanes(result, mask, first if keepdims else first - sum(axis < first for axis in axes)))
    return result[(*[ALL] * first, *[0] * (mask.ndim - 1), ...)] if keepdims else result
