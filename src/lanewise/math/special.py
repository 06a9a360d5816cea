"""erf, erfc, ndtr and gelu.

erf needs no more than piecewise polynomials. The others must keep their digits far into a Gaussian tail, which is an
exponential over a nearly linear function: `exp(-x**2 / 2) / (sqrt(2 * pi) * x + P(x) / Q(x))`. The line outgrows
the fraction, and so hides its rounding errors just where they would add up.
"""

import math

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT64
from lanewise.math import special_tables as tables
from lanewise.math.activation import sigmoid
from lanewise.math.bits import add_exponent, nearest_exponent, with_sign
from lanewise.math.exponential import CURVATURE, LN2
from lanewise.math.extended import two_product
from lanewise.math.piecewise import find_piece
from lanewise.math.polynomial import horner

# A tail is computed this many times too large, so that it stays normal until its last operation.
_HEADROOM_LOG2 = 96
_UNDO_HEADROOM = 2.0**-_HEADROOM_LOG2


def _gaussian(size: Node, decay: float) -> Node:
    """`2**(-decay * size**2 / L)` with headroom, where `L` is ln 2 rounded and the decay is a power of two.

    The square is reduced unrounded. The tails' fractions are fitted to make up for the rounding of `L`.
    """
    square, ln2 = two_product(size, size), LN2[size.dtype][0]
    power, field = nearest_exponent(square.high, -ln2 / decay, _HEADROOM_LOG2)
    r = ir.fma(power, ln2 / decay, square.high) + square.low
    return add_exponent(horner(r, [c * (-decay) ** n for n, c in enumerate((1, 1, *CURVATURE[size.dtype]))]), field)


def _tail(x: Node, decay: float, table: tables.Tail, *, times_size: bool = False) -> Node:
    """`exp(-decay * x**2) / (slope * |x| + P / Q)`, with headroom."""
    (limit, slope), p, q = table
    size = ir.minimum(abs(x), limit)
    denominator = horner(size, (*q[:-1], size + q[-1]))
    linear = size * denominator
    return _gaussian(size, decay) * ((linear if times_size else denominator) / ir.fma(linear, slope, horner(size, p)))


def _reflected(tail: Node, is_reflected: Node, total: float) -> Node:
    """The tail without its headroom, or `total` less that."""
    whole = ir.where(is_reflected, ir.constant(total, tail.dtype), 0)
    return ir.fma(ir.where(is_reflected, -tail, tail), _UNDO_HEADROOM, whole)


def _rectified(x: Node) -> Node:
    """`max(x, -0.0)`. Unlike `maximum`, it gives the same zero on every target."""
    return ir.where(x < -0.0, -0.0, x)


@ir.Function
def erf(x: Node) -> Node:
    """Eight polynomials (float64: sixteen), each around a point where erf is almost exactly a float."""
    offset, (value, *slope) = find_piece(abs(x), tables.ERF[x.dtype], tables.ERF_LEAD[x.dtype])
    # The first piece is x plus a correction: rounding its slope of 1.13 would cost nearly 2 ULP. Only there is
    # the value, 0, less than the offset.
    return with_sign(horner(offset, (ir.where(value < offset, offset, value), *slope)), x)


@erf.fast
def _fast_erf(x: Node) -> Node:
    return with_sign(horner(*find_piece(abs(x), tables.FAST_ERF[x.dtype])), x)


@ir.Function
def erfc(x: Node) -> Node:
    """exp of an exact square, over a line plus a rational function."""
    return _reflected(_tail(x, 1, tables.ERFC_TAIL[x.dtype]), x < 0, 2)


@erfc.fast
def _fast_erfc(x: Node) -> Node:
    return 1 - erf(x)


@ir.Function
def ndtr(x: Node) -> Node:
    """As erfc, with coefficients of its own."""
    return _reflected(_tail(x, 0.5, tables.NORMAL_TAIL[x.dtype]), x > 0, 1)


@ndtr.fast
def _fast_ndtr(x: Node) -> Node:
    return ir.fma(erf(x * math.sqrt(0.5)), 0.5, 0.5)


@ir.Function
def gelu(x: Node) -> Node:
    """max(x, 0) - |x| ndtr(-|x|), scaled last."""
    return ir.fma(_tail(x, 0.5, tables.NORMAL_TAIL[x.dtype], times_size=True), -_UNDO_HEADROOM, _rectified(x))


@gelu.fast
def _fast_gelu(x: Node) -> Node:
    if x.dtype == FLOAT64:
        return _rectified(x) - horner(*find_piece(abs(x), tables.FAST_GELU_GAP[FLOAT64]))
    # A root of the tail is so much smoother than the tail that one short polynomial serves, with no table.
    size = ir.minimum(abs(x), tables.ROOT_LIMIT)
    tail = (tables.ROOT_LIMIT - size) * horner(size, tables.TAIL_ROOT[x.dtype])
    for _ in range(tables.SQUARINGS):
        tail = tail * tail
    return ir.fma(-size, tail, _rectified(x))


@ir.Function
def gelu_tanh(x: Node) -> Node:
    """x sigmoid(2 u), which is x (1 + tanh u) / 2 without its cancellation."""
    # By here the result has vanished in both types; the clamp keeps -inf from meeting a gate of 0.
    x = ir.maximum(x, -32)
    slope = math.sqrt(8 / math.pi)
    return x * sigmoid(x * ir.fma(x * x, 0.044715 * slope, slope))
