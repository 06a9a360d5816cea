"""asin, acos, atan and atan2.

Each is a multiple of pi / 4 plus an odd polynomial in a small argument, which a square root or one division gives.
"""

from collections.abc import Sequence

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math.polynomial import horner

# asin(t) = t + t**3 * _ARCSINE(t**2), for |t| <= 1/2
_ARCSINE = {
    FLOAT32: (0.16666752, 0.0749531, 0.045469016, 0.024185548, 0.04215689),
    FLOAT64: (
        0.16666666666665408, 0.07500000000337091, 0.04464285682828073, 0.030381959138571963, 0.022371758017707608,
        0.017359705189391696, 0.01388523182252064, 0.01216923230359613, 0.006527898366998028, 0.019528445487356338,
        -0.016224493602851425, 0.03191240904039187,
    ),
}  # fmt: skip
# atan(t) = t + t**3 * _ARCTANGENT(t**2), for |t| <= FLAT
_ARCTANGENT = {
    FLOAT32: (-0.33333105, 0.1998894, -0.14109114, 0.098404564, -0.04603519),
    FLOAT64: (
        -0.3333333333333315, 0.19999999999950852, -0.1428571428114902, 0.11111110897155083, -0.09090903159514674,
        0.07692201589496797, -0.06665376828736841, 0.05871361606636836, -0.05196393847896083, 0.04471192499978103,
        -0.034436381021407204, 0.020111328117103335, -0.006293542389771306,
    ),
}  # fmt: skip
# pi / 4 less OCTANT_HEAD. A head this short keeps its sum with t below 1 wherever the result is, and so nearly exact.
_OCTANT_TAIL = {
    FLOAT32: 0.035398163,
    FLOAT64: 0.03539816339744831,
}  # fmt: skip
OCTANT_HEAD = 0.75
# Past this slope atan starts from pi / 4. Its result is then above 1/2, where an ULP is twice as large.
FLAT = 0.55


def _angle(octants: Node, t: Node, square: Node, coefficients: Sequence[float]) -> Node:
    """`octants * pi / 4 + t + t * square * polynomial(square)`."""
    tail = ir.fma(t * square, horner(square, coefficients), octants * _OCTANT_TAIL[t.dtype])
    return ir.fma(octants, OCTANT_HEAD, t) + tail


def _fold(x: Node) -> tuple[Node, Node, Node]:
    """Where `|x| > 1/2`, `acos|x|` is `2 * asin(t)`. Gives that condition, `2 * t`, and `t**2` or else `x**2`."""
    is_large = abs(x) > 0.5
    square = ir.where(is_large, ir.fma(abs(x), -0.5, 0.5), x * x)
    return is_large, ir.sqrt(ir.fma(abs(x), -2, 2)), square


def _choose(condition: Node, chosen: float, otherwise: float, like: Node) -> Node:
    return ir.where(condition, ir.constant(chosen, like.dtype), otherwise)


@ir.Function
def asin(x: Node) -> Node:
    """An odd polynomial up to 1/2, and past that pi / 2 - 2 asin(sqrt((1 - x) / 2))."""
    is_large, root, square = _fold(x)
    size = _angle(_choose(is_large, 2, 0, x), ir.where(is_large, -root, abs(x)), square, _ARCSINE[x.dtype])
    return ir.copysign(size, x)


@ir.Function
def acos(x: Node) -> Node:
    """pi / 2 - asin(x) up to 1/2, and past that 2 asin(sqrt((1 - x) / 2))."""
    is_large, root, square = _fold(x)
    octants = ir.where(is_large, _choose(x < 0, 4, 0, x), 2)
    return _angle(octants, ir.where(is_large, ir.copysign(root, x), -x), square, _ARCSINE[x.dtype])


def _rotate(rise: Node, run: Node, is_flat: Node, is_steep: Node) -> tuple[Node, Node]:
    """Turns a point of the first quadrant back by 0, 1 or 2 octants. Gives their count and the slope that is left."""
    numerator = ir.where(is_flat, rise, ir.where(is_steep, -run, rise - run))
    denominator = ir.where(is_flat, run, ir.where(is_steep, rise, rise + run))
    return ir.where(is_flat, 0, _choose(is_steep, 2, 1, rise)), numerator / denominator


@ir.Function
def atan(x: Node) -> Node:
    """An odd polynomial in x, (x - 1) / (x + 1) or -1 / x."""
    size = abs(x)
    octants, t = _rotate(size, ir.constant(1, x.dtype), size < FLAT, size > 1 / FLAT)
    return ir.copysign(_angle(octants, t, t * t, _ARCTANGENT[x.dtype]), x)


@ir.Function
def atan2(y: Node, x: Node) -> Node:
    """The point is turned by a multiple of pi / 4, then as atan."""
    # Halving keeps the sum of two large coordinates finite.
    shrink = _choose((abs(x) > 1) & (abs(y) > 1), 0.5, 1, x)
    rise, run = abs(y) * shrink, abs(x) * shrink
    octants, t = _rotate(rise, run, (rise < run * FLAT) | ir.equal(y, 0), run < rise * FLAT)
    t = ir.where(ir.equal(rise, run), 0, t)  # for two zeros and two infinities
    side = ir.copysign(1, x)
    return ir.copysign(_angle(ir.fma(octants - 2, side, 2), t * side, t * t, _ARCTANGENT[x.dtype]), y)
