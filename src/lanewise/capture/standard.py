"""The functions of Python's own that look at the structure of their arguments, and so must understand stand-ins.

Each gives `NotImplemented` to leave its call to the usual way.
"""

import abc
import collections
import copy
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from lanewise.array.dispatch import is_inert
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import holds_lazy, leaves
from lanewise.array.stand_in import Held, Private, StandIn, Symbol
from lanewise.capture import attributes, operators
from lanewise.capture.iteration import Arranged, Combined, Iteration, iterate, unrolled
from lanewise.capture.operands import snapshot
from lanewise.capture.values import Callee, Made, Partial, Super
from lanewise.capture.world import Outside, World
from lanewise.tape import ABSENT

Handler = TypeVar("Handler", bound=Callable[..., Any])

HANDLERS: dict[int, Callable[..., Any]] = {}
"""By the `id` of the function. Each takes the world, and then the call's own arguments."""

_MOST_COMBINATIONS = 4096


def handles(*functions: object, with_function: bool = False) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(
            {id(each): functools.partial(handler, each) if with_function else handler for each in functions}
        )
        return handler

    return register


# Types and attributes


@handles(type)
def _type(world: World, value: object, *others: object) -> object:
    if others:
        return NotImplemented
    value = world.outside(value) if isinstance(value, Private) else value
    return value.__class__ if isinstance(value, StandIn) else type(value)


@handles(isinstance)
def _isinstance(world: World, value: object, kinds: Any) -> object:
    classes = (
        [each for kind in leaves(kinds) for each in getattr(kind, "__args__", [kind])] if is_inert(kinds) else [None]
    )
    kind = _type(world, value)
    if not all(type(each) in (type, abc.ABCMeta) or each is np.dtype for each in classes):
        return world.unknown(isinstance, (value, kinds), {})
    if isinstance(value, Outside) and world.member(kind, "__class__") is not vars(object)["__class__"]:  # type: ignore[arg-type]
        return world.unknown(isinstance, (value, kinds), {})
    return issubclass(kind, kinds)  # type: ignore[arg-type]


@handles(issubclass)
def _issubclass(world: World, kind: Any, kinds: Any) -> object:
    return (
        NotImplemented if any(isinstance(each, StandIn) for each in leaves((kind, kinds))) else issubclass(kind, kinds)
    )


@handles(callable)
def _callable(world: World, value: object) -> bool:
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


@handles(super)
def _super(world: World, kind: object, owner: object) -> object:
    is_class = issubclass(type(owner), type)
    is_usual = issubclass(type(kind), type) and issubclass(owner if is_class else owner.__class__, kind)  # type: ignore[arg-type]
    return Super(kind, owner) if is_usual else NotImplemented  # type: ignore[arg-type]


@handles(functools.partial)
def _partial(world: World, function: object, /, *args: object, **kwargs: object) -> object:
    return Partial(world, function, args, kwargs) if _callable(world, function) else NotImplemented


@handles(slice)
def _slice(world: World, *bounds: object) -> slice:
    return slice(*bounds)


@handles(copy.copy, copy.deepcopy, with_function=True)
def _copy(function: Callable[[object], object], world: World, value: object) -> object:
    if isinstance(value, LazyArray) or (function is copy.copy and type(value) in (list, dict, set, tuple)):
        return function(value)
    return NotImplemented


# Operators by name


@handles(len)
def _len(world: World, value: Any) -> object:
    if isinstance(value, LazyArray):
        value = world.trace.current_form(value)
    if isinstance(value, LazyArray):
        return (
            world.trace.exposed(value.shape[0])
            if value.ndim
            else len(value.dtype.type() if isinstance(value, np.generic) else value)
        )
    if type(value) is Made and type(value.operand) is dict:
        return _len(world, world.boundary.current(value.operand))
    if isinstance(value, Outside):
        if operators.is_plain_container(world, value, "__len__"):
            return world.read(value._origin.then(".length"), len, value)
        method = world.member(value._kind, "__len__")
        return world.call(method, value) if attributes.is_function(method) else world.unknown(len, (value,), {})
    return len(value) if type(value) in (list, tuple, dict, set) else NotImplemented


