"""Looking values up: by index, or by their place in a sorted table."""

import functools
import itertools
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lanewise import ir
from lanewise.array.lazy import LazyArray
from lanewise.array.registry import Method, Numbers, Unsupported, lowers
from lanewise.array.selection import is_open
from lanewise.array.stand_in import type_of
from lanewise.array.tracer import Trace
from lanewise.ir import Array
from lanewise.ir.dtypes import INT64
from lanewise.ir.guarded import is_named
from lanewise.ir.marks import identity, marked
from lanewise.lowerings.arguments import (
    Result,
    ShapeLike,
    along,
    as_array,
    ask,
    deliver,
    packed_array,
    require_lazy,
    require_real,
)

_MOST_COMPARISONS = 32
_LARGEST_CHEAP_TABLE = 1 << 16


@lowers(np.take)
def take(
    trace: Trace,
    a: ArrayLike,
    indices: ArrayLike,
    axis: int | None = None,
    out: Array | None = None,
    mode: str = "raise",
) -> Result:
    require_lazy(a, indices)
    a = as_array(trace, a)
    indices = as_array(trace, indices)
    if not np.can_cast(indices.dtype, np.intp) or a.size == 0 or mode not in ("raise", "wrap", "clip"):
        raise Unsupported("the indices are not integers, the array is empty, or the mode is unknown")
    a, axis = along(a, axis)
    if mode != "raise" or indices.dtype == bool:
        indices = indices.astype(np.intp)
    if mode != "raise":
        indices = indices % a.shape[axis] if mode == "wrap" else indices.clip(0, a.shape[axis] - 1)
    node = trace.read(trace.call(operator.getitem, a, (*[slice(None)] * axis, indices)))
    if out is None:
        return trace.new(node, scalar=True, dtype=a.dtype)
    return deliver(trace, "take", node, out)


@lowers(np.put)
def put(trace: Trace, a: Any, ind: ArrayLike, v: ArrayLike, mode: str = "raise") -> None:
    indices, is_direct = as_array(trace, ind), type(a) is LazyArray and a.flags.c_contiguous and mode == "raise"
    if not is_direct or indices.dtype.kind != "i" or np.shape(trace.assembled(v)) not in ((), indices.shape):
        raise Unsupported("the array is not contiguous, the indices are wrapped or clipped, or the values repeated")
    try:
        a.reshape(-1)[indices] = v
    except IndexError:
        raise Unsupported("an index is out of range") from None  # NumPy writes up to that one


@lowers(np.compress)
def compress(trace: Trace, condition: ArrayLike, a: ArrayLike, axis: int | None = None, out: None = None) -> object:
    require_lazy(condition, a)
    mask, (a, axis) = as_array(trace, condition).astype(bool, copy=False), along(as_array(trace, a), axis)
    if out is not None or mask.ndim != 1:
        raise Unsupported("it has out=, or the condition has more axes than one")
    before = [slice(None)] * axis
    if not (is_open(mask) and is_open(a)):
        a, mask = packed_array(trace, a), packed_array(trace, mask)
        if mask.size > a.shape[axis]:
            raise Unsupported("the condition is longer than the array")
        a = a[(*before, slice(mask.size))].copy()
    chosen = trace.call(operator.getitem, a, (*before, mask))
    return trace.new(trace.read(chosen), dtype=a.dtype) if axis else chosen


@lowers(Method("compress"))
def compress_method(trace: Trace, a: ArrayLike, condition: ArrayLike, axis: int | None = None) -> object:
    return compress(trace, condition, a, axis)


@lowers(np.extract)
def extract(trace: Trace, condition: ArrayLike, arr: ArrayLike) -> object:
    return compress(trace, as_array(trace, condition).ravel(), arr)


