"""The `out=` that `jit` adds to a function."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.array import operands
from lanewise.array.layout import dense, geometry
from lanewise.array.lazy import LazyArray
from lanewise.array.registry import Numbers, lowers
from lanewise.array.stand_in import type_of
from lanewise.array.storage import Access, Storage
from lanewise.array.tracer import Trace
from lanewise.capture.operands import for_numpy
from lanewise.capture.world import World
from lanewise.ir import Array
from lanewise.tape import Register


def call_with_out(
    name: str, function: Callable[..., object], /, *args: object, out: object, **kwargs: object
) -> object:
    """Calls the function on real arrays, and stores its results in `out`. If they do not fit, its writes are undone."""
    outs = _checked(name, out)
    arrays = [x for x in operands.leaves((args, kwargs)) if isinstance(x, np.ndarray) and x.flags.writeable]
    originals = [array.copy() for array in arrays]
    result = function(*args, **kwargs)
    try:
        _check_results(name, values := tuple(operands.leaves(result)), outs)
    except (TypeError, ValueError):
        for array, original in zip(arrays, originals, strict=True):
            array[...] = original
        raise
    if not all(map(operator.is_, outs, values)):
        store(outs, values)
    return _in_the_form_of(result, outs)


def record_with_out(
    world: World, name: str, function: object, args: Sequence[object], kwargs: Mapping[str, object], out: object
) -> object:
    """Does what `call_with_out` does, under a trace. An array of the caller's is saved before its first write."""
    trace, memory = world.trace, world.trace.memory
    outs = out if type(out) is tuple else (out,)
    if not all(isinstance(each, LazyArray) for each in outs):
        return world.unknown(functools.partial(call_with_out, name), (function, *args), {**kwargs, "out": out})
    _checked(name, out)
    originals: dict[Storage, Register] = {}

    def save(storage: Storage) -> None:
        if storage.access is Access.SHARED and storage.layout.writeable and storage not in originals:
            originals[storage] = memory.device.copy(world.tape, storage.memory, storage.frame)

    outer, memory.before_write = memory.before_write, save
    try:
        result = for_numpy(world, world.call(function, *args, **kwargs))
    finally:
        memory.before_write = outer
    values = tuple(operands.leaves(result))
    try:
        if all(type(each) is LazyArray or not isinstance(each, np.ndarray) for each in values):
            _check_results(name, values, outs)
        else:
            trace.fall_back(_check_results, (name, values, outs), None)
    except (TypeError, ValueError):
        _undo(world, originals)
        raise
    form = _in_the_form_of(result, outs)
    del result  # or the values would be computed beside their copies in `out`
    if not all(map(operator.is_, outs, values)):
        trace.call(store, outs, values)
    return form


def _undo(world: World, originals: Mapping[Storage, Register]) -> None:
    """Leaves the caller's arrays as they were before the call."""
    memory = world.trace.memory
    for storage in memory.unwritten:
        storage.settle()
    for storage, original in reversed(list(originals.items())):
        copy = Storage.over(original, dense(storage.frame.shape, storage.frame.dtype), Access.PRIVATE)
        storage.assign(copy.source)
        memory.unwritten[storage] = None
        memory.evaluate([storage])


def _checked(name: str, out: object) -> tuple[Any, ...]:
    """The arrays of `out=`. It raises for what is wrong with them whatever the results may be."""
    outs = out if isinstance(out, tuple) else (out,)
    for each in outs:
        operands.check_writable(name, each)
    return outs


def _check_results(name: str, values: Sequence[object], outs: Sequence[Array]) -> None:
    if len(values) != len(outs):
        raise ValueError(f"{name}: out has {len(outs)} arrays, but there are {len(values)} results")
    for value, out in zip(values, outs, strict=True):
        kind = type_of(value)
        dtype = np.result_type(kind(), out.dtype) if kind in (int, float, complex) else geometry(value).dtype
        operands.check_output(name, out, geometry(value).shape, dtype)


def _in_the_form_of(result: object, outs: Sequence[object]) -> object:
    remaining = iter(outs)
    return operands.mapped(lambda _: next(remaining), result)


def store(outs: Sequence[Array], values: Sequence[object]) -> None:
    """Stores each value in its array, as if all the values had been copied first."""
    for out, copy in zip(outs, [np.array(value) for value in values] if len(outs) > 1 else values, strict=True):
        out[...] = copy


@lowers(store, numbers=Numbers.ALL)
def _store_lazily(trace: Trace, outs: tuple[object, ...], values: tuple[object, ...]) -> None:
    for out, node in zip(outs, [trace.read(value) for value in values], strict=True):
        trace.write(out, node)
