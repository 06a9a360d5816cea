"""The sine and the cosine of one angle, for the price of one reduction.

The angle is reduced by the nearest multiple of pi / 2, which is near enough to zero for Taylor's series. Both functions
have the same nodes but for their last few, and a kernel computes those once.
"""

import math

from lanewise import ir
from lanewise.ir import Node, dtypes
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import trigonometric
from lanewise.math.bits import fraction_bits, to_bits
from lanewise.math.polynomial import horner

# Each word is rounded down, so that none is negative and -0.0 survives the reduction.
_PI = {
    FLOAT32: (3.1415925, 1.5099579e-07, 1.0780605e-14),
    FLOAT64: (3.141592653589793, 1.224646799147353e-16, 2.1657133478438278e-32),
}  # fmt: skip
_HUGE = {FLOAT32: 2.0**15, FLOAT64: 2.0**24}
_DEGREE = {FLOAT32: 10, FLOAT64: 17}


def _series(square: Node, first: int) -> Node:
    """Taylor's terms of every other power from `first` on, over the first of those powers."""
    powers = range(first, _DEGREE[square.dtype] + 1, 2)
    return horner(square, [(-1) ** (n // 2) / math.factorial(n) for n in powers])


def _turned_sine(x: Node, right_angles: int) -> Node:
    """`sin(x + right_angles * pi / 2)`, unless `x` is huge."""
    shifter = 1.5 * 2.0 ** fraction_bits(x)
    shifted = ir.fma(x, 2 / math.pi, shifter)
    r = x
    for word in _PI[x.dtype]:
        r = ir.fma(shifted - shifter, word / -2, r)
    square = r * r
    # Adding zero makes a vanishing term +0.0, so that the result has the sign of a zero r.
    sine, cosine = ir.fma(r, ir.fma(square, _series(square, 3), 0), r), ir.fma(square, _series(square, 2), 1)
    is_odd, quadrant = ir.not_equal(to_bits(shifted) & 1, 0), to_bits(shifted) + 1 if right_angles else to_bits(shifted)
    value = ir.where(is_odd, sine, cosine) if right_angles else ir.where(is_odd, cosine, sine)
    return ir.bitcast(to_bits(value) ^ (quadrant & 2) << dtypes.bits(x.dtype) - 2, x.dtype)


@ir.Function
def sincos(x: Node, *, is_cosine: bool) -> Node:
    exact = trigonometric.cos(x) if is_cosine else trigonometric.sin(x)
    return ir.rarely(abs(x) > _HUGE[x.dtype], exact, _turned_sine(x, is_cosine))


def sine_and_cosine(x: Node) -> tuple[Node, Node]:
    return sincos(x, is_cosine=False), sincos(x, is_cosine=True)