@lowers(np.unravel_index, numbers=Numbers.SIZES)
def unravel_index(trace: Trace, indices: ArrayLike, shape: ShapeLike) -> tuple[Array, ...]:
    require_lazy(indices)
    rest = as_array(trace, indices)
    if (
        rest.dtype.kind != "i"
        or type(shape) is not tuple
        or not shape
        or any(type_of(n) is not int or n < 1 for n in shape)
    ):
        raise Unsupported("the indices are not integers, or the shape is not a tuple of sizes")
    rest = rest.astype(np.intp)
    if ((rest < 0) | (rest >= math.prod(shape))).any():
        raise Unsupported("an index is out of range")
    return tuple(rest // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape))


def _sorted_table(trace: Trace, table: ArrayLike, values: Array) -> Array:
    """The table in the type of the values.

    An unsorted one is declined, since what NumPy finds in it depends on what it looked for before.
    """
    table = as_array(trace, table)
    if not trace.only_collects and table.size > _LARGEST_CHEAP_TABLE and table.size > values.size:
        raise Unsupported("checking the order of the table would take longer than the search")
    table = table.astype(values.dtype)
    if table.ndim != 1 or table.size == 0 or not ((table[:-1] <= table[1:]).all() & (table[0] == table[0])):
        raise Unsupported("the table is empty or not increasing")
    return table


def _at(trace: Trace, table: ArrayLike, index: object) -> Result:
    """`table[index]`, with the index clamped into range."""
    return trace.new(ir.gather(trace.read(table), [trace.read(index)]))


def _count_before(trace: Trace, table: Array, values: Array, side: str) -> Result:
    """How many entries come before each value, by a binary search that takes the same steps for all.

    NaN comes after every number.
    """
    count: Any = trace.new(ir.broadcast_to(ir.constant(0, INT64), values.shape))
    left = table.size
    if is_named(left):  # its last entry is repeated up to a round length, so that few traces serve all
        left = next(length for bits in itertools.count(6, 6) if left <= (length := (1 << bits) - 1))
    while left:
        half = max(left // 2, 1)
        entry = _at(trace, table, count + (half - 1))
        count = np.where(values <= entry if side == "left" else values < entry, count, count + half)
        left -= half
    return trace.new(trace.read(np.minimum(count, table.size) if is_named(table.size) else count), scalar=True)


def _search(trace: Trace, table: ArrayLike, values: ArrayLike, side: str) -> Result:
    require_lazy(values)
    table, values = as_array(trace, table), as_array(trace, values)
    require_real(table, values)
    values = values.astype(ask(np.promote_types, table.dtype, values.dtype))
    return _count_before(trace, _sorted_table(trace, table, values), values, side)


@lowers(np.searchsorted)
def searchsorted(trace: Trace, a: ArrayLike, v: ArrayLike, side: str = "left", sorter: None = None) -> Result:
    if sorter is not None or side not in ("left", "right"):
        raise Unsupported("it has a sorter, or the side is unknown")
    return _search(trace, a, v, side)


@lowers(np.digitize)
def digitize(trace: Trace, x: ArrayLike, bins: ArrayLike, right: bool = False) -> Result:
    return _search(trace, bins, x, "left" if right else "right")


@lowers(np.isin)
def isin(
    trace: Trace, element: ArrayLike, test_elements: ArrayLike, assume_unique: bool = False, invert: bool = False
) -> Result:
    require_lazy(element)
    element, members = as_array(trace, element), as_array(trace, test_elements).ravel()
    if not 0 < members.size <= _MOST_COMPARISONS:
        raise Unsupported(f"the set is empty or has more than {_MOST_COMPARISONS} members")
    found = functools.reduce(operator.or_, (element == member for member in members))
    return trace.new(trace.read(~found if invert else found))


@lowers(np.interp)
def interp(trace: Trace, x: ArrayLike, xp: ArrayLike, fp: ArrayLike, left: Any = None, right: Any = None) -> Result:
    require_lazy(x)
    x, xp, fp = (as_array(trace, values) for values in (x, xp, fp))
    require_real(x, xp, fp, *(as_array(trace, end) for end in (left, right) if isinstance(end, complex | np.complex64)))
    x, heights = x.astype(np.float64), fp.astype(np.float64)
    knots = _sorted_table(trace, xp, x)
    if heights.shape != knots.shape or knots.size == 0 or np.ndim(left) or np.ndim(right):
        raise Unsupported("there is no point, or the tables differ in length")
    if knots.size == 1:
        y = np.where(x < knots[0], heights[0] if left is None else left, heights[0])
        return trace.new(trace.read(np.where(x > knots[0], heights[0] if right is None else right, y)), scalar=True)
    below = _count_before(trace, knots, x, "right") - 1
    slope = _at(trace, np.diff(heights) / np.diff(knots), below)
    (x0, y0), (x1, y1) = ([_at(trace, table, index) for table in (knots, heights)] for index in (below, below + 1))
    # An infinite height or knot gives NaN from one end. NumPy then starts from the other.
    y = slope * (x - x0) + y0
    y = np.where(np.isnan(y), slope * (x - x1) + y1, y)
    exact = np.where((x == x0) | (np.isnan(y) & (y0 == y1)), y0, y)
    y = trace.new(marked(trace.read(exact), [trace.read(y)], identity))  # at a knot, the slope is that to its right
    y = np.where(x < knots[0], heights[0] if left is None else left, y)
    y = np.where(x > knots[-1], heights[-1] if right is None else right, y)
    return trace.new(trace.read(np.where(np.isnan(x), x, y)), scalar=True)
