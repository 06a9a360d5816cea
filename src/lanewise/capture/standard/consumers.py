"""The functions that use up an iterable."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping

from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves
from lanewise.array.stand_in import Private, StandIn, Symbol, type_of
from lanewise.array.stepping import Manner
from lanewise.capture import keys, sets
from lanewise.capture.containers import for_set
from lanewise.capture.iteration import unrolled
from lanewise.capture.operands import is_changing_series, snapshot
from lanewise.capture.standard.registry import handles
from lanewise.capture.values import Callee
from lanewise.capture.world import Outside, World

_LONGEST_COLLECTED = 4096
"""The longest range or string that is made into a container of the function's own."""


@handles(set)
def _set(world: World, iterable: object = ()) -> object:
    is_long = type(iterable) is range and len(iterable) > _LONGEST_COLLECTED
    source = None if is_long else for_set(world, iterable)
    return world.unknown(set, (iterable,), {}) if source is None else sets.apply(world, set, source)


@handles(list, tuple, with_function=True)
def _collect(kind: Callable[[Iterable[object]], object], world: World, iterable: object = ()) -> object:
    if (type(iterable) is range or type(iterable) is str) and len(iterable) <= _LONGEST_COLLECTED:
        return kind(iterable)
    if kind is tuple and type(iterable) is tuple:
        return iterable
    items = unrolled(world, iterable)
    return world.unknown(kind, (iterable,), {}) if items is None else kind(items)


@handles(dict)
def _dict(world: World, source: object = (), /, **kwargs: object) -> object:
    if isinstance(source, Outside) and issubclass(source._kind, Mapping):
        items = snapshot(world, source, may_be_open=True) if source._kind is dict else None
    else:
        items = source if type(source) is dict else unrolled(world, source)
    if items is None:
        return world.unknown(dict, (source,), kwargs)
    if type(items) is dict:
        return keys.update(world, keys.copy(world, items), kwargs)
    made, pairs = dict[object, object](), iter(items)
    for count, pair in enumerate(pairs):
        if type(pair) is not tuple or len(pair) != 2:
            keys.close_within(world, [made])
            last = list(made.items())[-1:]  # again for each earlier pair, so that an error has the right position
            made.update(itertools.chain(last * count, [pair], pairs))
            break
        keys.store(world, made, *pair)
    return keys.update(world, made, kwargs)


@handles(any, all, with_function=True)
def _any(function: Callable[[Iterable[object]], bool], world: World, iterable: object) -> object:
    items = None if isinstance(iterable, LazyArray) else unrolled(world, iterable)
    return NotImplemented if items is None else function(items)


@handles(sum)
def _sum(world: World, iterable: object, /, start: object = 0) -> object:
    if type_of(start) in (int, float) and is_changing_series(world, iterable):
        return world.trace.step(sum, (iterable, start), {}, Manner.PURE)
    if isinstance(start, str | bytes) or (items := unrolled(world, iterable)) is None:
        return NotImplemented
    total, numbers = start, list[object]()
    for item in items:
        if {total.__class__, item.__class__} <= {bool, int, float, complex}:
            numbers.append(item)  # Python's own sum of floats is compensated
        else:
            total = world.operate("add", world.trace.call(sum, numbers, total) if numbers else total, item)
            numbers = []
    return world.trace.call(sum, numbers, total) if numbers else total


@handles(min, max, sorted, with_function=True)
def _ordered(function: Callable[..., object], world: World, *args: object, **kwargs: object) -> object:
    if function is not sorted and len(args) == 1 and not kwargs and is_changing_series(world, args[0]):
        return world.trace.step(function, args, {}, Manner.PURE)
    if function is not sorted and "key" in kwargs and len(args) == 1 and isinstance(args[0], Private):
        return world.unknown(function, args, kwargs)  # the key and the iterator take turns
    has_iterable = len(args) == 1 and not isinstance(args[0], LazyArray | Symbol)
    if has_iterable and (items := unrolled(world, args[0])) is not None:
        args = (list(items),)
    values = list(leaves(args))
    is_known = not any(isinstance(each, StandIn | Private) for each in values)
    if is_known and isinstance(kwargs.get("key"), Callee):
        return function(*args, **kwargs)
    if not is_known and any(map(_holds_mutable, args[0] if len(args) == 1 and type(args[0]) is list else args)):
        return world.unknown(function, args, kwargs)  # it gives back the items themselves, so copies will not do
    return world.trace.call(function, *args, **kwargs)


def _holds_mutable(value: object) -> bool:
    return any(map(_holds_mutable, value)) if type(value) is tuple else type(value) in (list, dict, set)


@handles(functools.reduce)
def _reduce(world: World, function: object, iterable: object, *initial: object) -> object:
    if (items := unrolled(world, iterable)) is None:
        return NotImplemented
    return functools.reduce(functools.partial(world.call, function), items, *initial)
