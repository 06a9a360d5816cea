"""Exponentials and logarithms"""

import math

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOATS
from lanewise.math import exponential, logarithm
from lanewise.ops.derivatives import logistic, over, with_partials
from lanewise.ops.elementwise import elementwise
from lanewise.ops.promotion import inexact, option
from lanewise.ops.record import ELEMENTARY, Bound, Out, Tensor


@elementwise(numpy=np.exp, onnx="Exp", types=FLOATS, bound=Bound(1), derivative=lambda y, x: y)
def exp(x: Tensor, *, out: Out = None) -> Node:
    """`e ** x`."""
    return exponential.exp(x)


@elementwise(numpy=np.exp2, types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: y * math.log(2))
def exp2(x: Tensor, *, out: Out = None) -> Node:
    """`2 ** x`."""
    return exponential.exp2(x)


@elementwise(
    np.exp,
    scipy="exp10",
    reference=lambda x: 10.0**x,
    types=FLOATS,
    bound=ELEMENTARY,
    derivative=lambda y, x: y * math.log(10),
)
def exp10(x: Tensor, *, out: Out = None) -> Node:
    """`10 ** x`."""
    return exponential.exp10(x)


@elementwise(numpy=np.expm1, scipy="expm1", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: exp(x))
def expm1(x: Tensor, *, out: Out = None) -> Node:
    """`exp(x) - 1`, accurate near 0."""
    return exponential.expm1(x)


@elementwise(numpy=np.log, onnx="Log", types=FLOATS, bound=Bound(1), derivative=lambda y, x: 1 / x)
def log(x: Tensor, *, out: Out = None) -> Node:
    """The natural logarithm."""
    return logarithm.log(x)


@elementwise(numpy=np.log2, types=FLOATS, bound=ELEMENTARY)
def log2(x: Tensor, eps: float | None = None, *, out: Out = None) -> Node:
    """The logarithm to base 2, of `maximum(x, eps)` if `eps` is given."""
    x = x if eps is None else ir.maximum(x, option(eps, x))
    return with_partials(logarithm.log2(x), [x], lambda y, x: math.log2(math.e) / x)


@elementwise(numpy=np.log10, types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: math.log10(math.e) / x)
def log10(x: Tensor, *, out: Out = None) -> Node:
    """The logarithm to base 10."""
    return logarithm.log10(x)


@elementwise(numpy=np.log1p, scipy="log1p", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: 1 / (1 + x))
def log1p(x: Tensor, *, out: Out = None) -> Node:
    """`log(1 + x)`, accurate near 0."""
    return logarithm.log1p(x)


@elementwise(numpy=np.logaddexp, types=FLOATS, bound=Bound(2, floor=1), derivative=lambda y, a, b: _weights(a, b))
def logaddexp(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`log(exp(x) + exp(y))`, with no overflow on the way."""
    return logarithm.logaddexp(x, y)


@elementwise(
    numpy=np.logaddexp2, types=FLOATS, bound=Bound(2, floor=1), derivative=lambda y, a, b: _weights(a, b, math.log(2))
)
def logaddexp2(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`log2(2**x + 2**y)`, with no overflow on the way."""
    return logarithm.logaddexp2(x, y)


@elementwise(inexact, scipy="xlogy", types=FLOATS, bound=Bound(2), derivative=lambda y, a, b: (log(b), over(a, b)))
def xlogy(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x * log(y)`, and 0 where `x` is 0 and `y` is not NaN."""
    return logarithm.xlogy(x, y)


@elementwise(
    inexact, scipy="xlog1py", types=FLOATS, bound=Bound(2), derivative=lambda y, a, b: (log1p(b), over(a, 1 + b))
)
def xlog1py(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x * log1p(y)`, and 0 where `x` is 0 and `y` is not NaN."""
    return logarithm.xlog1py(x, y)


@elementwise(inexact, scipy="entr", types=FLOATS, bound=Bound(4), derivative=lambda y, x: -1 - log(x))
def entr(x: Tensor, *, out: Out = None) -> Node:
    """`-x * log(x)`: 0 at 0, and minus infinity below."""
    return logarithm.entr(x)


@elementwise(inexact, scipy="logit", types=FLOATS, bound=Bound(4), derivative=lambda y, x: 1 / (x * (1 - x)))
def logit(x: Tensor, *, out: Out = None) -> Node:
    """`log(x / (1 - x))`, the inverse of `sigmoid`."""
    return logarithm.logit(x)


def _weights(a: Node, b: Node, scale: float = 1.0) -> tuple[Node, Node]:
    """The shares of two terms in the sum of their exponentials. Equal infinities have a half each."""
    gap = ir.where(ir.equal(a, b) & ir.equal(abs(a), np.inf), 0, (a - b) * scale)
    return logistic(gap), logistic(-gap)
