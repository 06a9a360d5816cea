"""Operators whose result depends on an element's position: running sums, triangles, one-hot codes and rotations."""

from lanewise import ir, ops
from lanewise.graph.regions.conditions import Condition
from lanewise.ir import Node, affine, sizes
from lanewise.ir.dtypes import INT64
from lanewise.onnx.operators.elementwise import scalar
from lanewise.onnx.registry import Call, lowers
from lanewise.ops.promotion import widened
from lanewise.ops.requirements import require_equal
from lanewise.ops.shapes import checked_axis, stretch


@lowers("CumSum")
def running_sum(call: Call, x: Node, axis: Node, *, exclusive: int, reverse: int) -> Node:
    along = checked_axis("cumsum", call.integers(scalar(axis, "axis"), "axis")[0], x.shape)
    x = widened(ops.flip.build(x, axis=along) if reverse else x)
    if exclusive and 0 not in x.shape:
        zeros = ir.broadcast_to(ir.constant(0, x.dtype), x.shape)
        sums = ir.scan("add", ir.slice_axis(x, along, 0, sizes.maximum(x.shape[along] - 1, 0)), along)
        y = ir.update(zeros, sums, ir.slab(x.ndim, along, 1))
    else:
        y = ir.scan("add", x, along)
    return ops.flip.build(y, axis=along) if reverse else y


@lowers("Trilu")
def triangle(call: Call, x: Node, k: Node | None = None, *, upper: int) -> Node:
    if x.ndim < 2:
        raise ValueError(f"the input needs two axes or more, but its shape is {x.shape}")
    diagonal = ir.coordinate(x.shape, x.ndim - 1) - ir.coordinate(x.shape, x.ndim - 2)
    edge = 0 if k is None else scalar(k, "k")
    return ir.where(diagonal >= edge if upper else diagonal <= edge, x, 0)


@lowers("OneHot")
def one_hot(call: Call, indices: Node, depth: Node, values: Node, *, axis: int) -> Node:
    """An index out of range leaves its row off."""
    axis = checked_axis("one_hot", axis, indices.shape, added=1)
    (count,) = call.sizes(ir.cast(scalar(depth, "depth"), INT64), "depth")
    call.scope.require(Condition(0, "<=", count), f"depth cannot be negative, but it is {count}")
    require_equal(sizes.product(values.shape), 2, f"values must be a pair, but its shape is {values.shape}")
    off, on = (ir.view(ir.reshape(values, (2,)), (), (affine.fixed(k, 0),)) for k in range(2))
    position = ir.cast(indices, INT64)
    if call.version >= 11 and indices.dtype.kind != "u":
        position = ir.where(position < 0, position + ir.size_value(count), position)
    shape = (*indices.shape[:axis], count, *indices.shape[axis:])
    spread = ir.broadcast_to(ops.expand_dims.build(position, axis=axis), shape)
    return ir.where(ir.equal(spread, ir.coordinate(shape, axis)), on, off)


@lowers("RotaryEmbedding")
def rotary_embedding(
    call: Call,
    x: Node,
    cosines: Node,
    sines: Node,
    positions: Node | None = None,
    *,
    interleaved: int = 0,
    rotary_embedding_dim: int = 0,
    num_heads: int = 0,
) -> Node:
    if x.ndim not in (3, 4):
        raise ValueError(f"the input must have 3 or 4 axes, but its shape is {x.shape}")
    if x.ndim == 3 and num_heads < 1:
        raise ValueError("an input with 3 axes needs num_heads")
    heads, head_axis = (x, 1) if x.ndim == 4 else (ops.reshape.build(x, shape=(*x.shape[:2], num_heads, -1)), 2)
    size = heads.shape[3]
    rotated = rotary_embedding_dim or size
    message = f"{rotated} elements of a head of {size} cannot be rotated in pairs"
    for condition in (Condition(0, "<=", rotated), Condition(rotated, "<=", size), Condition(rotated % 2, "==", 0)):
        call.scope.require(condition, message)
    half = rotated // 2
    shape = (*heads.shape[:3], half)

    def table(cache: Node, role: str) -> Node:
        message = f"{role} of shape {cache.shape} does not give {half} values for each position"
        require_equal(cache.ndim, 3 if positions is None else 2, message)
        require_equal(cache.shape[-1], half, message)
        if positions is not None:
            require_equal(positions.ndim, 2, f"position_ids must have 2 axes, but its shape is {positions.shape}")
            cache = ops.take.build(cache, positions, axis=0)
        return stretch("rotary_embedding", role, ops.expand_dims.build(widened(cache), axis=head_axis), shape)

    cosine, sine = table(cosines, "cos_cache"), table(sines, "sin_cache")
    places = [ir.slab(4, 3, k, 2) if interleaved else ir.slab(4, 3, k * half) for k in range(2)]
    a, b = (widened(ir.view(heads, shape, place)) for place in places)
    y = ir.empty(heads.shape, x.dtype)
    for place, part in zip(places, (cosine * a - sine * b, sine * a + cosine * b), strict=True):
        y = ir.update(y, ir.cast(part, x.dtype), place)
    if rotated != size:
        y = ir.update(y, ir.slice_axis(heads, 3, rotated, size - rotated), ir.slab(4, 3, rotated))
    return ir.reshape(y, x.shape)
