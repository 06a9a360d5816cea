"""Joining and picking"""

from collections.abc import Sequence

import numpy as np

from lanewise import ir
from lanewise.ir import Node, Shape, Size, affine, sizes
from lanewise.ir.dtypes import INT64
from lanewise.ops.promotion import as_node, common
from lanewise.ops.record import Kind, Out, Tensor, operator
from lanewise.ops.requirements import forbid, require_equal
from lanewise.ops.shapes import checked_axis
from lanewise.ops.views import expand_dims, flatten


def _parts(name: str, arrays: Sequence[Tensor]) -> list[Node]:
    if not arrays:
        raise ValueError(f"{name}: need at least one array")
    parts = [as_node(name, x) for x in arrays]
    dtype = common(*{part.dtype for part in parts})
    return [ir.cast(part, dtype) for part in parts]


def _matched(name: str, parts: list[Node], but: int | None) -> list[Node]:
    """The parts, which are required to have the same shape except along the axis `but`."""
    first, matched = parts[0].shape, []
    for part in parts:
        message = f"{name}: the shapes {first} and {part.shape} differ" + ("" if but is None else f" off axis {but}")
        require_equal(len(first), part.ndim, message)
        shape: Shape = tuple(size if k == but else first[k] for k, size in enumerate(part.shape))
        for size, wanted in zip(part.shape, shape, strict=True):
            require_equal(wanted, size, message)
        matched.append(ir.broadcast_to(part, shape))
    return matched


@operator(Kind.LAYOUT, numpy=np.concatenate, onnx="Concat")
def concat(arrays: Sequence[Tensor], axis: int | None = 0, *, out: Out = None) -> Node:
    """The arrays end to end along an axis, in their common type. With `axis=None` they are flattened first."""
    parts = _parts("concat", arrays)
    if axis is None:
        return ir.concatenate([flatten.build(part) for part in parts], 0)
    axis = checked_axis("concat", axis, parts[0].shape)
    return ir.concatenate(_matched("concat", parts, axis), axis)


@operator(Kind.LAYOUT, numpy=np.stack)
def stack(arrays: Sequence[Tensor], axis: int = 0, *, out: Out = None) -> Node:
    """Arrays of one shape along a new axis, in their common type."""
    parts = _matched("stack", _parts("stack", arrays), None)
    axis = checked_axis("stack", axis, parts[0].shape, added=1)
    return ir.concatenate([expand_dims.build(part, axis=axis) for part in parts], axis)


@operator(Kind.LAYOUT, numpy=np.take, checks_data=True)
def take(x: Tensor, indices: Tensor, axis: int | None = None, *, out: Out = None) -> Node:
    """The elements at `indices` along an axis, or of the flattened array. A negative index counts from the end.

    An index out of range raises IndexError, and reads nothing outside the array.
    """
    x, indices = as_node("take", x), as_node("take", indices)
    if indices.dtype.kind not in "biu" and 0 not in indices.shape:
        raise TypeError(f"take: indices must be integers, not {indices.dtype}")
    if axis is None or not x.shape:
        x = flatten.build(x)
    axis = checked_axis("take", axis or 0, x.shape)
    length, shape = x.shape[axis], (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    if not sizes.provably_le(1, length):
        asked = sizes.minimum(sizes.product(shape), 1)
        if length == 0 and asked == 1:
            raise IndexError(f"take: cannot do a non-empty take from the empty axis {axis} of shape {x.shape}")
        require_equal(sizes.minimum(asked, length), asked, f"take: axis {axis} of shape {x.shape} is empty")

    position = counted_from_start("take: ", indices, length, axis)
    spread = ir.view(position, shape, tuple(affine.along(axis + k, len(shape)) for k in range(indices.ndim)))
    others = [ir.coordinate(shape, k) for k in range(len(shape)) if not axis <= k < axis + indices.ndim]
    return ir.gather(x, [*others[:axis], spread, *others[axis:]])


def counted_from_start(prefix: str, indices: Node, length: Size, axis: int) -> Node:
    """The indices as int64. One that is out of range is a fault, whose message begins with `prefix`."""
    position, limit = ir.cast(indices, INT64), ir.size_value(length)
    if indices.dtype.kind == "i":
        position = ir.where(position < 0, position + limit, position)
    is_safe = indices.dtype.kind == "u" and sizes.provably_le(np.iinfo(indices.dtype).max + 1, length)
    if not is_safe:
        message = f"{prefix}index {{}} is out of bounds for axis {axis} with size {length}"
        forbid((position < 0) | (position >= limit), indices, IndexError, message)
    return position
