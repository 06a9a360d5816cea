"""Resize, and Upsample, which it replaced."""

import contextlib
import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, get_args

import numpy as np

from lanewise import ir
from lanewise.graph.regions.conditions import Condition
from lanewise.graph.scope import NeedsSizes
from lanewise.ir import Node, Size, affine, sizes
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT64
from lanewise.onnx.registry import Call, lowers
from lanewise.ops import filters
from lanewise.ops.filters import Axis, Filter, real
from lanewise.ops.resampling import resampled
from lanewise.ops.shapes import check_choice, checked_axes

_Target = tuple[Size, Node | None]
"""An axis's new length, and its scale unless that is the ratio of the lengths."""
_CROP = "tf_crop_and_resize"
_LARGEST_DENOMINATOR = 256


@lowers("Resize")
def resize(
    call: Call,
    x: Node,
    roi: Node | None = None,
    scales: Node | None = None,
    lengths: Node | None = None,
    *,
    mode: Any,
    coordinate_transformation_mode: str = "asymmetric",
    nearest_mode: Any = "floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    antialias: int = 0,
    axes: Sequence[int] | None = None,
    keep_aspect_ratio_policy: str = "stretch",
) -> Node:
    """The defaults are for the versions that lack an attribute. An empty input is one that is left out."""
    coordinates, further = coordinate_transformation_mode, [_CROP, *["tf_half_pixel_for_nn"] * (call.version == 11)]
    check_choice("mode", mode, get_args(filters.Mode))
    check_choice("coordinate_transformation_mode", coordinates, [*get_args(filters.Coordinates), *further])
    check_choice("nearest_mode", nearest_mode, get_args(filters.Rounding))
    check_choice("keep_aspect_ratio_policy", keep_aspect_ratio_policy, ["stretch", "not_larger", "not_smaller"])
    given = (None, roi, None) if call.version < 11 else (roi, scales, lengths)
    roi, scales, lengths = (None if each is None or 0 in each.shape else each for each in given)
    chosen = checked_axes("resize", axes or None, x.shape)
    olds = [x.shape[axis] for axis in chosen]
    if scales is not None and lengths is None:
        targets = _scaled(call, olds, _vector(scales, "scales", len(olds)))
    elif lengths is not None and scales is None:
        targets = _fitted(call, olds, _vector(lengths, "sizes", len(olds)), keep_aspect_ratio_policy)
    else:
        raise ValueError("it needs either scales or sizes, and not both")

    changed = []
    for number, (axis, old, (new, scale)) in enumerate(zip(chosen, olds, targets, strict=True)):
        box = _box(call, roi, number, len(olds)) if coordinates == _CROP else None
        if new == old and scale is None and box is None:
            continue
        at = _positions(coordinates, old, new, scale, box, mode == "nearest")
        if call.version < 11 and mode == "nearest":
            at = ir.where(real(new) < real(old), ir.ceil(at), at)
        changed.append(Axis(axis, at, coordinates, scale))
    y = resampled(x, changed, Filter(mode, bool(antialias), nearest_mode, cubic_coeff_a, bool(exclude_outside)))
    for axis, at, *_ in changed if coordinates == _CROP else ():
        is_inside = (at >= 0) & (at <= real(x.shape[axis] - 1))
        fill = ir.cast(ir.parameter(extrapolation_value, FLOAT32), y.dtype)
        y = ir.where(ir.view(is_inside, y.shape, (affine.along(axis, y.ndim),)), y, fill)
    return y


@lowers("Upsample")
def upsample(call: Call, x: Node, scales: Node | Sequence[float], *, mode: str) -> Node:
    factors = scales if isinstance(scales, Node) else call.scope.constant(np.array(scales, FLOAT32))
    return resize(call, x, factors, mode=mode)


def _vector(x: Node, role: str, count: int) -> Node:
    if x.shape != (count,) and (x.ndim != 1 or isinstance(x.shape[0], int)):
        raise ValueError(f"{role} must have {count} values, but its shape is {x.shape}")
    if x.shape != (count,):
        raise NeedsSizes(f"the length of {role} is a named size")
    return x


