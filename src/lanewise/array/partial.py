"""Values to write that leave some of the target's elements alone.

Each is a node in the target's shape that exists only on its way to `placement.written`, which makes it a store to the
storage itself. Reading the target, changing that and writing it back would store to every element.
"""

import functools

from lanewise import ir
from lanewise.ir import Affine, IndexMap, Node, Shape, affine

PARTIAL = frozenset({"masked", "scattered"})
"""The ops of partial writes. The first operand of each holds the values."""


def masked(values: Node, mask: Node) -> Node:
    """`values`, which have the target's dtype and shape, where the mask is true."""
    return Node("masked", (values, ir.broadcast_to(mask, values.shape)), values.dtype, values.shape)


def scattered(shape: Shape, values: Node, indices: list[Node], fold: str | None = None) -> Node:
    """`values` at `indices`, which are in range and as `ir.scatter` takes them, of a target of this shape.

    With a fold, the storage's node must have the dtype of the values.
    """
    return Node("scattered", (values, *indices), values.dtype, shape, fold)


def stored(base: Node, partial: Node, values: Node, index: IndexMap) -> Node:
    """`base` after a partial write to its view `index`. `values` are the write's own, as the storage encodes them."""
    if partial.op == "masked":
        return ir.update(base, values, index, partial.args[1])
    axes = zip(index, base.shape, strict=True)
    positions = [_position(at, size, partial.args[1:], values.shape) for at, size in axes]
    return ir.scatter(base, values, positions, partial.attr)


def _position(at: Affine, size: ir.Size, indices: tuple[Node, ...], shape: Shape) -> Node:
    """The node for `at(indices)`.

    Indices that are plain coordinates stay one coordinate, which costs nothing and lets threads share the scatter.
    """
    coordinates = [_as_coordinate(index, len(shape)) for index in indices]
    start = at.after([each or affine.fixed(0, len(shape)) for each in coordinates], len(shape))
    terms = [
        index if step == 1 else index * ir.size_value(step)
        for index, step, coordinate in zip(indices, at.steps, coordinates, strict=True)
        if step != 0 and coordinate is None
    ]
    if not terms or start != affine.fixed(0, len(shape)):
        terms.append(ir.view(ir.iota(size), shape, (start,)))
    return functools.reduce(Node.__add__, terms)


def _as_coordinate(index: Node, rank: int) -> Affine | None:
    if index.op == "iota":
        return affine.along(0, rank)
    return index.attr[0] if index.op == "view" and index.args[0].op == "iota" and index.ndim == rank else None
