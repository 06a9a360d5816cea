"""Operators that move elements. Their axes, shapes and bounds are read on the host, and may depend on named sizes."""

import itertools
from collections.abc import Sequence
from typing import TypeAlias

from lanewise import ir, ops
from lanewise.array import views
from lanewise.graph.far_bounds import within
from lanewise.graph.regions.conditions import Condition
from lanewise.ir import Node, Size, affine, sizes
from lanewise.ir.guarded import expression_of
from lanewise.onnx.operators.elementwise import scalar
from lanewise.onnx.operators.progressions import progression
from lanewise.onnx.registry import Call, lowers
from lanewise.ops.requirements import require_equal
from lanewise.ops.shapes import broadcast_shapes, checked_axes, checked_axis

Listed: TypeAlias = Node | Sequence[int]
"""A list of integers that is an attribute in early versions, and an input in later ones."""


@lowers("Reshape")
def reshape(call: Call, x: Node, shape: Node, *, allowzero: int = 0) -> Node:
    wanted = call.sizes(shape, "the shape")
    for axis, size in enumerate(wanted):
        if size == 0 and not allowzero:
            if axis >= x.ndim:
                raise ValueError(f"a 0 in the shape {wanted} copies axis {axis}, which {x.shape} lacks")
            wanted[axis] = x.shape[axis]
        elif not isinstance(size, int) and x.shape[axis : axis + 1] != (size,):
            call.scope.assume(Condition(int(not allowzero), "<=", size))  # 0 and -1 would mean something else
    return ops.reshape.build(x, shape=wanted)


@lowers("Flatten")
def flatten(call: Call, x: Node, *, axis: int) -> Node:
    return ops.flatten.build(x, axis=axis)


@lowers("Squeeze")
def squeeze(call: Call, x: Node, axes: Listed | None = None) -> Node:
    if axes is not None:
        return ops.squeeze.build(x, axis=call.integers(axes, "axes"))
    for size in x.shape:
        if not isinstance(size, int):
            call.scope.assume(Condition(2, "<=", size))
    return ops.squeeze.build(x)


@lowers("Unsqueeze")
def unsqueeze(call: Call, x: Node, axes: Listed) -> Node:
    return ops.expand_dims.build(x, axis=call.integers(axes, "axes"))


@lowers("Transpose")
def transpose(call: Call, x: Node, *, perm: Sequence[int] | None = None) -> Node:
    return ops.permute_dims.build(x, axes=perm)


@lowers("Expand")
def expand(call: Call, x: Node, shape: Node) -> Node:
    both = broadcast_shapes("expand", [x.shape, tuple(call.sizes(shape, "the shape"))])
    return ops.broadcast_to.build(x, shape=both)


@lowers("Tile")
def tile(call: Call, x: Node, repeats: Node) -> Node:
    counts = call.sizes(repeats, "repeats")
    if len(counts) != x.ndim:
        raise ValueError(f"there are {len(counts)} repeats for the shape {x.shape}")
    for count in counts:
        call.scope.require(Condition(0, "<=", count), f"repeats cannot be negative, but they are {counts}")
    pairs = list(zip(counts, x.shape, strict=True))
    spaced = ir.reshape(x, tuple(itertools.chain.from_iterable((1, size) for size in x.shape)))
    repeated = ir.broadcast_to(spaced, tuple(itertools.chain.from_iterable(pairs)))
    return ir.reshape(repeated, tuple(count * size for count, size in pairs))


@lowers("Gather")
def gather(call: Call, x: Node, indices: Node, *, axis: int) -> Node:
    """One known index gives a view, and so do indices in even steps, such as those of overlapping frames."""
    axis, path = checked_axis("gather", axis, x.shape), call.scope.path
    if indices.ndim and (steps := progression(call.scope, indices, x.shape[axis])):
        shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
        axes, end = affine.identity(len(shape)), axis + indices.ndim
        return ir.view(x, shape, (*axes[:axis], steps.after(axes[axis:end], len(shape)), *axes[end:]))
    if indices.ndim or (known := call.scope.known(indices)) is None:
        return ops.take.build(x, indices, axis=axis)
    index, size = path.guarded(known.item()), path.guarded(x.shape[axis])
    if not -size <= index < size:
        raise IndexError(f"index {known.item()} is out of bounds for axis {axis} with size {x.shape[axis]}")
    kept, position = affine.identity(x.ndim - 1), expression_of(index if index >= 0 else index + size)
    shape = x.shape[:axis] + x.shape[axis + 1 :]
    return ir.view(x, shape, (*kept[:axis], affine.fixed(position, x.ndim - 1), *kept[axis:]))


