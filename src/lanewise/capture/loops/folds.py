"""`min`, `max`, `sum` and the like on a few items, in the body of a loop."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise import ir
from lanewise.array.python_sum import python_sum
from lanewise.body.facts import Bounds
from lanewise.body.outlines import Either
from lanewise.body.trace import BodyTrace
from lanewise.ir import sizes
from lanewise.ir.loops import varies

if TYPE_CHECKING:
    from lanewise.capture.loops.world import BodyWorld


def _extreme(world: BodyWorld, function: Callable[..., object], *args: object) -> object:
    def better(best: object, other: object) -> object:
        wins = world.truth(world.operate("lt" if function is min else "gt", other, best))
        if type(wins) is bool or best.__class__ is not other.__class__ or isinstance(best, np.ndarray):
            return world.choose(wins, lambda: other, lambda: best)
        if best.__class__ is int and (bounded := _bounded_extreme(world.trace, function, best, other)) is not None:
            return bounded
        node = ir.where(wins, world.trace.read(other), world.trace.read(best))
        return world.trace.new(node, scalar=True) if isinstance(best, np.generic) else world.trace.number(node)

    items = list(world.iterate(args[0]) if len(args) == 1 else args)
    if not world.varies(items) and not any(type(each) is Either for each in items):
        return world.trace.call(function, items)
    return functools.reduce(functools.partial(world.for_each_kind, better), items)


def _bounded_extreme(trace: BodyTrace, function: Callable[..., Any], first: object, second: object) -> object:
    """The `min` or `max` of two integers as a name with bounds, as for `max(0, i - 2)`. None if it may be negative."""
    a, b, facts = trace.size_of(first), trace.size_of(second), trace.facts
    if a is None or b is None or not (any if function is max else all)(map(facts.proves, (a, b))):
        return None
    fixed, other = (b, a) if varies(a) else (a, b)
    if function is min:
        bounds = Bounds(0, fixed if not varies(fixed) else other)
    else:
        one, two = facts.limit(a), facts.limit(b)
        greatest = None if one is None or two is None else sizes.maximum(one, two)
        bounds = Bounds(fixed if facts.proves(fixed) else other, greatest)
    magnitude = function(facts.magnitude(a), facts.magnitude(b))
    node = (ir.minimum if function is min else ir.maximum)(ir.size_value(a), ir.size_value(b))
    return trace.integer(trace.code.named(node, bounds._replace(magnitude=magnitude)))


def _any(world: BodyWorld, function: Callable[..., object], items: object) -> object:
    flags = [world.operate("truth", each) for each in world.iterate(items)]
    start: object = function is all
    return functools.reduce(functools.partial(world.operate, "or" if function is any else "and"), flags, start)


def _sum(world: BodyWorld, function: Callable[..., object], items: object, start: object = 0) -> object:
    items, trace = list(world.iterate(items)), world.trace
    if all(each.__class__ in (bool, int, float, complex) and not trace.is_varying(each) for each in (*items, start)):
        return trace.call(sum, items, start)
    return python_sum(items, start, functools.partial(world.operate, "add"), trace.read, trace.number)


FOLDS: dict[object, Callable[..., object]] = {
    min: _extreme, max: _extreme, any: _any, all: _any, sum: _sum,
    tuple: lambda world, kind, items: kind(world.iterate(items)),
    list: lambda world, kind, items: kind(world.iterate(items)),
    bool: lambda world, _, value: world.operate("truth", value),
}  # fmt: skip
"""Each takes the world, the function, and the call's arguments."""
