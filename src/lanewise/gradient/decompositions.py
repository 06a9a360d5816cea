"""The table of decompositions: calls that Python or NumPy runs, written again in operations that have derivatives.

A decomposition takes the trace and then the call's arguments. It gives only the derivative; the value is still the
call's own. One that raises `TypeError`, `ValueError` or `Unsupported` does not apply.
"""

import copy
import functools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.registry import Body, Method, Unsupported
from lanewise.array.selection import selection
from lanewise.array.stand_in import Symbol
from lanewise.array.tracer import Trace
from lanewise.ir import Array
from lanewise.lowerings.arguments import as_array

Decomposition: TypeAlias = Callable[..., object]

DECOMPOSITIONS: dict[object, Decomposition] = {}
"""By the `key_of` each function."""
REPLACEMENTS: dict[object, Decomposition] = {}
"""The decompositions of calls that write. These are done in the call's place."""


def decomposition_of(key: object) -> Decomposition | None:
    return _itself if isinstance(key, type) and issubclass(key, np.inexact) else DECOMPOSITIONS.get(key)


def decomposes(
    *keys: object, table: dict[object, Decomposition] = DECOMPOSITIONS, with_function: bool = False
) -> Callable[[Body], Body]:
    """Declares the decomposition of these functions. `with_function` gives it the key as a first argument."""

    def register(decomposition: Body) -> Body:
        table.update({key: functools.partial(decomposition, key) if with_function else decomposition for key in keys})
        return decomposition

    return register


def floats(trace: Trace, *values: object) -> list[Array]:
    """The values as arrays of floats or complex numbers, so that NumPy, and not Python, computes with them."""
    arrays = [trace.call(np.asarray, each) for each in values]
    return [x.astype(float) if x.dtype.kind in "biu" else x for x in arrays]


# Calls that only move elements


@decomposes(float, Method("item"), Method("__float__"))
def _itself(trace: Trace, x: Array, *index: Any) -> object:
    """The one element of `x`, or the one that `item` picks: by its flat position, or by an index for each axis."""
    index = index[0] if len(index) == 1 and type(index[0]) is tuple else index
    return x.reshape(()) if not index else x.reshape(-1)[index] if len(index) == 1 else x[index]


@decomposes(copy.copy, copy.deepcopy)
def _copy(trace: Trace, x: Array) -> object:
    return x


def _positions(trace: Trace, x: Array) -> Array:
    return as_array(trace, trace.new(ir.reshape(ir.iota(x.size), x.shape)))


def _moved(function: Callable[..., Array], trace: Trace, x: Array, *args: object, **kwargs: object) -> object:
    """For a call that only moves elements. The same call on their positions says where each came from."""
    if not isinstance(x, LazyArray) or any(isinstance(each, LazyArray) and each.dtype.kind in "fc" for each in args):
        raise Unsupported("it takes more than one array")
    return x.reshape(-1)[trace.call(function, _positions(trace, x), *args, **kwargs)]


for _function in (operator.getitem, selection, np.take, np.repeat, np.tile, np.roll, np.delete, np.resize):
    DECOMPOSITIONS[_function] = functools.partial(_moved, _function)
for _name in ("take", "repeat", "compress", "flatten", "ravel", "copy"):
    DECOMPOSITIONS[Method(_name)] = functools.partial(_moved, Method(_name))


# Calls that write


@decomposes(operator.setitem, table=REPLACEMENTS)
def _set_item(trace: Trace, x: Array, index: Any, value: Array) -> None:
    if type(cast(object, x)) is Symbol or x.dtype.kind not in "fc":
        raise Unsupported("the target is no array of floats")
    value, origins = trace.call(np.asarray, value), trace.call(np.full, x.shape, -1)
    origins[index] = _positions(trace, value)
    if value.size:
        np.copyto(x, value.reshape(-1)[np.maximum(origins, 0)], "unsafe", where=origins >= 0)


@decomposes(Method("sort"), table=REPLACEMENTS)
def _sort_in_place(trace: Trace, x: Array, axis: int = -1, *args: Any, **kwargs: Any) -> None:
    x[...] = np.sort(x, operator.index(axis), *args, **kwargs)


@decomposes(np.matmul, np.dot, np.einsum, Method("dot"), table=REPLACEMENTS, with_function=True)
def _into(function: Callable[..., Array], trace: Trace, *args: Any, out: Any = None, **kwargs: Any) -> object:
    (target,) = out if type(out) is tuple else (out,)
    if not isinstance(target, LazyArray):
        raise Unsupported("it has no out=")
    result = trace.call(function, *args, **kwargs)
    if result.shape != target.shape or result.dtype != target.dtype:
        raise Unsupported("out= has another shape or type")
    target[...] = result
    return target


@decomposes(operator.imatmul, table=REPLACEMENTS)
def _multiply_in_place(trace: Trace, x: Array, y: Array) -> object:
    return _into(np.matmul, trace, x, y, out=x)
