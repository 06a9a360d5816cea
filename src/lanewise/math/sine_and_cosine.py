"""The sine and the cosine of one angle, for the price of one reduction.

The angle is reduced by the nearest multiple of pi / 2, which is near enough to zero for Taylor's series. Both functions
have the same nodes but for their last few, and a kernel computes those once.
"""

import math

from lanewise import ir
from lanewise.ir import Node, dtypes
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import trigonometric
from lanewise.math.bits import to_bits
from lanewise.math.polynomial import horner

_HUGE = {FLOAT32: 2.0**15, FLOAT64: 2.0**24}
_DEGREE = {FLOAT32: 10, FLOAT64: 17}


def _series(square: Node, first: int) -> Node:
    """Taylor's terms of every other power from `first` on, over the first of those powers."""
    powers = range(first, _DEGREE[square.dtype] + 1, 2)
    return horner(square, [(-1) ** (n // 2) / math.factorial(n) for n in powers])


def _turned_sine(x: Node, right_angles: int) -> Node:
    """`sin(x + right_angles * pi / 2)`, unless `x` is huge."""
    r, step = trigonometric.reduce_angle(x, 4)
    square = r * r
    # Adding zero makes a vanishing term +0.0, so that the result has the sign of a zero r.
    sine, cosine = ir.fma(r, ir.fma(square, _series(square, 3), 0), r), ir.fma(square, _series(square, 2), 1)
    is_odd, quadrant = ir.not_equal(step & 1, 0), step + 1 if right_angles else step
    value = ir.where(is_odd, sine, cosine) if right_angles else ir.where(is_odd, cosine, sine)
    return ir.bitcast(to_bits(value) ^ (quadrant & 2) << dtypes.bits(x.dtype) - 2, x.dtype)


@ir.Function
def sincos(x: Node, *, is_cosine: bool) -> Node:
    exact = trigonometric.cos(x) if is_cosine else trigonometric.sin(x)
    return ir.rarely(abs(x) > _HUGE[x.dtype], exact, _turned_sine(x, is_cosine))


def sine_and_cosine(x: Node) -> tuple[Node, Node]:
    return sincos(x, is_cosine=False), sincos(x, is_cosine=True)
