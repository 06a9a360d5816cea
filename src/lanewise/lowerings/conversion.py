"""`np.asarray` and its family, and questions about types."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lanewise import ir
from lanewise.array.layout import geometry
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves
from lanewise.array.placement import supported
from lanewise.array.registry import Numbers, Unsupported, lowers
from lanewise.array.stand_in import StandIn, Symbol, type_of
from lanewise.array.tracer import Trace
from lanewise.ir import DType, Node
from lanewise.lowerings.arguments import (
    Casting,
    OrderName,
    Result,
    as_element,
    ask,
    copy_mode,
    require_cpu,
    require_lazy,
)


@lowers(np.array)
def array(
    trace: Trace,
    object: object,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | np._CopyMode | None = True,
    order: OrderName = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Result:
    copy = copy_mode(copy)
    require_lazy(object)
    if order not in (None, "K", "C", "F") or copy not in (None, True, False):
        raise Unsupported(f"order={order!r} and copy={copy!r}")
    if not isinstance(object, LazyArray):
        dtype = _discovered(object) if dtype is None else np.dtype(dtype)
        assembled = trace.new(_assembled(trace, object, supported(dtype)), dtype=dtype)
        result = assembled.astype(dtype, order or "C", copy=False)
    elif isinstance(object, np.generic):
        result = trace.new(trace.read(object)).astype(object.dtype if dtype is None else dtype)
    else:
        is_kept = dtype is None or np.dtype(dtype) == object.dtype
        result = object.astype(object.dtype if is_kept else dtype, order or "K", copy=bool(copy))
    is_copy = result is not object
    if is_copy and copy is not None and not copy:
        raise Unsupported("it cannot avoid a copy")
    if not is_copy and dtype is not None and result.dtype is not np.dtype(dtype):
        result = result.view(dtype)  # an equal type, as `longlong` is to `int64`
    padded: Result = result[(np.newaxis,) * (ndmin - result.ndim)] if ndmin > result.ndim else result
    return padded


@lowers(np.asarray, np.asanyarray)
def asarray(
    trace: Trace,
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: OrderName = None,
    *,
    device: object = None,
    copy: bool | np._CopyMode | None = None,
) -> Result:
    require_cpu(device)
    return array(trace, a, dtype, copy=copy, order=order)


@lowers(np.ascontiguousarray)
def ascontiguousarray(trace: Trace, a: ArrayLike, dtype: DTypeLike | None = None) -> Result:
    return array(trace, a, dtype, copy=None, order="C", ndmin=1)


@lowers(np.asfortranarray)
def asfortranarray(trace: Trace, a: ArrayLike, dtype: DTypeLike | None = None) -> Result:
    return array(trace, a, dtype, copy=None, order="F", ndmin=1)


@lowers(np.asarray_chkfinite)
def asarray_chkfinite(trace: Trace, a: ArrayLike, dtype: DTypeLike | None = None, order: OrderName = None) -> Result:
    result = asarray(trace, a, dtype, order)
    if result.dtype.kind in "fc" and not np.isfinite(result).all():
        raise Unsupported("a value is not finite")
    return result


def _discovered(nested: object) -> DType:
    """The dtype that NumPy finds for nested lists. It promotes item by item, and Python numbers are not weak."""
    kinds = [geometry(x).dtype for x in leaves(nested)]
    dtype: DType = ask(functools.reduce, np.promote_types, kinds)
    return dtype


def _assembled(trace: Trace, nested: Any, dtype: DType) -> Node:
    """Nested lists that hold lazy arrays, as one array."""
    items, outer = [nested], []
    while any(isinstance(item, list | tuple) and any(isinstance(x, StandIn) for x in leaves(item)) for item in items):
        if not all(np.iterable(item) for item in items) or len({len(item) for item in items}) > 1:
            raise Unsupported("the lists are ragged")
        outer.append(len(items[0]))
        items = [child for item in items for child in item]
    parts = [_item(trace, item, dtype) for item in items]
    if len({part.shape for part in parts}) > 1:
        raise Unsupported("the items differ in shape")
    rows = ir.concatenate([ir.reshape(part, (1, *part.shape)) for part in parts], 0)
    return ir.reshape(rows, (*outer, *parts[0].shape))


def _item(trace: Trace, item: object, dtype: DType) -> Node:
    if type(item) is Symbol:
        return as_element(trace, item, dtype)
    if not isinstance(item, LazyArray):
        return trace.read(ask(lambda: np.array([item], dtype)[0]))
    if item.ndim == 0 and dtype.kind in "iu" and not np.can_cast(item.dtype, dtype):
        raise Unsupported(f"NumPy checks that each scalar fits {dtype}")
    trace.check_cast(item.dtype, dtype)
    return ir.cast(trace.read(item), dtype)


@lowers(np.result_type, numbers=Numbers.ALL)
def result_type(trace: Trace, *operands: Any) -> DType:
    return np.result_type(
        *(x.dtype if isinstance(x, LazyArray) else type_of(x)() if type(x) is Symbol else x for x in operands)
    )


@lowers(np.can_cast)
def can_cast(trace: Trace, from_: DType | DTypeLike, to: DType | DTypeLike, casting: Casting = "safe") -> bool:
    return np.can_cast(from_.dtype if isinstance(from_, LazyArray) else from_, to, casting)
