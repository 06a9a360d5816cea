"""The functions that make iterators."""

import collections
import functools
import itertools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from lanewise.array.operands import leaves
from lanewise.array.stand_in import Held, Symbol
from lanewise.capture.iteration import Arranged, Combined, Iteration, Range, iterate, unrolled
from lanewise.capture.operands import snapshot
from lanewise.capture.standard.registry import handles
from lanewise.capture.values import LazyIterable
from lanewise.capture.world import Outside, World

_MOST_COMBINATIONS = 4096


@handles(iter, reversed, with_function=True)
def _iter(function: Callable[[Any], Iterable[object]], world: World, value: object) -> Iteration:
    return iterate(world, value, function)


@handles(next)
def _next(world: World, iterator: object, *default: object) -> object:
    if isinstance(iterator, Iteration):
        return next(iterator, *default)
    is_generator = type(iterator) is LazyIterable and type(iterator.operand) is not dict
    if is_generator and (items := unrolled(world, iterator)) is not None:
        return next(iter(items), *default)
    return NotImplemented


@handles(range)
def _range(world: World, *bounds: object) -> object:
    """Gives a `Range` if a bound is a symbol. A range that may raise is made at once."""
    are_integers = 0 < len(bounds) < 4 and all(each.__class__ is int for each in bounds)
    has_step = len(bounds) < 3 or (type(bounds[2]) is int and bounds[2] != 0)
    if are_integers and has_step and Symbol in map(type, bounds):
        return Range(world, bounds)
    made = world.trace.call(range, *bounds)
    if not isinstance(made, Outside):
        return made
    numbers = Range(world, bounds)
    numbers._register, numbers._origin = made._register, made._origin
    return numbers


@handles(zip)
def _zip(world: World, *values: object, strict: object = False) -> Iteration:
    parts, is_strict = [iterate(world, value) for value in values], bool(strict)
    source = strict_zip if is_strict else zip, *parts
    return Combined(world, zip(*parts, strict=is_strict), parts, lambda _: source).made_by(*source)


strict_zip = functools.partial(zip, strict=True)


@handles(enumerate)
def _enumerate(world: World, iterable: object, start: object = 0) -> Iteration:
    start = start if start.__class__ is int else world.call(operator.index, start)
    part = iterate(world, iterable)
    numbered = ((start if not k else world.operate("add", start, k), item) for k, item in enumerate(part))
    iteration = Combined(world, numbered, [part], lambda count: (_enumerate_from, part, start, count))
    return iteration.made_by(enumerate, part, start)


def _enumerate_from(items: Iterable[object], start: int, count: int) -> object:
    return enumerate(items, operator.index(start) + count)


@handles(map, filter, with_function=True)
def _map(function: Callable[..., Iterator[object]], world: World, callee: object, *values: object) -> Iteration:
    parts = [iterate(world, value) for value in values]
    native = function(None if callee is None else functools.partial(world.call, callee), *parts)
    return Combined(world, native, parts, lambda _: (function, callee, *parts))


if sys.version_info >= (3, 14):
    _strict_map = functools.partial(map, strict=True)

    @handles(map)
    def _map_with_option(world: World, callee: object, *values: object, strict: object = False) -> Iteration:
        return _map(_strict_map if strict else map, world, callee, *values)


@handles(itertools.chain)
def _chain(world: World, *values: object) -> object:
    """`chain` starts on each iterable only when it gets there. So only those are taken of which no one could tell."""
    if not all(isinstance(x, Iteration) or x.__class__ in (list, tuple, range, str, np.ndarray) for x in values):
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
def _combinations(function: Callable[..., Iterable[object]], world: World, *args: object, **kwargs: object) -> object:
    """These functions only arrange the items, so a few arrangements are made at once."""
    if function is np.ndindex and any(type(each) is not int for each in leaves(args)):
        return NotImplemented
    copies = [
        snapshot(world, each) if isinstance(each, Outside) and each._kind in (list, tuple) else each for each in args
    ]
    are_plain = all(type(each) in (list, tuple, range, str, int) for each in copies)
    if not are_plain or any(isinstance(each, Held) for each in kwargs.values()):
        return NotImplemented
    items = tuple(itertools.islice(function(*copies, **kwargs), _MOST_COMBINATIONS + 1))
    if len(items) > _MOST_COMBINATIONS:
        return NotImplemented
    given = tuple([tuple(each) if type(each) is list else each for each in copies])
    return Arranged(world, items, functools.partial(function, **kwargs), given)
