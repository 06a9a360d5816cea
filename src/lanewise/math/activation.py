"""The activations that are built on exp. They keep their digits in the tails, where the power of two comes last."""

import math
from collections.abc import Sequence

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math.bits import fraction_bits, scale
from lanewise.math.exponential import exp_nonpositive, exp_parts, expm1_parts, reduce, reduce_roughly, saturation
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


def _exp_as_fraction(power: Node, r: Node, cotangent: Sequence[float]) -> tuple[Node, Node]:
    """A numerator and a denominator of `2**power * exp(r)`, which need half the terms of a polynomial.

    With `c = r * coth(r / 2)`, `exp(r) = (c + r) / (c - r)`. The caller has a division to do anyway.
    """
    c = horner(r * r, cotangent)
    return scale(c + r, power), c - r


def _fast_sigmoid(x: Node) -> Node:
    numerator, denominator = _exp_as_fraction(
        *reduce_roughly(_below_plateau(_above_floor(x))), _FAST_COTANGENT[x.dtype]
    )
    return numerator / (numerator + denominator)


@ir.Function
def sigmoid(x: Node) -> Node:
    numerator, denominator = _exp_as_fraction(*reduce(_below_plateau(_above_floor(x))), (2, *_COTANGENT[x.dtype]))
    return numerator / (numerator + denominator)


sigmoid.fast(_fast_sigmoid)


@ir.Function
def silu(x: Node) -> Node:
    """`x * 2**k / (2**k + exp(-r))`."""
    x = _above_floor(x)
    mantissa, power = exp_parts(-_below_plateau(x))
    return scale(x / (scale(ir.constant(1, x.dtype), -power) + mantissa), -power)


@silu.fast
def _fast_silu(x: Node) -> Node:
    return _above_floor(x) * _fast_sigmoid(x)


@ir.Function
def softplus(x: Node) -> Node:
    return ir.maximum(x, 0) + log1p_of_unit(exp_nonpositive(-abs(x)))


@ir.Function
def mish(x: Node) -> Node:
    """With `e = exp(x)`, `tanh(softplus(x)) = e * (e + 2) / (e * (e + 2) + 2)`."""
    x = _above_floor(x)
    mantissa, power = exp_parts(_below_plateau(x))
    e = scale(mantissa, power)
    return scale(x * (ir.fma(mantissa, e, mantissa * 2) / ir.fma(e, e, ir.fma(e, 2, 2))), power)


@ir.Function
def elu(x: Node, alpha: Node) -> Node:
    return ir.where(x < 0, alpha * scale(*expm1_parts(x)), x)


@ir.Function
def selu(x: Node, alpha: Node, gamma: Node) -> Node:
    return gamma * elu(x, alpha)


@ir.Function
def celu(x: Node, alpha: Node) -> Node:
    ratio = x / alpha
    # A negative alpha makes the ratio positive, where exp would magnify its rounding error.
    low = ir.where(abs(ratio) < saturation(x), ir.fma(-ratio, alpha, x) / alpha, 0)
    # A ratio that underflows has lost digits, but the result is then x.
    is_curved = (x < 0) & (abs(ratio) > 2.0 ** -(fraction_bits(x) + 2))
    return ir.where(is_curved, alpha * scale(*expm1_parts(ratio, low)), x)
