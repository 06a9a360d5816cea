"""exp of a complex number, and the trigonometric and hyperbolic functions that follow from it.

Zeros, infinities and NaN are those of C99's Annex G, which are NumPy's. A trigonometric function is the hyperbolic one
with the parts exchanged, before and after.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import COMPLEX128
from lanewise.math import exponential, extended, hyperbolic, trigonometric
from lanewise.math.sine_and_cosine import sine_and_cosine


def is_infinite(x: Node) -> Node:
    return ir.equal(abs(x), math.inf)


def exchanged(z: Node) -> Node:
    return ir.make_complex(ir.imag(z), ir.real(z))


def in_double(body: Callable[[Node], Node]) -> Callable[[Node], Node]:
    """Decorates a formula that has too many roundings for complex64, so that it is computed in complex128."""
    return functools.wraps(body)(lambda z: ir.cast(body(ir.cast(z, COMPLEX128)), z.dtype))


def _overflows(x: Node) -> Node:
    """Whether `exp(x)` is about to. Its product with a sine may yet be finite, so it is then taken in two factors."""
    return x > math.log(np.finfo(x.dtype).max) - 1e-4


@ir.Function
def exp(z: Node) -> Node:
    x, y = ir.real(z), ir.imag(z)
    is_large, (sine, cosine) = _overflows(x), sine_and_cosine(y)
    size = exponential.exp(ir.where(is_large, x * 0.5, x))
    rest, is_lost = ir.where(is_large, size, 1), is_infinite(x) & ir.isnan(sine)
    imag = ir.where(is_lost & (x < 0), ir.copysign(0, y), size * sine * rest)
    return ir.make_complex(ir.where(is_lost, size, size * cosine * rest), ir.where(ir.equal(y, 0), y, imag))


@ir.Function
def exp2(z: Node) -> Node:
    return exp(ir.make_complex(ir.real(z) * math.log(2), ir.imag(z) * math.log(2)))


@ir.Function
@in_double
def expm1(z: Node) -> Node:
    """`exp(z) - 1`, with `cos(y) - 1` from the half angle, so that nothing cancels near 0."""
    x, y = ir.real(z), ir.imag(z)
    (sine, cosine), half = sine_and_cosine(y), trigonometric.sin(y * 0.5)
    return ir.make_complex(ir.fma(exponential.expm1(x), cosine, -2 * half * half), exponential.exp(x) * sine)


def _hyperbolic(x: Node) -> tuple[Node, Node, Node]:
    """`sinh(x)` and `cosh(x)`, and a factor that both still lack where they would overflow."""
    is_large = _overflows(abs(x))
    x = ir.where(is_large, x * 0.5, x)
    even = hyperbolic.cosh(x)
    return hyperbolic.sinh(x), even, ir.where(is_large, even + even, 1)


@ir.Function
def sinh(z: Node) -> Node:
    x, y = ir.real(z), ir.imag(z)
    (odd, even, rest), (sine, cosine) = _hyperbolic(x), sine_and_cosine(y)
    is_lost = (is_infinite(x) | ir.equal(x, 0)) & ir.isnan(sine)
    return ir.make_complex(ir.where(is_lost, x, odd * cosine * rest), ir.where(ir.equal(y, 0), y, even * sine * rest))


@ir.Function
def cosh(z: Node) -> Node:
    x, y = ir.real(z), ir.imag(z)
    (odd, even, rest), (sine, cosine) = _hyperbolic(x), sine_and_cosine(y)
    imag = ir.where(ir.equal(y, 0), y * ir.copysign(1, x), odd * sine * rest)
    return ir.make_complex(
        ir.where(is_infinite(x) & ir.isnan(sine), math.inf, even * cosine * rest),
        ir.where(ir.equal(x, 0) & ir.isnan(sine), 0, imag),
    )


@ir.Function
@in_double
def tanh(z: Node) -> Node:
    """`(h + i t) / (1 + i h t)`, for `h = tanh(x)` and `t = tan(y)`, with the quotients in two words."""
    x, y = ir.real(z), ir.imag(z)
    h, t, sech = hyperbolic.tanh(x), trigonometric.tan(y), 1 / hyperbolic.cosh(x)
    below, above = _one_plus_square(*extended.two_product(h, t)), _one_plus_square(t, ir.constant(0, t.dtype))
    reciprocal = 1 / below.high

    def divided(high: Node, low: Node) -> Node:
        rough = high * reciprocal
        return ir.fma(ir.fma(-rough, below.low, ir.fma(-rough, below.high, high) + low), reciprocal, rough)

    real = ir.copysign(divided(*extended.multiply(h, above)), x)
    flatness = ir.where(abs(h) < 0.9, ir.fma(-h, h, 1), sech * sech)
    imag = ir.copysign(divided(*extended.two_product(t, flatness)), t)
    is_limit = is_infinite(x) & ir.isnan(t)
    return ir.make_complex(
        ir.where(is_limit | ir.equal(x, 0), h, real), ir.where(is_limit | ir.equal(y, 0), ir.copysign(0, y), imag)
    )


def _one_plus_square(high: Node, low: Node) -> extended.DoubleWord:
    square = extended.two_product(high, high)
    total = extended.two_sum(1, square.high)
    return extended.DoubleWord(total.high, total.low + ir.fma(high + high, low, square.low))


@ir.Function
def sin(z: Node) -> Node:
    return exchanged(sinh(exchanged(z)))


@ir.Function
def cos(z: Node) -> Node:
    return cosh(ir.make_complex(-ir.imag(z), ir.real(z)))


@ir.Function
def tan(z: Node) -> Node:
    return exchanged(tanh(exchanged(z)))
