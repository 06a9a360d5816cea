"""Indexing, item assignment and `in`, on arrays, on the function's own containers and on objects from outside."""

import collections
import operator
from collections.abc import Callable
from types import MappingProxyType
from typing import Any

import numpy as np

from lanewise.array.dispatch import is_inert
from lanewise.array.flags import Flags
from lanewise.array.flat import Flat
from lanewise.array.lazy import LazyArray
from lanewise.array.list_parameters import Reading
from lanewise.array.new_classes import is_unguarded
from lanewise.array.operands import leaves
from lanewise.array.registry import Method
from lanewise.array.stand_in import Held, Private, Symbol
from lanewise.capture import keys
from lanewise.capture.attributes import is_function
from lanewise.capture.iteration import unrolled
from lanewise.capture.operands import for_numpy
from lanewise.capture.values import LazyIterable
from lanewise.capture.world import INDEXED, Outside, World
from lanewise.tape import ABSENT

PLAIN_CONTAINERS = frozenset({list, tuple, dict, set, frozenset, range, collections.deque, collections.OrderedDict})
PLAIN_CONTAINERS |= {collections.defaultdict, type({}.keys()), type({}.values()), type({}.items())}
OWN_CONTAINERS = (list, tuple, dict, set)
_HASHING: tuple[type, ...] = (dict, set, frozenset, collections.OrderedDict, collections.defaultdict, type({}.keys()))


def why_not_fused(operands: tuple[object, ...]) -> str:
    """Why an operation on these objects is left to their own code, for `explain`."""
    if any(map(is_unguarded, operands)):
        return "its class is made in the call"
    kind = next(each._kind for each in operands if isinstance(each, Outside))
    return f"a `{kind.__name__}` has a meaning of its own"


def _by_method(world: World, function: Callable[..., object], holder: Outside, *operands: object) -> object:
    """Calls the holder's special method for this function of `operator`."""
    method = world.member(holder._kind, f"__{function.__name__}__")
    if is_function(method):
        return world.call(method, holder, *operands)
    return world.unknown(function, (holder, *operands), {}, why_not_fused((holder,)))


def is_plain_key(key: object) -> bool:
    """Whether the key can be hashed and compared without running any Python code."""
    return all(is_inert(each) and not isinstance(each, np.ndarray) for each in leaves(key))


def is_plain_container(world: World, holder: Outside, special: str) -> bool:
    """Whether the holder's special method of that name is that of a built-in container."""
    kind = holder._kind
    return kind in PLAIN_CONTAINERS or (
        issubclass(kind, tuple) and world.member(kind, special) is getattr(tuple, special, None)
    )


def get_item(world: World, holder: Any, key: object) -> Any:
    if isinstance(holder, LazyArray | Symbol):
        return world.trace.call(operator.getitem, holder, for_numpy(world, key, Reading.SUBSCRIPT))
    if isinstance(holder, Outside):
        origin = holder._origin.then(f"[{key!r}]" if type(key) in (int, str) else "[...]")
        is_plain = is_plain_container(world, holder, "__getitem__") or holder._kind is MappingProxyType
        is_read = is_plain and is_plain_key(key)
        if is_read and (holder._kind is not collections.defaultdict or contains(world, holder, key)):
            return world.read(origin, operator.getitem, holder, key)
        return _by_method(world, operator.getitem, holder, key)
    if any(holder is each for each in INDEXED):
        if holder is np.s_ or holder is np.index_exp:
            return holder[key]
        return world.trace.call(type(holder).__getitem__, holder, for_numpy(world, key))
    if keys.concerns(world, holder, key):
        if (item := keys.get(world, holder, key)) is ABSENT:
            raise KeyError(key)
        return world.boundary.current(item)
    if type(holder) in (*OWN_CONTAINERS, str, bytes, range):
        return world.boundary.current(holder[_own_key(world, key)])
    if type(holder) in (Flat, Flags) or isinstance(holder, np.dtype | np.generic):
        return holder[for_numpy(world, key, Reading.POSITIONS)]
    return world.unknown(operator.getitem, (holder, key), {})


def _own_key(world: World, key: object) -> object:
    """The key for one of the function's own containers, with its symbols fixed."""
    can_be_fixed = all(type(each) is Symbol or not isinstance(each, Held) for each in leaves(key))
    return world.trace.known(key) if can_be_fixed else key


def set_item(world: World, holder: Any, key: object, value: object) -> None:
    if type(holder) is Symbol and (isinstance(value, Outside) or type(value) in OWN_CONTAINERS):
        world.unknown(operator.setitem, (holder, key, value), {})  # an array of objects keeps the value itself
    elif isinstance(holder, LazyArray | Symbol):
        key, value = for_numpy(world, key, Reading.SUBSCRIPT), for_numpy(world, value, Reading.VALUES, holder)
        world.trace.call(operator.setitem, holder, key, value)
    elif type(holder) is Flat:
        holder[for_numpy(world, key, Reading.POSITIONS)] = for_numpy(world, value, Reading.VALUES, holder._array)
    elif type(holder) is Flags:
        holder[for_numpy(world, key)] = for_numpy(world, value)
    elif type(holder) is list and type(key) is slice and isinstance(value, Held | Private | LazyArray):
        if (items := unrolled(world, value)) is None:
            world.unknown(operator.setitem, (holder, key, value), {})
        else:  # to draw the items may give the list to other code
            world.operate("setitem", holder, key, tuple(items))
    elif keys.concerns(world, holder, key):
        keys.put(world, holder, key, value)
    elif type(holder) in OWN_CONTAINERS:
        holder[_own_key(world, key)] = value
    elif not isinstance(holder, Outside):
        world.unknown(operator.setitem, (holder, key, value), {})
    elif holder._kind in PLAIN_CONTAINERS and is_plain_key(key) and type(key) is not slice:
        world.store(operator.setitem, holder, key, value)
    else:
        _by_method(world, operator.setitem, holder, key, value)


def delete_item(world: World, holder: Any, key: object) -> None:
    if keys.concerns(world, holder, key):
        if keys.remove(world, holder, key) is ABSENT:
            raise KeyError(key)
    elif type(holder) in OWN_CONTAINERS:
        del holder[_own_key(world, key)]
    elif isinstance(holder, Outside) and holder._kind in PLAIN_CONTAINERS and is_plain_key(key):
        world.store(operator.delitem, holder, key)
    else:
        world.unknown(operator.delitem, (holder, key), {})


def contains(world: World, container: Any, item: object) -> bool:
    if type(container) is LazyIterable and container.function == Method("keys"):
        container = world.boundary.current(container.operand)
    if isinstance(container, Outside):
        if container._kind in _HASHING and is_plain_key(item):
            return bool(world.read(container._origin, operator.contains, container, item))
        return bool(_by_method(world, operator.contains, container, item))
    if keys.concerns(world, container, item):
        return keys.get(world, container, item) is not ABSENT
    keys.close_within(world, (container, item))
    if isinstance(container, LazyArray):
        return item in container
    if type(container) in (*OWN_CONTAINERS, str, bytes, range, frozenset) and not isinstance(item, Symbol):
        container, item = world.boundary.settled_all((container, item))
        return (for_numpy(world, item) if isinstance(item, np.dtype) else item) in container
    return bool(world.trace.call(operator.contains, container, item))
