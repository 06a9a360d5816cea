"""Runs a call on real arrays, between kernels, and takes its results back into the trace."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.array import host
from lanewise.array.layout import address, layout_of
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.operands import PLAIN_ARRAYS, leaves, mapped
from lanewise.array.registry import Method, name_of
from lanewise.array.selection import is_open
from lanewise.ir import Array
from lanewise.ops import Operator

if TYPE_CHECKING:
    from lanewise.array.tracer import Trace

_TRUSTED_PACKAGES = ("numpy", "scipy", "_operator", "builtins", "lanewise")
_INERT = (LazyArray, np.generic, np.dtype, int, float, complex, str, bytes, slice, range, type)
_SINGLETONS = (type(None), type(...), type(np._NoValue))
_READING = "getitem add sub mul truediv floordiv mod pow matmul and or xor lt le gt ge eq ne neg abs invert"
_READERS = frozenset(getattr(operator, f"__{name}__") for name in _READING.split())


def run(
    trace: Trace, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], reason: str | None
) -> Any:
    """`reason` is why the call was not recorded. There is none for work on constants."""
    operands = list(leaves((args, kwargs)))
    lazies = [x for x in operands if isinstance(x, LazyArray) and x._trace is trace]
    storages = [lazy._storage for lazy in lazies]
    is_tame = _is_trusted(function) and all(map(_is_inert, operands))
    is_derived = any(storage.is_derived for storage in storages)
    is_constant = all(storage.is_constant for storage in storages)
    if not is_constant:
        trace.leave_kernels(name_of(function), reason)
    is_known = is_tame and host.is_repeatable(function, args, kwargs)
    if not is_constant and not (is_known and trace.journal.has_room):
        trace.cannot_repeat(f"{name_of(function)} runs outside the kernels")
    trace.memory.evaluate([*storages, *trace.memory.outside.values()])
    if not is_tame:
        trace.memory.expose(storages)
    elif not is_known and _may_write(function, args, kwargs):
        trace.memory.lend(storages)
        for storage in storages:
            trace.memory.remember(storage)
            storage.is_constant &= is_constant  # it may receive the others' data
    reals = {id(lazy): lazy.real_value() for lazy in lazies}
    with contextlib.nullcontext() if is_tame else trace.paused():
        result = _apply(function, args, kwargs, lambda x: reals.get(id(x), x))
    if is_derived:
        trace.note_fallback(name_of(function), reason)
    if not lazies or not trace.is_recording:
        return result
    if not all(map(_is_inert, leaves(result))):
        trace.memory.expose(storages)
    originals = {id(reals[id(lazy)]): lazy for lazy in lazies if not isinstance(lazy, LazyScalar)}
    plain = [x for x in operands if type(x) in PLAIN_ARRAYS]

    def take_back(value: Any) -> Any:
        if id(value) in originals:
            return originals[id(value)]
        if not is_tame or type(value) not in PLAIN_ARRAYS or value.dtype.hasobject:
            return value
        if any(value is x or _views(value, x) for x in plain):
            return value
        for lazy in lazies:
            whole = lazy._storage.memory
            if whole is not None and _views(value, whole):
                return lazy.with_layout(layout_of(value, address(value) - address(whole)))
        return trace.constant(value) if is_constant else trace.adopt(value, is_derived)

    result = mapped(take_back, result)
    if not is_constant and trace.journal.obstacle is None:
        result = trace.adopt_scalar(result, is_derived) if isinstance(result, np.generic) else result
        host.record(trace.journal, function, args, kwargs, result)
    return result


def pass_through(trace: Trace, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The call, once the trace has ended."""
    return _apply(
        function, args, kwargs, lambda x: x.real_value() if isinstance(x, LazyArray) and x._trace is trace else x
    )


def is_work_on_constants(
    trace: Trace, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> bool:
    is_any = False
    for operand in leaves((args, kwargs) if kwargs else args):
        if isinstance(operand, LazyArray):
            if is_open(operand) or operand._trace is not trace or not operand._storage.is_constant:
                return False
            is_any = True
    return is_any and not isinstance(function, Operator) and _is_trusted(function)


def _apply(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], real: Callable[[Any], Any]
) -> Any:
    return function(*mapped(real, args), **mapped(real, kwargs))


def _is_trusted(function: Callable[..., Any]) -> bool:
    """Whether the function keeps no hold on its operands but through its result."""
    if isinstance(function, Method) or isinstance(getattr(function, "__self__", function), np.ufunc):
        return True
    is_bound = hasattr(function, "__func__")
    return not is_bound and str(getattr(function, "__module__", "")).partition(".")[0] in _TRUSTED_PACKAGES


def _may_write(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if isinstance(function, np.ufunc):
        return "out" in kwargs or len(args) > function.nin
    return function not in _READERS


def _is_inert(value: Any) -> bool:
    """Whether the value can neither run code nor hide an array."""
    return type(value) in PLAIN_ARRAYS or type(value) in _SINGLETONS or isinstance(value, _INERT)


def _views(array: Array, memory: Array) -> bool:
    return array.base is not None and np.may_share_memory(array, memory)