def _element(vector: Node, position: int) -> Node:
    return ir.view(vector, (), (affine.fixed(position, 0),))


def _scaled(call: Call, olds: Sequence[Size], scales: Node) -> list[_Target]:
    """Each axis's target, from `scales`."""
    with contextlib.suppress(NeedsSizes):  # they may be computed from the sizes, and then so are the new lengths
        scales = call.scope.constant(call.scope.read(scales, "scales"))
    targets: list[_Target] = []
    for position, old in enumerate(olds):
        scale = _element(scales, position)
        is_valid, is_one = (scale > 0) & (scale < math.inf), ir.equal(scale, 1)
        if not call.scope.read(is_valid, "scales").item():
            raise ValueError(f"scale {position} must be positive and finite")
        known = call.scope.known(scale)
        ratio = None if known is None else Fraction(known.item())
        if call.scope.read(is_one, "scales").item():
            targets.append((old, None))
        elif ratio is not None and ratio.denominator <= _LARGEST_DENOMINATOR:
            new = old * ratio.numerator // ratio.denominator
            targets.append((new, None if ratio.denominator == 1 else ir.cast(scale, FLOAT64)))
        else:  # in float32, so that 0.7 of 10 is 7
            length = ir.cast(ir.cast(ir.size_value(old), FLOAT32) * scale, INT64)
            targets.append((call.sizes(length, "the new length")[0], ir.cast(scale, FLOAT64)))
    return targets


def _fitted(call: Call, olds: Sequence[Size], lengths: Node, policy: str) -> list[_Target]:
    """Each axis's target, from `sizes` and the policy for the aspect ratio."""
    news = call.sizes(lengths, "sizes")
    for new in news:
        call.scope.require(Condition(0, "<=", new), f"sizes cannot be negative, but they are {news}")
    if policy == "stretch":
        return [(new, None) for new in news]
    for old in olds:
        call.scope.require(Condition(1, "<=", old), f"the lengths {list(olds)} have no aspect ratio")
    of_sizes, of_nodes = (sizes.minimum, ir.minimum) if policy == "not_larger" else (sizes.maximum, ir.maximum)
    pairs = list(zip(olds, news, strict=True))
    scale = functools.reduce(of_nodes, (real(new) / real(old) for old, new in pairs))
    return [
        (functools.reduce(of_sizes, ((2 * length * new + old) // (2 * old) for old, new in pairs)), scale)
        for length in olds
    ]


def _box(call: Call, roi: Node | None, position: int, count: int) -> tuple[Node, Node] | None:
    """Where the crop of an axis starts and ends. None where that is known to be all of it."""
    if roi is None:
        raise ValueError(f"the mode {_CROP} needs roi")
    start, end = (ir.cast(_element(_vector(roi, "roi", 2 * count), k), FLOAT64) for k in (position, count + position))
    return None if call.scope.known(ir.equal(start, 0) & ir.equal(end, 1)) else (start, end)


def _positions(
    coordinates: str, old: Size, new: Size, scale: Node | None, box: tuple[Node, Node] | None, is_rounded: bool
) -> Node:
    """For each element of the new axis, its position in the old one."""
    if coordinates == _CROP:
        start, end = box or (ir.constant(0, FLOAT64), ir.constant(1, FLOAT64))
        share = ir.where(real(new) > 1, ir.cast(ir.iota(new), FLOAT64) / real(new - 1), 0.5)
        # It is exact at the far end, which rounding must not push outside.
        return ir.where(ir.equal(share, 1), end, start + share * (end - start)) * real(old - 1)
    shift = 0.5 * (coordinates == "tf_half_pixel_for_nn")
    exact = filters.positions(coordinates, old, new, scale) + shift
    if not is_rounded:
        return exact
    # A scale is a float32, whose rounding decides between two elements that are equally near.
    single = ir.cast(real(new) / real(old) if scale is None else scale, FLOAT32)
    rounded = ir.cast(filters.positions(coordinates, old, new, single), FLOAT64) + shift
    return ir.where(abs(rounded - exact) < 2.0**-8, rounded, exact)
