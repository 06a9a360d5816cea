"""Special functions"""

import math

import numpy as np

from lanewise.ir import Array, Node
from lanewise.ir.dtypes import FLOATS
from lanewise.math import bessel_i, bessel_j, gaussian_tail, inverse_erf, log_beta, log_gamma, polygamma, special
from lanewise.ops.derivatives import gaussian
from lanewise.ops.elementwise import elementwise
from lanewise.ops.promotion import inexact
from lanewise.ops.record import Bound, Out, Tensor

_erfc = np.vectorize(math.erfc, otypes=[float])  # SciPy's gives 0 for a subnormal result


_ERF_SLOPE = 2 / math.sqrt(math.pi)


def normal_density(x: Node) -> Node:
    return gaussian(x, 0.5) * (1 / math.sqrt(2 * math.pi))


def normal_distribution(x: Array) -> Array:
    return np.asarray(_erfc(-x / math.sqrt(2)) / 2)


@elementwise(
    inexact, scipy="erf", onnx="Erf", types=FLOATS, bound=Bound(2), derivative=lambda y, x: gaussian(x) * _ERF_SLOPE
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


@elementwise(inexact, scipy="erfcx", types=FLOATS, bound=Bound(6))
def erfcx(x: Tensor, *, out: Out = None) -> Node:
    """`exp(x**2) * erfc(x)`, with no overflow or underflow on the way."""
    return gaussian_tail.erfcx(x)


@elementwise(inexact, scipy="log_ndtr", types=FLOATS, bound=Bound(6))
def log_ndtr(x: Tensor, *, out: Out = None) -> Node:
    """`log(ndtr(x))`, accurate in both tails."""
    return gaussian_tail.log_ndtr(x)


@elementwise(inexact, scipy="erfinv", types=FLOATS, bound=Bound(6))
def erfinv(x: Tensor, *, out: Out = None) -> Node:
    """The inverse of `erf`."""
    return inverse_erf.erfinv(x)


@elementwise(inexact, scipy="ndtri", types=FLOATS, bound=Bound(6))
def ndtri(x: Tensor, *, out: Out = None) -> Node:
    """The inverse of `ndtr`."""
    return inverse_erf.ndtri(x)


@elementwise(inexact, scipy="gammaln", types=FLOATS, bound=Bound(6, floor=1))
def gammaln(x: Tensor, *, out: Out = None) -> Node:
    """`log(abs(gamma(x)))`, accurate near its zeros at 1 and 2."""
    return log_gamma.gammaln(x)


@elementwise(inexact, scipy="psi", types=FLOATS, bound=Bound(6, floor=1))
def digamma(x: Tensor, *, out: Out = None) -> Node:
    """The derivative of `gammaln`, accurate near its positive zero. SciPy has it under both names."""
    return polygamma.digamma(x)


@elementwise(inexact, scipy="betaln", types=FLOATS, bound=Bound(6, floor=1))
def betaln(a: Tensor, b: Tensor, *, out: Out = None) -> Node:
    """`gammaln(a) + gammaln(b) - gammaln(a + b)`, without its cancellation."""
    return log_beta.betaln(a, b)


@elementwise(inexact, scipy="i0e", types=FLOATS, bound=Bound(6))
def i0e(x: Tensor, *, out: Out = None) -> Node:
    """The modified Bessel function of order 0, times `exp(-abs(x))`."""
    return bessel_i.i0e(x)


@elementwise(inexact, scipy="i1e", types=FLOATS, bound=Bound(6))
def i1e(x: Tensor, *, out: Out = None) -> Node:
    """The modified Bessel function of order 1, times `exp(-abs(x))`."""
    return bessel_i.i1e(x)


@elementwise(inexact, scipy="j0", types=FLOATS, bound=Bound(6, floor=1))
def j0(x: Tensor, *, out: Out = None) -> Node:
    """The Bessel function of the first kind of order 0."""
    return bessel_j.j0(x)


@elementwise(inexact, scipy="j1", types=FLOATS, bound=Bound(6, floor=1))
def j1(x: Tensor, *, out: Out = None) -> Node:
    """The Bessel function of the first kind of order 1."""
    return bessel_j.j1(x)
