"""Calls of compiled methods: those of arrays, numbers, strings, containers and random generators."""

import collections
import operator
import random
from collections.abc import Callable, Mapping

import numpy as np

from lanewise.array.dispatch import Manner, is_inert
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves
from lanewise.array.registry import Method
from lanewise.array.stand_in import Held, Symbol
from lanewise.array.storage import Access
from lanewise.capture import containers, keys, operators, sets
from lanewise.capture.items import PLAIN_CONTAINERS, is_plain_key, why_not_fused
from lanewise.capture.iteration import unrolled
from lanewise.capture.operands import for_call, for_numpy
from lanewise.capture.standard import HANDLERS
from lanewise.capture.world import Outside, World
from lanewise.tape import ABSENT

_CHANGING = (
    "append", "appendleft", "insert", "clear", "pop", "popleft", "popitem", "reverse", "rotate", "setdefault",
    "add", "discard", "move_to_end",
)  # fmt: skip
"""The methods that change a built-in container and run no other code."""
_NOT_LOWERED = ("setflags", "__array_namespace__")


def call_method(
    world: World, method: Method, owner: object, args: tuple[object, ...], kwargs: Mapping[str, object]
) -> object:
    name = method.name
    if not isinstance(owner, Outside) and type(owner) not in (list, dict, set, tuple):
        keys.close_within(world, (owner, args, kwargs))
    if isinstance(owner, LazyArray | Symbol):
        world.trace.memory.device.check_attribute(owner, name, args, kwargs)
    if isinstance(owner, LazyArray) and name in _NOT_LOWERED:
        return getattr(owner, name)(*args, **kwargs)
    if isinstance(owner, LazyArray) and (handler := HANDLERS.get(id(vars(operator).get(name)))) and not kwargs:
        return handler(world, owner, *args)
    if type(owner) is LazyArray and name == "resize":
        _resize(world, owner, args, kwargs)
        return None
    if issubclass(owner.__class__, str | bytes) and not isinstance(owner, Outside):
        if name == "join" and len(args) == 1 and (items := unrolled(world, args[0])) is not None:
            args = (list(items),)
        return operators.text(world, method, owner, *args, **kwargs)
    if isinstance(owner, LazyArray | Symbol):
        if name.startswith("__") or (owner.__class__ is np.memmap and name == "flush"):
            return world.unknown(method, (owner, *args), kwargs)
        args, kwargs = for_call(world, method, (owner, *args), kwargs)
        return world.trace.call(method, *args, **kwargs)
    if type(owner) in (list, dict, set, tuple) or sets.is_private(world, owner):
        return containers.call_method(world, method, owner, args, kwargs)
    if isinstance(owner, Outside):
        return _of_outside(world, method, owner, args, kwargs)
    return world.trace.call(method, owner, *for_numpy(world, args), **kwargs)


def _resize(world: World, array: LazyArray, args: tuple[object, ...], kwargs: Mapping[str, object]) -> None:
    """`array.resize`. NumPy would count our references to the array, so one that only we know is replaced by a copy."""
    if array._base is None and array._storage.access is not Access.SHARED:
        copy = world.trace.call(Method("copy"), array, "A")
        world.unknown(Method("resize"), (copy, *args), {**kwargs, "refcheck": False})
        copy = world.boundary.refreshed(copy)
        assert copy._real is not None
        world.boundary.rebind(array, copy._real, copy._layout)
    else:
        world.unknown(Method("resize"), (array, *args), kwargs)


def _of_outside(
    world: World, method: Method, owner: Outside, args: tuple[object, ...], kwargs: Mapping[str, object]
) -> object:
    name, kind = method.name, owner._kind
    if kind in PLAIN_CONTAINERS and not kwargs:
        is_keyed = issubclass(kind, dict | set) and bool(args)
        if not is_keyed or is_plain_key(args[0]):
            if name in containers.VIEWS or (name == "copy" and kind is not collections.OrderedDict):
                return world.read(owner._origin, getattr(kind, name), owner, *args)
            if name == "get" and len(args) in (1, 2):
                origin = owner._origin.then(f"[{args[0]!r}]" if type(args[0]) is str else "[...]")
                found = world.read(origin, dict.get, owner, args[0], ABSENT)
                return (*args, None)[1] if found is ABSENT else found
            if name in _CHANGING:
                if kind is dict:  # it may be a namespace
                    world.forget_code()
                return world.effect(getattr(kind, name), owner, *args)
    if kind.__module__.startswith("numpy.random") or kind is random.Random:
        return _draw(world, getattr(kind, name), owner, args, kwargs)
    return world.unknown(method, (owner, *args), kwargs, why_not_fused((owner,)))


def _draw(
    world: World,
    function: Callable[..., object],
    generator: Held,
    args: tuple[object, ...],
    kwargs: Mapping[str, object],
) -> object:
    """Calls a random generator's method, which touches no array but those that it is given."""
    is_shuffle = function.__name__ == "shuffle" and not any(isinstance(each, LazyArray) for each in args)
    if is_shuffle or not all(map(is_inert, leaves((args, kwargs)))):
        return world.unknown(function, (generator, *args), kwargs)
    result = world.trace.step(function, (generator, *args), kwargs, Manner.DRAW)
    world.trace.end_operation()
    return result
