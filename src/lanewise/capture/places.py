"""The targets of assignments: attributes, items, and what an augmented assignment such as `+=` works on."""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lanewise.array.lazy import LazyArray
from lanewise.capture import attributes
from lanewise.capture.items import is_plain_key
from lanewise.capture.world import Outside, World
from lanewise.runtime._native import own_attribute, update
from lanewise.tape import ABSENT


class Attributes(NamedTuple):
    """An object's attributes as items, so that instrumented code can keep them as targets of `=` and `del`."""

    world: World
    holder: object

    def __setitem__(self, name: str, value: object) -> None:
        attributes.put(self.world, self.holder, name, value)

    def __delitem__(self, name: str) -> None:
        attributes.put(self.world, self.holder, name)


class Items:
    """Passes subscripts of a value on to the world."""

    __slots__ = ("_holder", "_world")

    def __init__(self, world: World, holder: object) -> None:
        self._world, self._holder = world, holder

    def __getitem__(self, key: object) -> object:
        return self._world.operate("getitem", self._holder, key)

    def __setitem__(self, key: object, value: object) -> None:
        self._world.operate("setitem", self._holder, key, value)

    def __delitem__(self, key: object) -> None:
        self._world.operate("delitem", self._holder, key)


class SharedPlace(NamedTuple):
    """A place that other code can see, and whose reads and writes run no other code."""

    get: Callable[[Any, Any], object]
    set: Callable[[Any, Any, Any], None]
    holder: object
    key: object
    is_filled: Callable[[], bool] = lambda: True
    """Whether the value that was read came from this very place, and not from the holder's class."""


class Place:
    """The target of an augmented assignment, once its old value has been read."""

    def __init__(self, world: World, value: object, put: Callable[[object], None], slot: SharedPlace | None) -> None:
        self._world, self._value, self._put, self._slot = world, value, put, slot
        self._changes = world.effects, world.boundary.era

    def augment(self, name: str, operand: object) -> None:
        """Applies the in-place operator and stores the result, unless that is the array which is there already."""
        world, slot, old = self._world, self._slot, self._value
        self._value = None
        is_as_read = slot is not None and self._changes == (world.effects, world.boundary.era)
        if slot is not None and is_as_read and _is_number(old) and _is_number(operand) and world.dry_run is None:
            # One step, so that no count is lost to another thread.
            world.effect(update, slot.get, slot.set, getattr(operator, f"i{name}"), slot.holder, slot.key, operand)
            return
        new = world.operate(f"i{name}", old, operand)
        if not (slot is not None and is_as_read and new is old and isinstance(new, LazyArray) and slot.is_filled()):
            del old
            self._put(new)


def _is_number(value: object) -> bool:
    is_known_scalar = isinstance(value, np.number) and not isinstance(value, LazyArray)
    return value.__class__ in (int, float, complex) or is_known_scalar


def of_attribute(world: World, holder: object, name: str) -> Place:
    value, slot = world.attribute(holder, name), None
    if attributes.is_plain_store(world, holder, name) and world.member(holder.__class__, "__getattr__") is ABSENT:
        member = world.member(holder.__class__, name)
        if not hasattr(member.__class__, "__get__") or hasattr(member.__class__, "__set__"):
            slot = SharedPlace(getattr, setattr, holder, name, functools.partial(_is_own, world, holder, name, member))
    return Place(world, value, functools.partial(attributes.put, world, holder, name), slot)


def _is_own(world: World, holder: object, name: str, member: object) -> bool:
    """Whether the attribute is the instance's, and not its class's."""
    if not isinstance(holder, Outside):
        return False
    if member is ABSENT or hasattr(member.__class__, "__set__"):
        return True
    return world.tape.ask(operator.is_not, world.tape.call(own_attribute, holder._register, name), ABSENT)


class ItemPlaces(NamedTuple):
    """Gives the `Place` of a subscript."""

    world: World
    holder: object

    def __getitem__(self, key: object) -> Place:  # type: ignore[override]
        world, holder = self.world, self.holder
        is_plain = isinstance(holder, Outside) and holder._kind in (list, dict) and is_plain_key(key)
        is_shared = is_plain and type(key) is not slice
        slot = SharedPlace(operator.getitem, operator.setitem, holder, key) if is_shared else None
        put = functools.partial(world.operate, "setitem", holder, key)
        return Place(world, world.operate("getitem", holder, key), put, slot)