@lowers("Slice")
def slice_(
    call: Call, x: Node, starts: Listed, ends: Listed, axes: Listed | None = None, steps: Listed | None = None
) -> Node:
    firsts, lasts = call.sizes(starts, "starts"), call.sizes(ends, "ends")
    chosen = checked_axes("slice", range(len(firsts)) if axes is None else call.integers(axes, "axes"), x.shape)
    strides = [1] * len(firsts) if steps is None else call.integers(steps, "steps")
    if not len(firsts) == len(lasts) == len(chosen) == len(strides):
        raise ValueError(f"starts {firsts}, ends {lasts}, axes {list(chosen)} and steps {strides} differ in length")
    for axis, first, last, step in zip(chosen, firsts, lasts, strides, strict=True):
        if step == 0:
            raise ValueError("the step of a slice cannot be zero")
        size, start, stop = map(call.scope.path.guarded, (x.shape[axis], first, last))
        start = 0 if step < 0 and start < -size else start  # unlike in NumPy, it still takes the first element
        cut = views.sliced(within(slice(start, stop, step), size), size)
        if cut is None:
            raise ValueError(f"the step {step} is too long for an axis of {x.shape[axis]}")
        x = ir.slice_axis(x, axis, *map(expression_of, cut))
    return x


@lowers("Split")
def split(call: Call, x: Node, split: Listed | None = None, *, axis: int, num_outputs: int | None = None) -> list[Node]:
    axis, count = checked_axis("split", axis, x.shape), call.output_count
    size = x.shape[axis]
    lengths = [] if split is None else call.sizes(split, "split")
    if not lengths:
        even = sizes.ceil_div(size, count)
        lengths = [*[even] * (count - 1), size - even * (count - 1) if call.version >= 18 else even]
    message = f"axis {axis} of shape {x.shape} cannot be split into {count} outputs of lengths {lengths}"
    if len(lengths) != count or num_outputs not in (None, count):
        raise ValueError(message)
    require_equal(sum(lengths), size, message)
    for length in lengths:
        call.scope.require(Condition(0, "<=", length), message)
    starts: list[Size] = list(itertools.accumulate(lengths[:-1], initial=0))
    return [ir.slice_axis(x, axis, start, length) for start, length in zip(starts, lengths, strict=True)]


@lowers("Pad")
def pad(
    call: Call,
    x: Node,
    pads: Listed,
    fill: Node | None = None,
    axes: Node | None = None,
    *,
    mode: str,
    value: float = 0,
) -> Node:
    """A negative width crops, before the others pad."""
    if mode not in ("constant", "reflect", "edge", "wrap"):
        raise ValueError(f"mode must be constant, reflect, edge or wrap, not {mode!r}")
    given = call.sizes(pads, "pads")
    chosen = checked_axes("pad", None if axes is None else call.integers(axes, "axes"), x.shape)
    if len(given) != 2 * len(chosen):
        raise ValueError(f"there are {len(given)} pads for {len(chosen)} axes")
    widths: list[tuple[Size, Size]] = [(0, 0)] * x.ndim
    for axis, before, after in zip(chosen, given, given[len(chosen) :], strict=False):
        x, widths[axis] = _cropped(call, x, axis, before, after)
    if mode != "constant":
        return ops.pad.build(x, None, pad_width=widths, mode=mode) if x.ndim else x
    constant = value if fill is None or 0 in fill.shape else scalar(fill, "constant_value")
    return ops.pad.build(x, constant, pad_width=widths) if x.ndim else x


def _cropped(call: Call, x: Node, axis: int, before: Size, after: Size) -> tuple[Node, tuple[Size, Size]]:
    """What is left of an axis, and the widths still to add."""
    size = x.shape[axis]
    total = before + size + after
    call.scope.require(Condition(0, "<=", total), f"pads {before} and {after} crop axis {axis} of {x.shape} past 0")
    cuts = [sizes.maximum(-width, 0) for width in (before, after)]
    kept = size - cuts[0] - cuts[1]
    if sizes.provably_le(kept, -1):
        return ir.slice_axis(x, axis, 0, 0), (total, 0)
    call.scope.assume(Condition(0, "<=", kept))
    return ir.slice_axis(x, axis, cuts[0], kept), (before + cuts[0], after + cuts[1])
