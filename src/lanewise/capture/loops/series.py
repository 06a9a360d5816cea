"""What a compiled loop goes over: ranges and arrays, perhaps zipped, numbered or reversed."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.named import LARGEST_NAMED
from lanewise.body import indexing
from lanewise.body.code import Refusal
from lanewise.body.facts import Bounds
from lanewise.body.trace import BodyTrace
from lanewise.capture.iteration import Iteration, Range
from lanewise.capture.operands import snapshot
from lanewise.capture.standard.iterators import strict_zip
from lanewise.capture.values import LazyIterable
from lanewise.capture.world import Outside, World
from lanewise.ir import Size, sizes
from lanewise.ir.dtypes import FLOAT64
from lanewise.ir.guarded import expression_of
from lanewise.ir.loops import varies


class Series(NamedTuple):
    """`function(*args)`, for `range`, `zip`, `enumerate` or `reversed`. Nothing has been drawn from it."""

    function: Callable[..., Any]
    args: tuple[object, ...]


class Rounds(NamedTuple):
    """The rounds of a `for`: how many there are, and the item of each."""

    length: Size
    """The number of rounds, or a negative number for none."""
    last: Bounds
    """The bounds of a round's number."""
    item: Callable[[Any], object]
    is_numeric: bool = True
    """Whether `item` takes a number that varies. It does not for a list, whose items may be of all kinds."""


def series_of(value: object, seen: set[int]) -> object:
    """The range, array or `Series` that an iterable goes over, or None if a compiled loop cannot go over it.

    `seen` has the iterators that were met before, since one that is drawn from twice is no series.
    """
    if not isinstance(value, Iteration):
        return value if value.__class__ is range or (type(value) is LazyArray and value.ndim) else None
    if id(value) in seen or (made := value.source()) is None:
        return None
    seen.add(id(value))
    function, *args = made
    assert callable(function)
    parts = [series_of(each, seen) for each in (args[:1] if function is enumerate else args)]
    if any(each is None for each in parts):
        return None
    return parts[0] if function is iter else Series(function, (*parts, *args[len(parts) :]))


def called(function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]) -> Series:
    """The `Series` of a call of `range`, `zip`, `enumerate` or `reversed` within a body."""
    if kwargs.keys() - {"start" if function is enumerate else "strict" if function is zip else None}:
        raise TypeError("it takes no such keyword")
    if function is enumerate:
        args = (*args, *kwargs.values()) if kwargs or len(args) != 1 else (*args, 0)
    if not args or (function in (enumerate, reversed) and len(args) != 1 + (function is enumerate)):
        raise TypeError("it has the wrong number of arguments")
    if function is reversed and any(_iterators(args)):
        raise TypeError("it is no sequence")
    if len(iterators := [*map(id, _iterators(args))]) > len({*iterators}):
        raise Refusal("it draws from one iterator twice")
    return Series(strict_zip if kwargs.get("strict") else function, tuple(args))


def _iterators(values: Sequence[object]) -> Iterator[Series]:
    for each in values:
        if type(each) is Series and each.function is not range:
            yield from (each, *_iterators(each.args))


def rounds_of(world: World, trace: BodyTrace, value: object) -> Rounds:
    if type(value) is Series and value.function is range:
        return _of_range(world, trace, *value.args)
    if type(value) is Range:
        return _of_range(world, trace, *value.bounds)
    if value.__class__ is range:
        return _of_range(world, trace, *(world.attribute(value, each) for each in ("start", "stop", "step")))
    if type(value := trace.adopted(value)) is LazyArray and value.ndim:
        count = expression_of(value.shape[0])
        return Rounds(count, Bounds(0, count - 1), lambda number: world.operate("getitem", value, number))
    if type(value) is not Series:
        items = _items(world, value)
        return Rounds(len(items), Bounds(0, len(items) - 1), items.__getitem__, is_numeric=False)
    if value.function is enumerate:
        part, start = rounds_of(world, trace, value.args[0]), _index(world, value.args[1])
        return part._replace(item=lambda number: (world.operate("add", start, number), part.item(number)))
    parts = [rounds_of(world, trace, each) for each in value.args]
    if value.function is reversed:
        if varies(parts[0].length) and trace.facts.limit(parts[0].length) is None:
            trace.code.require(LARGEST_NAMED - parts[0].length)  # `Facts.magnitude` takes a name to be no larger
        last = trace.integer(parts[0].length - 1)
        return parts[0]._replace(item=lambda number: parts[0].item(world.operate("sub", last, number)))
    shortest = functools.reduce(functools.partial(_shorter, trace, value.function is strict_zip), parts)
    is_numeric = all(part.is_numeric for part in parts)
    return Rounds(shortest.length, shortest.last, lambda k: tuple([part.item(k) for part in parts]), is_numeric)


