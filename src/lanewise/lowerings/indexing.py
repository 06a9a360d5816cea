"""Lowers `x[index]` and `x[index] = value`: to views, to selections, or to gathers and scatters."""

import operator
from typing import Any

import numpy as np

from lanewise import ir
from lanewise.array import partial, selection
from lanewise.array.counts import ELEMENT_WRITE, REGION_WRITE
from lanewise.array.density import Cost
from lanewise.array.layout import geometry
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.operands import PLAIN_ARRAYS, fitted, holds_lazy
from lanewise.array.placement import supported
from lanewise.array.registry import LOWERINGS, Numbers, Unsupported, lowers
from lanewise.array.stand_in import type_of
from lanewise.array.tracer import Trace
from lanewise.ir import Array, DType, Node
from lanewise.ir.guarded import are_same
from lanewise.lowerings.arguments import as_element, native
from lanewise.lowerings.indices import BASIC, advanced, basic_view, entries_of, is_mask, mask_in, result_order
from lanewise.lowerings.ranges import value_range


@lowers(operator.getitem, numbers=Numbers.SIZES)
def getitem(trace: Trace, array: Any, index: object) -> object:
    if not _is_array(array):
        return array[index]
    if _names_fields(array, index):
        return trace.view(array, operator.getitem, index)
    entries = entries_of(trace, array, index)
    if BASIC.issuperset(map(type_of, entries)):
        view = basic_view(trace, array, entries)
        is_element = not view.ndim and ... not in entries
        return trace.new(trace.read(view), scalar=True, dtype=native(view.dtype)) if is_element else view
    if (masked := mask_in(trace, array, entries)) is not None:
        return selection.select(trace, *masked)
    picked = advanced(trace, array, entries)
    indices = picked.indices(trace)
    source = trace.read(picked.view)
    node = ir.empty(picked.shape, source.dtype) if 0 in picked.shape else ir.gather(source, indices)
    is_scalar = not picked.shape and ... not in [entry for entry in entries if type_of(entry) in BASIC]
    order = result_order(array, entries) if len(picked.shape) > 1 else None
    return trace.new(
        ir.broadcast_to(node, picked.shape), order, is_scalar, native(array.dtype) if is_scalar else array.dtype
    )


@lowers(operator.setitem, numbers=Numbers.ALL)
def setitem(trace: Trace, array: Any, index: object, value: Any) -> None:
    if not _is_array(array):
        array[index] = value
        return
    if not geometry(array).writeable:
        raise ValueError(f"assignment destination of shape {array.shape} is read-only")
    index = trace.sized(index)
    if _names_fields(array, index):
        array, index = trace.view(array, operator.getitem, index), ...
    entries = entries_of(trace, array, index)
    if BASIC.issuperset(map(type_of, entries)):
        view = basic_view(trace, array, entries)
        trace.counts.pieces += REGION_WRITE if view.ndim else ELEMENT_WRITE
        if _is_same_view(view, value):  # the last step of `x[index] += value`
            return
        node = assigned(trace, value, view.dtype, view.ndim)
        if node.ndim and not view.ndim and ... not in entries:
            raise Unsupported("an array is assigned to one element")
        trace.write(view, node)
    elif len(entries) == 1 and is_mask(entries[0]) and entries[0].ndim == array.ndim and np.ndim(value) > 1:
        raise Unsupported("a mask of all axes takes a value with at most one")
    elif (masked := mask_in(trace, array, entries)) is not None:
        view, mask, axis = masked
        if not selection.is_open(value):
            if _is_wasteful_store(trace, view, mask):
                raise Unsupported("the mask selects few of many long rows")
            value = trace.new(assigned(trace, value, view.dtype))
        selection.store(trace, view, mask, axis, value)
    else:
        picked = advanced(trace, array, entries)
        node = fitted(assigned(trace, value, array.dtype), picked.shape, supported(array.dtype))
        indices = picked.indices(trace)
        if 0 not in picked.shape:
            trace.write(picked.view, partial.scattered(picked.view.shape, node, indices))


def _is_wasteful_store(trace: Trace, view: Array, mask: Array) -> bool:
    """Whether a masked store would go over many rows that the mask leaves out.

    A store into an array that is still to be computed costs nothing more.
    """
    if isinstance(view, LazyArray) and view._storage.pending is not None:
        return False
    if view.size == mask.size:
        return False
    return Cost().is_wasteful(trace, trace.new(trace.read(mask)), view.size)


def assigned(trace: Trace, value: object, dtype: DType, rank: int | None = None) -> Node:
    """The node for the value of an assignment. Scalars and lists are converted with NumPy's errors of range."""
    dtype = supported(dtype)
    if isinstance(value, np.ndarray | np.generic):
        trace.check_cast(value.dtype, dtype)
    if type(value) is LazyScalar and dtype.kind == "i" and not np.can_cast(value.dtype, dtype):
        (low, high), limits = value_range(trace.read(value)), np.iinfo(dtype)
        if value.dtype.kind not in "iu" or low < limits.min or high > limits.max:
            return as_element(trace, value, dtype)
    if isinstance(value, LazyArray):
        return trace.read(value)
    if isinstance(value, np.generic) and rank is None:
        return trace.read(value)
    if isinstance(value, int | float | complex | np.generic):
        return as_element(trace, value, dtype)
    if type(value) in (list, tuple, range):
        is_lazy = holds_lazy(value)
        array = trace.lower(LOWERINGS[np.asarray], (value, dtype), {}) if is_lazy else trace.assembled(value)
        if rank is not None and geometry(array).shape[rank:]:
            raise Unsupported("the sequence is nested more deeply than the array")
        value = array if is_lazy else trace.call(np.array, value, dtype)
    return trace.read(value)


def _is_array(value: object) -> bool:
    if isinstance(value, LazyArray) or type(value) in PLAIN_ARRAYS:
        return True
    if type(value) in (list, tuple, dict, str, range):
        return False
    raise Unsupported(f"the indexed value is a {type(value).__name__}")


def _names_fields(array: Array, index: object) -> bool:
    return isinstance(array, LazyArray) and array.dtype.names is not None and isinstance(index, str | list)


def _is_same_view(view: object, value: object) -> bool:
    if type(view) is not LazyArray or type(value) is not LazyArray:
        return False
    return (
        view._storage is value._storage and view.dtype == value.dtype and are_same(view._layout[:3], value._layout[:3])
    )
