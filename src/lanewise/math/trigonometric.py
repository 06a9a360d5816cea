"""sin, cos and tan.

The angle is reduced by the nearest multiple of pi / 2, in two words, and the sine and the cosine of one angle share
that work. In float32 and under `precision="fast"` they have digits to spare for a cheaper way: multiples of pi, one
word and one polynomial. Three words of pi reduce ordinary angles; huge ones take a cold path through `huge_angle`.
"""

import math
from collections.abc import Callable

from lanewise import ir
from lanewise.ir import Node, Operand, dtypes
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import huge_angle
from lanewise.math.bits import bits_of, fraction_bits, to_bits
from lanewise.math.extended import DoubleWord, add_product, fast_two_sum, multiply, two_product
from lanewise.math.polynomial import horner

# Each word is rounded down, so that none is negative and -0.0 survives the reduction.
_PI = {
    FLOAT32: (3.1415925, 1.5099579e-07, 1.0780605e-14),
    FLOAT64: (3.141592653589793, 1.224646799147353e-16, 2.1657133478438278e-32),
}  # fmt: skip
# pi / 2 for float64. The middle word is so short that its product with a count of right angles is exact.
_RIGHT_ANGLE = {
    FLOAT64: (1.5707963267948966, 6.12323399409214e-17, 1.6446256936324258e-26),
}  # fmt: skip
# sin(r) = r + r**3 * _SINE(r**2), for |r| <= pi / 2
_SINE = {
    FLOAT32: (-0.16666667, 0.008333348, -0.00019842605, 2.7600124e-06, -2.5029212e-08),
}  # fmt: skip
_FAST_SINE = {
    FLOAT32: (-0.1666666, 0.008333068, -0.00019809668, 2.605791e-06),
    FLOAT64: (
        -0.16666666666666666, 0.008333333333333208, -0.00019841269841213373, 2.755731921174628e-06,
        -2.5052106921864783e-08, 1.605894191922488e-10, -7.643043946344526e-13, 2.7216837055223228e-15,
    ),
}  # fmt: skip
# sin(r) = r - r**3 / 6 + r**5 * P(r**2) and cos(r) = 1 - r**2 / 2 + r**4 * Q(r**2), for |r| <= pi / 4. P, then Q.
_QUADRANT = {
    FLOAT32: ((0.00833338, -0.00019853454, 2.8363768e-06), (0.041666646, -0.001388731, 2.4432255e-05)),
    FLOAT64: (
        (
            0.008333333333333038, -0.00019841269840955702, 2.7557319069408512e-06, -2.5052069525435548e-08,
            1.6054113601087883e-10, -7.378883584116337e-13,
        ),
        (
            0.0416666666666666, -0.0013888888888874485, 2.480158728968182e-05, -2.755731440456392e-07,
            2.087572980552543e-09, -1.1359962715899085e-11,
        ),
    ),
}  # fmt: skip
# r * cot(r) = 1 + r**2 * _COTANGENT(r**2)
_COTANGENT = {
    FLOAT32: (-0.33333305, -0.022226533, -0.002096296, -0.00024817834),
    FLOAT64: (
        -0.33333333333333454, -0.022222222222146388, -0.0021164021180571867, -0.0002116401938893281,
        -2.1377906903559244e-05, -2.1640098624261164e-06, -2.2014493894271152e-07, -2.1029650507660122e-08,
        -3.1018545005178674e-09,
    ),
}  # fmt: skip
# Up to here three words of pi are enough, even for the angles that lie closest to a multiple of pi / 2.
HUGE = {FLOAT32: 2.0**15, FLOAT64: 2.0**23}


def _is_huge(x: Node) -> Node:
    return abs(x) > HUGE[x.dtype]


def _count(x: Node, factor: float, offset: float = 0) -> tuple[Node, Node]:
    """The whole number nearest `x * factor + offset`, less the offset, and an integer that ends in its bits."""
    shifter = 1.5 * 2.0 ** fraction_bits(x)
    shifted = ir.fma(x, factor, offset) + shifter if offset else ir.fma(x, factor, shifter)
    whole = shifted - shifter
    return whole - offset if offset else whole, to_bits(shifted)


