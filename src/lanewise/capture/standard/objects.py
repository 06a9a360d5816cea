"""`type`, `isinstance`, `getattr` and the other functions on any object."""

import abc
import copy
import functools
from collections.abc import Callable
from types import MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from lanewise.array.dispatch import is_inert
from lanewise.array.lazy import LazyArray
from lanewise.array.new_classes import is_unguarded
from lanewise.array.operands import leaves
from lanewise.array.stand_in import Private, StandIn
from lanewise.capture import attributes, keys, sets
from lanewise.capture.extensions import Postponed
from lanewise.capture.standard.registry import handles
from lanewise.capture.values import Callee, Partial, Super, is_placeholder
from lanewise.capture.world import Outside, World
from lanewise.tape import ABSENT


@handles(type)
def _type(world: World, value: object, *others: object) -> object:
    if others:
        return NotImplemented
    if isinstance(value, Postponed):
        return value.__class__
    if isinstance(value, Outside) and is_unguarded(value):
        return world.read(value._origin.then(".__class__"), type, value)
    value = world.outside(value) if isinstance(value, Private) else value
    return value.__class__ if isinstance(value, StandIn) else type(value)


@handles(isinstance)
def _isinstance(world: World, value: object, kinds: Any) -> object:
    classes = (each for part in leaves(kinds) for each in getattr(part, "__args__", [part]))
    are_plain = is_inert(kinds) and all(type(each) in (type, abc.ABCMeta) or each is np.dtype for each in classes)
    kind: Any = _type(world, value)
    if is_unguarded(value) or not are_plain:
        return world.unknown(isinstance, (value, kinds), {})
    if isinstance(value, Outside) and world.member(kind, "__class__") is not vars(object)["__class__"]:
        return world.unknown(isinstance, (value, kinds), {})
    return issubclass(kind, kinds)


@handles(issubclass)
def _issubclass(world: World, kind: Any, kinds: Any) -> object:
    if any(isinstance(each, StandIn) for each in leaves((kind, kinds))):
        return NotImplemented
    return issubclass(kind, kinds)


@handles(callable)
def _callable(world: World, value: object) -> bool:
    if is_unguarded(value):
        return bool(world.unknown(callable, (value,), {}))
    if isinstance(value, StandIn):
        return world.member(value.__class__, "__call__") is not ABSENT
    return isinstance(value, Callee) if isinstance(value, Private) else callable(value)


@handles(getattr)
def _getattr(world: World, holder: object, name: object, default: object = ABSENT) -> object:
    if not isinstance(name, str):
        return NotImplemented
    try:
        return world.attribute(holder, world.trace.known(name))
    except AttributeError:
        if default is ABSENT:
            raise
        return default


@handles(hasattr)
def _hasattr(world: World, holder: object, name: object) -> object:
    if isinstance(holder, LazyArray) and holder.__class__ is not np.memmap and type(name) is str:
        return hasattr(holder.__class__, name)
    found = _getattr(world, holder, name, _MISSING)
    return found if found is NotImplemented else found is not _MISSING


_MISSING = object()


@handles(setattr, delattr)
def _setattr(world: World, holder: object, name: object, *value: object) -> object:
    if not isinstance(name, str):
        return NotImplemented
    attributes.put(world, holder, world.trace.known(name), *value)
    return None


@handles(object.__setattr__)
def _set_plainly(world: World, holder: object, name: object, value: object) -> object:
    """`object.__setattr__`, with which a frozen dataclass sets its fields."""
    if not isinstance(holder, Outside) or type(name) is not str or issubclass(holder._kind, type | ModuleType):
        return NotImplemented
    member = world.member(holder._kind, name)
    if type(member) is not MemberDescriptorType and hasattr(member.__class__, "__set__"):
        return NotImplemented
    world.store(object.__setattr__, holder, name, value)
    return None


@handles(super)
def _super(world: World, kind: object, owner: object) -> object:
    is_class = issubclass(type(owner), type)
    is_usual = issubclass(type(kind), type) and issubclass(owner if is_class else owner.__class__, kind)  # type: ignore[arg-type]
    return Super(kind, owner) if is_usual else NotImplemented  # type: ignore[arg-type]


@handles(functools.partial)
def _partial(world: World, function: object, /, *args: object, **kwargs: object) -> object:
    is_valid = _callable(world, function) and not any(map(is_placeholder, (*args[-1:], *kwargs.values())))
    return Partial(world, function, args, kwargs) if is_valid else NotImplemented


@handles(slice)
def _slice(world: World, *bounds: object) -> slice:
    return slice(*bounds)


@handles(copy.copy, copy.deepcopy, with_function=True)
def _copy(function: Callable[[object], object], world: World, value: object) -> object:
    if function is copy.copy and (type(value) is set or sets.is_private(world, value)):
        return sets.apply(world, set.copy, value)
    if function is copy.copy and type(value) is dict:
        return keys.copy(world, value)
    if isinstance(value, LazyArray) or (function is copy.copy and type(value) in (list, tuple)):
        return function(value)
    return NotImplemented
