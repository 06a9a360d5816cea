"""Calls that Python or NumPy runs, written again in operations that have derivatives. Each takes the trace first.

A spelling gives only the derivative; the value is still the call's own. One that raises `TypeError` or `Unsupported`
does not apply.
"""

import copy
import functools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.registry import Method, Unsupported
from lanewise.array.selection import selection
from lanewise.array.stand_in import Symbol
from lanewise.array.tracer import Trace

Spelling: TypeAlias = Callable[..., Any]

SPELLINGS: dict[object, Spelling] = {}
"""By `key_of` the function."""
REPLACEMENTS: dict[object, Spelling] = {}
"""These write, so they are done in the call's place."""


def spelling_of(key: object) -> Spelling | None:
    return _itself if isinstance(key, type) and issubclass(key, np.inexact) else SPELLINGS.get(key)


def spells(
    *keys: object, table: dict[object, Spelling] = SPELLINGS, with_function: bool = False
) -> Callable[[Spelling], Spelling]:
    def register(spelling: Spelling) -> Spelling:
        table.update({key: functools.partial(spelling, key) if with_function else spelling for key in keys})
        return spelling

    return register


def floats(trace: Trace, *values: object) -> list[Any]:
    """As arrays, so that no number takes Python's way, and with floats in place of integers."""
    arrays = [trace.call(np.asarray, each) for each in values]
    return [x.astype(float) if x.dtype.kind in "biu" else x for x in arrays]


# Calls that only move elements


@spells(float, Method("item"), Method("__float__"))
def _itself(trace: Trace, x: Any, *index: Any) -> Any:
    return (
        x.reshape(-1)[index[0]]
        if len(index) == 1 and type(index[0]) is not tuple
        else x[tuple(*index)]
        if index
        else x.reshape(())
    )


@spells(copy.copy, copy.deepcopy)
def _copy(trace: Trace, x: Any) -> Any:
    return x


def _positions(trace: Trace, x: Any) -> Any:
    return trace.new(ir.reshape(ir.iota(x.size), x.shape))


def _moved(function: Callable[..., Any], trace: Trace, x: Any, *args: Any, **kwargs: Any) -> Any:
    """The same call on the elements' positions says where each came from."""
    if not isinstance(x, LazyArray) or any(isinstance(each, LazyArray) and each.dtype.kind in "fc" for each in args):
        raise Unsupported("it takes more than one array")
    return x.reshape(-1)[trace.call(function, _positions(trace, x), *args, **kwargs)]


for _function in (operator.getitem, selection, np.take, np.repeat, np.tile, np.roll, np.delete, np.resize):
    SPELLINGS[_function] = functools.partial(_moved, _function)
for _name in ("take", "repeat", "compress", "flatten", "ravel", "copy"):
    SPELLINGS[Method(_name)] = functools.partial(_moved, Method(_name))


# Calls that write


@spells(operator.setitem, table=REPLACEMENTS)
def _set_item(trace: Trace, x: Any, index: Any, value: Any) -> None:
    if type(x) is Symbol or x.dtype.kind not in "fc":
        raise Unsupported("the target is no array of floats")
    value, origins = trace.call(np.asarray, value), trace.call(np.full, x.shape, -1)
    origins[index] = _positions(trace, value)
    if value.size:
        np.copyto(x, value.reshape(-1)[np.maximum(origins, 0)], "unsafe", where=origins >= 0)


@spells(Method("sort"), table=REPLACEMENTS)
def _sort_in_place(trace: Trace, x: Any, axis: int = -1, *args: Any, **kwargs: Any) -> None:
    x[...] = np.sort(x, operator.index(axis), *args, **kwargs)


@spells(np.matmul, np.dot, np.einsum, Method("dot"), table=REPLACEMENTS, with_function=True)
def _into(function: Callable[..., Any], trace: Trace, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    (target,) = out if type(out) is tuple else (out,)
    if not isinstance(target, LazyArray):
        raise Unsupported("it has no out=")
    result = trace.call(function, *args, **kwargs)
    if result.shape != target.shape or result.dtype != target.dtype:
        raise Unsupported("out= has another shape or type")
    target[...] = result
    return target


@spells(operator.imatmul, table=REPLACEMENTS)
def _multiply_in_place(trace: Trace, x: Any, y: Any) -> Any:
    return _into(np.matmul, trace, x, y, out=x)
