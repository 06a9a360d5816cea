"""pow, cbrt, rsqrt and hypot.

Before their last rounding pow, cbrt and hypot are less than half an ULP off, so a result that the type holds is exact.
"""

import math

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import extended
from lanewise.math.bits import exponent, exponent_bias, mantissa, power_of_two
from lanewise.math.exponential import LN2, exp_precisely
from lanewise.math.extended import DoubleWord
from lanewise.math.logarithm import split
from lanewise.math.polynomial import horner

# 2 * atanh(t / 2) = t + t**3 * _SERIES(t**2). The first coefficient takes two words.
_SERIES = {
    FLOAT32: (0.083333336, -3.7605683e-09, 0.0125001045, 0.0022294829, 0.00046055915),
    FLOAT64: (
        0.08333333333333333, -2.4869342604627004e-18, 0.012500000000001952, 0.002232142856959817, 0.0004340277860709422,
        8.877820147978213e-05, 1.87830698744637e-05, 4.043614746427325e-06, 1.0109967353965802e-06,
    ),
}  # fmt: skip
# cbrt(m), for 1 <= m <= 2, to a third of the digits.
_CUBE_ROOT = {
    FLOAT32: (0.62151563, 0.43943968, -0.060318887),
    FLOAT64: (
        0.47333175333849226, 0.8381564123030788, -0.4692239194224941, 0.20277410037543137, -0.05038553550492297,
        0.005348420826900448,
    ),
}  # fmt: skip
# The parabola through 2**(n / 3) at n = 0, 1, 2.
_CUBE_ROOT_OF_POWER = {
    FLOAT32: (1.0, 0.22614157, 0.033779476),
    FLOAT64: (1.0, 0.2261415738056466, 0.03377947608922657),
}  # fmt: skip


def _log_in_two_words(x: Node) -> DoubleWord:
    """`log(x)` with the 10 more bits that exp loses at the end of its range. The method is that of `logarithm`."""
    power, significand = split(x)
    t, t_low = extended.divide(significand - 1, _mean_with_one(significand))
    square = extended.two_product(t, t)
    cube = extended.multiply(t, square)
    leading, *rest = _SERIES[x.dtype]
    head = ir.fma(cube.high, leading, t)
    low = ir.fma(cube.high, leading, t - head)
    low = ir.fma(t_low, horner(square.high, (1, 1 / 4, 1 / 16)), ir.fma(cube.low, leading, low))
    low = ir.fma(cube.high, horner(square.high, rest), low)
    ln2, ln2_low = LN2[x.dtype]
    high = ir.fma(power, ln2, head)
    low = ir.fma(power, ln2_low, low + (ir.fma(power, ln2, -high) + head))
    # For zero and infinity the low word is NaN, which must stay out of the high one.
    return extended.fast_two_sum(high, ir.where(ir.isnan(low), 0, low))


def _mean_with_one(x: Node) -> DoubleWord:
    high = ir.fma(x, 0.5, 0.5)
    return DoubleWord(high, ir.fma(x, 0.5, 0.5 - high))


@ir.Function
def pow(x: Node, y: Node) -> Node:
    """exp(y log|x|), with the log and the product in two words, and then C's rules for the sign."""
    size = ir.where(
        ir.equal(abs(x), 1) | ir.equal(y, 0), 1, exp_precisely(*extended.multiply(y, _log_in_two_words(abs(x))))
    )
    is_whole, half = ir.equal(ir.trunc(y), y), y * 0.5
    signed = ir.where(ir.not_equal(ir.trunc(half), half), ir.copysign(size, x), size)
    return ir.where(is_whole, signed, ir.where((x < 0) & (x > -math.inf), math.nan, size))


@ir.Function
def cbrt(x: Node) -> Node:
    """A polynomial guess and one step of Halley's method, which triples its digits."""
    size = abs(x)
    power, significand = exponent(size), mantissa(size)
    third = ir.floor(ir.fma(power, 1 / 3, 1 / 6))
    rest = ir.fma(third, -3, power)
    cube = significand * power_of_two(rest)
    guess = horner(significand, _CUBE_ROOT[x.dtype]) * horner(rest, _CUBE_ROOT_OF_POWER[x.dtype])
    residual = ir.fma(guess * guess, -guess, cube)
    root = ir.fma(guess, residual / ir.fma(residual, -2, cube * 3), guess)
    return ir.where(abs(power) < math.inf, ir.copysign(root * power_of_two(third), x), x)


@ir.Function
def rsqrt(x: Node) -> Node:
    """A square root and a division, each correctly rounded."""
    return 1 / ir.sqrt(x)


@ir.Function
def hypot(x: Node, y: Node) -> Node:
    """The root of the sum of squares, scaled into range, and one step of Newton's method on the exact residual."""
    is_ordered = abs(x) > abs(y)
    large, small = ir.where(is_ordered, abs(x), abs(y)), ir.where(is_ordered, abs(y), abs(x))
    bound, step = 2.0 ** (exponent_bias(x) * 5 // 16), 2.0 ** (exponent_bias(x) * 3 // 4)

    def factor(step: float) -> Node:
        return ir.where(large > bound, 1 / step, ir.where(large < 1 / bound, step, ir.constant(1, x.dtype)))

    a, b = large * factor(step), small * factor(step)
    root = ir.sqrt(ir.fma(a, a, b * b))
    square = extended.two_product(root, root)
    residual = ir.fma(b, b, ir.fma(a, a, -square.high)) - square.low
    root = ir.fma(residual, 0.5 / ir.maximum(root, np.finfo(x.dtype).smallest_normal), root)
    return ir.where(ir.equal(large, math.inf) | ir.equal(small, math.inf), math.inf, root * factor(1 / step))
