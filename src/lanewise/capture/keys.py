"""Symbols as keys of the function's own dicts.

To hash a symbol fixes its value, which costs a trace for each new key. A dict needs less: which of its keys, if any,
the symbol equals. Such a dict is *open*, and the functions here search it. Before anything else may, it is closed: its
symbols are fixed after all.
"""

import contextlib
import copy as copying
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from lanewise.array.dispatch import Dispatch
from lanewise.array.registry import Method
from lanewise.array.stand_in import Symbol
from lanewise.capture.values import LazyIterable
from lanewise.capture.world import World
from lanewise.tape import ABSENT

_MOST_KEYS = 64
_NEW, _COLLIDING = -1, -2
_NOT_SEARCHING = frozenset(map(id, (len, list, tuple, iter, reversed, enumerate, zip, type, print, dict, copying.copy)))
"""The functions that look for no key in a dict, or do so only through this module."""


def get(world: World, holder: dict[object, object], key: object) -> object:
    """The item under a key that `concerns` this module, or `ABSENT`."""
    key, is_new = _found(world, holder, key)
    with _unguarded(world, holder):
        return ABSENT if is_new else holder.get(key, ABSENT)


def put(world: World, holder: dict[object, object], key: object, value: object) -> None:
    """Sets the item under a key that `concerns` this module. A new symbol opens the dict."""
    key, is_new = _found(world, holder, key)
    if is_new and type(key) is Symbol:
        if id(holder) not in world.boundary.open_dicts:
            _refill(holder, list(holder.items()))  # with no gaps, an iterator keeps its place when the dict is closed
            world.boundary.open_dicts[id(holder)] = holder
        world.boundary.open_keys.append(key)
    with _unguarded(world, holder):
        holder[key] = value


def remove(world: World, holder: dict[object, object], key: object) -> object:
    """Deletes the item under a key that `concerns` this module, and gives it, or `ABSENT`."""
    key, is_new = _found(world, holder, key)
    with _unguarded(world, holder):
        item = ABSENT if is_new else holder.pop(key, ABSENT)
        if item is not ABSENT and is_open(world, holder):
            _refill(holder, list(holder.items()))
        return item


def store(world: World, holder: dict[object, object], key: object, value: object) -> None:
    """`holder[key] = value`, for any dict of the function's own."""
    if concerns(world, holder, key):
        put(world, holder, key, value)
    else:
        holder[key] = value


def update(world: World, holder: dict[object, object], source: Mapping[Any, object]) -> dict[object, object]:
    """`holder.update(source)`, for any dict of the function's own. Gives the holder."""
    if is_open(world, holder) or is_open(world, source):
        for key, value in list(source.items()):
            store(world, holder, key, value)
    else:
        holder.update(source)
    return holder


def copy(world: World, holder: dict[object, object]) -> dict[object, object]:
    if not is_open(world, holder):
        return holder.copy()
    with _unguarded(world, holder):
        duplicate = dict(list(holder.items()))
    return world.boundary.open_dicts.setdefault(id(duplicate), duplicate)


def are_equal(world: World, first: dict[object, object], second: dict[object, object]) -> bool:
    if len(first) != len(second):
        return False
    for key, item in list(first.items()):
        other = get(world, second, key) if concerns(world, second, key) else second.get(key, ABSENT)
        if other is ABSENT or not world.operate("eq", [item], [other]):
            return False
    return True


def is_open(world: World, value: object) -> bool:
    return id(value) in world.boundary.open_dicts


def may_search(function: object, args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    """Whether a call could look for a key in a dict that it is given."""
    goes_over_keys = function is sorted and len(args) == 1 and type(args[0]) is dict and not kwargs
    return id(function) not in _NOT_SEARCHING and not goes_over_keys


def concerns(world: World, holder: object, key: object) -> bool:
    """Whether `get` and `put` are needed. A graph and the body of a loop have no steps to search with."""
    if type(holder) is not dict or id(holder) in world.boundary.open_dicts:
        return type(holder) is dict
    return type(key) is Symbol and _is_plain(key) and type(world.trace) is Dispatch and world.trace.inner is None


def close_within(world: World, values: Iterable[object]) -> None:
    """Closes the dicts that an operation on these values could search."""
    pending, seen = list(values) if world.boundary.open_dicts else [], set[int]()
    while pending:
        value = world.boundary.current(pending.pop())
        if type(value) is LazyIterable and type(value.operand) is dict:
            pending += value.operand.values() if value.function == Method("values") else [value.operand]
        elif (type(value) is dict or type(value) is list or type(value) is tuple) and id(value) not in seen:
            seen.add(id(value))
            pending += value.values() if isinstance(value, dict) else value
            if (holder := world.boundary.open_dicts.pop(id(value), None)) is not None:
                _refill(holder, [(world.trace.known(key), item) for key, item in holder.items()])


def _found(world: World, holder: dict[object, object], key: object) -> tuple[object, bool]:
    """The dict's own key that equals this one, or else this one; and whether it is known to be new."""
    present = list(holder)
    is_closed = id(holder) not in world.boundary.open_dicts
    has_fixed_symbols = is_closed and Symbol in map(type, present)
    if len(present) < _MOST_KEYS and all(map(_is_plain, (key, *present))) and not has_fixed_symbols:
        position = world.tape.equal(world.tape.call(_position, *world.trace.reals([key, *present], shares=False)))
        if position != _COLLIDING:
            return (key, True) if position == _NEW else (present[position], False)
    close_within(world, [holder])
    return world.trace.known(key) if type(key) is Symbol else key, False


def _is_plain(key: object) -> bool:
    return (key._kind if type(key) is Symbol else type(key)) in (int, str)


def _position(key: object, *present: object) -> int:
    """Which of the keys that are present equals this one. It is `_COLLIDING` if another has the same hash."""
    alike = [position for position, each in enumerate(present) if hash(each) == hash(key)]
    return _NEW if not alike else alike[0] if len(alike) == 1 and present[alike[0]] == key else _COLLIDING


def _refill(holder: dict[object, object], items: list[tuple[object, object]]) -> None:
    holder.clear()
    holder.update(items)


@contextlib.contextmanager
def _unguarded(world: World, holder: dict[object, object]) -> Iterator[None]:
    """Lets an open dict hash its symbols without fixing their values."""
    world.trace.hashes_unguarded = id(holder) in world.boundary.open_dicts
    try:
        yield
    finally:
        world.trace.hashes_unguarded = False