@handles(bool)
def _bool(world: World, value: object = False) -> bool:
    return bool(value)


def _operator(name: str, world: World, *operands: object) -> object:
    return world.operate(name, *operands)


_NAMES = """add sub mul truediv floordiv mod pow matmul and or xor lshift rshift iadd isub imul itruediv ifloordiv
    imod ipow imatmul iand ior ixor ilshift irshift lt le gt ge eq ne neg pos abs invert getitem
    setitem delitem contains"""
HANDLERS.update({id(getattr(operator, f"__{name}__")): functools.partial(_operator, name) for name in _NAMES.split()})
HANDLERS.update({id(getattr(operator, name)): functools.partial(_operator, name) for name in ("truth", "is_")})
HANDLERS[id(abs)] = functools.partial(_operator, "abs")


@handles(operator.concat, operator.iconcat, operator.call, with_function=True)
def _on_the_operands_themselves(function: object, world: World, /, *args: object, **kwargs: object) -> object:
    return world.unknown(function, args, kwargs)


@handles(pow)
def _pow(world: World, base: object, exp: object) -> object:
    return world.operate("pow", base, exp)


@handles(divmod)
def _divmod(world: World, *operands: object) -> object:
    return world.trace.call(np.divmod, *operands) if holds_lazy(operands) else NotImplemented


@handles(str, repr, ascii, format, with_function=True)
def _text(function: object, world: World, *args: object, **kwargs: object) -> object:
    return operators.text(world, function, *args, **kwargs)


@handles(print)
def _print(world: World, *args: object, **kwargs: object) -> object:
    return (
        world.effect(print, *args, **kwargs) if all(map(is_inert, leaves(args))) else world.unknown(print, args, kwargs)
    )


# Iterators


@handles(iter, reversed, with_function=True)
def _iter(function: Any, world: World, value: object) -> Iteration:
    return iterate(world, value, function)


@handles(next)
def _next(world: World, iterator: object, *default: object) -> object:
    if isinstance(iterator, Iteration):
        return next(iterator, *default)
    if (
        type(iterator) is Made
        and (items := unrolled(world, iterator)) is not None
        and type(iterator.operand) is not dict
    ):
        return next(iter(items), *default)
    return NotImplemented


@handles(zip)
def _zip(world: World, *values: object, strict: object = False) -> Iteration:
    parts, is_strict = [iterate(world, value) for value in values], bool(strict)
    return Combined(world, zip(*parts, strict=is_strict), parts, lambda _: (_STRICT_ZIP if is_strict else zip, *parts))


_STRICT_ZIP = functools.partial(zip, strict=True)


@handles(enumerate)
def _enumerate(world: World, iterable: object, start: Any = 0) -> Iteration:
    part = iterate(world, iterable)
    numbered = ((start if not k else world.operate("add", start, k), item) for k, item in enumerate(part))
    return Combined(world, numbered, [part], lambda count: (_enumerate_from, part, start, count))


def _enumerate_from(items: Iterable[object], start: int, count: int) -> object:
    return enumerate(items, operator.index(start) + count)


@handles(map, filter, with_function=True)
def _map(function: Any, world: World, callee: object, *values: object) -> Iteration:
    parts = [iterate(world, value) for value in values]
    native = function(None if callee is None else functools.partial(world.call, callee), *parts)
    return Combined(world, native, parts, lambda _: (function, callee, *parts))


@handles(itertools.chain)
def _chain(world: World, *values: object) -> object:
    """It starts on each only when it gets there. No one can tell that of a list or of what is immutable."""
    if not all(
        each.__class__ in (list, tuple, range, str, np.ndarray) or isinstance(each, Iteration) for each in values
    ):
        return NotImplemented
    parts = [iterate(world, value) for value in values]
    return Combined(world, itertools.chain(*parts), parts, lambda _: (itertools.chain, *parts), outlasts=True)


@handles(itertools.zip_longest)
def _zip_longest(world: World, *values: object, fillvalue: object = None) -> Iteration:
    parts = [iterate(world, value) for value in values]
    native = itertools.zip_longest(*parts, fillvalue=fillvalue)
    return Combined(world, native, parts, lambda _: (_zip_filled, fillvalue, *parts), outlasts=True)


