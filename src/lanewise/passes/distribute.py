"""Element-wise work on an array that is put together from pieces is done on the pieces, which are then never copied.

`concatenate`, `pad` and `roll` are updates of an empty array. A stage that reads one is cut into boxes, in each of
which every read falls within one piece: a stencil of `np.roll`s becomes its interior, its edges and its corners.
"""

import functools
import itertools
import math
from typing import NamedTuple, TypeAlias, cast

from lanewise import ir
from lanewise.ir import Affine, IndexMap, Node, Program, affine, sizes
from lanewise.ir.node import ELEMENTWISE
from lanewise.passes.cost import cost, is_slight
from lanewise.passes.fuse import choose_stored

MOST_BOXES = 9
MOST_PIECES = 16
LONGEST_BODY = 100
"""The greatest cost of work that is compiled once for each box. With `MOST_PIECES`, it bounds `read`'s recursion."""

Cuts: TypeAlias = set[tuple[int, int]]
"""Each axis and position at which one piece ends and another begins."""


class Side(NamedTuple):
    """What a view or a piece covers of one axis of an array, and its own axis that runs along that."""

    start: int
    stop: int
    axis: int | None


def distribute(program: Program) -> Program:
    pieces = _pieces(program)
    if not pieces or not all(map(is_fixed, program.nodes)):
        return program
    stored = choose_stored(program)
    cuts: dict[Node, Cuts] = {}
    costs: dict[Node, int] = {}
    new: dict[Node, Node] = {}
    for node in program.nodes:
        new[node] = node.rebuilt(new)
        body = cost(node) + sum(costs.get(arg, 0) for arg in set(node.args))
        costs[node] = 0 if node in stored else body
        if node in pieces:
            base, value = node.args
            edges = {(axis, edge) for axis, side in enumerate(pieces[node]) for edge in side[:2]}
            inner = () if value.op in ELEMENTWISE else cuts.get(value, ())
            edges |= {(k, side.start + at) for k, side in enumerate(pieces[node]) for j, at in inner if j == side.axis}
            cuts[node] = edges | cuts.get(base, set())
        elif node.op == "view" and node.args[0] in cuts and (sides := sides_of(node.attr, node)):
            along = ((sides[axis], edge) for axis, edge in cuts[node.args[0]])
            inside = ((side.axis, edge - side.start) for side, edge in along if side.start < edge < side.stop)
            cuts[node] = {(axis, edge) for axis, edge in inside if axis is not None}
        elif node.op in ELEMENTWISE and not cuts.keys().isdisjoint(node.args) and body <= LONGEST_BODY:
            cuts[node] = set().union(*(cuts.get(arg, ()) for arg in node.args))
            if node in stored:
                new[node] = _by_boxes(node, cuts, pieces, new)
                del cuts[node]
    return program.with_nodes(new)


def is_fixed(node: Node) -> bool:
    """Whether all of a node's sizes are integers."""
    index = node.attr if node.op in ("view", "update") else ()
    return all(
        isinstance(size, int) for size in (*node.shape, *(x for offset, steps in index for x in (offset, *steps)))
    )


def _pieces(program: Program) -> dict[Node, list[Side]]:
    """The updates that fill a box of an array which began empty or uniform."""
    pieces: dict[Node, list[Side]] = {}
    counts: dict[Node, int] = {}
    for node in program.nodes:
        if node.op == "update" and not is_slight(node.shape):
            base, value = node.args[:2]
            is_blank = base.op == "empty" or (base.op == "view" and not base.args[0].shape)
            if (is_blank or counts.get(base, MOST_PIECES) < MOST_PIECES) and (sides := sides_of(node.attr, value)):
                pieces[node], counts[node] = sides, counts.get(base, 0) + 1
    return pieces


def sides_of(index: IndexMap, domain: Node) -> list[Side] | None:
    """The box that a map covers, if it is a plain slice."""
    sides: list[Side] = []
    for offset, steps in index:
        axes = [axis for axis, step in enumerate(steps) if step != 0]
        if [steps[axis] for axis in axes] not in ([], [1]) or any(side.axis in axes for side in sides):
            return None
        stop = offset + sizes.product(domain.shape[axis] for axis in axes)
        sides.append(Side(cast(int, offset), cast(int, stop), axes[0] if axes else None))
    return sides


def _by_boxes(root: Node, cuts: dict[Node, Cuts], pieces: dict[Node, list[Side]], new: dict[Node, Node]) -> Node:
    """`root` as updates of an empty array, one for each box between its cuts. With too many boxes it stays whole."""
    edges = [
        sorted({0, size} | {edge for k, edge in cuts[root] if k == axis and 0 < edge < size})
        for axis, size in enumerate(cast(tuple[int, ...], root.shape))
    ]
    if not 1 <= math.prod(len(each) - 1 for each in edges) <= MOST_BOXES:
        return new[root]

    @functools.cache
    def read(node: Node, index: IndexMap, shape: tuple[int, ...]) -> Node:
        """`node[index]`, from the pieces themselves where the box lies within one."""
        if node.op == "view" and node.args[0] in cuts:
            return read(node.args[0], affine.compose(node.attr, index, len(shape)), shape)
        if node in pieces:
            bounds = [(side, *_bounds(at, shape)) for side, at in zip(pieces[node], index, strict=True)]
            if any(last < side.start or side.stop <= first for side, first, last in bounds):
                return read(node.args[0], index, shape)
            if all(side.start <= first and last < side.stop for side, first, last in bounds):
                value, moved = node.args[1], zip(pieces[node], index, strict=True)
                within = {side.axis: Affine(at.offset - side.start, at.steps) for side, at in moved}
                inner = tuple(within.get(axis, affine.fixed(0, len(shape))) for axis in range(value.ndim))
                return read(value, inner, shape) if value.op not in ELEMENTWISE else ir.view(new[value], shape, inner)
        elif node.op in ELEMENTWISE and node in cuts:
            args = tuple(read(arg, index, shape) if arg.shape else new[arg] for arg in node.args)
            return Node(node.op, args, node.dtype, shape, node.attr)
        return ir.view(new[node], shape, index)

    result = ir.empty(root.shape, root.dtype)
    for box in itertools.product(*map(itertools.pairwise, edges)):
        index = tuple(affine.along(axis, root.ndim, offset=start) for axis, (start, _) in enumerate(box))
        result = ir.update(result, read(root, index, tuple(stop - start for start, stop in box)), index)
    return result


def _bounds(index: Affine, shape: tuple[int, ...]) -> tuple[int, int]:
    """The least and the greatest value within a box."""
    reaches = [cast(int, step) * (extent - 1) for step, extent in zip(index.steps, shape, strict=True)]
    offset = cast(int, index.offset)
    return offset + sum(min(reach, 0) for reach in reaches), offset + sum(max(reach, 0) for reach in reaches)
