"""sin, cos and tan.

The angle is reduced by the nearest multiple of pi, or of pi / 2 for tan. Three words of pi do that for ordinary angles;
huge ones take a cold path through `huge_angle`. Infinities become NaN in the reduction and need no case of their own.
"""

import math

from lanewise import ir
from lanewise.ir import Node, dtypes
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import huge_angle
from lanewise.math.bits import fraction_bits, to_bits
from lanewise.math.extended import DoubleWord, fast_two_sum, multiply, two_product
from lanewise.math.polynomial import horner

# Each word is rounded down, so that none is negative and -0.0 survives the reduction.
_PI = {
    FLOAT32: (3.1415925, 1.5099579e-07, 1.0780605e-14),
    FLOAT64: (3.141592653589793, 1.224646799147353e-16, 2.1657133478438278e-32),
}  # fmt: skip
# sin(r) = r + r**3 * _SINE(r**2)
_SINE = {
    FLOAT32: (-0.1666666, 0.008333068, -0.00019809668, 2.605791e-06),
    FLOAT64: (
        -0.16666666666666666, 0.008333333333333208, -0.00019841269841213373, 2.755731921174628e-06,
        -2.5052106921864783e-08, 1.605894191922488e-10, -7.643043946344526e-13, 2.7216837055223228e-15,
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
HUGE = {FLOAT32: 2.0**15, FLOAT64: 2.0**24}


def _is_huge(x: Node) -> Node:
    return (abs(x) > HUGE[x.dtype]) & (abs(x) < math.inf)


def _count(x: Node, factor: float, offset: float = 0) -> tuple[Node, Node]:
    """The whole number nearest `x * factor + offset`, less the offset, and a sign bit that is set where it is odd."""
    shifter = 1.5 * 2.0 ** fraction_bits(x)
    shifted = ir.fma(x, factor, offset) + shifter if offset else ir.fma(x, factor, shifter)
    whole = shifted - shifter
    return whole - offset if offset else whole, to_bits(shifted) << dtypes.bits(x.dtype) - 1


def _reduce(x: Node, steps: int, offset: float = 0, words: int = 3) -> tuple[Node, Node]:
    """The angle past the nearest of `steps` steps to a turn, and that step's parity."""
    count, parity = _count(x, steps / math.tau, offset)
    for word in _PI[x.dtype][:words]:
        x = ir.fma(count, -2 * word / steps, x)
    return x, parity


def _reduce_huge(x: Node, steps: int, offset: float = 0) -> tuple[DoubleWord, Node]:
    """`_reduce` for any size, with the angle as a double word."""
    coarse, fine = huge_angle.turns(x)
    count, parity = _count(coarse, steps, offset)
    turns = fast_two_sum(ir.fma(count, -1 / steps, coarse), fine.high)
    pi, pi_low, _ = _PI[x.dtype]
    high, low = multiply(turns.high, (2 * pi, 2 * pi_low))
    return fast_two_sum(high, ir.fma(turns.low + fine.low, 2 * pi, low)), parity


@ir.Function
def _huge_sine(x: Node, *, phase: float) -> Node:
    angle, parity = _reduce_huge(x, 2, phase)
    return _reduced_sine(angle.high, parity)


@ir.Function
def _huge_tangent(x: Node) -> Node:
    return _reduced_tangent(*_reduce_huge(x, 4))


def _reduced_sine(r: Node, sign: Node) -> Node:
    square = r * r
    # Adding zero makes a vanishing term +0.0, so that the result has the sign of a zero r.
    value = ir.fma(r, ir.fma(square, horner(square, _SINE[r.dtype]), 0), r)
    # Rounding errors could lift a peak above 1, where asin and acos would give NaN.
    return ir.bitcast(to_bits(ir.minimum(ir.maximum(value, -1), 1)) ^ sign, r.dtype)


def _sine(x: Node, phase: float, words: int = 3) -> Node:
    """`sin(x + phase * pi)`."""
    return ir.rarely(_is_huge(x), _huge_sine(x, phase=phase), _reduced_sine(*_reduce(x, 2, phase, words)))


def _tangent_fraction(r: Node, parity: Node) -> tuple[Node, Node]:
    """The numerator and the denominator of `tan(r)`, or of `-cot(r)` after an odd count of right angles."""
    ratio = horner(r * r, (1, *_COTANGENT[r.dtype]))
    return ir.where(parity < 0, -ratio, r), ir.where(parity < 0, r, ratio)


def _reduced_tangent(r: DoubleWord, parity: Node) -> Node:
    numerator, denominator = _tangent_fraction(r.high, parity)
    reciprocal = 1 / denominator
    quotient = numerator * reciprocal
    # Both tan and -cot have the slope 1 + quotient**2.
    from_low = r.low * ir.fma(quotient, quotient, 1)
    return quotient + ir.fma(ir.fma(-quotient, denominator, numerator), reciprocal, from_low)


@ir.Function
def sin(x: Node) -> Node:
    """Reduction by multiples of pi, then an odd polynomial."""
    return _sine(x, 0)


@sin.fast
def _fast_sin(x: Node) -> Node:
    return _sine(x, 0, words=2)


@ir.Function
def cos(x: Node) -> Node:
    """Reduction by odd multiples of pi / 2, then the polynomial of sin."""
    return _sine(x, 0.5)


@cos.fast
def _fast_cos(x: Node) -> Node:
    return _sine(x, 0.5, words=2)


@ir.Function
def tan(x: Node) -> Node:
    """Reduction by multiples of pi / 2 in double words, a polynomial for r cot r, and a corrected division."""
    count, parity = _count(x, 2 / math.pi)
    first, second, third = (word / -2 for word in _PI[x.dtype])
    middle = two_product(count, second)
    head = fast_two_sum(ir.fma(count, first, x), middle.high)
    r = fast_two_sum(head.high, head.low + ir.fma(count, third, middle.low))
    return ir.rarely(_is_huge(x), _huge_tangent(x), ir.where(ir.equal(x, 0), x, _reduced_tangent(r, parity)))


@tan.fast
def _fast_tan(x: Node) -> Node:
    numerator, denominator = _tangent_fraction(*_reduce(x, 4))
    return ir.rarely(_is_huge(x), _huge_tangent(x), numerator / denominator)
