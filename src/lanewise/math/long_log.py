"""A logarithm in two words, for sums whose terms are much larger than the result."""

import math

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import extended
from lanewise.math.bits import exponent, mantissa
from lanewise.math.exponential import LN2
from lanewise.math.extended import DoubleWord, fast_two_sum
from lanewise.math.polynomial import horner

# 2 * atanh(s) = 2 * s + s**3 * _SERIES(s**2)
_SERIES = {
    FLOAT32: (0.6666666, 0.40000853, 0.28509822, 0.24037153),
    FLOAT64: (
        0.6666666666666666, 0.4000000000000489, 0.28571428569423835, 0.22222222604958908, 0.18181778514849956,
        0.1538698207287842, 0.1325229566605448, 0.13233483371161583,
    ),
}  # fmt: skip


def long_log(x: Node, low: Node | None = None, doublings: Node | None = None) -> DoubleWord:
    """`log((x + low) * 2**doublings)`, within a fiftieth of an ULP of 1. Defined for a positive, finite `x`."""
    power, significand = exponent(x), mantissa(x)
    is_high = significand > math.sqrt(2)
    power, significand = ir.where(is_high, power + 1, power), ir.where(is_high, significand * 0.5, significand)
    ratio = extended.divide(significand - 1, fast_two_sum(1, significand))
    square = ratio.high * ratio.high
    whole = extended.multiply(power if doublings is None else power + doublings, LN2[x.dtype])
    head = fast_two_sum(whole.high, 2 * ratio.high)
    lows = ir.fma(ratio.low, ir.fma(square, 2, 2), head.low + whole.low)
    if low is not None:
        lows = lows + low / x
    return fast_two_sum(head.high, ir.fma(ratio.high * square, horner(square, _SERIES[x.dtype]), lows))
