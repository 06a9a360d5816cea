"""Fuses updates that each change most of a temporary, as in `y[1:] += a; y[:-1] -= b; y[:, 1:] += c`, into one pass.

The array is cut into boxes that each slice covers wholly or not at all. A box takes its changes in the program's order.
"""

import itertools
import math
from collections import Counter
from typing import cast

from lanewise import ir
from lanewise.ir import Node, Program, affine, sizes
from lanewise.ir.node import ELEMENTWISE
from lanewise.passes.distribute import MOST_BOXES, MOST_PIECES, Side, is_fixed, sides_of
from lanewise.passes.vectorise import SHORT_ROW

LEAST_LAYERS = 3
LEAST_ELEMENTS = 1 << 17
"""A smaller array stays in cache, where a pass costs less than compiling the boxes."""


def flatten_layers(program: Program) -> Program:
    updates = [node for node in program.nodes if node.op == "update"]
    if len(updates) < LEAST_LAYERS or not all(map(is_fixed, program.nodes)):
        return program
    users = Counter([*program.roots, *(arg for node in program.nodes for arg in node.args)])
    stacks: dict[Node, list[Node]] = {}
    for node in filter(lambda node: _is_layer(node, users), updates):
        base = node.args[0]
        if base in stacks and users[base] == 2:
            stacks[node] = [*stacks.pop(base), node]
        elif base.op in ELEMENTWISE or (base.op == "view" and not base.args[0].shape):
            stacks[node] = [node]
    new: dict[Node, Node] = {}
    for node in program.nodes:
        new[node] = node.rebuilt(new)
        if LEAST_LAYERS <= len(stacks.get(node, ())) <= MOST_PIECES:
            new[node] = _by_boxes(stacks[node], new)
    return program.with_nodes(new)


def _is_layer(update: Node, users: Counter[Node]) -> bool:
    """Whether an update replaces a slice that is most of a large array by an element-wise function of that slice."""
    base, value, *mask = update.args
    count, sides = sizes.estimate_count(base.shape), sides_of(update.attr, value)
    if mask or count < LEAST_ELEMENTS or 2 * sizes.estimate_count(value.shape) < count or sides is None:
        return False
    is_upright = [side.axis for side in sides] == list(range(value.ndim))
    is_private = users[value] == 1 and any(_is_old(x, update) and users[x] == 1 for x in value.args)
    return is_upright and is_private and value.op in ELEMENTWISE


def _is_old(node: Node, update: Node) -> bool:
    """Whether a node is a view of what the update overwrites."""
    return node.op == "view" and node.args[0] is update.args[0] and node.attr == update.attr


def _by_boxes(layers: list[Node], new: dict[Node, Node]) -> Node:
    top, slices = layers[-1], [cast(list[Side], sides_of(layer.attr, layer.args[1])) for layer in layers]
    edges = [
        sorted({0, cast(int, size), *(edge for sides in slices for edge in sides[axis][:2])})
        for axis, size in enumerate(top.shape)
    ]
    cuts_short_rows = len(edges[-1]) > 2 and edges[-1][-1] <= SHORT_ROW  # each box would pass over all cache lines
    if cuts_short_rows or math.prod(len(each) - 1 for each in edges) > MOST_BOXES:
        return new[top]

    def index(starts: list[int]) -> ir.IndexMap:
        return tuple(affine.along(axis, top.ndim, offset=start) for axis, start in enumerate(starts))

    result = ir.empty(top.shape, top.dtype)
    for box in itertools.product(*map(itertools.pairwise, edges)):
        starts, shape = [start for start, _ in box], tuple(stop - start for start, stop in box)
        piece = ir.view(new[layers[0].args[0]], shape, index(starts))
        for layer, sides in zip(layers, slices, strict=True):
            if all(side.start <= start < side.stop for side, start in zip(sides, starts, strict=True)):
                value, within = layer.args[1], index([at - side.start for side, at in zip(sides, starts, strict=True)])
                args = (
                    piece if _is_old(x, layer) else ir.view(new[x], shape, within) if x.shape else new[x]
                    for x in value.args
                )
                piece = Node(value.op, tuple(args), value.dtype, shape, value.attr)
        result = ir.update(result, piece, index(starts))
    return result
