"""Lowers a call that has selections among its operands, by making it on the whole arrays."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from lanewise import ir
from lanewise.array import masked_indexing, masked_rules, packing
from lanewise.array.density import Cost
from lanewise.array.layout import common_order
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves
from lanewise.array.registry import Lowering, Method, Unsupported, lowers
from lanewise.array.selection import (
    NEEDS_LENGTH,
    Positions,
    Selection,
    has_selection,
    is_open,
    lanes_of,
    snapshot,
)
from lanewise.array.stand_in import StandIn
from lanewise.array.tracer import Trace
from lanewise.ir import Node
from lanewise.ir.dtypes import BOOL


def lower(
    trace: Trace,
    function: Callable[..., object],
    lowering: Lowering | None,
    args: tuple[object, ...],
    kwargs: dict[str, object],
) -> object:
    """Lowers a call on selections. They are packed first where their mask is sparse and that saves much work."""
    if lowering is None:
        raise Unsupported(NEEDS_LENGTH)
    if trace.lanes is not None:
        return _on_whole(trace, function, lowering, args, kwargs)
    operands = [x for x in leaves((args, kwargs)) if isinstance(x, LazyArray)]
    selections = [x for x in operands if is_open(x)]
    costliest = max(selections, key=lambda x: x._cost.work)
    cost, mask, size = costliest._cost, costliest._lanes.mask, max(x._lanes.whole.size for x in selections)
    if not cost.is_wasteful(trace, mask, size):
        before = list(map(_value, operands))
        result = _on_whole(trace, function, lowering, args, kwargs)
        made = [x for x in leaves(result) if isinstance(x, LazyArray)]
        cost.add(map(_value, [*made, *selections]), before)
        grown = _pass_on(cost, mask, made)
        # A result that has grown is a new array, so the call has written nothing and can be made again.
        if trace.strict or grown <= size or not cost.is_wasteful(trace, mask, grown):
            return result
        del result, made
    return _on_packed(trace, lowering, args, kwargs)


def _on_packed(trace: Trace, lowering: Lowering, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """Packs the selections and lowers the call. It declines if one is so short that it is left to NumPy."""
    for selection in leaves((args, kwargs)):
        if isinstance(selection, Selection) and selection.settled() is not selection:
            raise Unsupported(NEEDS_LENGTH)
    return trace.lower(lowering, args, kwargs)


def _pass_on(cost: Cost, mask: LazyArray, results: list[LazyArray]) -> int:
    """Shares the cost with the results that select by this mask. Gives the size of the largest whole of those."""
    heirs = [x for x in results if isinstance(x, Selection) and is_open(x) and lanes_of(x).mask is mask]
    for heir in heirs:
        heir._cost = cost
    return max((lanes_of(x).whole.size for x in heirs), default=0)


def _value(array: LazyArray) -> Node:
    node: Node = (array._lanes.whole if is_open(array) else array)._storage.value
    return node


def _on_whole(
    trace: Trace,
    function: Callable[..., object],
    lowering: Lowering,
    args: tuple[object, ...],
    kwargs: dict[str, object],
) -> object:
    """Lowers the call by its rule for whole arrays.

    Where no rule applies, the usual lowering packs the selections, unless it is made of calls that have rules.
    """
    with contextlib.suppress(Unsupported, ValueError, TypeError):
        if (rule := masked_rules.rule_for(function)) is not None:
            options = {name: value for name, value in kwargs.items() if value is not np._NoValue}
            return rule(trace, function, *args, **options)
        if lowering.is_elementwise and not (packing.can_pack(trace) and _chooses_order(function, args, kwargs)):
            return masked_rules.elementwise(trace, lowering, args, kwargs)
    if function in (operator.getitem, operator.setitem):
        return _index(trace, function, lowering, *args)
    return trace.lower(lowering, args, kwargs)


def _chooses_order(function: object, args: tuple[object, ...], kwargs: dict[str, object]) -> bool:
    """Whether the result is to have an order in memory that packing it later may not give."""
    tables = [lanes_of(x) for x in leaves((args, kwargs)) if isinstance(x, LazyArray) and is_open(x) and x.ndim > 1]
    named = {x.upper() for x in (*args, kwargs.get("order")) if type(x) is str}
    is_c = "C" in named or function == Method("copy")
    return any(not named.isdisjoint("FA") or (is_c and lanes.axis > 0) for lanes in tables)


@lowers(np.nonzero)
def nonzero(trace: Trace, array: object) -> tuple[Positions, ...]:
    """For each axis, a selection of the coordinates along it."""
    if not isinstance(array, LazyArray) or not array.ndim:
        raise Unsupported("the operand has no axes")
    is_mask, packed = array.dtype == BOOL, list[StandIn]()
    mask = snapshot(trace, array) if is_mask else trace.new(ir.cast(trace.read(array), BOOL), common_order(array))
    return tuple(Positions(trace, mask, axis, packed) for axis in range(mask.ndim))


@lowers(np.flatnonzero)
def flatnonzero(trace: Trace, array: ArrayLike) -> Positions:
    return nonzero(trace, np.ravel(array))[0]


def _index(trace: Trace, function: object, lowering: Lowering, array: object, index: object, *value: object) -> object:
    index = masked_indexing.with_masks(array, index)
    if not has_selection((array, index), {}):
        return trace.lower(lowering, (array, index, *value), {})
    with contextlib.suppress(Unsupported):
        if function is operator.getitem:
            return masked_indexing.getitem(trace, array, index)
        if isinstance(array, Selection) and is_open(array):
            masked_indexing.setitem(trace, array, index, *value)
            return None
    if not packing.can_pack(trace):
        raise Unsupported(NEEDS_LENGTH)
    return _on_packed(trace, lowering, (array, index, *value), {})
