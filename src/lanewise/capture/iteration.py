"""Iterators that can be handed to Python at any point, as real ones that have come as far."""

from __future__ import annotations

import collections
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

from lanewise.array.boundary import Origin
from lanewise.array.lazy import LazyArray
from lanewise.array.operands import mapped
from lanewise.array.stand_in import Held, Private, Symbol
from lanewise.capture.values import Closure, LazyIterable, Own
from lanewise.capture.world import Outside, World
from lanewise.tape import ABSENT

_MAPPINGS: list[dict[object, object]] = [{}, collections.OrderedDict()]
_SAMPLES: list[Iterable[object]] = [[], (), set(), frozenset(), range(0), "", b"", collections.deque(), *_MAPPINGS]
_SAMPLES += [view for each in _MAPPINGS for view in (each.keys(), each.values(), each.items())]
_PLAIN_ITERABLES = {*map(type, _SAMPLES), collections.defaultdict}
"""The classes whose iterators run no Python code."""
PLAIN_ITERATORS = {type(iter(each)) for each in _SAMPLES} | {type(reversed([])), type(iter("é"))}


class Iteration(Own):
    """An iterator under the trace. Its `recipe` makes a real one that has come as far."""

    def __init__(self, world: World) -> None:
        self.world = world
        self._count = 0
        self._source: tuple[object, ...] | None = None

    def made_by(self, *source: object) -> Self:
        """Notes the built-in function and the arguments that made it, from which a loop can be compiled."""
        self._source = source
        return self

    def __iter__(self) -> Iterator[object]:
        return self

    def __next__(self) -> object:
        boundary = self.world.boundary
        if (real := boundary.current(self)) is not self:
            return next(OverIterator(self.world, real, is_ours=False))
        item = self._next()
        self._count += 1
        if boundary.escapes and type(item) is tuple:
            return mapped(boundary.current, item)
        return boundary.current(item)

    def _next(self) -> object:
        raise NotImplementedError

    def exceeds(self, count: int) -> bool | None:
        """Whether more than so many items are left. None if nobody knows."""
        raise NotImplementedError

    def has_changing_length(self) -> bool:
        """Whether the number of its items has differed from call to call."""
        return False

    def source(self) -> tuple[object, ...] | None:
        """The built-in function that made it and the arguments, if nothing has been drawn from it."""
        return None if self._count else self._source


class OverContainer(Iteration):
    """An iteration over a container of the function's own, a constant or a lazy array."""

    def __init__(self, world: World, container: Any, view: Callable[[Any], Iterable[object]] = iter) -> None:
        super().__init__(world)
        self._container, self._view = container, view
        is_reversed_array = view is reversed and isinstance(container, LazyArray)
        self._native = iter(container[::-1] if is_reversed_array else view(container))

    def _next(self) -> object:
        if self.world.boundary.current(self._container) is not self._container:
            return next(OverIterator(self.world, self.world.outside(self), is_ours=False))
        return next(self._native)

    def recipe(self) -> tuple[object, ...]:
        native: Any = self._native
        if type(self._container) is list:  # it may have grown or shrunk meanwhile
            return _placed, self._view, self._container, *native.__reduce__()[2:]
        if type(self._container) in (set, frozenset):  # an equal one may have another order
            rest = tuple(native.__reduce__()[1][0])
            if self.world.boundary.current(self._container) is self._container:
                return iter, rest
            return _while_unchanged, self._container, len(self._container), rest
        return _advanced, self._view, self._container, self._count

    def exceeds(self, count: int) -> bool:
        container = self._container
        if type(container) is range:  # it may be too long for `len`
            return bool(container) and (container[-1] - container[0]) // container.step + 1 - self._count > count
        if isinstance(container, LazyArray):
            return bool(container.shape[0] - self._count > count)
        return operator.length_hint(self._native) > count


class Arranged(OverContainer):
    """An iteration over what `itertools.product` or a like function has made of copied items."""

    def __init__(self, world: World, items: tuple[object, ...], call: Callable[..., object], args: object) -> None:
        super().__init__(world, items)
        self._call, self._args = call, args

    def recipe(self) -> tuple[object, ...]:
        return _advanced, functools.partial(_spread, self._call), self._args, self._count


def _spread(function: Callable[..., object], args: Iterable[object]) -> object:
    return function(*args)


def _while_unchanged(members: set[object], count: int, rest: tuple[object, ...]) -> Iterator[object]:
    """Goes over the rest of a set, and raises as the set's own iterator would if its size changes."""
    for item in (*rest, ABSENT):
        if len(members) != count:
            raise RuntimeError("Set changed size during iteration")
        if item is not ABSENT:
            yield item


def _placed(view: Callable[[object], Any], items: list[object], index: int | None = None) -> object:
    """A list's iterator at this index. With no index, it has run out."""
    iterator = view([] if index is None else items)
    iterator.__setstate__(index or 0)
    return iterator


def _advanced(view: Callable[[object], Iterable[object]], container: object, count: int) -> Iterator[object]:
    iterator = iter(view(container))
    next(itertools.islice(iterator, count, count), None)
    return iterator


