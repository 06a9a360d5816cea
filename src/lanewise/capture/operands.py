"""Brings containers and dtypes from outside into the form in which NumPy's lowerings take them."""

import collections
import operator
from collections.abc import Callable, Collection, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.array.callees import arguments_from_out, may_write
from lanewise.array.incoming import LONGEST_TUPLE
from lanewise.array.lazy import LazyArray
from lanewise.array.list_parameters import Reading, reading_of, target_of
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import Method
from lanewise.array.stand_in import Symbol
from lanewise.capture import keys
from lanewise.capture.world import Outside, World
from lanewise.ir import Array
from lanewise.ops import Operator

_MOST_AXES = 64
_NUMBERS = frozenset({bool, int, float, np.bool_, np.int32, np.int64, np.float32, np.float64})
_OBJECTS = (object, np.object_, "O", "object")
_KINDS = {Reading.INDICES: "i", Reading.POSITIONS: "i", Reading.FLAGS: "b"}
"""NumPy casts a list of another kind of number in a way of its own."""
_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray)


def snapshot(world: World, value: Outside, may_be_open: bool = False) -> Any:
    """Copies a list, tuple or dict from outside into one of the function's own. Gives None if it has too many items.

    Whether the length has changed before must not decide, or the bits would depend on earlier calls. If the copy
    `may_be_open`, keys that have changed stay symbols.
    """
    origin, tape = value._origin, world.tape
    length = tape.call(len, value._register)
    if (value._kind is dict or not world.trace.strict) and tape.ask(operator.gt, length, LONGEST_TUPLE):
        return None
    positions = range(world.trace.known(world.boundary.take(length, origin.then(".length"))))
    if value._kind is dict:
        copy: dict[object, object] = {}
        for key in [world.read(origin.then(".keys()"), _key_at, value, k) for k in positions]:
            key = key if may_be_open and type(key) is Symbol and key._kind in (int, str) else world.trace.known(key)
            keys.store(world, copy, key, world.operate("getitem", value, key))
        return copy
    items = [world.read(origin.then(f"[{k}]"), operator.getitem, value, k) for k in positions]
    return items if value._kind is list else tuple(items)


def is_changing_series(world: World, value: object) -> bool:
    """Whether it is a short list of numbers whose length changes. A step on it gives what the work on each would."""
    return (
        isinstance(value, Outside)
        and value._kind in (list, collections.deque)
        and not _hides_derivative(world, value)
        and type(world.read(value._origin.then(".length"), len, value)) is Symbol
        and world.tape.ask(_is_short_series, value._register)
    )


def _hides_derivative(world: World, value: Outside) -> bool:
    """Whether the container holds a value that is being differentiated."""
    return (follower := world.trace.memory.follower) is not None and follower.is_hidden_in(value)


def _is_short_series(items: Collection[object]) -> bool:
    return 0 < len(items) <= LONGEST_TUPLE and all(type(each) in _NUMBERS for each in items)


def _key_at(mapping: dict[object, object], position: int) -> object:
    return list(mapping)[position]


def for_numpy(world: World, value: object, reading: Reading = Reading.ARRAY, target: object = None) -> Any:
    """Replaces the containers and dtypes from outside in a value. A long list becomes the array that `reading` says.

    `target` is the array in which `Reading.VALUES` are stored.
    """
    if reading is Reading.VALUES and not isinstance(target, LazyArray):
        reading = Reading.LIST
    if reading is Reading.OPERANDS and not isinstance(value, Outside):
        reading = Reading.ARRAY
    return mapped(lambda leaf: _converted(world, leaf, reading, target), value)


