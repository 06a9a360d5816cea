"""The hyperbolic functions and their inverses. Each works on `|x|`, and the odd ones take the sign back at the end."""

import math

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import extended
from lanewise.math.bits import fraction_bits, nearest_power, power_of_two, scale, with_sign
from lanewise.math.exponential import CURVATURE, LN2, exp_parts, reduce, saturation
from lanewise.math.extended import DoubleWord
from lanewise.math.logarithm import corrected_log, log_of_double_word, unless_tiny
from lanewise.math.polynomial import horner

# h * coth(h) = 1 + h**2 * _COTANGENT(h**2), for |h| <= ln 2 / 4.
_COTANGENT = {
    FLOAT32: (0.3333325, -0.022133783),
    FLOAT64: (
        0.33333333333333204, -0.022222222221610913, 0.002116402022699542, -0.0002116339413837839, 2.118715829015756e-05,
    ),
}  # fmt: skip
# h * coth(h) = _FAST_COTANGENT(h**2)
_FAST_COTANGENT = {
    FLOAT32: (1.0000062, 0.33250305),
    FLOAT64: (
        1.0000000000000056, 0.3333333333296292, -0.022222221530848754, 0.0021163494479587435, -0.00020988362652857136,
    ),
}  # fmt: skip


def _half_sum(x: Node, sign: int) -> Node:
    """`(exp|x| + sign * exp(-|x|)) / 2`.

    With `|x| = k * ln 2 + r` and `u = sign * 4**-k`, twice that is `2**k * ((1 + u) * cosh(r) + (1 - u) * sinh(r))`.
    """
    power, head, tail = reduce(ir.minimum(abs(x), saturation(x)))
    r = head + tail
    square = r * r
    cosh_rest = square * horner(square, CURVATURE[x.dtype][::2])
    sinh_rest = ir.fma(r * square, horner(square, CURVATURE[x.dtype][1::2]), tail)
    size = power_of_two(ir.minimum(power, fraction_bits(x)) * -2)
    u = size if sign > 0 else -size
    (even, lost), odd = extended.fast_two_sum(1, u), 1 - u
    if x.dtype == FLOAT32:
        return scale(ir.fma(odd, head, even) + ir.fma(even, cosh_rest, odd * sinh_rest), power - 1)
    # Once u is too small for the weights to hold it, it still adds u * exp(-r).
    high, low = extended.add_product(even, odd, head)
    return scale(high + ir.fma(even, cosh_rest, ir.fma(odd, sinh_rest, low + ir.fma(-lost, r, lost))), power - 1)


@ir.Function
def sinh(x: Node) -> Node:
    """The even and the odd terms of exp's polynomial, weighted so that nothing cancels near 0."""
    return ir.copysign(_half_sum(x, -1), x)


@ir.Function
def cosh(x: Node) -> Node:
    """Half of exp, scaled so that it overflows no sooner than the result, plus a quarter of its reciprocal.
    In float64, as sinh.
    """
    if x.dtype == FLOAT64:
        return _half_sum(x, 1)
    mantissa, power = exp_parts(ir.minimum(abs(x), saturation(x)))
    half = scale(mantissa, power - 1)
    return half + 0.25 / half


def _reduced(size: Node, headroom: int = 0) -> tuple[Node, Node, Node]:
    """`k`, `2**(k + headroom)` and `h` of `size = k * ln 2 / 2 + h`, for the high word of ln 2."""
    power, factor = nearest_power(size, math.log(2) / 2, headroom)
    return power, factor, ir.fma(power, -LN2[size.dtype][0] / 2, size)


def _below_plateau(x: Node) -> Node:
    """`|x|`, or a number whose tanh rounds to 1 if that is less."""
    return ir.minimum(abs(x), (fraction_bits(x) + 4) * math.log(2) / 2)


def _single_tanh(size: Node) -> Node:
    """The guess is the argument itself, up to a cap."""
    (_, half, h), guess = _reduced(size, -1), ir.minimum(size, 15 / 16)
    b, square = half + 0.5, h * h
    # The factor of h is `of_c + 1 + guess`, so both parts of the fraction can be written in `c + h - 1`.
    of_c, growth = ir.fma(-b, guess, b - 1), ir.fma(square, horner(square, _COTANGENT[FLOAT32]), h)
    return guess + ir.fma(h, guess, ir.fma(of_c, growth, h + of_c)) / ir.fma(b, growth, b - h)


