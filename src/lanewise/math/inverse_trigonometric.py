"""asin, acos, atan and atan2.

Each is a multiple of pi / 4 plus an odd polynomial in a small argument, which a square root or one division gives. In
float64, and for atan2, the rounding error of that argument is made up for.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lanewise import ir
from lanewise.ir import Node, Operand
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math.bits import fraction_bits, rough_quotient, with_sign
from lanewise.math.extended import fast_two_sum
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
        -0.3333333333333298, 0.19999999999903126, -0.14285714276387812, 0.1111111065972649, -0.0909089624698771,
        0.07692073946648773, -0.06663810949093282, 0.05858301045659167, -0.051220147387400466, 0.04186528039708487,
        -0.027435309947087566, 0.010117086723558901,
    ),
}  # fmt: skip
# pi / 4 as a head with exact multiples, and the rest. In float32 the head is so short that its sum with t is below 1
# wherever the result is, and so nearly exact.
_OCTANT = {
    FLOAT32: (0.75, 0.035398163),
    FLOAT64: (0.7853981633974483, 3.061616997868383e-17),
}  # fmt: skip
# Past this slope atan starts from pi / 4. In float32 its result is then above 1/2, where an ULP is twice as large.
FLAT = {FLOAT32: 0.55, FLOAT64: 0.5}


def _angle(octants: Node, t: Node, low: Node | None, square: Node, coefficients: Sequence[float]) -> Node:
    """`octants * pi / 4 + t + low + t * square * polynomial(square)`."""
    (head, tail), polynomial = _OCTANT[t.dtype], horner(square, coefficients)
    if t.dtype == FLOAT32:
        high = ir.fma(octants, head, t)
    else:
        high, error = fast_two_sum(octants * head, t)
        low = error if low is None else low + error
    return high + ir.fma(t * square, polynomial, octants * tail if low is None else ir.fma(octants, tail, low))


def _fold(x: Node) -> tuple[Node, Node, Node]:
    """Where `|x| > 1/2`, `acos|x|` is `2 * asin(t)`. Gives that condition, `2 * t`, and `t**2` or else `x**2`."""
    is_large = abs(x) > 0.5
    square = ir.where(is_large, ir.fma(abs(x), -0.5, 0.5), x * x)
    return is_large, ir.sqrt(ir.fma(abs(x), -2, 2)), square


def _lost_in_root(x: Node, sign: Operand) -> Node | None:
    """What the rounding of `_fold`'s root takes from `sign * acos|x|`. float32 can do without."""
    if x.dtype == FLOAT32:
        return None
    is_large, root, _ = _fold(x)
    # The root's slope is 1 / (2 * root), and that of asin between 1 and 1.16.
    lost = ir.fma(-root, root, ir.fma(abs(x), -2, 2)) * rough_quotient(0.55, root)
    return ir.where(is_large, lost * sign, 0)


def _choose(condition: Node, chosen: float, otherwise: float, like: Node) -> Node:
    return ir.where(condition, ir.constant(chosen, like.dtype), otherwise)


@ir.Function
def asin(x: Node) -> Node:
    """An odd polynomial up to 1/2, and past that pi / 2 - 2 asin(sqrt((1 - x) / 2))."""
    is_large, root, square = _fold(x)
    octants, t = _choose(is_large, 2, 0, x), ir.where(is_large, -root, abs(x))
    return ir.copysign(_angle(octants, t, _lost_in_root(x, -1), square, _ARCSINE[x.dtype]), x)


@ir.Function
def acos(x: Node) -> Node:
    """pi / 2 - asin(x) up to 1/2, and past that 2 asin(sqrt((1 - x) / 2))."""
    is_large, root, square = _fold(x)
    octants = ir.where(is_large, _choose(x < 0, 4, 0, x), 2)
    t = ir.where(is_large, ir.copysign(root, x), -x)
    return _angle(octants, t, _lost_in_root(x, ir.copysign(1, x)), square, _ARCSINE[x.dtype])


class _Turned(NamedTuple):
    """The angle is `octants * pi / 4 + atan(slope)`, and `lost` is what rounding took from it."""

    octants: Node
    slope: Node
    lost: Node


def _turned(small: Node, large: Node, is_steep: Node, side: Node | None = None) -> _Turned:
    """A point above the axis, by the sizes of its coordinates and the sign of x, turned back by whole octants.

    What is lost is defined while `large` is far from the ends of the range.
    """
    is_diagonal = small >= large * FLAT[small.dtype]
    numerator, denominator = ir.where(is_diagonal, small - large, small), ir.where(is_diagonal, large + small, large)
    numerator = ir.where(is_steep, -numerator, numerator)
    if side is None:
        octants = ir.where(is_diagonal, 1, _choose(is_steep, 2, 0, small))
    else:
        octants, numerator = (
            ir.fma(ir.where(is_diagonal, -1, _choose(is_steep, 0, -2, small)), side, 2),
            numerator * side,
        )
    t = numerator / denominator
    residual = ir.fma(-t, denominator, numerator)
    if t.dtype == FLOAT32:
        return _Turned(octants, t, residual * rough_quotient(0.9, denominator))
    residual = ir.fma(-t, ir.where(is_diagonal, small - (denominator - large), 0), residual)
    return _Turned(octants, t, residual * rough_quotient(1, ir.fma(t, numerator, denominator)))


@ir.Function
def atan(x: Node) -> Node:
    """An odd polynomial in x, (x - 1) / (x + 1) or -1 / x."""
    size = abs(x) if x.dtype == FLOAT32 else ir.minimum(abs(x), 2.0**100)
    octants, t, lost = _turned(ir.minimum(size, 1), ir.maximum(size, 1), size > 1)
    return with_sign(_angle(octants, t, None if x.dtype == FLOAT32 else lost, t * t, _ARCTANGENT[x.dtype]), x)


@ir.Function
def atan2(y: Node, x: Node) -> Node:
    """The point is turned by a multiple of pi / 4, then as atan."""
    is_steep = abs(y) > abs(x)
    small, large = ir.where(is_steep, abs(x), abs(y)), ir.where(is_steep, abs(y), abs(x))
    # The sum of two large coordinates stays finite, and the remainder of two small ones normal.
    step = 2.0 ** (2 * fraction_bits(x) + 4)
    factor = _choose(large > 1024 * step, 1 / step, step, x)
    small, large = small * factor, ir.maximum(large * factor, np.finfo(x.dtype).smallest_normal)
    octants, t, lost = _turned(small, large, is_steep, ir.copysign(1, x))
    t, lost = ir.where(ir.equal(small, large), 0, t), ir.where(large < math.inf, lost, 0)  # for infinities
    return with_sign(_angle(octants, t, lost, t * t, _ARCTANGENT[x.dtype]), y)
