"""Pooling over sliding windows, and the operators that trade blocks of pixels for channels."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise import ir, ops
from lanewise.graph.regions.conditions import Condition
from lanewise.ir import Affine, Node, Shape, Size, affine, sizes
from lanewise.ir.dtypes import INT64
from lanewise.ir.tensors import fold_identity
from lanewise.math import integers
from lanewise.onnx.registry import Call, lowers
from lanewise.ops.promotion import widened
from lanewise.ops.shapes import check_choice

LONGEST_UNROLLED = 8
"""A window with more taps along an axis is a reduction, and a shorter one is element-wise."""


class _Window(NamedTuple):
    """How one axis is pooled."""

    axis: int
    size: Size
    taps: int
    stride: int
    dilation: int
    before: Size
    after: Size
    overhang: int
    """How far a last window may pass the padding."""
    length: Size
    """The number of windows."""

    def places(self) -> Node:
        """The positions of each window's taps, in the axis as it is without padding."""
        shape = (self.length, self.taps)
        return (
            ir.coordinate(shape, 0) * self.stride + ir.coordinate(shape, 1) * self.dilation - ir.size_value(self.before)
        )


def _windows(
    call: Call,
    x: Node,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str,
    strides: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    ceil_mode: int = 0,
) -> list[_Window]:
    check_choice("auto_pad", auto_pad, ["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"])
    rank = x.ndim - 2
    strides, dilations, pads = strides or [1] * rank, dilations or [1] * rank, pads or [0] * 2 * rank
    if rank < 1:
        raise ValueError(f"the input needs a batch, channels and an axis to pool, but its shape is {x.shape}")
    for role, given in {"kernel_shape": kernel_shape, "strides": strides, "dilations": dilations, "pads": pads}.items():
        count, least = (2 * rank, 0) if role == "pads" else (rank, 1)
        if len(given) != count or min(given) < least:
            raise ValueError(f"{role} must be {count} numbers of at least {least} for shape {x.shape}, not {given}")
        if max(given) >> 31:
            raise ValueError(f"{role} must be less than 2**31, not {given}")
    if auto_pad != "NOTSET" and any(pads):
        raise ValueError(f"it has both pads and the auto_pad {auto_pad}")
    found = []
    for k, (size, taps, stride, dilation) in enumerate(zip(x.shape[2:], kernel_shape, strides, dilations, strict=True)):
        span = (taps - 1) * dilation + 1
        before: Size = pads[k]
        after: Size = pads[rank + k]
        if auto_pad.startswith("SAME"):
            total = sizes.maximum((sizes.ceil_div(size, stride) - 1) * stride + span - size, 0)
            before = (total + (auto_pad == "SAME_LOWER")) // 2
            after = total - before
        overhang = stride - 1 if ceil_mode and auto_pad == "NOTSET" else 0
        windows = (before + size + after + overhang - span) // stride + 1
        if ceil_mode and auto_pad == "NOTSET":
            windows = sizes.minimum(windows, sizes.ceil_div(before + size, stride))
        call.scope.require(Condition(1, "<=", windows), f"a window of {span} does not fit axis {k + 2} of {x.shape}")
        overhang = min(overhang, span - 1)
        found.append(_Window(k + 2, size, taps, stride, dilation, before, after, overhang, windows))
    return found


def _padded(x: Node, windows: Sequence[_Window], fill: np.generic) -> Node:
    widths = [(0, 0), (0, 0), *((window.before, window.after + window.overhang) for window in windows)]
    return ops.pad.build(x, ir.constant(fill, x.dtype), pad_width=widths)


def _folded(op: str, x: Node, windows: Sequence[_Window]) -> Node:
    """Folds each window with `op`, an axis at a time, so that a window costs the sum of its sides."""
    x = _padded(x, windows, fold_identity(op, x.dtype))
    for window in windows:
        if window.taps <= LONGEST_UNROLLED:
            starts = range(0, window.taps * window.dilation, window.dilation)
            taps = [ir.slice_axis(x, window.axis, start, window.length, window.stride) for start in starts]
            x = functools.reduce(functools.partial(ir.primitive, op), taps)
        else:
            x = ir.reduce(op, _slid(x, [window]), [x.ndim])
    return x


def _slid(x: Node, windows: Sequence[_Window]) -> Node:
    """A view with an axis for each window's taps at its end."""
    rank, shape = x.ndim + len(windows), [*x.shape, *(window.taps for window in windows)]
    index = list(affine.identity(rank)[: x.ndim])
    for tap_axis, window in enumerate(windows, x.ndim):
        moves = (affine.along(window.axis, rank), affine.along(tap_axis, rank))
        index[window.axis] = Affine(0, (window.stride, window.dilation)).after(moves, rank)
        shape[window.axis] = window.length
    return ir.view(x, tuple(shape), tuple(index))


