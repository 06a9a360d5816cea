"""Steps that call the library on real tables, where it is known what the call does. So they end no pending work."""

import operator
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from lanewise.array.boundary import Origin
from lanewise.array.dispatch import Manner, is_inert
from lanewise.array.lazy import LazyArray
from lanewise.array.list_parameters import Reading
from lanewise.array.operands import leaves
from lanewise.array.registry import name_of
from lanewise.array.stand_in import Symbol
from lanewise.capture import keys
from lanewise.capture.operands import for_numpy
from lanewise.capture.values import Closure
from lanewise.capture.world import Outside, World


def look(
    world: World, path: str, function: object, real: Outside, args: Sequence[object], kwargs: Mapping[str, object]
) -> Any:
    """Makes a call that only reads a real table. Gives `NotImplemented` unless its other operands are plain values."""
    args, kwargs = for_numpy(world, (args, kwargs), Reading.LIST)
    if "inplace" in kwargs or not all(map(_is_plain, leaves((args, kwargs)))):
        return NotImplemented
    if any(map(world.trace.is_active, leaves((args, kwargs)))):
        return NotImplemented
    keys.close_within(world, (args, kwargs))
    trace = world.trace
    trace.memory.evaluate(trace.memory.unwritten)
    operands = trace.reals([*args, *kwargs.values()], shares=False)
    outer, inner = trace.callers(False)  # a warning names the user's line
    result = world.tape.call(
        *inner, function, real._register, *operands, keywords=tuple(kwargs), commits=True, within=outer
    )
    return world.boundary.take(result, real._origin.then(path)._replace(from_data=True))


def _is_plain(value: object) -> bool:
    return is_inert(value) and not isinstance(value, LazyArray) and not (type(value) is Symbol and value.is_array)


def set_column(world: World, real: Outside, name: object, value: object) -> None:
    """`real[name] = value`. The table gets another array, and none is written to."""
    world.effects += 1
    world.trace.step(operator.setitem, (real, name, value), {}, Manner.EFFECT)


def collect(world: World, function: object, source: object, options: Mapping[str, object]) -> object:
    """Makes a call that builds a table of others. Their pending work shares one program."""
    origin = Origin(f"{name_of(function)}()", is_derived=True)
    return world.trace.step(function, (source,), options, Manner.EFFECT, origin=origin)


def pipe(world: World, table: object, /, *args: object, **kwargs: object) -> object:
    """`table.pipe(function, ...)`, with the function traced."""
    if not args or not is_function(args[0]):
        return NotImplemented
    return world.call(args[0], table, *args[1:], **kwargs)


def is_function(value: object) -> bool:
    return type(value) is Closure or value.__class__ is FunctionType
