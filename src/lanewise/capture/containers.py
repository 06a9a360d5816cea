"""The methods of the function's own lists, dicts and sets. One may reach other code while its method is running."""

from collections.abc import Iterable, Mapping
from typing import Any

from lanewise.array.registry import Method
from lanewise.array.stand_in import Private
from lanewise.capture import keys, sets
from lanewise.capture.iteration import OverContainer, unrolled
from lanewise.capture.operands import snapshot
from lanewise.capture.values import LazyIterable
from lanewise.capture.world import Outside, World
from lanewise.tape import ABSENT

VIEWS = ("keys", "values", "items")
_ON_AN_ELEMENT = ("add", "discard", "remove", "pop", "clear", "__contains__")
_ON_A_KEY = ("__setitem__", "get", "pop", "setdefault")


def call_method(
    world: World, method: Method, owner: Any, args: tuple[object, ...], kwargs: Mapping[str, object]
) -> object:
    kind, name = owner.__class__, method.name
    if kind is dict and name in VIEWS:
        return LazyIterable(world, method, owner)
    if kind is dict and not kwargs and (result := _with_symbols(world, name, owner, args)) is not ABSENT:
        return world.boundary.current(result)
    if name != "append":
        keys.close_within(world, (owner, args, kwargs))
    if name.startswith("__") and name not in ("__getitem__", "__setitem__", "__contains__", "__len__"):
        return world.unknown(method, (owner, *args), kwargs)
    if kind is set and not kwargs and not (name == "update" and len(args) == 1 and isinstance(args[0], Private)):
        return _of_set(world, method, owner, args)
    if isinstance(owner, Outside):
        return world.unknown(method, (owner, *args), kwargs)
    if kind is list and name == "sort":
        _sort(world, owner, args, kwargs)
    elif name in ("extend", "update") and len(args) == 1:
        _extend(world, method, owner, args[0], kwargs)
    else:
        return world.boundary.current(method(owner, *world.boundary.settled_all(args), **kwargs))
    return None


def _with_symbols(world: World, name: str, owner: dict[object, object], args: tuple[Any, ...]) -> object:
    """Calls a method of a dict that is open, or may become so. Gives `ABSENT` for any other call."""
    if not args:
        if keys.is_open(world, owner) and name in ("copy", "clear", "popitem"):
            return keys.copy(world, owner) if name == "copy" else Method(name)(owner)
    elif name == "update":
        if len(args) == 1 and type(args[0]) is dict and (keys.is_open(world, owner) or keys.is_open(world, args[0])):
            keys.update(world, owner, args[0])
            return None
    elif len(args) <= 2 and name in _ON_A_KEY and keys.concerns(world, owner, key := args[0]):
        if name == "__setitem__":
            if len(args) == 1:
                return ABSENT
            keys.put(world, owner, *args)
            return None
        if (item := (keys.remove if name == "pop" else keys.get)(world, owner, key)) is not ABSENT:
            return item
        if name == "pop" and len(args) == 1:
            raise KeyError(key)
        if name == "setdefault":
            keys.put(world, owner, key, (*args, None)[1])
        return (*args, None)[1]
    return ABSENT


def _sort(world: World, owner: list[object], args: tuple[object, ...], kwargs: Mapping[str, object]) -> None:
    """`list.sort`, whose key function may give the list to other code."""
    try:
        Method("sort")(owner, *args, **kwargs)
    finally:
        if (real := world.boundary.current(owner)) is not owner:  # a list is empty while it is sorted
            world.effect(_end_sort, real, tuple(owner))


def _end_sort(real: list[object], items: tuple[object, ...]) -> None:
    was_changed = bool(real)
    real[:] = items
    if was_changed:
        raise ValueError("list modified during sort")


def _extend(world: World, method: Method, owner: object, source: object, kwargs: Mapping[str, object]) -> None:
    """`list.extend`, `dict.update` or `set.update`."""
    items: Iterable[Any] | None
    if type(owner) is dict and hasattr(source.__class__, "keys"):
        if isinstance(source, Outside) and source._kind is dict:
            items = snapshot(world, source, may_be_open=True)
        else:
            items = source if type(source) is dict else None
    else:
        items = unrolled(world, source)
    if items is None:
        world.unknown(method, (owner, source), kwargs)
    elif type(items) is dict and type(owner) is dict:
        keys.update(world, keys.update(world, owner, items), kwargs)
    elif isinstance(items, OverContainer) and source is not items and type(owner) is not set:
        method(owner, source if source is owner else items, **kwargs)
    else:  # to draw an item may run any code
        for item in items:
            world.call(method, owner, (item,))
        world.call(method, owner, (), **kwargs)


def _of_set(world: World, method: Method, owner: set[object], args: tuple[object, ...]) -> object:
    name = method.name
    if name not in _ON_AN_ELEMENT:
        operands = tuple([None if isinstance(each, Private) else for_set(world, each) for each in args])
        if any(each is None for each in operands):
            return world.unknown(method, (owner, *args), {})
        args = operands
    if (current := world.boundary.current(owner)) is not owner:  # to draw the items has run other code
        return world.call(method, current, *args)
    changes = name.endswith("update") or (name in _ON_AN_ELEMENT and name != "__contains__")
    return world.boundary.current(sets.apply(world, method, owner, *args, changes=changes))


def for_set(world: World, source: object) -> object | None:
    """Something that fills a set in the same order as the iterable would, or None if Python must do that."""
    keys.close_within(world, [source])
    source = world.boundary.current(source)
    if type(source) in (set, frozenset, dict, range, str) or sets.is_private(world, source):
        return source
    if issubclass(source.__class__, set | frozenset) or (items := unrolled(world, source)) is None:
        return None
    return dict.fromkeys(items) if source.__class__ is dict else tuple(items)
