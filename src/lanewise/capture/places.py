"""The targets of assignments: attributes and items, and what `+=` and its kin work on."""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lanewise.array.lazy import LazyArray
from lanewise.capture import attributes, operators
from lanewise.capture.world import Outside, World
from lanewise.runtime._native import own_attribute, update
from lanewise.tape import ABSENT


class Attributes(NamedTuple):
    world: World
    holder: object

    def __setitem__(self, name: str, value: object) -> None:
        attributes.put(self.world, self.holder, name, value)

    def __delitem__(self, name: str) -> None:
        attributes.put(self.world, self.holder, name)


class Items:
    __slots__ = ("_holder", "_world")

    def __init__(self, world: World, holder: object) -> None:
        self._world, self._holder = world, holder

    def __getitem__(self, key: object) -> object:
        return self._world.operate("getitem", self._holder, key)

    def __setitem__(self, key: object, value: object) -> None:
        self._world.operate("setitem", self._holder, key, value)

    def __delitem__(self, key: object) -> None:
        self._world.operate("delitem", self._holder, key)


class Slot(NamedTuple):
    """A place that other code can see, and that only holds a value."""

    get: Callable[[Any, Any], object]
    set: Callable[[Any, Any, Any], None]
    holder: object
    key: object
    is_filled: Callable[[], bool] = lambda: True
    """Whether the value that was read came from this very place, and not from the holder's class."""


class Place:
    def __init__(self, world: World, value: object, put: Callable[[object], None], slot: Slot | None) -> None:
        self._world, self._value, self._put, self._slot = world, value, put, slot
        self._changes = world.effects, world.boundary.era

    def augment(self, name: str, operand: object) -> None:
        world, slot, old = self._world, self._slot, self._value
        self._value = None
        is_as_read = slot is not None and self._changes == (world.effects, world.boundary.era)
        if slot is not None and is_as_read and _is_number(old) and _is_number(operand) and world.rehearsal is None:
            # One step, so that no count is lost to another thread.
            world.effect(update, slot.get, slot.set, getattr(operator, f"i{name}"), slot.holder, slot.key, operand)
            return
        new = world.operate(f"i{name}", old, operand)
        if not (slot is not None and is_as_read and new is old and isinstance(new, LazyArray) and slot.is_filled()):
            del old
            self._put(new)


def _is_number(value: object) -> bool:
    return value.__class__ in (int, float, complex) or (
        isinstance(value, np.number) and not isinstance(value, LazyArray)
    )


def of_attribute(world: World, holder: object, name: str) -> Place:
    value, slot = world.attribute(holder, name), None
    if attributes.is_plain_store(world, holder, name) and world.member(holder.__class__, "__getattr__") is ABSENT:
        member = world.member(holder.__class__, name)
        if not hasattr(member.__class__, "__get__") or hasattr(member.__class__, "__set__"):
            slot = Slot(getattr, setattr, holder, name, functools.partial(_is_own, world, holder, name, member))
    return Place(world, value, functools.partial(attributes.put, world, holder, name), slot)


def _is_own(world: World, holder: object, name: str, member: object) -> bool:
    if not isinstance(holder, Outside):
        return False
    if member is ABSENT or hasattr(member.__class__, "__set__"):
        return True
    return world.tape.ask(operator.is_not, world.tape.call(own_attribute, holder._register, name), ABSENT)


class ItemPlaces(NamedTuple):
    world: World
    holder: object

    def __getitem__(self, key: object) -> Place:  # type: ignore[override]
        world, holder = self.world, self.holder
        is_plain = isinstance(holder, Outside) and holder._kind in (list, dict) and operators.is_plain_key(key)
        slot = Slot(operator.getitem, operator.setitem, holder, key) if is_plain and type(key) is not slice else None
        return Place(
            world, world.operate("getitem", holder, key), functools.partial(world.operate, "setitem", holder, key), slot
        )