def _zip_filled(filling: object, *parts: Iterable[object]) -> object:
    return itertools.zip_longest(*parts, fillvalue=filling)


@handles(itertools.pairwise)
def _pairwise(world: World, iterable: object, /) -> Iteration:
    part, last = iterate(world, iterable), collections.deque[object](maxlen=1)

    def noted(item: object) -> object:
        last.append(item)
        return item

    return Combined(world, itertools.pairwise(map(noted, part)), [part], lambda _: (_pairs_from, tuple(last), part))


def _pairs_from(first: Iterable[object], rest: Iterable[object]) -> object:
    return itertools.pairwise(itertools.chain(first, rest))


@handles(itertools.product, itertools.combinations, itertools.permutations, with_function=True)
@handles(itertools.combinations_with_replacement, np.ndindex, with_function=True)
def _combinations(function: Any, world: World, *args: object, **kwargs: object) -> object:
    """They only arrange the items, so a few are made at once."""
    if function is np.ndindex and any(type(each) is not int for each in leaves(args)):
        return NotImplemented
    copies = [
        snapshot(world, each) if isinstance(each, Outside) and each._kind in (list, tuple) else each for each in args
    ]
    if any(type(each) not in (list, tuple, range, str, int) for each in copies) or any(
        isinstance(each, Held) for each in kwargs.values()
    ):
        return NotImplemented
    items = tuple(itertools.islice(function(*copies, **kwargs), _MOST_COMBINATIONS + 1))
    if len(items) > _MOST_COMBINATIONS:
        return NotImplemented
    given = tuple([tuple(each) if type(each) is list else each for each in copies])
    return Arranged(world, items, functools.partial(function, **kwargs), given)


# Consumers


@handles(list, tuple, set, with_function=True)
def _collect(kind: Any, world: World, iterable: object = ()) -> object:
    if type(iterable) in (range, str) and len(iterable) <= _MOST_COMBINATIONS:  # type: ignore[arg-type]
        return kind(iterable)
    if kind is tuple and type(iterable) is tuple:
        return iterable
    items = unrolled(world, iterable)
    return world.unknown(kind, (iterable,), {}) if items is None else kind(items)


@handles(dict)
def _dict(world: World, source: Any = (), /, **kwargs: object) -> object:
    if isinstance(source, Outside) and issubclass(source._kind, Mapping):
        items = snapshot(world, source) if source._kind is dict else None
    else:
        items = source if type(source) is dict else unrolled(world, source)
    return world.unknown(dict, (source,), kwargs) if items is None else dict(items, **kwargs)


@handles(any, all, with_function=True)
def _any(function: Any, world: World, iterable: object) -> object:
    items = None if isinstance(iterable, LazyArray) else unrolled(world, iterable)
    return NotImplemented if items is None else function(items)


@handles(sum)
def _sum(world: World, iterable: object, /, start: object = 0) -> object:
    if (items := unrolled(world, iterable)) is None:
        return NotImplemented
    total, numbers = start, list[object]()
    for item in items:
        if total.__class__ in (int, float) and item.__class__ in (int, float):
            numbers.append(item)  # Python's own sum of floats is compensated
        else:
            total = world.operate("add", world.trace.call(sum, numbers, total) if numbers else total, item)
            numbers = []
    return world.trace.call(sum, numbers, total) if numbers else total


@handles(min, max, sorted, with_function=True)
def _ordered(function: Any, world: World, *args: object, **kwargs: object) -> object:
    if function is not sorted and "key" in kwargs and len(args) == 1 and isinstance(args[0], Private):
        return world.unknown(function, args, kwargs)  # the key and the iterator take turns
    if (
        len(args) == 1
        and not isinstance(args[0], LazyArray | Symbol)
        and (items := unrolled(world, args[0])) is not None
    ):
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
    items = unrolled(world, iterable)
    return (
        NotImplemented if items is None else functools.reduce(functools.partial(world.call, function), items, *initial)
    )
