"""What `jit` would leave to Python or NumPy. A graph turns it into nodes, does it now, or refuses it."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.array import callees, selection
from lanewise.array.boundary import Origin
from lanewise.array.dispatch import Manner
from lanewise.array.folding import fold
from lanewise.array.layout import dense
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import Lowering, Method, Unsupported, find, name_of
from lanewise.array.stand_in import Held, Symbol
from lanewise.array.storage import Access
from lanewise.body.arithmetic import is_number
from lanewise.capture.ownership import package_of
from lanewise.graph.tracing import nodes, numbers
from lanewise.graph.tracing.makers import MAKERS
from lanewise.graph.tracing.operands import constant_of, plain, varies
from lanewise.graph.tracing.refusals import NO_STATE, raise_numpys_error, refuse_call
from lanewise.graph.tracing.text import formatted, shown
from lanewise.runtime._native import update

if TYPE_CHECKING:
    from lanewise.graph.tracing.trace import GraphTrace

_ALIASES: dict[object, object] = {operator.matmul: np.matmul, Method("dot"): np.dot}
_TEXT = (str, repr, format, ascii)
_LOGGING = frozenset({"print", "debug", "info", "warn", "warning", "error", "exception", "critical", "log"})
_CHANGING = frozenset({"extend", "update", "remove", "sort", "pop", "setdefault", "write", "__next__", "next"})


def done(trace: GraphTrace, function: Any, args: Any, kwargs: Any, manner: Manner, reason: str | None) -> Any:
    name = name_of(function)
    if manner is Manner.DRAW or package_of(plain(function)) == "time":
        trace.refuse(f"{name} gives something new in each call, which a graph cannot; make its result an input")
    if (manner is Manner.REPORT or function is print) and getattr(plain(function), "__name__", "") in _LOGGING:
        return None
    holder = plain(trace.boundary.current(args[3 if function is update else 0])) if args else None
    if (manner is Manner.EFFECT or name in _CHANGING) and type(holder) is not tuple and trace.snapshot.has(holder):
        trace.refuse(f"it changes an object from outside the call; {NO_STATE}")
    if manner is Manner.PURE:
        return _pure(trace, function, args, kwargs, reason)
    is_numpys = type(function) is not Method and not isinstance(function, Held) and callees.is_pure(function)
    if is_numpys and function not in (getattr, setattr, operator.setitem) and package_of(function) != "builtins":
        return _as_constants(trace, function, args, kwargs, reason)
    return _as_it_is(trace, function, args, kwargs)


def _pure(trace: GraphTrace, function: Any, args: Any, kwargs: Any, reason: str | None) -> Any:
    is_of_text = type(getattr(function, "__self__", None)) is str or (bool(args) and args[0].__class__ is str)
    if function in _TEXT or (is_of_text and function is not np.einsum):
        return formatted(trace, function, args, kwargs)
    if not kwargs and (result := numbers.calculated(trace, function, args)) is not NotImplemented:
        return result
    if isinstance(function, type) and issubclass(function, np.number | np.bool_) and len(args) == 1:
        return trace.call(np.array, args[0], function)[()]
    operands = list(leaves((args, kwargs)))
    if (maker := MAKERS.get(_ALIASES.get(function, function))) is not None and any(map(varies, operands)):
        try:
            return trace.lower(Lowering(maker), args, kwargs)
        except Unsupported as refusal:
            reason = str(refusal)
    elif find(function, args)[0] is not None and Symbol in map(type, operands):
        lazies = [each for each in operands if isinstance(each, LazyArray)]
        if lazies and all(not selection.is_open(each) and each._storage.is_host for each in lazies):
            for each in lazies:
                each._storage.is_host = False
            return trace.call(function, *args, **kwargs)
        if not lazies and args and not find(function, args)[0].creates:  # type: ignore[union-attr]
            return trace.call(function, *_with_an_array(trace, args), **kwargs)
    return _as_constants(trace, function, args, kwargs, reason)


def _with_an_array(trace: GraphTrace, args: Sequence[Any]) -> list[object]:
    """With a lazy value among them, so that the lowering is asked. A Python number stays weak if it can."""
    position = next((k for k, each in enumerate(args) if not is_number(each) and each is not None), 0)
    given = (
        args[position] if isinstance(args[position], np.generic | np.ndarray | list | tuple) else args[position := 0]
    )
    array = trace.call(np.array, given)
    if not isinstance(array, LazyArray):
        raise TypeError(f"{given!r} is not a number")
    lazy = trace.new(trace.read(array), scalar=True)
    return [*args[:position], lazy, *args[position + 1 :]]


def _as_constants(trace: GraphTrace, function: Any, args: Any, kwargs: Any, reason: str | None) -> Any:
    """NumPy does it now. The sizes that it needs are tied to their values."""
    if trace.has_data((args, kwargs)):
        refuse_call(trace, function, args, kwargs, reason)
    if find(function, args)[0] is not None and any(map(varies, leaves((args, kwargs)))):
        raise_numpys_error(trace, function, args, kwargs)
    args, kwargs = mapped(lambda x: _settled(trace, x), (args, kwargs))
    writes = callees.is_pure(function) and callees.may_write(function, args, kwargs)
    if not any(map(_is_opaque, leaves((args, kwargs)))):
        with contextlib.suppress(Unsupported):
            return fold(trace, function, args, kwargs, writes)
    return _called(trace, function, *mapped(lambda x: _read_only(trace, x), (args, kwargs)))


def _is_opaque(value: object) -> bool:
    return isinstance(value, Held) or (callable(value) and not isinstance(value, LazyArray | type))


def _settled(trace: GraphTrace, value: Any) -> object:
    """A number, or a lazy array whose storage has become a constant."""
    if type(value) is not LazyArray:
        return constant_of(trace, value)
    storage = value._storage
    if not storage.is_constant:
        storage.settle(nodes.computed(storage.value).view(storage.frame.dtype))
        storage.frame = dense(storage.memory.shape, storage.frame.dtype)  # type: ignore[union-attr]
        storage.access, storage.is_host = Access.CONSTANT, True
    offset, shape, strides, dtype, writeable = value._layout
    value._layout = type(value._layout)(int(offset), tuple(map(int, shape)), tuple(map(int, strides)), dtype, writeable)
    return value


def _read_only(trace: GraphTrace, value: Any) -> object:
    if not isinstance(value, LazyArray):
        return trace.known(value)
    array = constant_of(trace, value)
    if isinstance(array, np.ndarray):
        array.flags.writeable = False
    return array


def _as_it_is(trace: GraphTrace, function: Any, args: Any, kwargs: Any) -> Any:
    """Code that is not followed. Containers and Python's functions take stand-ins as well as they take real values."""
    real = plain(function)
    if isinstance(real, type) and issubclass(real, BaseException):
        texts = mapped(functools.partial(shown, trace), args)
        return _called(trace, function, texts, kwargs)
    has_data = trace.has_data((args, kwargs))
    is_compiled_method = type(function) is Method and isinstance(args[0], LazyArray | Symbol)
    if has_data and (is_compiled_method or (function is getattr and isinstance(args[0], LazyArray))):
        refuse_call(trace, function, args, kwargs, "it needs the array's memory")
    is_container = type(function) is Method or isinstance(real, type) or package_of(real) in ("builtins", "_operator")
    is_container |= real is update
    if not has_data and (is_compiled_method or not is_container):
        return _called(trace, function, *mapped(lambda x: _read_only(trace, x), (args, kwargs)))
    try:
        return _called(trace, function, args, kwargs)
    except (TypeError, AttributeError, BufferError, Unsupported) as error:
        if is_container or not has_data:
            raise
        trace.refuse(
            f"{name_of(function)} needs real arrays ({error}); write it in NumPy, or call it outside the graph"
        )


def _called(trace: GraphTrace, function: Any, args: Sequence[object], kwargs: Mapping[str, object]) -> Any:
    callee, *operands = trace.reals([function, *args, *kwargs.values()], shares=True)
    try:
        with trace.paused():
            result = trace.tape.call(callee, *operands, keywords=tuple(kwargs))
    finally:
        trace.boundary.era += 1
    return trace.boundary.take(result, Origin(f"{name_of(function)}()"))
