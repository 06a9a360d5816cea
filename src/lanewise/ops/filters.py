"""The filters of `resize`: where each new sample lies, and which elements it takes with which weights.

These are tables as long as the axis, so they are computed in float64 whatever the data's type.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from lanewise import ir
from lanewise.ir import Node, Size, sizes
from lanewise.ir.dtypes import FLOAT64, INT64

Mode: TypeAlias = Literal["nearest", "linear", "cubic"]
Coordinates: TypeAlias = Literal[
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"
]
Rounding: TypeAlias = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def real(size: Size) -> Node:
    return ir.cast(ir.size_value(size), FLOAT64)


def positions(coordinates: str, old: Size, new: Size, scale: Node | None = None) -> Node:
    """Where the new samples lie among the old ones.

    The positions have the type of `scale`, which is `new / old` by default.
    """
    dtype = FLOAT64 if scale is None else scale.dtype
    count, n, m = (ir.cast(x, dtype) for x in (ir.iota(new), ir.size_value(old), ir.size_value(new)))

    def unscaled(x: Node) -> Node:
        return x * n / m if scale is None else x / scale  # the first is exact wherever it is whole or a half

    if coordinates == "align_corners":
        return count * (n - 1) / ir.maximum(m - 1, 1)
    if coordinates == "asymmetric":
        return unscaled(count)
    centres = unscaled(count + 0.5) - 0.5
    if coordinates == "half_pixel_symmetric":
        return centres + (n - unscaled(m)) / 2
    return ir.where(m > 1, centres, 0) if coordinates == "pytorch_half_pixel" else centres


class Axis(NamedTuple):
    """An axis that is to be resampled."""

    axis: int
    positions: Node
    coordinates: str
    """The rule that gave the positions."""
    scale: Node | None = None
    """None if it is the ratio of the lengths. Otherwise it differs from that by the rounding of the new length."""

    @property
    def length(self) -> Size:
        return self.positions.shape[0]


class Tap(NamedTuple):
    """For each new sample, one element that it takes, and the weight of that."""

    place: Node
    """It may lie outside the axis, where a gather takes the nearest end."""
    weight: Node


class Filter(NamedTuple):
    mode: Mode
    antialias: bool = False
    rounding: Rounding = "round_prefer_floor"
    cubic_a: float = -0.75
    exclude_outside: bool = False

    @property
    def radius(self) -> int:
        return 2 if self.mode == "cubic" else 1

    def nearest(self, at: Node) -> Node:
        shift = {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(self.rounding, 0)
        rounded = ir.floor if self.rounding in ("floor", "round_prefer_ceil") else ir.ceil
        return ir.cast(rounded(at + shift), INT64)

    def taps(self, at: Node, old: Size) -> Sequence[Tap]:
        """The 2 or 4 elements around each position."""
        places = [ir.floor(at) + k for k in range(1 - self.radius, 1 + self.radius)]
        taps = [self._tap(place, at, place - at, old) for place in places]
        if not self.exclude_outside:
            return taps
        inverse = reciprocal(sum((tap.weight for tap in taps[1:]), taps[0].weight))
        return [Tap(index, weight * inverse) for index, weight in taps]

    def wide_taps(self, along: Axis, old: Size) -> Tap:
        """A row of taps for each position, for the filter stretched over a shrinking axis. Their sum is not 1."""
        if along.scale is None:
            stretch, count = real(old) / real(along.length), sizes.ceil_div(2 * self.radius * old, along.length)
        else:
            stretch = ir.maximum(1 / along.scale, 1)
            count = sizes.ceil_div(4 * self.radius * old, sizes.maximum(2 * along.length - 1, 1))
        shape = (along.length, count)
        at = ir.broadcast_to(ir.reshape(along.positions, (along.length, 1)), shape)
        place = ir.floor(at - stretch * self.radius) + ir.cast(ir.coordinate(shape, 1) + 1, FLOAT64)
        return self._tap(place, at, (place - at) * (1 / stretch), old)

    def _tap(self, place: Node, at: Node, distance: Node, old: Size) -> Tap:
        weight = self._weight(abs(distance))
        if self.exclude_outside:
            weight = ir.where((place >= 0) & (place < real(old)), weight, 0)
        # A tap with no weight reads the nearest element, so that a NaN spreads no further than the filter reaches.
        return Tap(ir.cast(ir.where(ir.equal(weight, 0), ir.rint(at), place), INT64), weight)

    def _weight(self, x: Node) -> Node:
        """A triangle, or Keys' cubic in factors, which are exactly 0 at 1 and 2."""
        if self.mode == "linear":
            return ir.maximum(1 - x, 0)
        a = ir.parameter(self.cubic_a, FLOAT64)
        return (x - 1) * ir.where(x <= 1, ((a + 2) * x - 1) * x - 1, ir.where(x < 2, a * (x - 2) * (x - 2), 0))


def reciprocal(total: Node) -> Node:
    """One over a sum of weights, and 1 where that is 0 because all taps were excluded."""
    return 1 / ir.where(ir.equal(total, 0), 1, total)
