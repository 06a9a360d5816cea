"""Bounds of slices that may well lie outside a named axis, as in `x[:1000]`.

A slice of a graph's value keeps `min(n, 1000)` as its length, so that one plan, and one `shape`, serves all sizes. A
bound near an end is taken to be inside, which keeps `x[:1]` and `x[1:-1]` simple sizes.
"""

import operator
from typing import Any

import numpy as np

from lanewise.array.registry import Numbers, lowers
from lanewise.array.tracer import Trace
from lanewise.array.views import LONGEST_STEP
from lanewise.ir import sizes
from lanewise.ir.dtypes import BOOL
from lanewise.ir.guarded import is_named

NEAR = 16
"""A bound within this distance of an end is taken to be inside the axis."""
ENDLESS = 2**31 - 1
"""From here on, a bound is how exporters write "to the end"."""


def within(cut: slice, size: Any) -> slice:
    """The same slice, with its far bounds and a vast step brought inside an axis of this size."""
    shift = int(type(cut.step) is int and cut.step < 0)

    def inside(bound: Any) -> Any:
        if type(bound) is not int or not NEAR < abs(bound) < ENDLESS or not is_named(size):
            return bound
        return sizes.minimum(bound, size - shift) if bound > 0 else -sizes.minimum(-bound, size + shift)

    is_vast = type(cut.step) is int and abs(cut.step) > LONGEST_STEP and size <= LONGEST_STEP
    return slice(inside(cut.start), inside(cut.stop), (1 - 2 * shift) * LONGEST_STEP if is_vast else cut.step)


def _is_mask(entry: Any) -> bool:
    return isinstance(entry, bool | np.bool_) or (isinstance(entry, np.ndarray) and entry.dtype == BOOL)


def getitem(array: Any, key: object) -> Any:
    """`array[key]` on a graph's value. It is a function of its own so that it can have the lowering below."""
    return array[key]


@lowers(getitem, numbers=Numbers.ALL)
def _with_far_bounds(trace: Trace, array: Any, key: object) -> Any:
    entries: list[Any] = list(key) if type(key) is tuple else [key]
    counts = [np.ndim(entry) if _is_mask(entry) else int(entry is not None) for entry in entries]
    axis = 0
    for position, entry in enumerate(entries):
        if type(entry) is slice and 0 <= axis < array.ndim:
            entries[position] = within(entry, array.shape[axis])
        axis = array.ndim - sum(counts[position + 1 :]) if entry is ... else axis + counts[position]
    return trace.call(operator.getitem, array, tuple(entries))
