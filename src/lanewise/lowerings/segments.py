"""Folds the segments of an axis that begin at given positions, as `reduceat` does.

The axis is cut into blocks about as long as a segment. A segment's *head* goes from its start to the end of that block,
and each later block has at its start a piece of at most one segment. Both are plain reductions under a mask. A scatter
then folds the pieces into the heads. It takes them one after another, so the many pieces of a long float sum are first
split into parts that add up with no rounding, and small rests.
"""

from lanewise import ir
from lanewise.ir import Affine, Node, Shape, Size, affine, sizes
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64
from lanewise.ir.picking import picked
from lanewise.ir.tensors import neutral

_BLOCKS = (4096, 512, 128, 32, 8)
"""The lengths that a block may have."""
_WIDE_ROW = 16
"""With so many elements after the axis, the vector runs along those."""
_MOST_PIECES = 48
"""So many pieces, with the roundings inside a block, keep a sum less than 128 roundings deep."""


def _block(shape: Shape, count: Size, axis: int) -> int:
    length = shape[axis]
    fitting = (n for n in _BLOCKS if sizes.provably_le(sizes.maximum(n * count // (1 + (n == _BLOCKS[-1])), n), length))
    return 1 if sizes.estimate_count(shape[axis + 1 :]) >= _WIDE_ROW else next(fitting, 1)


def longest_plain_sum(shape: Shape, count: Size, axis: int) -> int:
    """The longest segment of float64 that needs no careful sum."""
    return _MOST_PIECES * _block(shape, count, axis)


def fold_segments(fold: str, x: Node, starts: Node, axis: int, is_careful: bool) -> Node:
    """`reduceat` for `starts` that are in range and in order. An empty segment gives the element at its start."""
    length, count = x.shape[axis], starts.shape[0]
    block = _block(x.shape, count, axis)
    blocks, first = length // block, length % block
    ends = ir.concatenate([ir.slice_axis(starts, 0, 1, count - 1), ir.reshape(ir.size_value(length), (1,))], 0)
    following = (starts + ir.size_value(block - first)) >> block.bit_length() - 1

    begins = ir.minimum(starts, ir.size_value(length - block))
    stops = ir.minimum(ir.maximum(ends, starts + 1), following * block + ir.size_value(first))
    shape = _cut(x.shape, axis, count, block)
    indices = [_along(begins, shape, k) if k == axis else ir.coordinate(shape, k) for k in range(len(shape))]
    windows = picked(x, shape, lambda leaf: ir.gather(_windows(leaf, axis, length - block + 1, block, 1, 0), indices))
    heads = _folded(fold, windows, axis, starts - begins, stops - begins)

    marks = ir.broadcast_to(ir.constant(0, INT64), (blocks + 1,))
    marks = ir.scatter(marks, ir.broadcast_to(ir.constant(1, INT64), starts.shape), [following], "add")
    owners = ir.slice_axis(ir.scan("add", marks, 0), 0, 0, blocks) - 1
    left = ir.gather(ends, [owners]) - (ir.iota(blocks) * block + ir.size_value(first))
    stops = ir.where(owners < 0, 0, ir.minimum(left, block))
    pieces = _folded(fold, _windows(x, axis, blocks, block, block, first), axis, None, stops)

    shape, wide = pieces.shape, FLOAT64 if fold == "add" and x.dtype == FLOAT32 else x.dtype
    indices = [_along(owners, shape, k) if k == axis else ir.coordinate(shape, k) for k in range(len(shape))]
    if is_careful:
        return heads + _careful_sums(pieces, indices, heads.shape)
    return ir.cast(ir.scatter(ir.cast(heads, wide), ir.cast(pieces, wide), indices, fold), x.dtype)


def _careful_sums(terms: Node, indices: list[Node], shape: Shape) -> Node:
    """Adds the terms into their places, with an error that does not grow with their number.

    Each term is rounded to the last place of a number that is above all of its sum, so those parts add exactly.
    """

    def sums(values: Node) -> Node:
        return ir.scatter(ir.broadcast_to(neutral("add", FLOAT64), shape), values, indices, "add")

    above = ir.gather(4 * sums(abs(terms)), indices)
    rounded = ir.where(above < 2.0**1023, (terms + above) - above, 0)
    return sums(rounded) + sums(terms - rounded)


def _cut(shape: Shape, axis: int, count: Size, block: int) -> Shape:
    return *shape[:axis], count, block, *shape[axis + 1 :]


def _along(line: Node, shape: Shape, axis: int) -> Node:
    return ir.view(line, shape, (affine.along(axis, len(shape)),))


def _windows(x: Node, axis: int, count: Size, block: int, step: int, first: Size) -> Node:
    index = [affine.along(k + (k > axis), x.ndim + 1) for k in range(x.ndim)]
    index[axis] = Affine(first, (*[0] * axis, step, 1, *[0] * (x.ndim - axis - 1)))
    return ir.view(x, _cut(x.shape, axis, count, block), tuple(index))


def _folded(fold: str, windows: Node, axis: int, starts: Node | None, stops: Node) -> Node:
    """Folds each window's part from its start to its stop."""
    shape, position = windows.shape, ir.cast(ir.coordinate(windows.shape, axis + 1), INT32)
    is_inside = position < _along(ir.cast(stops, INT32), shape, axis)
    if starts is not None:
        is_inside &= position >= _along(ir.cast(starts, INT32), shape, axis)
    terms = ir.where(is_inside, windows, neutral(fold, windows.dtype))
    if shape[axis + 1] != 1:
        return ir.reduce(fold, terms, [axis + 1])
    rank = len(shape) - 1
    index = (*affine.identity(rank)[: axis + 1], affine.fixed(0, rank), *affine.identity(rank)[axis + 1 :])
    return ir.view(terms, (*shape[: axis + 1], *shape[axis + 2 :]), index)