def _in_sign(step: Node, bit: int = 0) -> Node:
    """One bit of an integer, moved to the place of the sign."""
    return step << dtypes.bits(step.dtype) - 1 - bit


def _flipped(value: Node, sign: Node) -> Node:
    """The value, negated where the integer `sign` is negative."""
    return ir.bitcast(to_bits(value) ^ sign & bits_of(-0.0, value), value.dtype)


def reduce_angle(x: Node, steps: int, offset: float = 0, words: int = 3) -> tuple[Node, Node]:
    """The angle past the nearest of `steps` steps to a turn, and that step."""
    count, step = _count(x, steps / math.tau, offset)
    for word in _PI[x.dtype][:words]:
        x = ir.fma(count, -2 * word / steps, x)
    return x, step


def _reduce_precisely(x: Node) -> tuple[DoubleWord, Node]:
    """`reduce_angle` for right angles. Very near one, the low word may be many units of the high one's last place."""
    count, step = _count(x, 2 / math.pi)
    if x.dtype == FLOAT64:
        first, second, third = _RIGHT_ANGLE[FLOAT64]
        high, low = add_product(ir.fma(count, -first, x), count, -second)
        return DoubleWord(high, ir.fma(count, -third, low)), step
    first, second, third = (word / -2 for word in _PI[x.dtype])
    middle = two_product(count, second)
    high, low = fast_two_sum(ir.fma(count, first, x), middle.high)
    return DoubleWord(high, low + ir.fma(count, third, middle.low)), step


def _reduce_huge(x: Node) -> tuple[DoubleWord, Node]:
    """`_reduce_precisely` for any size. An infinity gives NaN."""
    coarse, fine = huge_angle.turns(x)
    count, step = _count(coarse, 4)
    turns = fast_two_sum(ir.fma(count, -1 / 4, coarse), fine.high)
    pi, pi_low, _ = _PI[x.dtype]
    high, low = multiply(turns.high, (2 * pi, 2 * pi_low))
    return fast_two_sum(high + (x - x), ir.fma(turns.low + fine.low, 2 * pi, low)), step


@ir.Function
def _huge_sine(x: Node, *, is_cosine: bool) -> Node:
    return _quadrant_sine(x, *_reduce_huge(abs(x)), is_cosine)


@ir.Function
def _huge_tangent(x: Node) -> Node:
    return _reduced_tangent(x, *_reduce_huge(abs(x)))


def _quadrant_sine(x: Node, angle: DoubleWord, step: Node, is_cosine: bool) -> Node:
    """`sin(x)` or `cos(x)`, where `|x|` is `step` right angles and `angle`.

    Both series are `first + r * second + first * r**4 * polynomial`, and the first two terms are added with no error.
    """
    (r, low), square = angle, angle.high * angle.high
    is_even = ir.equal(step & 1, 0)

    def choose(for_sine: Node, for_cosine: Operand) -> Node:
        return ir.where(is_even, for_cosine, for_sine) if is_cosine else ir.where(is_even, for_sine, for_cosine)

    first, second = choose(r, 1), choose(square * (-1 / 6), r * -0.5)
    pairs = zip(*_QUADRANT[x.dtype][:: -1 if is_cosine else 1], strict=True)
    polynomial = horner(square, [ir.lookup(pair, step, x.dtype) for pair in pairs])
    high, error = add_product(first, second, r)
    # Twice `second` is near enough to the cosine's slope, and to the sine's less 1.
    rest = ir.fma(first * (square * square), polynomial, ir.fma(second, low + low, choose(error + low, error)))
    sign = _in_sign(step + 1, 1) if is_cosine else _in_sign(step, 1) ^ to_bits(x)
    return _flipped(high + rest, sign)


def _aimed(x: Node) -> Node:
    """`-|x|`, less what the second of two roundings will add, where its sum with pi / 2 passes 1 and so is inexact."""
    excess = 2.0 ** -fraction_bits(x) - _PI[x.dtype][1] / 2
    return -ir.where(abs(x) < math.pi / 2 - 1, abs(x) + excess, abs(x))