class OverIterator(Iteration):
    """An iteration that draws from a real iterator, with a step for each item."""

    def __init__(self, world: World, iterator: Any, is_ours: bool) -> None:
        super().__init__(world)
        self.iterator: Outside = iterator
        self._is_ours = is_ours
        """Whether this call made it, so that to draw from it changes nothing that was there before."""

    def __next__(self) -> object:
        world, iterator, self._source = self.world, self.iterator, None
        if iterator._kind in PLAIN_ITERATORS:
            register = world.tape.call(next, iterator._register, ABSENT, commits=not self._is_ours)
            item = world.boundary.take(register, iterator._origin.then("[...]"))
        else:
            item = world.unknown(next, (iterator, ABSENT), {})
        if item is ABSENT:
            raise StopIteration
        return item

    def recipe(self) -> tuple[object, ...]:
        return itself, self.iterator

    def exceeds(self, count: int) -> bool | None:
        if self.iterator._kind not in PLAIN_ITERATORS:
            return None
        tape = self.world.tape
        (limit,) = self.world.trace.reals([self.world.trace.exposed(count)], shares=False)
        return tape.ask(operator.gt, tape.call(operator.length_hint, self.iterator._register), limit)

    def has_changing_length(self) -> bool:
        origin = self.iterator._origin.then(".length")._replace(from_data=False)
        return type(self.world.read(origin, operator.length_hint, self.iterator)) is Symbol


def itself(value: object) -> object:
    """The function for a recipe or a step whose result exists already."""
    return value


class Range(Outside):
    """A range of symbols. A compiled loop needs only its bounds, so the real one is made when a step needs it."""

    __slots__ = ("bounds",)

    def __init__(self, world: World, bounds: tuple[object, ...]) -> None:
        super().__init__(world, None, range, Origin("range()"))
        self.bounds = bounds
        del self._register

    def __getattr__(self, name: str) -> object:
        if name != "_register":
            return super().__getattr__(name)
        self._register = self._world.tape.call(range, *self._world.trace.reals(self.bounds, shares=False))
        return self._register


class _OverRange(OverIterator):
    """An iteration over a `Range`, whose real iterator is made when it is first needed."""

    def __init__(self, world: World, view: object, numbers: Range) -> None:
        super().__init__(world, None, is_ours=True)
        self._make = functools.partial(world.read, numbers._origin, view, numbers)
        del self.iterator

    def __getattr__(self, name: str) -> object:
        if name != "iterator":
            raise AttributeError(name)
        self.iterator = self._make()
        return self.iterator


class Combined(Iteration):
    """An iteration that draws from others, as `zip`, `enumerate`, `map` and `chain` do."""

    def __init__(
        self,
        world: World,
        native: Iterator[object],
        parts: Sequence[Iteration],
        rest: Callable[[int], tuple[object, ...]],
        outlasts: bool = False,
    ) -> None:
        """`rest` gives the recipe after so many items. One that `outlasts` ends only with the last of its parts."""
        super().__init__(world)
        self._native, self._parts, self._rest, self._outlasts = native, parts, rest, outlasts

    def _next(self) -> object:
        return next(self._native)

    def recipe(self) -> tuple[object, ...]:
        return self._rest(self._count)

    def exceeds(self, count: int) -> bool | None:
        answers = [part.exceeds(count) for part in self._parts]
        order = (True, None, False) if self._outlasts else (False, True, None)
        return next((answer for answer in order if answer in answers), False)

    def has_changing_length(self) -> bool:
        return any(part.has_changing_length() for part in self._parts)


def iterate(world: World, value: object, view: Callable[[Any], Iterable[object]] = iter) -> Iteration:
    """`iter(value)`, or `reversed(value)`."""
    value = world.boundary.current(value)
    if isinstance(value, LazyArray):
        value = value.settled()
    if type(value) is Range:
        return _OverRange(world, view, value).made_by(view, value)
    if isinstance(value, Iteration) and view is iter:
        return value
    mapping = value.operand if type(value) is LazyIterable and view is iter else None
    if isinstance(value, LazyIterable) and type(mapping) is dict and world.boundary.current(mapping) is mapping:
        return OverContainer(world, mapping, value.function)
    if isinstance(value := world.outside(value) if isinstance(value, Private) else value, Held):
        kind = value._kind
        if kind in PLAIN_ITERATORS and view is iter:
            return OverIterator(world, value, is_ours=False)
        if kind in _PLAIN_ITERABLES or (issubclass(kind, tuple) and world.member(kind, "__iter__") is tuple.__iter__):
            origin = value._origin if isinstance(value, Outside) else Origin("a string")
            return OverIterator(world, world.read(origin, view, value), is_ours=True).made_by(view, value)
    elif isinstance(value, LazyArray) or type(value) in _PLAIN_ITERABLES:
        return OverContainer(world, value, view).made_by(view, value)
    return OverIterator(world, world.unknown(view, (value,), {}), is_ours=False)


MOST_UNROLLED = 64
"""How many items `sum` and the like go through under the trace. They leave a longer series to Python."""


def unrolled(world: World, value: object) -> Iterable[Any] | None:
    """The items of an iterable, if they are few or the function has them already. Otherwise None."""
    value = world.boundary.current(value)
    if type(value) in (list, tuple, dict, set):
        return OverContainer(world, value)
    if type(value) is LazyIterable and type(value.function) is Closure:
        source = value.operand
        assert isinstance(source, Iteration)
        if world.is_too_long() or source.exceeds(MOST_UNROLLED) is not False:
            return None
        return world.generate(value.function, source)
    if isinstance(value, Held) and value._kind not in _PLAIN_ITERABLES and not issubclass(value._kind, tuple):
        return None
    if not isinstance(value, Held | Iteration | LazyArray | LazyIterable) and type(value) not in _PLAIN_ITERABLES:
        return None
    iteration = iterate(world, value)
    return iteration if iteration.exceeds(MOST_UNROLLED) is False else None
