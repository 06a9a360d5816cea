"""Descriptions of values, as tuples that the C extension reads. It tests values against them, and builds results.

Each array, list, dict and function that a test meets goes into the next register, so that a later pattern can name it.
"""

from collections.abc import Iterable
from types import FunctionType
from typing import TypeAlias

from lanewise.ir import Array

Pattern: TypeAlias = tuple[object, ...]

_SAME, _EQUAL, _ARRAY, _SEQUENCE, _MAPPING, _FUNCTION, _FIELDS, _REGISTER, _SCALAR, _ABSENT, _OWNER = range(11)

ABSENT: Pattern = (_ABSENT,)
"""A name that is not defined, an empty cell, or a function's defaults or attributes when it has none."""


def same(value: object) -> Pattern:
    return _SAME, value


def equal(value: object) -> Pattern:
    """Of the same type and, for floats, with the same bits."""
    return _EQUAL, value


def array(value: Array) -> Pattern:
    """Its dtype, shape and strides are tested with those of all the other arrays."""
    return _ARRAY, type(value), value.flags.writeable


def container(kind: type, items: Iterable[Pattern]) -> Pattern:
    """A dict's items are its keys and values in turn."""
    return _MAPPING if kind is dict else _SEQUENCE, kind, *items


def function(value: FunctionType, parts: Iterable[Pattern]) -> Pattern:
    """Any function with that code and those globals. The parts are defaults, keyword defaults, attributes and cells."""
    return _FUNCTION, FunctionType, value.__code__, value.__globals__, *parts


def fields(kind: type, names: Iterable[str], parts: Iterable[Pattern]) -> Pattern:
    return _FIELDS, kind, *(item for pair in zip(names, parts, strict=True) for item in pair)


def register(number: int) -> Pattern:
    return _REGISTER, number


def owner(number: int) -> Pattern:
    """Only for results: the view in a register, as the owner of the output that it shows."""
    return _OWNER, number


def scalar(number: int) -> Pattern:
    """Only for results: the first element of the array in a register."""
    return _SCALAR, number
