"""An exact fused multiply-add for CPUs that have none. Nothing here may use `ir.fma`.

The method is Boldo and Melquiond's. A sum that was rounded to odd remembers in its last digit that it is inexact, so
rounding it again, to at least two digits fewer, is as good as rounding once.
"""

import math

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64, UINT64
from lanewise.math.bits import exponent, mantissa, scale
from lanewise.math.extended import DoubleWord, two_sum

# Below this the low word of a float64 product may be too small for the type.
_TINY_PRODUCT = 2.0**-960
# An addend this many binades below a product only breaks ties, and one this many above it is the result.
_DISTANT = 120
_LEAST_EXPONENT = -1074


def _rounded_to_odd(x: DoubleWord) -> Node:
    high, low = (ir.bitcast(word, UINT64) for word in x)
    toward_zero = high - ((high ^ low) >> 63)
    return ir.where(abs(x.low) > 0, ir.bitcast(toward_zero | 1, FLOAT64), x.high)


def _halves(x: Node) -> tuple[Node, Node]:
    """Two numbers of 26 digits each that add up to `x`."""
    high = ir.bitcast(ir.bitcast(x, UINT64) + (1 << 26) & (1 << 64) - (1 << 27), FLOAT64)
    return high, x - high


def _terms(a: Node, b: Node, c: Node) -> tuple[Node, Node]:
    """Two float64 whose sum rounds as `a * b + c` does, if nothing overflows or underflows."""
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    product_low = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total = two_sum(c, product)
    return total.high, _rounded_to_odd(two_sum(total.low, product_low))


def _is_regular(x: Node) -> Node:
    return (abs(x) > 0) & (abs(x) < math.inf)


@ir.Function
def _rescaled_fma(a: Node, b: Node, c: Node) -> Node:
    """fma of factors that are finite and not zero, at any size: it computes near 1, and scales the result."""
    power = exponent(abs(a)) + exponent(abs(b))
    gap = exponent(abs(c)) - power
    a_near_one, b_near_one, c_near_one = (ir.copysign(mantissa(abs(x)), x) for x in (a, b, c))
    addend = ir.where(ir.equal(c, 0), c, scale(c_near_one, ir.maximum(gap, -_DISTANT)))
    high, low = two_sum(*_terms(a_near_one, b_near_one, addend))

    # A subnormal result is rounded a second time. That goes wrong only from a tie, which the low word must break.
    power = ir.minimum(ir.maximum(power, _LEAST_EXPONENT - 2 * _DISTANT), 2040)
    half_step = scale(ir.constant(0.5, FLOAT64), ir.maximum(_LEAST_EXPONENT - power, -1000))
    nudge = ir.copysign(half_step, low)
    is_false_tie = ir.equal(high - scale(scale(high, power), -power), nudge) & ir.not_equal(low, 0)
    result = scale(ir.where(is_false_tie, high + nudge, high), power)
    return ir.where((gap < _DISTANT) | ir.equal(c, 0), result, c)


@ir.Function
def emulated_fma(a: Node, b: Node, c: Node) -> Node:
    if a.dtype == FLOAT32:
        a, b, c = (ir.convert(x, FLOAT64) for x in (a, b, c))
        return ir.convert(_rounded_to_odd(two_sum(a * b, c)), FLOAT32)
    head, tail = _terms(a, b, c)
    result, product = head + tail, a * b
    is_regular = _is_regular(a) & _is_regular(b)
    is_tame = (abs(product) > _TINY_PRODUCT) & (abs(result) < math.inf)
    # With a factor of zero, infinity or NaN the product is exact.
    return ir.rarely(is_regular & ~is_tame, _rescaled_fma(a, b, c), ir.where(is_regular, result, product + c))
