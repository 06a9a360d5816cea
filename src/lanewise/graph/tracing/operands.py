"""Gives a lowering each number in the form that it takes without needing its value."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise import ir
from lanewise.array.layout import has_names
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import Numbers, find
from lanewise.array.selection import is_open
from lanewise.array.stand_in import Held, Symbol
from lanewise.graph.tracing import nodes
from lanewise.graph.tracing.makers import MAKERS
from lanewise.ir.dtypes import INT64
from lanewise.ir.guarded import is_named
from lanewise.tape import value_of

if TYPE_CHECKING:
    from lanewise.graph.tracing.trace import GraphTrace


_SECOND_IS_AN_ARRAY = (np.take, np.append, np.dot, np.interp, np.searchsorted, np.digitize)


def prepared(
    trace: GraphTrace, function: object, args: tuple[Any, ...], kwargs: dict[str, object]
) -> tuple[Any, Any, bool]:
    """The arguments, and whether data picks a part that NumPy would give as a view."""
    lowering, _ = find(function, args)  # type: ignore[arg-type]
    if lowering is None or not args:
        return args, kwargs, False
    as_scalar, as_size = functools.partial(_as_scalar, trace), functools.partial(_as_size, trace)
    if function in (operator.getitem, operator.setitem):
        entries = [*map(functools.partial(_as_index, trace), args[1] if type(args[1]) is tuple else [args[1]])]
        is_view = all(np.ndim(each) == 0 for each in entries if isinstance(each, np.ndarray | list))
        index = tuple(entries) if type(args[1]) is tuple else entries[0]
        return (args[0], index, *args[2:]), kwargs, is_view and trace.has_data(index)
    if lowering.numbers is Numbers.SIZES or function in (np.pad, np.full):
        kept = args[: not lowering.creates]
        return (*kept, *mapped(as_size, args[len(kept) :])), mapped(as_size, kwargs), False
    if lowering.numbers is not Numbers.ALL and function not in MAKERS:
        count = 1 + (function in _SECOND_IS_AN_ARRAY)
        arrays = [mapped(as_scalar, x) if type(x) in (list, tuple) or k else x for k, x in enumerate(args)]
        return (*arrays[:count], *args[count:]), kwargs, False
    if function in (np.array, np.asarray) and any(type(each) is Symbol for each in leaves(args[0])):
        return (mapped(as_scalar, args[0]), *args[1:]) if trace.has_data(args) else args, kwargs, False
    return args, kwargs, False


def _as_scalar(trace: GraphTrace, value: object) -> object:
    """A symbol as the NumPy scalar that it would be in an array."""
    is_number = type(value) is Symbol and value._kind is not str
    return trace.new(trace.read(value), scalar=True) if is_number else value


def _as_size(trace: GraphTrace, value: Any) -> object:
    """An integer scalar that depends on no data as a size. Any other value stays as it is."""
    is_whole = type(value) is LazyScalar and value.dtype.kind in "iu" and not trace.has_data(value)
    return trace.number(ir.cast(trace.read(value), INT64)) if is_whole else value


def _as_index(trace: GraphTrace, entry: Any) -> object:
    if type(entry) is list:
        return mapped(functools.partial(_as_scalar, trace), entry)
    if isinstance(entry, int | np.integer) and trace.has_data(entry):
        return trace.new(trace.read(entry))
    return mapped(functools.partial(_as_size, trace), entry)


def varies(value: Any) -> bool:
    """Whether the value can differ between runs, by their data or their sizes."""
    if not isinstance(value, LazyArray):
        return type(value) is Symbol
    if is_open(value) or has_names(value._layout):
        return True
    work = ir.topological([value._storage.value])
    return any(node.op in (nodes.OPERAND, "size") or any(map(is_named, node.shape)) for node in work)


def constant_of(trace: GraphTrace, value: Any) -> object:
    """The real value of a stand-in. That ties the sizes in it to their values."""
    if type(value) is LazyScalar:
        return trace.value_of(value)
    return trace.peek(value) if isinstance(value, LazyArray) else trace.known(value)


def plain(value: Any) -> Any:
    """The real object behind an outside one. Any other value stays as it is."""
    return value_of(value._register) if isinstance(value, Held) and type(value) is not Symbol else value
