"""Padding"""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, cast, get_args

import numpy as np

from lanewise import ir
from lanewise.ir import Node, Size, affine, sizes
from lanewise.ir.guarded import is_named
from lanewise.math import integers
from lanewise.ops.promotion import as_node
from lanewise.ops.record import Kind, Out, Tensor, operator
from lanewise.ops.requirements import is_at_most, require_equal
from lanewise.ops.shapes import integer, stretch

_Mode: TypeAlias = Literal["constant", "edge", "reflect", "symmetric", "wrap"]
_Widths: TypeAlias = list[tuple[Size, Size]]


@operator(Kind.LAYOUT, numpy=np.pad)
def pad(
    x: Tensor,
    pad_width: int | Sequence[int] | Sequence[Sequence[int]],
    mode: _Mode = "constant",
    constant_values: Tensor | None = None,
    *,
    out: Out = None,
) -> Node:
    """`x` with a border, as NumPy's `pad` makes it.

    `pad_width` and `constant_values` (0 by default) are each a number, a pair `(before, after)`, or a pair an axis.
    """
    x = as_node("pad", x)
    if mode not in get_args(_Mode):
        raise ValueError(f"pad: mode must be one of {', '.join(get_args(_Mode))}, not {mode!r}")
    widths = _widths(x, pad_width)
    if mode == "constant":
        return _with_constants(x, widths, 0 if constant_values is None else constant_values)
    if constant_values is not None:
        raise ValueError(f"pad: the mode {mode!r} takes no constant_values")
    for axis, (before, after) in enumerate(widths):
        # A width that is computed from a named size may be 0 where the axis is empty, which is no error.
        if (before, after) != (0, 0) and not (is_at_most(x.shape[axis], 0) and is_at_most(before + after, 0)):
            x = _extended(x, axis, before, after, mode)
    return x


def _widths(x: Node, given: object) -> _Widths:
    """The widths before and after each axis."""
    listed: list[object] = []

    def positions(part: Any) -> object:
        """The same nesting, with indices into `listed`. NumPy would take a named size for its value."""
        if np.iterable(part) and not isinstance(part, str):
            return [positions(each) for each in part]
        listed.append(part)
        return len(listed) - 1

    try:
        pairs = [listed[k] for k in np.broadcast_to(np.array(positions(given), int), (x.ndim, 2)).flat]
    except ValueError:
        raise ValueError(f"pad: pad_width {given} does not give a pair for each axis of shape {x.shape}") from None
    flat = [n if isinstance(n, sizes.Expression) else integer("pad", "a width", cast(int, n)) for n in pairs]
    if any(isinstance(width, int) and width < 0 for width in flat):
        raise ValueError(f"pad: pad_width {given} has a negative width")
    return list(zip(flat[::2], flat[1::2], strict=True))


def _with_constants(x: Node, widths: _Widths, given: Tensor) -> Node:
    """`x` with a constant border. Each element is written once, and a corner has its last axis's value."""
    values = stretch("pad", "constant_values", ir.cast(as_node("pad", given), x.dtype), (x.ndim, 2))
    shape = tuple(before + size + after for size, (before, after) in zip(x.shape, widths, strict=True))

    def place(result: Node, part: Node, corner: Sequence[Size]) -> Node:
        return ir.update(result, part, tuple(affine.along(k, x.ndim, 1, start) for k, start in enumerate(corner)))

    inside = [before for before, _ in widths]
    if not as_node("pad", given).ndim and any(is_named(width) for pair in widths for width in pair):
        # It asks nothing about the widths, so one trace serves those that are sometimes 0 or 1.
        return place(ir.broadcast_to(ir.cast(as_node("pad", given), x.dtype), shape), x, inside)
    result = place(ir.empty(shape, x.dtype), x, inside)
    for axis, (before, after) in enumerate(widths):
        for side, (start, width) in enumerate([(0, before), (before + x.shape[axis], after)]):
            if width != 0:
                region = (*shape[:axis], width, *x.shape[axis + 1 :])
                border = ir.view(values, region, (affine.fixed(axis, x.ndim), affine.fixed(side, x.ndim)))
                result = place(result, border, [*[0] * axis, start, *(inner for inner, _ in widths[axis + 1 :])])
    return result


def _extended(x: Node, axis: int, before: Size, after: Size, mode: _Mode) -> Node:
    length = x.shape[axis]
    require_equal(sizes.minimum(length, 1), 1, f"pad: the mode {mode!r} cannot extend empty axis {axis} of {x.shape}")
    skipped = int(mode == "reflect")
    if mode != "edge" and not all(is_at_most(width, length - skipped) for width in (before, after)):
        return _repeated(x, axis, before, after, mode)
    first: Size
    last: Size
    if mode == "edge":
        first, last, step = 0, length - 1, 0
    elif mode == "wrap":
        first, last, step = length - before, 0, 1
    else:
        first, last, step = before - 1 + skipped, length - 1 - skipped, -1
    parts = [ir.slice_axis(x, axis, first, before, step), x, ir.slice_axis(x, axis, last, after, step)]
    return ir.concatenate([part for part in parts if part.shape[axis] != 0], axis)


def _repeated(x: Node, axis: int, before: Size, after: Size, mode: _Mode) -> Node:
    """Pads one axis with a border that may be longer than the array, which then recurs in it."""
    length, skipped = x.shape[axis], int(mode == "reflect")
    period = ir.size_value(length if mode == "wrap" else 2 * (length - skipped))
    shape = (*x.shape[:axis], before + length + after, *x.shape[axis + 1 :])
    position = integers.remainder(ir.iota(shape[axis]) - ir.size_value(before), period, rounding="floor")
    if mode != "wrap":
        position = ir.minimum(position, period - (1 - skipped) - position)
    indices = [ir.coordinate(shape, k) for k in range(x.ndim)]
    indices[axis] = ir.view(position, shape, (affine.along(axis, x.ndim),))
    return ir.gather(x, indices)
