"""The logarithm of the beta function's size.

Three values of `gammaln` would cancel. With Stirling's formula for each, `s = p + q`, and a capital for 1 more,

    gamma(P) * gamma(Q) / gamma(S) = (P / S)**p * (Q / S)**q * sqrt(P * Q / S) * exp(remainders)

and the beta function is that times `s / (p * q)`. Operands that are negative, tiny or huge take the same formula out of
line, in double words: of any two numbers and their sum, one is in size the sum of the others.
"""

import math

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.math import extended
from lanewise.math.bits import exponent, mantissa
from lanewise.math.extended import DoubleWord, fast_two_sum, two_sum
from lanewise.math.half_turns import past_whole, sine_over_pi
from lanewise.math.log_gamma import is_pole, stirling_remainder
from lanewise.math.logarithm import log
from lanewise.math.long_log import long_log

_ORDINARY = 2.0**30
"""Between this and its reciprocal nothing overflows, and the terms that cancel are below 2.2."""
_LEAST_CANCELLED_POLE = -(2.0**31)
"""SciPy gives infinity at every pole below this."""


def _remainders(p: Node, q: Node, total: Node) -> Node:
    return stirling_remainder(p) + (stirling_remainder(q) - stirling_remainder(total))


def _choose(condition: Node, chosen: DoubleWord, otherwise: DoubleWord) -> DoubleWord:
    return DoubleWord(*(ir.where(condition, *pair) for pair in zip(chosen, otherwise, strict=True)))


def _plus_half(x: DoubleWord) -> DoubleWord:
    high, low = two_sum(x.high, 0.5)
    return DoubleWord(high, low + x.low)


def _power_term(part: DoubleWord, whole: DoubleWord) -> tuple[DoubleWord, Node]:
    """`part * log(share)`, and the share, which is `(part + 1/2) / (whole + 1/2)`."""
    above, below = _plus_half(part), _plus_half(whole)
    share = above.high / below.high
    residual = ir.fma(-share, below.high, above.high) + ir.fma(-share, below.low, above.low)
    logarithm = long_log(share, residual / below.high)
    high, low = extended.multiply(part.high, logarithm)
    return DoubleWord(high, ir.fma(part.low, logarithm.high, low)), share


def _divisor(x: Node, fraction: Node) -> Node:
    """`|gamma(x)|` is `gamma(1 + |x|)`, or its reciprocal below 0, over this. At a pole it is 1 in place of 0."""
    divisor = ir.where(x > 0, ir.minimum(x, np.finfo(x.dtype).max), abs(sine_over_pi(past_whole(fraction))))
    return ir.where(ir.equal(divisor, 0), 1, divisor)


@ir.Function
def _any_betaln(a: Node, b: Node) -> Node:
    total, zero = two_sum(a, b), ir.constant(0, a.dtype)
    least, most, are_opposed = ir.minimum(abs(a), abs(b)), ir.maximum(abs(a), abs(b)), (a < 0) ^ (b < 0)
    # These are halves, whose sum cannot overflow.
    p, larger = DoubleWord(least * 0.5, zero), DoubleWord(most * 0.5, zero)
    combined = fast_two_sum(larger.high, ir.where(are_opposed, -p.high, p.high))
    q, whole = _choose(are_opposed, combined, larger), _choose(are_opposed, larger, combined)
    (first, _), (second, share) = _power_term(p, whole), _power_term(q, whole)
    powers = two_sum(first.high, second.high)
    rest = ir.fma(powers.low + (first.low + second.low), 2, _remainders(least, 2 * q.high, 2 * whole.high))

    is_upright, fraction = are_opposed ^ (total.high > 0), past_whole(total.high) + total.low
    of_a, of_b, of_total = _divisor(a, a), _divisor(b, b), _divisor(total.high, fraction)
    root = ir.sqrt(ir.fma(least, share, share))
    above = mantissa(of_total) * ir.where(is_upright, root, 1)
    below = mantissa(of_a) * mantissa(of_b) * ir.where(is_upright, 1, root)
    factors = long_log(above / below, doublings=exponent(of_total) - exponent(of_a) - exponent(of_b))
    sign = ir.where(is_upright, ir.constant(1, a.dtype), -1)
    value = ir.fma(2 * sign, powers.high, factors.high) + ir.fma(sign, rest, factors.low)

    value = ir.where(ir.equal(most, math.inf) & (least < math.inf), -(a * b), value)
    has_pole_above, has_pole_below = is_pole(a) | is_pole(b), (total.high <= 0) & is_pole(-abs(fraction))
    do_cancel = has_pole_below & (is_pole(a) ^ is_pole(b)) & (ir.minimum(a, b) >= _LEAST_CANCELLED_POLE)
    return ir.where(do_cancel, value, ir.where(has_pole_above, math.inf, ir.where(has_pole_below, -math.inf, value)))


@ir.Function
def betaln(a: Node, b: Node) -> Node:
    """Stirling's formula for the three gamma functions, with their large terms joined as logs of ratios."""
    p, q, total = ir.where(a < b, a, b), ir.where(a < b, b, a), a + b
    # Both shares are made of this one reciprocal, whose error then cancels between their terms.
    reciprocal = 1 / (total + 1)
    lesser, greater = ir.fma(p, reciprocal, reciprocal), ir.fma(-p, reciprocal, 1)
    greater_low = ir.fma(-p, reciprocal, 1 - greater)
    inverse = total / (p * q)
    small = ir.fma(greater_low, q / greater, _remainders(p, q, total))
    square = ir.fma(q, lesser, lesser) * inverse * inverse
    value = ir.fma(p, log.body(lesser), ir.fma(log.body(square), 0.5, ir.fma(q, log.body(greater), small)))
    value = ir.where(ir.equal(a, 1) & ir.equal(b, 1), 0, value)
    return ir.rarely((a < 1 / _ORDINARY) | (b < 1 / _ORDINARY) | (q > _ORDINARY), _any_betaln(a, b), value)
