"""Operators that pick elements by their values. The host finds the positions, between kernels."""

from collections.abc import Sequence

import numpy as np

from lanewise import ir, ops
from lanewise.graph.regions.conditions import Condition
from lanewise.ir import Node, Shape, sizes
from lanewise.ir.dtypes import BOOL, FLOAT32, INT64
from lanewise.math import integers
from lanewise.onnx import ranking, suppression
from lanewise.onnx.operators.elementwise import scalar
from lanewise.onnx.registry import Call, flag, lowers, selects
from lanewise.ops.requirements import forbid, require_equal
from lanewise.ops.shapes import checked_axis


@lowers("TopK")
def top_k(call: Call, x: Node, k: Node | int, *, axis: int, largest: int = 1, sorted: int = 1) -> tuple[Node, Node]:
    """The results are always sorted."""
    is_descending, _ = flag(largest, "largest"), flag(sorted, "sorted")
    axis = checked_axis("TopK", axis, x.shape)
    (count,) = call.sizes(scalar(k, "k"), "k") if isinstance(k, Node) else [k]
    for condition in (Condition(0, "<=", count), Condition(count, "<=", x.shape[axis])):
        call.scope.require(condition, f"k is {count}, but axis {axis} of {x.shape} has {x.shape[axis]} elements")
    order = [*(each for each in range(x.ndim) if each != axis), axis]
    keys = ranking.keys(ir.permute(x, order), is_descending)
    positions = ir.call(ir.HostFunction(call.label, ranking.least), [keys], INT64, (*keys.shape[:-1], count))
    positions = ir.permute(positions, [order.index(each) for each in range(x.ndim)])
    return _picked(x, positions, axis), positions


def _picked(x: Node, positions: Node, axis: int) -> Node:
    if 0 in positions.shape:
        return ir.empty(positions.shape, x.dtype)
    return ir.gather(x, [positions if k == axis else ir.coordinate(positions.shape, k) for k in range(x.ndim)])


def _unravelled(positions: Node, shape: Shape, axis: int) -> Node:
    """The coordinates of flat positions, stacked along `axis`."""
    if not shape:
        return ir.empty((0, *positions.shape), INT64)
    coordinates: list[Node] = []
    for size in map(ir.size_value, shape[:0:-1]):
        outer = integers.quotient(positions, size, rounding="trunc")
        coordinates.append(positions - outer * size)
        positions = outer
    return ops.stack.build(positions, *reversed(coordinates), axis=axis)


def _mask(call: Call, x: Node) -> list[Node]:
    return [ir.cast(x, BOOL)]


@selects("NonZero", _mask, np.flatnonzero)
def nonzero(call: Call, positions: Node, mask: Node) -> Node:
    return _unravelled(positions, mask.shape, 0)


def _condition(call: Call, x: Node, condition: Node, *, axis: int | None = None) -> list[Node]:
    """The condition of Compress.

    As in NumPy, it may be shorter than the axis, or go on beyond it if it is false there.
    """
    if condition.ndim != 1:
        raise ValueError(f"the condition must be 1-D, but its shape is {condition.shape}")
    length = sizes.product(x.shape) if axis is None else x.shape[checked_axis("Compress", axis, x.shape)]
    if not call.scope.path.decide(Condition(condition.shape[0], "<=", length)):
        position = ir.iota(condition.shape[0])
        message = f"the condition selects element {{}} of {length}"
        forbid(condition & (position >= ir.size_value(length)), position, IndexError, message)
    return [condition]


@selects("Compress", _condition, np.flatnonzero, inputs=1)
def compress(call: Call, positions: Node, condition: Node, x: Node, *, axis: int | None = None) -> Node:
    x, axis = (ir.reshape(x, (sizes.product(x.shape),)), 0) if axis is None else (x, axis % x.ndim)
    shape = (*x.shape[:axis], *positions.shape, *x.shape[axis + 1 :])
    return _picked(x, ir.view(positions, shape, (ir.affine.along(axis, x.ndim),)), axis)


def _candidates(
    call: Call,
    boxes: Node,
    scores: Node,
    most: Node | None = None,
    iou: Node | None = None,
    least: Node | None = None,
    *,
    center_point_box: int,
) -> Sequence[Node]:
    """The operands of `suppression.surviving`."""
    is_centred = flag(center_point_box, "center_point_box")
    message = f"the shapes must be (batch, n, 4) and (batch, classes, n), not {boxes.shape} and {scores.shape}"
    if boxes.ndim != 3 or scores.ndim != 3:
        raise ValueError(message)
    for size, wanted in zip(boxes.shape, (scores.shape[0], scores.shape[2], 4), strict=True):
        require_equal(size, wanted, message)
    roles = {"max_output_boxes_per_class": most, "iou_threshold": iou, "score_threshold": least}
    most, iou, least = (None if x is None or 0 in x.shape else scalar(x, role) for role, x in roles.items())
    iou = ir.constant(0, FLOAT32) if iou is None else iou
    forbid(~((iou >= 0) & (iou <= 1)), iou, ValueError, "iou_threshold must be from 0 to 1, not {}")

    a, b, c, d = (ir.reshape(ir.slice_axis(boxes, 2, k, 1), boxes.shape[:2]) for k in range(4))
    if is_centred:
        ends = [a - c / 2, b - d / 2, a + c / 2, b + d / 2]
    else:
        ends = [ir.minimum(a, c), ir.minimum(b, d), ir.maximum(a, c), ir.maximum(b, d)]
    sides = ops.stack.build(*ends, (ends[2] - ends[0]) * (ends[3] - ends[1]))
    is_candidate = ir.broadcast_to(ir.constant(True, BOOL), scores.shape) if least is None else scores > least
    return ranking.keys(scores, True), is_candidate, sides, ir.constant(0, INT64) if most is None else most, iou


@selects("NonMaxSuppression", _candidates, suppression.surviving, operands=5)
def non_max_suppression(call: Call, positions: Node, keys: Node, *, center_point_box: int) -> Node:
    return _unravelled(positions, keys.shape, 1)