def _usual_sine(x: Node, is_cosine: bool) -> Node:
    if x.dtype == FLOAT64:
        return _quadrant_sine(x, *_reduce_precisely(abs(x)), is_cosine)
    r, step = reduce_angle(_aimed(x) if is_cosine else x, 2, is_cosine / 2)
    square, (lowest, *higher) = r * r, _SINE[x.dtype]
    # Apart from the others, the largest term is rounded once less. A zero r gives +0.0 here, and so keeps its sign.
    factor = ir.fma(square, lowest, square * square * horner(square, higher))
    return ir.bitcast(to_bits(ir.fma(r, factor, r)) ^ _in_sign(step), x.dtype)


def _fast_sine(x: Node, is_cosine: bool) -> Node:
    r, step = reduce_angle(x, 2, is_cosine / 2, words=2)
    square = r * r
    # Adding zero makes a vanishing term +0.0, so that the result has the sign of a zero r.
    value = ir.fma(r, ir.fma(square, horner(square, _FAST_SINE[r.dtype]), 0), r)
    # Rounding errors could lift a peak above 1, where asin and acos would give NaN.
    return ir.bitcast(to_bits(ir.minimum(ir.maximum(value, -1), 1)) ^ _in_sign(step), r.dtype)


def _unless_huge(x: Node, usual: Callable[[Node, bool], Node], *, is_cosine: bool) -> Node:
    return ir.rarely(_is_huge(x), _huge_sine(x, is_cosine=is_cosine), usual(x, is_cosine))


def _tangent_fraction(r: Node, ratio: Node, step: Node) -> tuple[Node, Node]:
    """The numerator and the denominator of `tan(r)`, or of `cot(r)` after an odd count of right angles."""
    is_odd = _in_sign(step) < 0
    return ir.where(is_odd, ratio, r), ir.where(is_odd, r, ratio)


def _reduced_tangent(x: Node, r: DoubleWord, step: Node) -> Node:
    """`tan(x)`, where `|x|` is `step` right angles and `r`."""
    square = two_product(r.high, r.high)
    curvature = horner(square.high, _COTANGENT[r.high.dtype])
    ratio = add_product(1, square.high, curvature)
    numerator, denominator = _tangent_fraction(r.high, ratio.high, step)
    reciprocal = 1 / denominator
    quotient = numerator * reciprocal
    # The ratio's slope is about -0.7 * r.
    ratio_low = ratio.low if x.dtype == FLOAT32 else ir.fma(square.low, curvature, ratio.low)
    numerator_low, denominator_low = _tangent_fraction(r.low, ir.fma(r.high * r.low, -0.7, ratio_low), step)
    residual = ir.fma(-quotient, denominator_low, ir.fma(-quotient, denominator, numerator) + numerator_low)
    return _flipped(ir.fma(residual, reciprocal, quotient), _in_sign(step) ^ to_bits(x))


@ir.Function
def sin(x: Node) -> Node:
    """Reduction by multiples of pi, then an odd polynomial. In float64, by multiples of pi / 2 and in two words."""
    return _unless_huge(x, _usual_sine, is_cosine=False)


@sin.fast
def _fast_sin(x: Node) -> Node:
    return _unless_huge(x, _fast_sine, is_cosine=False)


@ir.Function
def cos(x: Node) -> Node:
    """As sin, a right angle on."""
    return _unless_huge(x, _usual_sine, is_cosine=True)


@cos.fast
def _fast_cos(x: Node) -> Node:
    return _unless_huge(x, _fast_sine, is_cosine=True)


@ir.Function
def tan(x: Node) -> Node:
    """Reduction by multiples of pi / 2 in double words, a polynomial for r cot r, and a corrected division."""
    r, step = _reduce_precisely(abs(x))
    return ir.rarely(_is_huge(x), _huge_tangent(x), _reduced_tangent(x, fast_two_sum(*r), step))


@tan.fast
def _fast_tan(x: Node) -> Node:
    r, step = reduce_angle(x, 4)
    numerator, denominator = _tangent_fraction(r, horner(r * r, (1, *_COTANGENT[x.dtype])), step)
    return ir.rarely(_is_huge(x), _huge_tangent(x), _flipped(numerator / denominator, _in_sign(step)))
