"""Says why a graph cannot hold a call, and what to do. A call that is simply wrong gets NumPy's own error."""

from __future__ import annotations

import contextlib
import math
import operator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from lanewise.array import selection
from lanewise.array.layout import has_names
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import Method, Unsupported, find, name_of
from lanewise.array.stand_in import Symbol
from lanewise.capture.ownership import package_of
from lanewise.graph.tracing.operands import constant_of, plain
from lanewise.ir import sizes

if TYPE_CHECKING:
    from lanewise.graph.tracing.trace import GraphTrace

NEEDS_DATA = (
    "Python needs a value here, but a graph has no data until it runs; keep it an array, and let no size depend on it"
)
NO_STATE = "a graph keeps no state, so return the new value, or work on a copy"
ENDLESS_TESTS = (
    "it tests data more often than a graph can follow; choose with np.where, or loop a fixed number of times"
)
DATA_DEPENDENT = (
    "the length of the result depends on data, and a graph's sizes cannot; keep all elements and mark them with a "
    "mask, as np.where(mask, x, 0) does"
)
DATA_BOUND = (
    "a slice's bound depends on data; take a fixed number of elements, as x[start + np.arange(16)] does, or mask them "
    "with np.arange(len(x)) < stop"
)

_UNSTEADY = frozenset({"selection", "nonzero", "flatnonzero", "argwhere", "unique", "compress", "extract"})
_LARGEST_REHEARSAL = 1 << 22
"""The most elements that an array may have when NumPy is asked for its error."""


def refuse_call(trace: GraphTrace, function: Any, args: Any, kwargs: Any, reason: str | None) -> NoReturn:
    name = name_of(function)
    if name in _UNSTEADY or any(map(selection.is_open, leaves((args, kwargs)))):
        mask = args[1]._storage if function is selection.selection else None
        trace.refuse(DATA_DEPENDENT, mask and trace.mask_lines.get(mask))
    if function in (operator.getitem, operator.setitem):
        entries = args[1] if type(args[1]) is tuple else (args[1],)
        if trace.has_data([entry for entry in entries if type(entry) is slice]):
            trace.refuse(DATA_BOUND)
    if find(function, args)[0] is None and package_of(function) in ("builtins", "math", "_operator", "lanewise"):
        trace.need_data()
    if find(function, args)[0] is not None:
        raise_numpys_error(trace, function, args, kwargs)
    else:
        reason = None
    trace.refuse(
        f"a graph has no operator for {name}{f' ({reason})' if reason else ''}; end the graph before it and do it "
        "outside, or write it with functions that fuse"
    )


def raise_numpys_error(trace: GraphTrace, function: Any, args: Any, kwargs: Any) -> None:
    """Raises NumPy's error if the call is a bad one, which a lowering leaves to NumPy.

    NumPy gets zeros of the sample sizes, so no size is tied to its value.
    """

    def zeros(value: Any) -> object:
        if type(value) is Symbol:
            return value.__class__(1) if value._size is None else sizes.hint(value._size)
        if not isinstance(value, LazyArray):
            return plain(value)
        if value._storage.is_constant and not has_names(value._layout):
            return constant_of(trace, value).copy()  # type: ignore[attr-defined]
        shape = tuple(map(sizes.hint, value.shape))
        if math.prod(shape) > _LARGEST_REHEARSAL:
            if function not in (operator.getitem, operator.setitem, Method("reshape"), np.broadcast_to):
                raise Unsupported("it is too large to try")
            return np.lib.stride_tricks.as_strided(np.zeros(1, value.dtype), shape, [0] * len(shape))
        return np.zeros(shape, value.dtype)[()] if type(value) is LazyScalar else np.zeros(shape, value.dtype)

    with contextlib.suppress(Unsupported), np.errstate(all="ignore"):
        function(*mapped(zeros, args), **mapped(zeros, kwargs))
