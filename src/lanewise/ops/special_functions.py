"""Special functions"""

import itertools
import math
import operator

import numpy as np

from lanewise import ir
from lanewise.ir import Array, Node
from lanewise.ir.dtypes import FLOATS
from lanewise.math import bessel_i, bessel_j, gaussian_tail, inverse_erf, log_beta, log_gamma, polygamma, special
from lanewise.math.polynomial import horner
from lanewise.ops.arithmetic import sign
from lanewise.ops.derivatives import gaussian, times, with_partials
from lanewise.ops.elementwise import elementwise
from lanewise.ops.exponentials import log1p
from lanewise.ops.promotion import inexact
from lanewise.ops.record import ELEMENTARY, Bound, Out, Tensor, later
from lanewise.ops.trigonometry import cos, sin

_erfc = np.vectorize(math.erfc, otypes=[float])  # SciPy's gives 0 for a subnormal result


_ERF_SLOPE = 2 / math.sqrt(math.pi)


def normal_density(x: Node) -> Node:
    return gaussian(x, 0.5) * (1 / math.sqrt(2 * math.pi))


def normal_distribution(x: Array) -> Array:
    return np.asarray(_erfc(-x / math.sqrt(2)) / 2)


@elementwise(
    inexact, scipy="erf", onnx="Erf", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: gaussian(x) * _ERF_SLOPE
)
def erf(x: Tensor, *, out: Out = None) -> Node:
    """The error function."""
    return special.erf(x)


@elementwise(
    inexact,
    scipy="erfc",
    types=FLOATS,
    bound=Bound(6),
    reference=_erfc,
    derivative=lambda y, x: gaussian(x) * -_ERF_SLOPE,
)
def erfc(x: Tensor, *, out: Out = None) -> Node:
    """`1 - erf(x)`, accurate in the tail."""
    return special.erfc(x)


@elementwise(
    inexact,
    scipy="ndtr",
    types=FLOATS,
    bound=Bound(6),
    reference=normal_distribution,
    derivative=lambda y, x: normal_density(x),
)
def ndtr(x: Tensor, *, out: Out = None) -> Node:
    """The standard normal distribution function."""
    return special.ndtr(x)


@elementwise(inexact, scipy="erfcx", types=FLOATS, bound=Bound(6), derivative=lambda y, x: _erfcx_slope(x))
def erfcx(x: Tensor, *, out: Out = None) -> Node:
    """`exp(x**2) * erfc(x)`, with no overflow or underflow on the way."""
    return gaussian_tail.erfcx(x)


@elementwise(inexact, scipy="log_ndtr", types=FLOATS, bound=Bound(6), derivative=lambda y, x: _hazard(x))
def log_ndtr(x: Tensor, *, out: Out = None) -> Node:
    """`log(ndtr(x))`, accurate in both tails."""
    return gaussian_tail.log_ndtr(x)


@elementwise(
    inexact, scipy="erfinv", types=FLOATS, bound=Bound(6), derivative=lambda y, x: (1 / _ERF_SLOPE) / gaussian(y)
)
def erfinv(x: Tensor, *, out: Out = None) -> Node:
    """The inverse of `erf`."""
    return inverse_erf.erfinv(x)


@elementwise(inexact, scipy="ndtri", types=FLOATS, bound=Bound(6), derivative=lambda y, x: 1 / normal_density(y))
def ndtri(x: Tensor, *, out: Out = None) -> Node:
    """The inverse of `ndtr`."""
    return inverse_erf.ndtri(x)


@elementwise(
    inexact, scipy="gammaln", types=FLOATS, bound=Bound(6, floor=1), derivative=lambda y, x: later("digamma", x)
)
def gammaln(x: Tensor, *, out: Out = None) -> Node:
    """`log(abs(gamma(x)))`, accurate near its zeros at 1 and 2."""
    return log_gamma.gammaln(x)


@elementwise(
    inexact,
    scipy="psi",
    types=FLOATS,
    bound=Bound(6, floor=1),
    derivative=lambda y, x: with_partials(polygamma.trigamma(x), [x], _tetragamma),
)
def digamma(x: Tensor, *, out: Out = None) -> Node:
    """The derivative of `gammaln`, accurate near its positive zero. SciPy has it under both names."""
    return polygamma.digamma(x)


@elementwise(
    inexact,
    scipy="betaln",
    types=FLOATS,
    bound=Bound(6, floor=1),
    derivative=lambda y, a, b: (_digamma_gap(a, b), _digamma_gap(b, a)),
)
def betaln(a: Tensor, b: Tensor, *, out: Out = None) -> Node:
    """`gammaln(a) + gammaln(b) - gammaln(a + b)`, without its cancellation."""
    return log_beta.betaln(a, b)