def _items(world: World, value: object) -> list[object]:
    if type(value) is LazyIterable and type(value.operand) is dict:
        return list(value.function(value.operand))
    items = snapshot(world, value) if isinstance(value, Outside) and value._kind in (list, tuple, dict) else value
    if type(items) is not list and type(items) is not tuple and type(items) is not dict:
        raise Refusal(f"it goes over a `{value.__class__.__name__}`")
    return list(items)


def _shorter(trace: BodyTrace, is_strict: bool, first: Rounds, second: Rounds) -> Rounds:
    """The rounds of the one that ends first. For a strict `zip` it checks that both end together."""
    gap = second.length - first.length
    if is_strict:
        trace.code.require(gap)
        trace.code.require(-gap)
    if is_strict or trace.facts.proves(gap):
        return first
    if trace.facts.proves(-gap):
        return second
    least = ir.maximum(ir.minimum(ir.size_value(first.length), ir.size_value(second.length)), 0)
    return first._replace(length=trace.code.named(least, Bounds()))


def _index(world: World, value: object) -> object:
    if not indexing.is_integer(value):
        raise TypeError("it is no integer")
    return value if value.__class__ is int else world.call(operator.index, value)


def _of_range(world: World, trace: BodyTrace, *bounds: object) -> Rounds:
    if not 1 <= len(bounds) <= 3:
        raise TypeError("range takes up to three integers")
    bounds = tuple([_index(world, each) for each in bounds])
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if not 0 < abs(step := trace.known(step)) < 1 << 31:
        raise Refusal("its range has no usual step")
    first, end, sign = trace.size_of(start), trace.size_of(stop), 1 if step > 0 else -1
    if first is not None and end is not None:
        span = (end - first) * sign
        if not all(varies(each) or abs(trace.facts.outside(each)) < 2**62 for each in (first, end)):
            raise Refusal("its range is too long")
        count = sizes.ceil_div(span, abs(step))
        return Rounds(count, Bounds(0, span - 1, abs(step)), lambda k: trace.integer(first + step * trace.size_of(k)))

    def count_of() -> Size:
        low, high = (indexing.as_node(trace, each) for each in (start, stop))
        trace.forbid((abs(ir.cast(low, FLOAT64)) >= 2.0**61) | (abs(ir.cast(high, FLOAT64)) >= 2.0**61))
        span = ir.maximum((high - low) * sign + (abs(step) - 1), 0)
        return trace.code.named(ir.primitive("quotient", span, abs(step)), Bounds())

    def item(number: object) -> object:
        distance = step * trace.size_of(number)
        if first is not None:
            return trace.integer(first + distance)
        return trace.number(indexing.as_node(trace, start) + ir.size_value(distance))

    trace.memory.flush()
    return Rounds(count_of(), Bounds(), item)


def described(value: object) -> object:
    """A series as plain tuples, which can leave the trace."""
    return (Series, value.function, *map(described, value.args)) if type(value) is Series else value


def rest_of(description: Any, count: int) -> Iterable[object]:
    """The real items of a `described` series, after the first `count`."""
    if type(description) is not tuple or description[:1] != (Series,):
        is_indexed = hasattr(description, "__array__") or type(description) is range
        return description[count:] if is_indexed else itertools.islice(description, count, None)
    _, function, *args = description
    if function is range:
        return range(*args)[count:]
    if function is enumerate:
        return enumerate(rest_of(args[0], count), operator.index(args[1]) + count)
    if function is reversed:
        whole = rest_of(args[0], 0) if type(args[0]) is tuple and args[0][:1] == (Series,) else args[0]
        return itertools.islice(reversed(whole), count, None)  # type: ignore[arg-type]
    rest: Iterable[object] = function(*(rest_of(each, count) for each in args))
    return rest