def _double_tanh(size: Node) -> Node:
    """The guess is within 6%, and has so few digits that what it lacks of 1 is exact."""
    root, shifter = ir.maximum(ir.fma(size, -0.5, 1), 0), 2.0**10
    shifted = ir.fma(root, root, shifter)
    guess, lack = (shifter + 1) - shifted, shifted - shifter
    power, half, h = _reduced(size, -1)
    a, b, square = half - 0.5, half + 0.5, h * h
    c_less_one = square * horner(square, _COTANGENT[FLOAT64])
    # These are a - guess * b and b - guess * a, also where a and b have lost their halves.
    of_c, of_h = ir.fma(b, lack, -1), ir.fma(b, lack, guess)
    # The low word of ln 2 matters only for a small k, where `of_h` is about 1.45.
    numerator = ir.fma(power, -1.45 * LN2[FLOAT64][1] / 2, ir.fma(h, of_h, of_c))
    return guess + ir.fma(c_less_one, of_c, numerator) / ir.fma(c_less_one, b, ir.fma(h, a, b))


@ir.Function
def tanh(x: Node) -> Node:
    """A rough guess, plus what it lacks as one fraction, whose rounding errors count only for that small part.

    With `c = h * coth(h)` and `a, b = (2**k - 1) / 2, (2**k + 1) / 2`, tanh is `(a * c + b * h) / (b * c + a * h)`.
    """
    return with_sign((_single_tanh if x.dtype == FLOAT32 else _double_tanh)(_below_plateau(x)), x)


@tanh.fast
def _fast_tanh(x: Node) -> Node:
    _, factor, h = _reduced(_below_plateau(x))
    c = horner(h * h, _FAST_COTANGENT[x.dtype])
    grown, shrunk = c + h, c - h
    return with_sign(ir.fma(grown, factor, -shrunk) / ir.fma(grown, factor, shrunk), x)


def _log_of_sum_with_root(x: Node, addend: float) -> Node:
    """`log(x + sqrt(x**2 + addend))` for `x >= 0`, with the argument kept in two words."""
    square = extended.two_product(x, x)
    radicand = extended.two_sum(square.high, addend)
    root = ir.sqrt(ir.fma(x, x, addend))
    residual = ir.fma(-root, root, radicand.high) + (radicand.low + square.low)
    twice_root = ir.fma(root, 2, 2.0**-100)  # The addend keeps 0 / 0 out of acosh(1).
    larger, smaller = (root, x) if addend > 0 else (x, root)
    total = extended.fast_two_sum(larger, smaller)
    # Where the square would overflow, the sum is 2 * x to all digits, and may overflow too.
    is_huge = x > 2.0 ** fraction_bits(x)
    argument = DoubleWord(ir.where(is_huge, x, total.high), ir.where(is_huge, 0, total.low + residual / twice_root))
    return log_of_double_word(argument, ir.where(is_huge, ir.constant(1, x.dtype), 0))


@ir.Function
def asinh(x: Node) -> Node:
    """log(x + sqrt(x² + 1)), the argument in two words."""
    return unless_tiny(x, with_sign(_log_of_sum_with_root(abs(x), 1), x), x)


@ir.Function
def acosh(x: Node) -> Node:
    """log(x + sqrt(x² - 1)), the argument in two words."""
    return ir.where(x < 1, math.nan, _log_of_sum_with_root(x, -1))


@ir.Function
def atanh(x: Node) -> Node:
    """Half of log((1 + x) / (1 - x)), corrected by that quotient's exact remainder."""
    above, below = extended.fast_two_sum(1, abs(x)), extended.fast_two_sum(1, -abs(x))
    ratio = above.high / below.high
    remainder = ir.fma(-ratio, below.high, above.high) + ir.fma(-ratio, below.low, above.low)
    return unless_tiny(x, with_sign(corrected_log(ratio, remainder / above.high) * 0.5, x), x)
