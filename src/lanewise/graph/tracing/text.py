"""Strings that show sizes or data. A message may be rough; any other use ties the sizes to their values."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves, mapped
from lanewise.array.stand_in import Symbol
from lanewise.graph.tracing.operands import constant_of, varies
from lanewise.ir import sizes

if TYPE_CHECKING:
    from lanewise.graph.tracing.trace import GraphTrace


class Text(str):
    """A string as it reads at the sample sizes.

    Most are messages that nobody looks at, and need not hold for others.
    """

    exact: Callable[[], str]
    """Gives the true string, and ties the sizes in it to their values."""


def formatted(trace: GraphTrace, function: Any, args: Any, kwargs: Any) -> object:
    """The result of a call that makes a string. If it shows a size or data, it is a symbol that holds a `Text`."""

    def roughly(value: Any) -> object:
        if type(value) is Symbol and value._kind is str:
            return value._register.value
        if isinstance(value, LazyArray | Symbol):
            return sizes.hint(value._size) if getattr(value, "_size", None) is not None else _Unknown()
        return value

    def exactly() -> Any:
        given = mapped(lambda x: constant_of(trace, x), (args, kwargs))
        return function(*given[0], **given[1])

    if not any(map(varies, leaves((args, kwargs)))):
        return exactly()
    rough: Any = "..."
    with contextlib.suppress(TypeError, ValueError):  # a format that only a real number has
        rough = function(*mapped(roughly, args), **mapped(roughly, kwargs))
    if type(rough) is not str:
        return exactly()
    text = Text(rough)
    text.exact = exactly
    return Symbol(trace, trace.holding(text), str, trace.has_data((args, kwargs)))


class _Unknown:
    def __format__(self, specification: str = "") -> str:
        return "..."

    __repr__ = __format__


def shown(trace: GraphTrace, value: Any) -> object:
    """The value as an argument of an exception, which needs only the rough text."""
    if isinstance(value, LazyArray | Symbol) and value.__class__ is not str:
        value = formatted(trace, repr, (value,), {})
    return str(value._register.value) if type(value) is Symbol else value