@elementwise(
    inexact,
    scipy="i0e",
    types=FLOATS,
    bound=Bound(6),
    derivative=lambda y, x: _beyond_cancelling(0, x, later("i1e", x) - sign(x) * y),
)
def i0e(x: Tensor, *, out: Out = None) -> Node:
    """The modified Bessel function of order 0, times `exp(-abs(x))`."""
    return bessel_i.i0e(x)


@elementwise(
    inexact,
    scipy="i1e",
    types=FLOATS,
    bound=Bound(6),
    derivative=lambda y, x: _beyond_cancelling(1, x, i0e(x) - abs(y) - _over_argument(y, x)),
)
def i1e(x: Tensor, *, out: Out = None) -> Node:
    """The modified Bessel function of order 1, times `exp(-abs(x))`."""
    return bessel_i.i1e(x)


@elementwise(inexact, scipy="j0", types=FLOATS, bound=Bound(6, floor=1), derivative=lambda y, x: -later("j1", x))
def j0(x: Tensor, *, out: Out = None) -> Node:
    """The Bessel function of the first kind of order 0."""
    return bessel_j.j0(x)


@elementwise(
    inexact, scipy="j1", types=FLOATS, bound=Bound(6, floor=1), derivative=lambda y, x: j0(x) - _over_argument(y, x)
)
def j1(x: Tensor, *, out: Out = None) -> Node:
    """The Bessel function of the first kind of order 1."""
    return bessel_j.j1(x)


# Derivatives. In the tails their plain formulas cancel, so a continued fraction or an asymptotic series takes over.


@ir.Function
def _far_erfcx_ratio(x: Node) -> Node:
    """What Laplace's continued fraction for `erfc` adds to `x` in its first denominator."""
    rest = ir.constant(0, x.dtype)
    for k in range(24 if x.dtype.itemsize == 8 else 8, 0, -1):
        rest = (k / 2) / (x + rest)
    return rest


def _erfcx_slope(x: Node) -> Node:
    y = erfcx(x)
    slope = ir.where(x > 5, -2 * y * _far_erfcx_ratio(x), 2 * x * y - _ERF_SLOPE)
    return with_partials(slope, [x], lambda slope, x: 2 * (erfcx(x) + times(x, slope)))


def _hazard(x: Node) -> Node:
    """The normal density over the distribution function."""
    below = math.sqrt(2 / math.pi) / erfcx(ir.where(x < 0, x, 0) * -math.sqrt(0.5))
    return ir.where(x < 0, below, normal_density(x) / ndtr(x))


def _tetragamma(trigamma: Node, x: Node) -> Node:
    """The derivative of trigamma, by the recurrence and the asymptotic series, and by reflection below 0."""
    start, angle = ir.where(x < 0, 1 - x, x), math.pi * (x - ir.rint(x))
    inverse = 1 / (start + 16)
    square = inverse * inverse
    total = square * (1 + inverse + square * horner(square, [1 / 2, -1 / 6, 1 / 6, -3 / 10, 5 / 6]))
    for k in reversed(range(16)):
        total = total + 2 / ((start + k) * (start + k) * (start + k))
    cosecant = math.pi / sin(angle)
    return ir.where(x < 0, -2 * cos(angle) * cosecant * cosecant * cosecant, 0) - total


def _digamma_gap(a: Node, b: Node) -> Node:
    """`digamma(a) - digamma(a + b)`"""

    def series(x: Node) -> Node:
        square = 1 / (x * x)
        return square * horner(square, [1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132])

    far = -log1p(b / a) - b / (a + b) / (2 * a) - (series(a) - series(a + b))
    return ir.where((a > 24) & (abs(b) < a / 4), far, digamma(a) - digamma(a + b))


def _over_argument(y: Node, x: Node) -> Node:
    """`y / x`, with its limit at 0, where `y` is a Bessel function of order 1."""
    return ir.where(abs(x) < 2.0**-60, 0.5, y / x)


def _beyond_cancelling(order: int, x: Node, plain: Node) -> Node:
    """The derivative of `i0e` or `i1e`: `plain` near 0, and that of Hankel's series where `plain` cancels."""
    ratios = [((2 * k - 1) ** 2 - 4 * order**2) / (8 * k) for k in range(1, 18)]
    terms = itertools.accumulate(ratios, operator.mul, initial=1.0)
    inverse = 1 / abs(x)
    series = horner(inverse, [-(k + 0.5) * term / math.sqrt(2 * math.pi) for k, term in enumerate(terms)])
    far = series * inverse * ir.sqrt(inverse)
    return ir.where(abs(x) > 32, far if order else far * sign(x), plain)
