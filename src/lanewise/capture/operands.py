"""Brings containers and dtypes from outside into the form in which NumPy's lowerings take them."""

import operator
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.array.incoming import LONGEST_TUPLE
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import Method
from lanewise.array.stand_in import Symbol
from lanewise.capture.world import Outside, World
from lanewise.ops import Operator

_MOST_AXES = 64
_OBJECTS = (object, np.object_, "O", "object")
_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray)


def snapshot(world: World, value: Outside) -> Any:
    """A list, tuple or dict of the function's own with the same items, or None if the length changes between calls."""
    origin = value._origin
    length = world.read(origin.then(".length"), len, value)
    if type(length) is Symbol:
        return None
    if value._kind is dict:
        keys = (
            [world.read(origin.then(".keys()"), _key_at, value, k) for k in range(length)]
            if length <= LONGEST_TUPLE
            else None
        )
        return None if keys is None else {key: world.operate("getitem", value, key) for key in world.trace.known(keys)}
    items = [world.read(origin.then(f"[{k}]"), operator.getitem, value, k) for k in range(length)]
    return items if value._kind is list else tuple(items)


def _key_at(mapping: dict[object, object], position: int) -> object:
    return list(mapping)[position]


def for_numpy(world: World, value: object, takes_tables: bool = True) -> Any:
    """If the callee `takes_tables`, an array would do for a long list of numbers."""
    return mapped(lambda leaf: _converted(world, leaf, takes_tables), value)


def for_call(world: World, function: object, args: Sequence[object], kwargs: Mapping[str, object]) -> Any:
    """The arguments of a pure function. A container stays itself where the function could tell it from a copy."""
    options = [*args[1:], *kwargs.values()]
    if any(type(each) in (type, str, np.dtypes.ObjectDType) and each in _OBJECTS for each in options):
        return args, kwargs
    is_dispatched = isinstance(function, np.ufunc | type(np.sum) | Method | Operator) and "dtype" not in kwargs
    return for_numpy(world, (args, kwargs), is_dispatched or (function in _CONVERSIONS and not options))


def _converted(world: World, value: object, takes_tables: bool) -> object:
    value = world.boundary.current(value)
    if not isinstance(value, Outside):
        return value
    kind, tape = value._kind, world.tape
    if issubclass(kind, np.dtype):
        is_plain = tape.ask(_is_plain_dtype, value._register)
        return (
            np.dtype(tape.equal(tape.call(getattr, value._register, "str"))) if is_plain else tape.same(value._register)
        )
    if kind is range:
        bounds = [world.attribute(value, name) for name in ("start", "stop", "step")]
        return value if Symbol in map(type, bounds) else range(*bounds)
    is_record = issubclass(kind, tuple) and world.member(kind, "__getitem__") is tuple.__getitem__
    if kind is not list and kind is not dict and not is_record:
        return value
    if kind is not dict and tape.ask(_is_long_table, value._register):
        if not takes_tables or type(world.read(value._origin.then(".length"), len, value)) is Symbol:
            return value
        origin = value._origin._replace(operands=(), is_host=not value._origin.is_derived, lengths=None)
        return world.boundary.take(tape.call(np.array, value._register), origin)
    copy = snapshot(world, value)
    if copy is None or (kind is not dict and any(each.__class__ is dict for each in copy)):
        return value
    copy = for_numpy(world, copy, takes_tables)
    return value if any(isinstance(each, Outside) and each._kind is not FunctionType for each in leaves(copy)) else copy


def _is_plain_dtype(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biufc" and dtype.metadata is None and dtype.names is None


def _is_long_table(items: Any) -> bool:
    """Of numbers, perhaps in rows, and too many to guard one by one."""
    count = 1
    for _ in range(_MOST_AXES):  # a list may hold itself
        if type(items) not in (list, tuple) or not items:
            break
        if type(items[0]) in (list, tuple) and any(
            type(row) is not type(items[0]) or len(row) != len(items[0]) for row in items
        ):
            return False
        count, items = count * len(items), items[0]
    return count > LONGEST_TUPLE and isinstance(items, int | float | np.number)
