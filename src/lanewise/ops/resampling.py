"""Resamples an array in a pass for each axis.

A pass along an outer axis adds whole rows, in vectors. One along the innermost axis has to gather a lane at a time, so
it runs when there are fewest rows; or, with a wide filter, on a transposed copy.
"""

import functools
import itertools
import operator
from collections.abc import Mapping, Sequence

import numpy as np

from lanewise import ir
from lanewise.ir import IndexMap, Node, Shape, Size, affine, dtypes, sizes
from lanewise.ir.dtypes import BOOL, FLOAT32, FLOAT64
from lanewise.ir.guarded import expression_of
from lanewise.ops.filters import Axis, Filter, reciprocal
from lanewise.ops.origins import cheap_chain, memory_order
from lanewise.ops.requirements import is_at_most, require_equal

MOST_REPEATS = 4
_CENTRED = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel")


def resampled(x: Node, axes: Sequence[Axis], chosen: Filter) -> Node:
    if chosen.mode == "nearest" and chosen.antialias:
        raise ValueError("resize: the mode 'nearest' has no antialiasing")
    if chosen.mode != "nearest" and x.dtype == BOOL:
        raise TypeError("resize: only the mode 'nearest' takes bool")
    shape = list(x.shape)
    for along in axes:
        shape[along.axis], asked = along.length, sizes.minimum(along.length, 1)
        message = f"resize: axis {along.axis} of shape {x.shape} is empty"
        require_equal(sizes.minimum(asked, x.shape[along.axis]), asked, message)
    if not axes or 0 in shape:
        return ir.empty(tuple(shape), x.dtype) if axes else x

    if chosen.mode == "nearest" and (counts := _repeats(x, axes, chosen)):
        spaced = ir.reshape(x, tuple(n for size in x.shape for n in (size, 1)))
        pairs = tuple(n for axis, size in enumerate(x.shape) for n in (size, counts.get(axis, 1)))
        return ir.reshape(ir.broadcast_to(spaced, pairs), tuple(shape))

    *outer, last = sorted(axes, key=lambda along: along.axis)
    shrinking = [along for along in outer if is_at_most(along.length, x.shape[along.axis])]
    passes = [*shrinking, last, *(along for along in outer if not any(along is each for each in shrinking))]
    order = memory_order(x)
    y = ir.permute(x, order)
    passes = [along._replace(axis=order.index(along.axis)) for along in passes]
    if chosen.mode == "nearest":
        for group, is_first in [(passes[: len(shrinking) + 1], True), (passes[len(shrinking) + 1 :], False)]:
            y = _taken(y, {along.axis: chosen.nearest(along.positions) for along in group}, is_first) if group else y
    else:
        y = ir.cast(y, FLOAT32 if x.dtype.itemsize < 4 or x.dtype == FLOAT32 else FLOAT64)
        for number, along in enumerate(passes):
            y = _pass(y, along, chosen, is_first=not number)
    y = ir.permute(y, [order.index(axis) for axis in range(x.ndim)])
    if y.dtype != x.dtype and not dtypes.is_float(x.dtype):
        y = ir.minimum(ir.maximum(ir.rint(y), float(np.iinfo(x.dtype).min)), float(np.iinfo(x.dtype).max))
    return ir.cast(y, x.dtype)


def _repeats(x: Node, axes: Sequence[Axis], chosen: Filter) -> dict[int, Size] | None:
    """How often each element is repeated along each axis, if nearest resampling does no more than that."""
    counts = {}
    for along in axes:
        count = sizes.exact_div(expression_of(along.length), expression_of(x.shape[along.axis]))
        is_centred = "round" in chosen.rounding and along.coordinates in _CENTRED
        is_even = is_centred or (along.coordinates, chosen.rounding) == ("asymmetric", "floor")
        if along.scale is not None or not is_even or count is None or not sizes.provably_le(count, MOST_REPEATS):
            return None
        counts[along.axis] = count
    return counts


def _pass(x: Node, along: Axis, chosen: Filter, is_first: bool) -> Node:
    """Resamples one axis."""
    axis, old = along.axis, x.shape[along.axis]
    shape = (*x.shape[:axis], along.length, *x.shape[axis + 1 :])
    if not chosen.antialias or is_at_most(old + (along.scale is not None), along.length):
        terms = (
            _taken(x, {axis: index}, is_first) * _spread(ir.cast(weight, x.dtype), shape, axis)
            for index, weight in chosen.taps(along.positions, old)
        )
        return functools.reduce(operator.add, terms)

    if not is_first and sizes.hint(sizes.product(x.shape[axis + 1 :])) <= 4 and axis:
        order = [*range(axis, x.ndim), *range(axis)]
        result = _pass(ir.permute(x, order), along._replace(axis=0), chosen, is_first)
        return ir.permute(result, [order.index(k) for k in range(x.ndim)])
    index, weight = chosen.wide_taps(along, old)
    taps = _taken(x, {axis: index}, is_first)
    total = ir.reduce("add", taps * _spread(ir.cast(weight, x.dtype), taps.shape, axis), [axis + 1])
    return total * _spread(ir.cast(reciprocal(ir.reduce("add", weight, [1])), x.dtype), shape, axis)


def _spread(table: Node, shape: Shape, axis: int) -> Node:
    return ir.view(table, shape, tuple(affine.along(axis + k, len(shape)) for k in range(table.ndim)))


def _taken(x: Node, picks: Mapping[int, Node], is_first: bool) -> Node:
    """`x` at the clamped indices of some axes. The cheap work before the first pass is done after that."""
    tables = [picks[axis] if axis in picks else ir.iota(size) for axis, size in enumerate(x.shape)]
    shape = tuple(size for table in tables for size in table.shape)
    starts = list(itertools.accumulate((table.ndim for table in tables[:-1]), initial=0))
    indices = [_spread(table, shape, start) for table, start in zip(tables, starts, strict=True)]
    others = tuple(affine.along(start, len(shape)) for start in starts)

    def take(node: Node, at: IndexMap) -> Node:
        if not node.shape:
            return node
        if node.op == "view":
            return take(node.args[0], affine.compose(node.attr, at, x.ndim))
        if node in chain:
            return Node(node.op, tuple(take(arg, at) for arg in node.args), node.dtype, shape, node.attr)
        if all(each.steps[axis] == 0 for each in at for axis in picks):
            return ir.view(node, shape, affine.compose(at, others, len(shape)))
        return ir.gather(ir.view(node, x.shape, at), indices)

    chain = cheap_chain(x) if is_first else []
    return ir.broadcast_to(take(x, affine.identity(x.ndim)), shape)
