"""exp, exp2, exp10 and expm1, and the parts of exp that other functions build on.

With `x = k * ln 2 + r` and `|r| <= ln 2 / 2`, `exp(x)` is a polynomial in `r`, scaled by `2**k`. The argument is first
clamped to where the result has just overflowed or vanished, so infinities need no case of their own.

In float64 the functions take `k` in quarters. A table of four powers of two is one register even with AVX2, and it
leaves an `r` so small that only the last rounding counts.
"""

import math
from typing import NamedTuple

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import extended
from lanewise.math.bits import (
    add_exponent,
    bits_of,
    exponent_bias,
    fraction_bits,
    nearest_exponent,
    power_of_two,
    scale,
    to_bits,
)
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
# expm1(r) = r + r**2 / 2 + r**3 * _PAST_SQUARE(r), with an error that is small beside expm1 itself.
_PAST_SQUARE = {
    FLOAT64: (
        0.16666666666666677, 0.04166666666666659, 0.008333333333321445, 0.001388888888893564, 0.00019841269886551412,
        2.48015872141188e-05, 2.755724381298233e-06, 2.755737234789894e-07, 2.510916696251268e-08,
        2.0883698173447998e-09,
    ),
}  # fmt: skip
# As CURVATURE, for |r| <= ln 2 / 8.
_NARROW_CURVATURE = {
    FLOAT64: (
        0.5000000000000007, 0.166666666666959, 0.04166666666610326, 0.008333333130286872, 0.001388889011673015,
        0.00019845512956793027, 2.479560468163013e-05,
    ),
}  # fmt: skip
# 2**(j / 4) for j = 0 to 3, and the logarithm of each over its rounded value.
_QUARTERS = {
    FLOAT64: (
        (1.0, 1.189207115002721, 1.4142135623730951, 1.681792830507429),
        (0.0, 3.3484623336251524e-17, -6.835808657661923e-17, 4.875160526227062e-17),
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
    return nearest_exponent(x, math.log(2))[0]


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


def _nearest_quarter(x: Node, factor: float) -> tuple[Node, Node]:
    """`x * factor` rounded to quarters, and an integer whose low bits count them."""
    shifter = 1.5 * 2.0 ** (fraction_bits(x) - 2)
    shifted = ir.fma(x, factor, shifter)
    return shifted - shifter, to_bits(shifted)


def _from_quarters(count: Node, head: Node, tail: tuple[Node, float], low: Node | None = None) -> Node:
    """`2**(count % 4 / 4) * exp(head + tail + low)`, where the tail is a product."""
    entry, correction = (ir.lookup(table, count, head.dtype) for table in _QUARTERS[head.dtype])
    rest = ir.fma(*tail, correction if low is None else correction + low)
    r = head + rest
    return ir.fma(entry, head + ir.fma(r * r, horner(r, _NARROW_CURVATURE[r.dtype]), rest), entry)


def _best_parts(x: Node, low: Node | None = None) -> Scaled:
    """`exp_parts` for float32. In float64 it is within 0.61 ULP, and its mantissa in [0.91, 1.84]."""
    if x.dtype == FLOAT32:
        return exp_parts(x, low)
    power, count = _nearest_quarter(x, math.log2(math.e))
    return Scaled(_from_quarters(count, rough_remainder(x, power), (power, -LN2[x.dtype][1]), low), ir.floor(power))


def is_extreme(x: Node) -> Node:
    """Whether exp may be anything but a normal number."""
    return to_bits(abs(x)) > bits_of((exponent_bias(x) - 2) * math.log(2), x)


def _exponent_field(x: Node) -> Node:
    return nearest_exponent(x, math.log(2))[1]


def precise_exp_parts(x: Node, low: Node) -> Scaled:
    """`exp_parts`, off by a quarter of an ULP before its last rounding: exact where the type holds the result."""
    if x.dtype == FLOAT64:
        return _best_parts(x, low)
    reduced = reduce(x, low)
    linear = extended.fast_two_sum(1, reduced.head)
    return Scaled(linear.high + (linear.low + _beyond_head(reduced)), reduced.power)


def exp_precisely(x: Node, low: Node) -> Node:
    """`exp(x + low)` from `precise_exp_parts`, for any `x`."""
    return scale(*precise_exp_parts(_saturated(x), ir.where(abs(x) < saturation(x), low, 0)), near_one=True)


def _expm1_reduced(x: Node, low: Node | None = None) -> tuple[Reduced, Node]:
    """The reduction, and 1 over its power of two."""
    # This many binades from 1, either term of the difference is lost in the other.
    digits = fraction_bits(x) + 3
    reduced = reduce(ir.minimum(ir.maximum(x, -digits * math.log(2)), saturation(x)), low)
    return reduced, power_of_two(-ir.minimum(reduced.power, 2 * digits))


def expm1_parts(x: Node, low: Node | None = None) -> Scaled:
    """`exp(x + low) - 1`, for any `x`. `low` must be small even where `x` is not."""
    reduced, scaled_one = _expm1_reduced(x, low)
    return Scaled((1 - scaled_one) + reduced.head + _beyond_head(reduced), reduced.power)


def _precise_expm1_parts(x: Node) -> Scaled:
    """`expm1_parts`, with the terms up to the square added exactly, since the difference magnifies their errors."""
    (power, head, tail), scaled_one = _expm1_reduced(x)
    r, parabola = head + tail, extended.add_product(head, head * 0.5, head)
    rest = ir.fma(r * r * r, horner(r, _PAST_SQUARE[x.dtype]), ir.fma(tail, head, tail) + parabola.low)
    constant = extended.fast_two_sum(1, -scaled_one)
    total = extended.fast_two_sum(constant.high, parabola.high)
    return Scaled(total.high + (rest + (total.low + constant.low)), power)


@ir.Function
def exp(x: Node) -> Node:
    """A polynomial in what a multiple of ln 2 leaves of x, scaled by that power of two. In float64 it has quarters."""
    return scale(*_best_parts(_saturated(x)), near_one=True)


@exp.shortcut
def _moderate_exp(x: Node) -> tuple[Node, Node]:
    field = _exponent_field(x) if x.dtype == FLOAT32 else _nearest_quarter(x, math.log2(math.e))[1] << 50 & -1 << 52
    return is_extreme(x), add_exponent(_best_parts(x).mantissa, field)


@exp.fast
@ir.Function
def _fast_exp(x: Node) -> Node:
    # ln 2 happens to be so close to a float32 that its low word is worth only 4 ULP at the largest power.
    return scale(*_fast_exp_parts(_saturated(x), is_rough=x.dtype == FLOAT32), near_one=True)


@_fast_exp.shortcut
def _moderate_fast_exp(x: Node) -> tuple[Node, Node]:
    return is_extreme(x), add_exponent(_fast_exp_parts(x, is_rough=x.dtype == FLOAT32).mantissa, _exponent_field(x))


@ir.Function
def exp_nonpositive(x: Node) -> Node:
    """`exp` with no branch, in fewer instructions. Not defined for `x > 0`."""
    return scale(*_best_parts(ir.maximum(x, -saturation(x))), shrinks=True)


@exp_nonpositive.fast
def _fast_exp_nonpositive(x: Node) -> Node:
    return scale(*_fast_exp_parts(ir.maximum(x, -saturation(x)), is_rough=True), shrinks=True)


@ir.Function
def exp2(x: Node) -> Node:
    """exp of ln 2 times the fraction of x, scaled by the whole part."""
    x = _saturated(x, 2)
    if x.dtype == FLOAT32:
        power = ir.rint(x)
        return scale(exp_near_zero((x - power) * math.log(2)), power, near_one=True)
    (power, count), (ln2, ln2_low) = _nearest_quarter(x, 1), LN2[x.dtype]
    head, low = extended.two_product(x - power, ln2)
    return scale(_from_quarters(count, head, (x - power, ln2_low), low), ir.floor(power), near_one=True)


@ir.Function
def exp10(x: Node) -> Node:
    """exp of x ln 10, a product that is kept in two words."""
    return exp_precisely(*extended.multiply(x, _LN10[x.dtype]))


@ir.Function
def expm1(x: Node) -> Node:
    """As exp, with the 1 taken from the polynomial's exact terms before the rest is added."""
    return ir.copysign(scale(*(expm1_parts(x) if x.dtype == FLOAT32 else _precise_expm1_parts(x))), x)
