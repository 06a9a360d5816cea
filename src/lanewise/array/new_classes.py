"""Recognises the classes that a call makes. Each call has other ones, so a guard on one would never hold.

Once a call has made one, each class that its module does not know by name is taken for new. Such a class, and an
instance of it, is held with no guard on what it is, and Python does all that is asked of it.
"""

import collections
import dataclasses
import enum
import sys
import types
import typing
from collections.abc import Sequence

from lanewise.array.stand_in import Held

_MAKERS = collections.namedtuple, dataclasses.make_dataclass, types.new_class, typing.NamedTuple, typing.TypedDict
MAKING_CLASSES = frozenset(each.__code__ for each in _MAKERS if isinstance(each, types.FunctionType))
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


class Unguarded:
    """The type that the trace records for such a value. It has no method to follow, so Python does each use."""

    __getattribute__ = __bool__ = None  # type: ignore[assignment, misc]


def is_unguarded(value: object) -> bool:
    return issubclass(type(value), Held) and typing.cast(Held, value)._kind is Unguarded


def makes_class(kind: type, args: Sequence[object]) -> bool:
    """Whether to call this class gives a class."""
    if issubclass(kind, type):
        return len(args) == 3
    return issubclass(kind, enum.Enum) and not kind.__members__


def may_be_new(value: object) -> bool:
    """Whether the value is a class that the call may have made, or an instance of one.

    Exceptions and arrays never count: a handler needs the very class of an exception, and a device that of an array.
    """
    kind = value if issubclass(type(value), type) else type(value)
    assert isinstance(kind, type)
    if kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) != _HEAP_TYPE or issubclass(kind, BaseException):
        return False
    found: object = sys.modules.get(str(kind.__module__))
    for name in kind.__qualname__.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return found is not kind and not hasattr(kind, "__array__")