def _spread(table: Node, shape: Shape, *axes: int) -> Node:
    return ir.view(table, shape, tuple(affine.along(axis, len(shape)) for axis in axes))


@lowers("AveragePool")
def average_pool(call: Call, x: Node, *, count_include_pad: int = 0, **form: Any) -> Node:
    windows = _windows(call, x, **form)
    total = _folded("add", widened(x), windows)

    def count(window: _Window) -> Node:
        if not window.overhang and (count_include_pad or (window.before, window.after) == (0, 0)):
            return ir.constant(window.taps, total.dtype)
        low, high = (-window.before, window.size + window.after) if count_include_pad else (0, window.size)
        is_counted = (window.places() >= ir.size_value(low)) & (window.places() < ir.size_value(high))
        return _spread(ir.reduce("add", ir.cast(is_counted, total.dtype), [1]), total.shape, window.axis)

    return total / functools.reduce(operator.mul, map(count, windows))


@lowers("MaxPool")
def max_pool(call: Call, x: Node, *, storage_order: int = 0, **form: Any) -> list[Node]:
    if storage_order not in (0, 1):
        raise ValueError(f"storage_order must be 0 or 1, not {storage_order}")
    windows, x = _windows(call, x, **form), widened(x)
    greatest = _folded("maximum", x, windows)
    return [greatest] if call.output_count < 2 else [greatest, _first_places(x, greatest, windows, storage_order)]


def _first_places(x: Node, greatest: Node, windows: Sequence[_Window], is_by_columns: int) -> Node:
    """Where each window first has its maximum, or a NaN, in the flattened input; -1 if it has only padding."""
    taps = _slid(_padded(x, windows, x.dtype.type(0)), windows)
    is_found = ir.equal(taps, _spread(greatest, taps.shape, *range(x.ndim))) | ir.isnan(taps)
    position = ir.constant(0, INT64)
    for tap_axis, window in enumerate(windows, x.ndim):
        place, size = _spread(window.places(), taps.shape, window.axis, tap_axis), ir.size_value(window.size)
        is_found, position = is_found & (place >= 0) & (place < size), position * size + place
    area = ir.size_value(sizes.product(x.shape[2:]))
    first = rest = ir.reduce("minimum", ir.where(is_found, position, area), range(x.ndim, taps.ndim))
    turned = ir.constant(0, INT64)
    for size in map(ir.size_value, reversed(x.shape[2:])):
        outer = integers.quotient(rest, size, rounding="floor")
        turned, rest = turned * size + (rest - outer * size), outer
    plane = ir.coordinate(first.shape, 0) * ir.size_value(x.shape[1]) + ir.coordinate(first.shape, 1)
    return ir.where(first < area, plane * area + (turned if is_by_columns else first), -1)


def _check_blocks(call: Call, x: Node, blocksize: int, mode: str, divided: dict[int, int]) -> None:
    """Raises unless `x` can be cut into blocks. `divided` has what each axis must be a multiple of."""
    check_choice("mode", mode, ["DCR", "CRD"])
    if x.ndim != 4 or blocksize < 1:
        raise ValueError(f"it needs 4 axes and a positive blocksize, not the shape {x.shape} and {blocksize}")
    for axis, divisor in divided.items():
        message = f"axis {axis} of shape {x.shape} is no multiple of {divisor}"
        call.scope.require(Condition(x.shape[axis] % divisor, "==", 0), message)


@lowers("DepthToSpace")
def depth_to_space(call: Call, x: Node, *, blocksize: int, mode: str = "DCR") -> Node:
    _check_blocks(call, x, blocksize, mode, {1: blocksize**2})
    (batch, depth, height, width), side = x.shape, blocksize
    channels = depth // side**2
    steps = (0, 1, 0, side * channels, 0, channels) if mode == "DCR" else (0, side**2, 0, side, 0, 1)
    index = (affine.along(0, 6), Affine(0, steps), affine.along(2, 6), affine.along(4, 6))
    blocks = ir.view(x, (batch, channels, height, side, width, side), index)
    return ir.reshape(blocks, (batch, channels, height * side, width * side))


@lowers("SpaceToDepth")
def space_to_depth(call: Call, x: Node, *, blocksize: int, mode: str = "DCR") -> Node:
    _check_blocks(call, x, blocksize, mode, {2: blocksize, 3: blocksize})
    (batch, channels, height, width), side = x.shape, blocksize
    rows, columns = Affine(0, (0, 0, 1, 0, side, 0)), Affine(0, (0, 0, 0, 1, 0, side))
    shape = (batch, channels, side, side, height // side, width // side)
    blocks = ir.view(x, shape, (affine.along(0, 6), affine.along(1, 6), rows, columns))
    blocks = ir.permute(blocks, (0, 2, 3, 1, 4, 5)) if mode == "DCR" else blocks
    return ir.reshape(blocks, (batch, channels * side**2, *shape[4:]))
