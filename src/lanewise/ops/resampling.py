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
from lanewise.ir import Affine, IndexMap, Node, Shape, Size, affine, dtypes, sizes
from lanewise.ir.dtypes import BOOL, FLOAT32, FLOAT64
from lanewise.ir.guarded import expression_of
from lanewise.ir.node import PRIMITIVES
from lanewise.ops.filters import Axis, Filter, reciprocal
from lanewise.ops.requirements import is_at_most, require_equal

LONGEST_CHAIN = 8
"""So many operations before a pass are done for each tap, which is cheaper than storing all their results."""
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
    order = _memory_order(x)
    y = ir.permute(x, order)
    passes = [along._replace(axis=order.index(along.axis)) for along in passes]
    if chosen.mode == "nearest":
        for group, depth in [(passes[: len(shrinking) + 1], LONGEST_CHAIN), (passes[len(shrinking) + 1 :], 0)]:
            y = _taken(y, {along.axis: chosen.nearest(along.positions) for along in group}, depth) if group else y
    else:
        y = ir.cast(y, FLOAT32 if x.dtype.itemsize < 4 or x.dtype == FLOAT32 else FLOAT64)
        for number, along in enumerate(passes):
            y = _pass(y, along, chosen, is_first=not number)
    y = ir.permute(y, [order.index(axis) for axis in range(x.ndim)])
    if y.dtype != x.dtype and not dtypes.is_float(x.dtype):
        y = ir.minimum(ir.maximum(ir.rint(y), float(np.iinfo(x.dtype).min)), float(np.iinfo(x.dtype).max))
    return ir.cast(y, x.dtype)


def _repeats(x: Node, axes: Sequence[Axis], chosen: Filter) -> dict[int, Size] | None:
    """By axis, where the nearest elements are just each element a few times over."""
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
    axis, old = along.axis, x.shape[along.axis]
    shape = (*x.shape[:axis], along.length, *x.shape[axis + 1 :])
    depth = LONGEST_CHAIN if is_first else 0
    if not chosen.antialias or is_at_most(old + (along.scale is not None), along.length):
        terms = (
            _taken(x, {axis: index}, depth) * _spread(ir.cast(weight, x.dtype), shape, axis)
            for index, weight in chosen.taps(along.positions, old)
        )
        return functools.reduce(operator.add, terms)

    if not is_first and sizes.hint(sizes.product(x.shape[axis + 1 :])) <= 4 and axis:
        order = [*range(axis, x.ndim), *range(axis)]
        result = _pass(ir.permute(x, order), along._replace(axis=0), chosen, is_first)
        return ir.permute(result, [order.index(k) for k in range(x.ndim)])
    index, weight = chosen.wide_taps(along, old)
    taps = _taken(x, {axis: index}, depth)
    total = ir.reduce("add", taps * _spread(ir.cast(weight, x.dtype), taps.shape, axis), [axis + 1])
    return total * _spread(ir.cast(reciprocal(ir.reduce("add", weight, [1])), x.dtype), shape, axis)


def _spread(table: Node, shape: Shape, axis: int) -> Node:
    return ir.view(table, shape, tuple(affine.along(axis + k, len(shape)) for k in range(table.ndim)))


def _taken(x: Node, picks: Mapping[int, Node], depth: int) -> Node:
    """`x` at the clamped indices of some axes. Up to `depth` of the operations that made `x` are done after that."""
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

    chain = _chain(x, depth)
    return ir.broadcast_to(take(x, affine.identity(x.ndim)), shape)


def _chain(x: Node, most: int) -> list[Node]:
    """The cheap element-wise operations that end in `x`, if they are few and each reads one large array."""
    found: list[Node] = []
    while x.op == "view" or x.op == "cast" or x.op in PRIMITIVES:
        large = [arg for arg in x.args if _is_large(arg)] if x.op != "view" else x.args
        if len(large) != 1:
            break
        found += [x] * (x.op != "view")
        (x,) = large
    return found if len(found) <= most else []


def _is_large(x: Node) -> bool:
    """Unless it is a scalar, or is broadcast along some axis."""
    if x.op != "view":
        return bool(x.shape)
    return all(size == 1 or any(at.steps[k] != 0 for at in x.attr) for k, size in enumerate(x.shape))


def _memory_order(x: Node) -> list[int]:
    """The axes of `x`, from the outermost to the innermost in the array that it is computed from."""
    source, at, chain = x, affine.identity(x.ndim), _chain(x, LONGEST_CHAIN)
    while source.op == "view" or source in chain:
        if source.op == "view":
            source, at = source.args[0], affine.compose(source.attr, at, x.ndim)
        else:
            source = next(filter(_is_large, source.args))
    strides = source.attr if source.op == "input" else sizes.dense_strides(source.shape, 1)
    steps = Affine(0, strides).after(at, x.ndim).steps
    return sorted(range(x.ndim), key=lambda k: -abs(sizes.hint(steps[k])) or -np.inf)