def for_call(
    world: World, function: Callable[..., object], args: tuple[object, ...], kwargs: Mapping[str, object]
) -> tuple[tuple[object, ...], Mapping[str, object]]:
    """`for_numpy` for the arguments of a pure function. A container stays itself if the function could tell a copy."""
    options = [*args[1:], *kwargs.values()]
    if any(type(each) in (type, str, np.dtypes.ObjectDType) and each in _OBJECTS for each in options):
        return args, kwargs
    outputs = leaves([arguments_from_out(function, args), kwargs.get("out")])
    if any(isinstance(each, Outside) and each._kind is list for each in outputs):  # NumPy refuses to write to a list
        return args, kwargs
    is_dispatched = isinstance(function, np.ufunc | type(np.sum) | Method | Operator) and "dtype" not in kwargs
    takes_tables = is_dispatched or (function in _CONVERSIONS and not options)

    taken: dict[int | str, object] = {}
    for key, value in list[tuple[int | str, object]]([*enumerate(args), *kwargs.items()]):
        reading = reading_of(function, key, len(args), kwargs)
        if not takes_tables and reading is not Reading.FLAGS:
            reading = Reading.LIST
        if key == 0 and takes_tables and is_changing_series(world, value) and not may_write(function, args, kwargs):
            taken[key] = _table_for(world, value, reading, None, is_host=True)
        else:
            taken[key] = for_numpy(world, value, reading, target_of(taken))
    return tuple([taken[position] for position in range(len(args))]), {name: taken[name] for name in kwargs}


def _converted(world: World, value: object, reading: Reading, target: object) -> object:
    value = world.boundary.current(value)
    if not isinstance(value, Outside):
        return value
    kind, tape = value._kind, world.tape
    if issubclass(kind, np.dtype):
        if tape.ask(_is_plain_dtype, value._register):
            return np.dtype(tape.equal(tape.call(getattr, value._register, "str")))
        return tape.same(value._register)
    if kind is range:
        bounds = [world.attribute(value, name) for name in ("start", "stop", "step")]
        is_changing = Symbol in map(type, bounds) and reading not in (Reading.LIST, Reading.OPERANDS)
        shortest = LONGEST_TUPLE if reading is Reading.ARRAY else 0  # a short one may be a shape, or axes
        if is_changing and tape.ask(_is_longer, value._register, shortest):
            return _table_for(world, value, reading, target, is_host=True)
        return range(*world.trace.known(bounds))
    is_record = issubclass(kind, tuple) and world.member(kind, "__getitem__") is tuple.__getitem__
    if kind is not list and kind is not dict and not is_record:
        return value
    if kind is not dict and _is_one_table(world, value, reading):
        return _table_for(world, value, reading, target, is_host=not value._origin.is_derived)
    copy = snapshot(world, value)
    if copy is None or (kind is not dict and any(each.__class__ is dict for each in copy)):
        return value
    copy = for_numpy(world, copy, reading, target)
    return value if any(isinstance(each, Outside) and each._kind is not FunctionType for each in leaves(copy)) else copy


def _is_one_table(world: World, value: Outside, reading: Reading) -> bool:
    """Whether a list becomes one array. A single row does not: an assignment drops only an array's spare axis."""
    tape, items = world.tape, value._register
    return (
        reading is not Reading.OPERANDS
        and tape.ask(_is_long_table, items)
        and not (reading is Reading.VALUES and tape.ask(operator.eq, tape.call(len, items), 1))
        and not _hides_derivative(world, value)
    )


def _table_for(world: World, value: object, reading: Reading, target: object, is_host: bool) -> object:
    """The array that the callee would make of a sequence of numbers, or the sequence if the callee must see it."""
    assert isinstance(value, Outside)
    if reading is Reading.LIST:
        return value
    tape = world.tape
    if reading is Reading.VALUES:
        assert isinstance(target, LazyArray)
        array = tape.call(np.array, value._register, target.dtype)
    else:
        array = tape.call(_as_indices if reading is Reading.INDICES else np.array, value._register)
    if reading in _KINDS and not tape.ask(_is_of_kind, array, _KINDS[reading]):
        return value
    return world.boundary.take(array, value._origin._replace(operands=(), is_host=is_host, lengths=None))


def _as_indices(items: object) -> Array:
    array = np.array(items)
    return np.array(items, np.intp) if array.dtype.kind in "bu" else array


def _is_of_kind(array: Array, kind: str) -> bool:
    return bool(array.dtype.kind == kind)


def _is_plain_dtype(dtype: np.dtype[np.generic]) -> bool:
    return dtype.kind in "biufc" and dtype.metadata is None and dtype.names is None


def _is_longer(numbers: range, length: int) -> bool:
    return bool(numbers[length:])


def _is_long_table(items: Any) -> bool:
    """Whether it holds numbers, perhaps in rows, and too many to guard one by one."""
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
