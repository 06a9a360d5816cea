"""Slices and indices of axes whose sizes may be named."""

import operator
from collections.abc import Sequence
from typing import Any

from lanewise import ir, ops
from lanewise.graph.conditions import Condition, typical
from lanewise.graph.scope import Scope
from lanewise.ir import Node, Size, affine, sizes

NEAR = 16
"""A bound this close to an end is taken to be inside a named axis, which keeps `x[:1]` and `x[1:-1]` simple sizes."""
ENDLESS = 2**31 - 1
"""From here on, a bound is how exporters write "to the end"."""


def sliced(scope: Scope, x: Node, axis: int, start: Size | None, stop: Size | None, step: int) -> Node:
    """`x[..., start:stop:step]` along one axis, as in NumPy."""
    if step == 0:
        raise ValueError("the step of a slice cannot be zero")
    size = x.shape[axis]
    shift = int(step < 0)  # going backwards, the ends are -1 and size - 1
    ends: tuple[Size, Size] = (size - 1, -1) if shift else (0, size)
    first, last = (
        end if bound is None else _position(scope, bound, size, shift)
        for bound, end in zip((start, stop), ends, strict=True)
    )
    if first == ends[1] or last == ends[0]:
        return ir.slice_axis(x, axis, 0, 0)
    distance = first - last if shift else last - first
    is_exact = all(bound is None or (isinstance(bound, int) and abs(bound) > NEAR) for bound in (start, stop))
    if typical(distance) <= 0 or (is_exact and ends[0] != first and ends[1] != last):
        distance = sizes.maximum(distance, 0)
    scope.assume(Condition(0, "<=", distance))
    if abs(step) >= (distance if isinstance(distance, int) else ENDLESS):  # such a stride could overflow
        scope.assume(Condition(distance, "<=", abs(step)))
        return ir.slice_axis(x, axis, first, sizes.minimum(distance, 1))
    return ir.slice_axis(x, axis, first, sizes.ceil_div(distance, abs(step)), step)


def _position(scope: Scope, bound: Size, size: Size, shift: int) -> Size:
    """A bound counted from the start, and brought inside the axis."""
    is_negative = typical(bound) < 0
    scope.assume(Condition(bound, "<=", -1) if is_negative else Condition(0, "<=", bound))
    reach = -bound - shift if is_negative else bound + shift
    if sizes.provably_le(size, reach) or sizes.provably_le(reach, size):
        reach = sizes.minimum(reach, size)
    elif isinstance(reach, int) and reach >= ENDLESS:
        scope.assume(Condition(size, "<=", reach))
        reach = size
    elif isinstance(reach, int) and reach > NEAR:
        reach = sizes.minimum(reach, size)
    else:
        scope.assume(Condition(reach, "<=", size))
    return (size - reach if is_negative else reach) - shift


def picked(scope: Scope, x: Node, axis: int, index: Size) -> Node:
    """`x[..., index]` along one axis, which is dropped."""
    size = x.shape[axis]
    is_negative = typical(index) < 0
    position = index + size if is_negative else index
    if not (scope.allows(Condition(0, "<=", position)) and scope.allows(Condition(position + 1, "<=", size))):
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {size}")
    rank = x.ndim - 1
    kept = affine.identity(rank)
    return ir.view(x, x.shape[:axis] + x.shape[axis + 1 :], (*kept[:axis], affine.fixed(position, rank), *kept[axis:]))


def taken(scope: Scope, x: Node, indices: Node, axis: int) -> Node:
    """`take`, as a view where the index is one known number."""
    known = scope.known(indices) if indices.ndim == 0 and indices.dtype.kind in "iu" else None
    return ops.take.build(x, indices, axis=axis) if known is None else picked(scope, x, axis, known.item())


def indexed(scope: Scope, x: Node, key: Sequence[Any]) -> Node:
    """`x[key]` for integers, slices, None, `...`, and one node of integers."""
    _check_key(key)
    consumed = sum(item is not None and item is not Ellipsis for item in key)
    if consumed > x.ndim:
        raise IndexError(f"too many indices: {consumed} for shape {x.shape}")
    axis = 0
    for item in key:
        rank = x.ndim
        if item is Ellipsis:
            axis += rank - axis - consumed
            continue
        if item is None:
            x, axis = ops.expand_dims.build(x, axis=axis), axis + 1
            continue
        if isinstance(item, slice):
            start, stop = (None if bound is None else _size(scope, bound) for bound in (item.start, item.stop))
            x = sliced(scope, x, axis, start, stop, 1 if item.step is None else operator.index(item.step))
        else:
            x = taken(scope, x, item, axis) if isinstance(item, Node) else picked(scope, x, axis, _size(scope, item))
        axis, consumed = axis + 1 + x.ndim - rank, consumed - 1
    return x


def _check_key(key: Sequence[Any]) -> None:
    arrays = [item for item in key if isinstance(item, Node)]
    if sum(item is Ellipsis for item in key) > 1:
        raise IndexError("an index can only have a single ellipsis")
    if any(isinstance(item, bool) for item in key) or any(array.dtype.kind not in "iu" for array in arrays):
        raise IndexError("a graph's indices are integers; for a mask, use lw.where")
    # NumPy would pair several arrays up, and move the axes of one that stands apart from an integer to the front.
    places = [k for k, item in enumerate(key) if not (item is None or item is Ellipsis or isinstance(item, slice))]
    arrays = [array for array in arrays if array.ndim]
    if len(arrays) > 1 or (arrays and places[-1] - places[0] >= len(places)):
        raise IndexError("an index may hold one array, next to any integers; index in several steps, or use lw.take")


def _size(scope: Scope, index: Any) -> Size:
    if not (isinstance(index, sizes.Expression) or hasattr(index, "__index__")):
        raise IndexError(f"an index or a bound must be an integer or a size, not {index!r}")
    return scope.size(index)
