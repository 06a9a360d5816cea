"""Resizing"""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from lanewise.ir import Node, dtypes, sizes
from lanewise.ops import filters
from lanewise.ops.promotion import as_node
from lanewise.ops.record import Kind, Out, Tensor, operator
from lanewise.ops.resampling import resampled
from lanewise.ops.shapes import Axes, check_choice, checked_axes, integer
from lanewise.ops.views import Sizes


@operator(Kind.LAYOUT, types=(dtypes.BOOL, *dtypes.INTEGERS, *dtypes.FLOATS))
def resize(
    x: Tensor,
    shape: Sizes,
    axis: Axes = None,
    mode: filters.Mode = "linear",
    *,
    antialias: bool = False,
    coordinates: filters.Coordinates = "half_pixel",
    rounding: filters.Rounding = "round_prefer_floor",
    cubic_a: float = -0.75,
    exclude_outside: bool = False,
    out: Out = None,
) -> Node:
    """`x` resampled to these lengths along `axis`, by default the last axes, as by ONNX's Resize and not `np.resize`.

    `mode` is "nearest", "linear" or "cubic". `coordinates` is "half_pixel", "pytorch_half_pixel", "align_corners" or
    "asymmetric". `rounding`, for "nearest", is "round_prefer_floor", "round_prefer_ceil", "floor" or "ceil". Integers
    are rounded and clipped. Pillow's filters are `antialias=True, exclude_outside=True, cubic_a=-0.5`.
    """
    x = as_node("resize", x)
    listed: Sequence[object] = list(shape) if np.iterable(shape) else [shape]
    lengths = [n if isinstance(n, sizes.Expression) else integer("resize", "a length", n) for n in listed]  # type: ignore[arg-type]
    axes = checked_axes("resize", range(-len(lengths), 0) if axis is None else axis, x.shape)
    if len(axes) != len(lengths):
        raise ValueError(f"resize: there are {len(lengths)} lengths for {len(axes)} axes")
    if any(isinstance(length, int) and length < 0 for length in lengths):
        raise ValueError(f"resize: the shape {tuple(lengths)} has a negative size")
    check_choice("resize: mode", mode, get_args(filters.Mode))
    check_choice("resize: coordinates", coordinates, get_args(filters.Coordinates))
    check_choice("resize: rounding", rounding, get_args(filters.Rounding))
    changed = [
        filters.Axis(k, filters.positions(coordinates, x.shape[k], length), coordinates)
        for k, length in zip(axes, lengths, strict=True)
        if length != x.shape[k]
    ]
    return resampled(x, changed, filters.Filter(mode, antialias, rounding, float(cubic_a), exclude_outside))
