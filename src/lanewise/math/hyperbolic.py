"""The hyperbolic functions and their inverses. Each works on `|x|`, and the odd ones take the sign back at the end."""

import math

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import extended
from lanewise.math.bits import fraction_bits, nearest_power, power_of_two, scale
from lanewise.math.exponential import CURVATURE, LN2, exp_parts, reduce, saturation
from lanewise.math.extended import DoubleWord
from lanewise.math.logarithm import log_of_double_word
from lanewise.math.polynomial import horner

TANH_SEAM = 0.55
"""Just past where tanh reaches one half."""

# h * coth(h) = 1 + h**2 * _COTANGENT(h**2), up to the seam.
_COTANGENT = {
    FLOAT32: (0.33333236, -0.0222022, 0.0019992993),
    FLOAT64: (
        0.3333333333333332, -0.022222222222208984, 0.0021164021159283076, -0.00021164020334455045,
        2.137771823701795e-05, -2.1639416372251277e-06, 2.1771386988106473e-07, -1.939750430915859e-08,
    ),
}  # fmt: skip
# h * coth(h) = _FAST_COTANGENT(h**2), for |h| <= ln 2 / 4.
_FAST_COTANGENT = {
    FLOAT32: (1.0000062, 0.33250305),
    FLOAT64: (
        1.0000000000000056, 0.3333333333296292, -0.022222221530848754, 0.0021163494479587435, -0.00020988362652857136,
    ),
}  # fmt: skip


@ir.Function
def sinh(x: Node) -> Node:
    """The even and the odd terms of exp's polynomial, weighted so that nothing cancels near 0.

    With `x = k * ln 2 + r` and `u = 4**-k`, twice the result is `2**k * ((1 - u) * cosh(r) + (1 + u) * sinh(r))`.
    """
    power, head, tail = reduce(ir.minimum(abs(x), saturation(x)))
    r = head + tail
    square = r * r
    cosh_rest = square * horner(square, CURVATURE[x.dtype][::2])
    sinh_rest = ir.fma(r * square, horner(square, CURVATURE[x.dtype][1::2]), tail)
    u = power_of_two(ir.minimum(power, fraction_bits(x)) * -2)
    twice = ir.fma(1 + u, head, 1 - u) + ir.fma(1 - u, cosh_rest, (1 + u) * sinh_rest)
    return ir.copysign(scale(twice, power - 1), x)


@ir.Function
def cosh(x: Node) -> Node:
    """Half of exp, scaled so that it overflows no sooner than the result, plus a quarter of its reciprocal."""
    mantissa, power = exp_parts(ir.minimum(abs(x), saturation(x)))
    half = scale(mantissa, power - 1)
    return half + 0.25 / half


def _reduced(size: Node) -> tuple[Node, Node]:
    """`2**k` and `h` of `size = k * ln 2 / 2 + h`. One word of ln 2 is enough, since tanh flattens as `k` grows."""
    power, factor = nearest_power(size, math.log(2) / 2)
    return factor, ir.fma(power, -LN2[size.dtype][0] / 2, size)


def _below_plateau(x: Node) -> Node:
    """`|x|`, or a number whose tanh rounds to 1 if that is less."""
    return ir.minimum(abs(x), (fraction_bits(x) + 4) * math.log(2) / 2)


@ir.Function
def tanh(x: Node) -> Node:
    """x / (x coth x) near 0, and 1 - 2 / (exp(2 x) + 1) beyond, with one polynomial and one division for both.

    They can share, because `exp(2 * h) = (c + h) / (c - h)` where `c = h * coth(h)`.
    """
    size = _below_plateau(x)
    is_large = size > TANH_SEAM
    factor, h = _reduced(size)
    h = ir.where(is_large, h, size)
    c = horner(h * h, (1, *_COTANGENT[x.dtype]))
    numerator = ir.where(is_large, c - h, h)
    quotient = numerator / ir.where(is_large, ir.fma(c + h, factor, numerator), c)
    return ir.copysign(ir.where(is_large, ir.fma(quotient, -2, 1), quotient), x)


@tanh.fast
def _fast_tanh(x: Node) -> Node:
    factor, h = _reduced(_below_plateau(x))
    c = horner(h * h, _FAST_COTANGENT[x.dtype])
    grown, shrunk = c + h, c - h
    return ir.copysign(ir.fma(grown, factor, -shrunk) / ir.fma(grown, factor, shrunk), x)


def _log_of_sum_with_root(x: Node, addend: float) -> Node:
    """`log(x + sqrt(x**2 + addend))` for `x >= 0`, with the argument kept in two words."""
    square = extended.two_product(x, x)
    radicand = extended.two_sum(square.high, addend)
    root = ir.sqrt(ir.fma(x, x, addend))
    residual = ir.fma(-root, root, radicand.high) + (radicand.low + square.low)
    larger, smaller = (root, x) if addend > 0 else (x, root)
    total = extended.fast_two_sum(larger, smaller)
    # Where the square would overflow, the sum is 2 * x to all digits, and may overflow too.
    is_huge = x > 2.0 ** fraction_bits(x)
    argument = DoubleWord(ir.where(is_huge, x, total.high), ir.where(is_huge, 0, total.low + residual / (root + root)))
    return log_of_double_word(argument, ir.where(is_huge, ir.constant(1, x.dtype), 0))


@ir.Function
def asinh(x: Node) -> Node:
    """log(x + sqrt(x² + 1)), the argument in two words."""
    return ir.copysign(_log_of_sum_with_root(abs(x), 1), x)


@ir.Function
def acosh(x: Node) -> Node:
    """log(x + sqrt(x² - 1)), the argument in two words."""
    return ir.where(x < 1, math.nan, _log_of_sum_with_root(x, -1))


@ir.Function
def atanh(x: Node) -> Node:
    """Half of log(1 + 2 x / (1 - x)), the argument in two words."""
    size = abs(x)
    ratio = extended.divide(size + size, extended.fast_two_sum(1, -size))
    total = extended.two_sum(1, ratio.high)
    return ir.copysign(log_of_double_word(DoubleWord(total.high, total.low + ratio.low)) * 0.5, x)
