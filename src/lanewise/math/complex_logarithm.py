"""sqrt and log of a complex number, and the inverse functions that follow from them.

On a branch cut the sign of the zero part chooses the side. Zeros, infinities and NaN are those of C99's Annex G.
"""

import math

from lanewise import ir
from lanewise.ir import Node
from lanewise.math import extended, hyperbolic, logarithm
from lanewise.math.bits import exponent_bias
from lanewise.math.complex_exponential import exchanged, in_double, is_infinite
from lanewise.math.inverse_trigonometric import atan2

_HUGE = 2.0**100
"""Beside a float64 of this size, 1 is lost."""


def _by_range(x: Node, y: Node, if_large: float, if_small: float, otherwise: float) -> Node:
    """One of three numbers, by whether the squares of the parts might overflow or underflow."""
    bound = 2.0 ** (exponent_bias(x) * 5 // 16)
    is_large, is_small = (abs(x) > bound) | (abs(y) > bound), (abs(x) < 1 / bound) & (abs(y) < 1 / bound)
    return ir.where(is_large, if_large, ir.where(is_small, if_small, ir.constant(otherwise, x.dtype)))


def _step(x: Node) -> float:
    """An even power of two that brings such parts well into range."""
    return 4.0 ** (exponent_bias(x) * 3 // 8)


def scale_into_range(x: Node, y: Node) -> Node:
    return _by_range(x, y, 1 / _step(x), _step(x), 1)


@ir.Function
def sqrt(z: Node) -> Node:
    """The larger part is `sqrt((|x| + |z|) / 2)`, in which nothing cancels, and the other follows from `y`."""
    x, y, step = ir.real(z), ir.imag(z), _step(ir.real(z))
    scale = scale_into_range(x, y)
    a, b = abs(x) * scale, y * scale
    larger = ir.sqrt((a + ir.sqrt(ir.fma(a, a, b * b))) * 0.5) * _by_range(x, y, step**0.5, step**-0.5, 1)
    larger = ir.where(is_infinite(x) | is_infinite(y), math.inf, larger)
    smaller = ir.where(is_infinite(y) | ir.equal(larger, 0), larger, abs(y) / (larger + larger))
    return ir.make_complex(ir.where(x < 0, smaller, larger), ir.copysign(ir.where(x < 0, larger, smaller), y))


def _log(x: Node, y: Node, x_low: Node | None = None) -> Node:
    """`log(x + iy)`. The sum of squares is in two words, so the real part keeps its digits near the unit circle."""
    step, scale = _step(x), scale_into_range(x, y)
    first, second = (extended.two_product(part * scale, part * scale) for part in (x, y))
    total = extended.two_sum(first.high, second.high)
    low = total.low + (first.low + second.low)
    low = low if x_low is None else ir.fma(2 * x * scale, x_low * scale, low)
    share = low / total.high
    size = (logarithm.log(total.high) + ir.where(abs(share) < 1, share, 0)) * 0.5
    size = size + _by_range(x, y, math.log(step), -math.log(step), 0)
    return ir.make_complex(ir.where(is_infinite(x) | is_infinite(y), math.inf, size), atan2(y, x))


@ir.Function
def log(z: Node) -> Node:
    return _log(ir.real(z), ir.imag(z))


@ir.Function
def log1p(z: Node) -> Node:
    high, low = extended.two_sum(1, ir.real(z))
    return _log(high, ir.imag(z), low)


def _scaled(z: Node, factor: float) -> Node:
    return ir.make_complex(ir.real(z) * factor, ir.imag(z) * factor)


@ir.Function
@in_double
def log2(z: Node) -> Node:
    return _scaled(log(z), math.log2(math.e))


@ir.Function
@in_double
def log10(z: Node) -> Node:
    return _scaled(log(z), math.log10(math.e))


def _arc(z: Node) -> tuple[Node, Node]:
    """For `asin(z)`: the `run` that makes its real part `atan2(x, run)`, and the size of its imaginary part.

    These are Kahan's formulas in the roots of `1 - z` and `1 + z`. In the first quadrant they have no difference.
    """
    x, y = abs(ir.real(z)), abs(ir.imag(z))
    is_huge, is_endless = (x > _HUGE) | (y > _HUGE), is_infinite(x) | is_infinite(y)
    a, b = (ir.where(is_huge, part * 0.25, part) for part in (x, y))
    (p, q), (r, s) = ((ir.real(w), ir.imag(w)) for w in (sqrt(ir.make_complex(each, b)) for each in (1 - a, 1 + a)))
    run = ir.where(is_huge, y, ir.fma(p, r, q * s))
    height = hyperbolic.asinh(ir.fma(p, s, q * r)) + ir.where(is_huge, ir.constant(math.log(4), x.dtype), 0)
    return ir.where(ir.equal(x, 0), 1, run), ir.where(is_endless, math.inf, height)


@ir.Function
@in_double
def asin(z: Node) -> Node:
    run, height = _arc(z)
    return ir.make_complex(atan2(ir.real(z), run), ir.copysign(height, ir.imag(z)))


@ir.Function
@in_double
def acos(z: Node) -> Node:
    run, height = _arc(z)
    return ir.make_complex(atan2(run, ir.real(z)), ir.copysign(height, -ir.imag(z)))


@ir.Function
@in_double
def acosh(z: Node) -> Node:
    run, height = _arc(z)
    return ir.make_complex(height, ir.copysign(atan2(run, ir.real(z)), ir.imag(z)))


@ir.Function
def asinh(z: Node) -> Node:
    return exchanged(asin(exchanged(z)))


@ir.Function
@in_double
def atanh(z: Node) -> Node:
    """Half the log of `(1 + z) / (1 - z)`, whose squared modulus is `1 + 4 x / ((1 - x)**2 + y**2)`."""
    x, y = ir.real(z), ir.imag(z)
    a, b = abs(x), abs(y)
    is_huge, is_by_pole = (a > _HUGE) | (b > _HUGE), ir.equal(a, 1) & (b < 1 / _HUGE**2)
    scale = ir.where(is_huge, ir.constant(2.0**-550, x.dtype), 1)
    gap, rise = (1 - a) * scale, b * scale
    # By the pole `4 / b**2` may overflow, so its fourth root is taken.
    above = ir.where(is_by_pole, math.sqrt(2), a * (4 * scale))
    below = ir.where(is_by_pole, ir.sqrt(b), ir.fma(gap, gap, rise * rise))
    size = logarithm.log1p(above / below * scale) * ir.where(is_by_pole, 1, ir.constant(0.25, x.dtype))
    size = ir.where(is_infinite(x) | is_infinite(y) | ir.equal(x, 0), 0, size)
    is_upright = (is_huge & ~ir.isnan(z)) | is_infinite(y)
    angle = ir.where(is_upright, math.pi, atan2(b + b, ir.fma(-b, b, ir.fma(-a, a, 1))))
    return ir.make_complex(ir.copysign(size, x), ir.copysign(angle * 0.5, y))


@ir.Function
def atan(z: Node) -> Node:
    return exchanged(atanh(exchanged(z)))
