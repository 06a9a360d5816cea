"""The activations that are built on exp. They keep their digits in the tails, where the power of two comes last."""

import math

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math.bits import (
    HEADROOM,
    add_exponent,
    exponent_bias,
    fraction_bits,
    nearest_exponent,
    nearest_power,
    scale,
)
from lanewise.math.exponential import (
    exp_near_zero,
    exp_nonpositive,
    exp_parts,
    expm1_parts,
    remainder,
    rough_remainder,
    saturation,
)
from lanewise.math.logarithm import log1p_of_unit
from lanewise.math.polynomial import horner

# r * coth(r / 2) = 2 + r**2 * _COTANGENT(r**2)
_COTANGENT = {
    FLOAT32: (0.16666618, -0.0027660117),
    FLOAT64: (
        0.16666666666666555, -0.0027777777776696114, 6.613756249996996e-05, -1.653383697600946e-06,
        4.1360394216655054e-08,
    ),
}  # fmt: skip
# r * coth(r / 2) = _FAST_COTANGENT(r**2)
_FAST_COTANGENT = {
    FLOAT32: (2.0000124, 0.16625153),
    FLOAT64: (
        2.000000000000011, 0.1666666666648146, -0.0027777776913560943, 6.613592024871073e-05, -1.6397158322544637e-06,
    ),
}  # fmt: skip


def _above_floor(x: Node) -> Node:
    """`x`, or a number where `x * exp(x)` rounds to zero if that is more."""
    return ir.maximum(x, -saturation(x))


def _below_plateau(x: Node) -> Node:
    """`x`, or a number whose sigmoid rounds to 1 if that is less."""
    return ir.minimum(x, (fraction_bits(x) + 4) * math.log(2))


def _exp_as_fraction(x: Node) -> tuple[Node, Node]:
    """The numerator, with headroom, and the denominator. With `c = r * coth(r / 2)`, `exp(r) = (c + r) / (c - r)`.

    For a NaN the numerator is any number.
    """
    power, field = nearest_exponent(x, math.log(2), HEADROOM)
    r = remainder(x, power)
    c = horner(r * r, (2, *_COTANGENT[x.dtype]))
    return add_exponent(c + r, field), c - r


@ir.Function
def sigmoid(x: Node) -> Node:
    """exp(x) as a fraction n / d, which needs half the terms of a polynomial; then n / (n + d)."""
    numerator, denominator = _exp_as_fraction(_below_plateau(_above_floor(x)))
    return numerator / ir.fma(denominator, 2.0**HEADROOM, numerator)


@sigmoid.fast
def _fast_sigmoid(x: Node) -> Node:
    # At the floor the factor is infinite, and so the result zero.
    x = _below_plateau(ir.maximum(x, -(exponent_bias(x) + 1) * math.log(2)))
    power, factor = nearest_power(x, -math.log(2))
    r = rough_remainder(x, -power)
    c = horner(r * r, _FAST_COTANGENT[x.dtype])
    numerator = c + r
    return numerator / ir.fma(c - r, factor, numerator)


@ir.Function
def sigmoid_slope(x: Node) -> Node:
    """n d / (n + d)**2 for the sigmoid's own fraction, taken at -|x|, where it keeps its digits."""
    numerator, denominator = _exp_as_fraction(_above_floor(-abs(x)))
    total = ir.fma(numerator, 2.0**-HEADROOM, denominator)
    return numerator * denominator / (total * total) * 2.0**-HEADROOM


@ir.Function
def silu(x: Node) -> Node:
    """x / (2^k + exp(-r)) for x = k ln 2 + r, scaled by 2^k last."""
    x = _above_floor(x)
    bounded = _below_plateau(x)
    power, factor = nearest_power(bounded, math.log(2), HEADROOM)
    return scale(x / ir.fma(factor, 2.0**-HEADROOM, exp_near_zero(-remainder(bounded, power))), power)


@silu.fast
def _fast_silu(x: Node) -> Node:
    return _above_floor(x) * _fast_sigmoid(x)


@ir.Function
def softplus(x: Node) -> Node:
    """max(x, 0) + log1p(exp(-|x|))."""
    return ir.maximum(x, 0) + log1p_of_unit(exp_nonpositive(-abs(x)))


@ir.Function
def mish(x: Node) -> Node:
    """x n / (n + 2) for n = exp(x) (exp(x) + 2), scaled last."""
    x = _above_floor(x)
    mantissa, power = exp_parts(_below_plateau(x))
    e = scale(mantissa, power)
    return scale(x * (ir.fma(mantissa, e, mantissa * 2) / ir.fma(e, e, ir.fma(e, 2, 2))), power)


@ir.Function
def elu(x: Node, alpha: Node) -> Node:
    """alpha expm1(x) below zero."""
    return ir.where(x < 0, alpha * scale(*expm1_parts(x)), x)


@ir.Function
def selu(x: Node, alpha: Node, gamma: Node) -> Node:
    """gamma elu(x)."""
    return gamma * elu(x, alpha)


@ir.Function
def celu(x: Node, alpha: Node) -> Node:
    """alpha expm1(x / alpha) below zero, the quotient in two words."""
    ratio = x / alpha
    # A negative alpha makes the ratio positive, where exp would magnify its rounding error.
    low = ir.where(abs(ratio) < saturation(x), ir.fma(-ratio, alpha, x) / alpha, 0)
    # A ratio that underflows has lost digits, but the result is then x.
    is_curved = (x < 0) & (abs(ratio) > 2.0 ** -(fraction_bits(x) + 2))
    mantissa, power = expm1_parts(ratio, low)
    # Part of a large power waits for alpha, which may bring the result back into range.
    later = ir.maximum(power - HEADROOM, 0)
    return ir.where(is_curved, scale(alpha * scale(mantissa, power - later), later), x)
