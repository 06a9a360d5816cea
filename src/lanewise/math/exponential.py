"""exp, exp2, exp10 and expm1, and the parts of exp that other functions build on.

With `x = k * ln 2 + r` and `|r| <= ln 2 / 2`, `exp(x)` is a polynomial in `r`, scaled by `2**k`. The argument is first
clamped to where the result has just overflowed or vanished, so infinities need no case of their own.
"""

import math
from typing import NamedTuple

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import extended
from lanewise.math.bits import exponent_bias, fraction_bits, nearest_power, power_of_two, scale
from lanewise.math.polynomial import horner

LN2 = {
    FLOAT32: (0.6931472, -1.9046542e-09),
    FLOAT64: (0.6931471805599453, 2.3190468138462996e-17),
}  # fmt: skip
_LN10 = {
    FLOAT32: (2.3025851, -3.1975436e-08),
    FLOAT64: (2.302585092994046, -2.1707562233822494e-16),
}  # fmt: skip
# exp(r) = 1 + r + r**2 * CURVATURE(r)
CURVATURE = {
    FLOAT32: (0.49999994, 0.16666521, 0.041668262, 0.008368675, 0.0013821034),
    FLOAT64: (
        0.5000000000000011, 0.16666666666666421, 0.04166666666652686, 0.008333333333488386, 0.0013888888944391389,
        0.00019841269520334313, 2.480149238202114e-05, 2.755757362586561e-06, 2.763048591249795e-07,
        2.5004226227157606e-08,
    ),
}  # fmt: skip
# exp(r) = 1 + r * _FAST_SLOPE(r)
_FAST_SLOPE = {
    FLOAT32: (0.9999997, 0.49999148, 0.16667648, 0.041898157, 0.0082897665),
    FLOAT64: (
        1.0000000000000056, 0.4999999999999797, 0.16666666666564733, 0.041666666668213205, 0.008333333382949934,
        0.0013888888526691415, 0.0001984117304751797, 2.480190237951989e-05, 2.7639211996907273e-06,
        2.7491357951239287e-07,
    ),
}  # fmt: skip


class Scaled(NamedTuple):
    """`mantissa * 2**power`. Multiply other factors into the mantissa, and a subnormal result is rounded just once."""

    mantissa: Node
    power: Node


class Reduced(NamedTuple):
    """`power * ln 2 + head + tail`, where `head` has no rounding error and `tail` is tiny."""

    power: Node
    head: Node
    tail: Node


def saturation(x: Node, base: float = math.e) -> float:
    """`base` to this power overflows, and its reciprocal rounds to zero, both with a factor of 2**12 to spare."""
    return math.ceil((exponent_bias(x) + fraction_bits(x) + 12) / math.log2(base))


def _saturated(x: Node, base: float = math.e) -> Node:
    return ir.minimum(ir.maximum(x, -saturation(x, base)), saturation(x, base))


def rough_remainder(x: Node, power: Node) -> Node:
    """`x - power * ln 2` for the high word of ln 2, which is exact. It is enough for a function that flattens out."""
    return ir.fma(power, -LN2[x.dtype][0], x)


def remainder(x: Node, power: Node) -> Node:
    return ir.fma(power, -LN2[x.dtype][1], rough_remainder(x, power))


def reduce(x: Node, low: Node | None = None) -> Reduced:
    power, ln2_low = _power(x), LN2[x.dtype][1]
    tail = power * -ln2_low if low is None else ir.fma(power, -ln2_low, low)
    return Reduced(power, rough_remainder(x, power), tail)


def _power(x: Node) -> Node:
    return nearest_power(x, math.log(2))[0]


def exp_near_zero(r: Node) -> Node:
    return horner(r, (1, 1, *CURVATURE[r.dtype]))


def _beyond_head(reduced: Reduced) -> Node:
    """`exp(head + tail) - 1 - head`."""
    r = reduced.head + reduced.tail
    return ir.fma(r * horner(r, CURVATURE[r.dtype]), r, reduced.tail)


def exp_parts(x: Node, low: Node | None = None) -> Scaled:
    """`exp(x + low)` within 1 ULP, its mantissa in [0.7, 1.42]. The caller keeps `|x|` within 170 (float64: 1400)."""
    power, head, tail = reduce(x, low)
    return Scaled(exp_near_zero(remainder(x, power) if low is None else head + tail), power)


def _fast_exp_parts(x: Node, *, is_rough: bool) -> Scaled:
    power = _power(x)
    r = rough_remainder(x, power) if is_rough else remainder(x, power)
    return Scaled(horner(r, (1, *_FAST_SLOPE[x.dtype])), power)


def exp_precisely(x: Node, low: Node) -> Node:
    """`exp(x + low)`, off by a quarter of an ULP before its last rounding: exact where the type holds the result."""
    reduced = reduce(_saturated(x), ir.where(abs(x) < saturation(x), low, 0))
    linear = extended.fast_two_sum(1, reduced.head)
    return scale(linear.high + (linear.low + _beyond_head(reduced)), reduced.power, near_one=True)


def expm1_parts(x: Node, low: Node | None = None) -> Scaled:
    """`exp(x + low) - 1`, for any `x`. `low` must be small even where `x` is not."""
    # This many binades from 1, either term of the difference is lost in the other.
    digits = fraction_bits(x) + 3
    reduced = reduce(ir.minimum(ir.maximum(x, -digits * math.log(2)), saturation(x)), low)
    scaled_one = power_of_two(-ir.minimum(reduced.power, 2 * digits))
    return Scaled((1 - scaled_one) + reduced.head + _beyond_head(reduced), reduced.power)


@ir.Function
def exp(x: Node) -> Node:
    """A polynomial in what a whole multiple of ln 2 leaves of x, scaled by that power of two."""
    return scale(*exp_parts(_saturated(x)), near_one=True)


@exp.fast
def _fast_exp(x: Node) -> Node:
    # ln 2 happens to be so close to a float32 that its low word is worth only 4 ULP at the largest power.
    return scale(*_fast_exp_parts(_saturated(x), is_rough=x.dtype == FLOAT32), near_one=True)


@ir.Function
def exp_nonpositive(x: Node) -> Node:
    """`exp` in fewer instructions. Not defined for `x > 0`."""
    return scale(*exp_parts(ir.maximum(x, -saturation(x))), shrinks=True)


@exp_nonpositive.fast
def _fast_exp_nonpositive(x: Node) -> Node:
    return scale(*_fast_exp_parts(ir.maximum(x, -saturation(x)), is_rough=True), shrinks=True)


@ir.Function
def exp2(x: Node) -> Node:
    """exp of ln 2 times the fraction of x, scaled by the whole part."""
    x = _saturated(x, 2)
    power = ir.rint(x)
    return scale(exp_near_zero((x - power) * math.log(2)), power, near_one=True)


@ir.Function
def exp10(x: Node) -> Node:
    """exp of x ln 10, a product that is kept in two words."""
    return exp_precisely(*extended.multiply(x, _LN10[x.dtype]))


@ir.Function
def expm1(x: Node) -> Node:
    """As exp, with the 1 taken from the polynomial's exact terms before the rest is added."""
    return ir.copysign(scale(*expm1_parts(x)), x)
