"""Smooth activations"""

import math
from typing import Literal

import numpy as np

from lanewise import ir
from lanewise.ir import Array, Node
from lanewise.ir.dtypes import FLOATS
from lanewise.math import activation, special
from lanewise.ops.derivatives import logistic, logistic_slope, times, with_partials
from lanewise.ops.elementwise import elementwise
from lanewise.ops.exponentials import exp, expm1
from lanewise.ops.promotion import floating, inexact, option
from lanewise.ops.record import Bound, Out, Tensor
from lanewise.ops.special_functions import ndtr, normal_density, normal_distribution
from lanewise.ops.trigonometry import tanh

_SELU_ALPHA, _SELU_GAMMA = 1.67326319217681884765625, 1.05070102214813232421875


def _gated(x: Array, gate: Array) -> Array:
    """`x * gate`, with its limit at minus infinity."""
    return np.where(x == -np.inf, -0.0, x * gate)


def _sigmoid(x: Array) -> Array:
    result: Array = np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))
    return result


def _elu(x: Array, alpha: float = 1) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(x))


@elementwise(
    inexact,
    scipy="expit",
    onnx="Sigmoid",
    types=FLOATS,
    bound=Bound(4),
    reference=_sigmoid,
    derivative=lambda y, x: logistic_slope(x),
)
def sigmoid(x: Tensor, *, out: Out = None) -> Node:
    """`1 / (1 + exp(-x))`."""
    return activation.sigmoid(x)


@elementwise(
    floating,
    types=FLOATS,
    bound=Bound(4),
    reference=lambda x: _gated(x, _sigmoid(x)),
    derivative=lambda y, x: sigmoid(x) + times(x, logistic_slope(x)),
)
def silu(x: Tensor, *, out: Out = None) -> Node:
    """`x * sigmoid(x)`."""
    return activation.silu(x)


@elementwise(
    floating,
    onnx="Softplus",
    types=FLOATS,
    bound=Bound(4),
    reference=lambda x: np.logaddexp(x, 0),
    derivative=lambda y, x: sigmoid(x),
)
def softplus(x: Tensor, *, out: Out = None) -> Node:
    """`log(1 + exp(x))`."""
    return activation.softplus(x)


@elementwise(
    floating,
    onnx="Softsign",
    types=FLOATS,
    bound=Bound(4),
    reference=lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x))),
    derivative=lambda y, x: 1 / ((1 + abs(x)) * (1 + abs(x))),
)
def softsign(x: Tensor, *, out: Out = None) -> Node:
    """`x / (1 + |x|)`."""
    size = ir.minimum(abs(x), 2.0**60)
    return ir.copysign(size / (1 + size), x)


@elementwise(
    floating,
    onnx="Mish",
    types=FLOATS,
    bound=Bound(6),
    reference=lambda x: _gated(x, np.tanh(np.logaddexp(x, 0))),
    derivative=lambda y, x: _mish_slope(x),
)
def mish(x: Tensor, *, out: Out = None) -> Node:
    """`x * tanh(softplus(x))`."""
    return activation.mish(x)


@elementwise(floating, onnx="Elu", types=FLOATS, bound=Bound(4), reference=_elu)
def elu(x: Tensor, alpha: float = 1.0, *, out: Out = None) -> Node:
    """`x` where `x > 0`, else `alpha * (exp(x) - 1)`."""
    operands = x, option(alpha, x)
    return with_partials(activation.elu(*operands), operands, lambda y, x, alpha: _elu_slopes(x, alpha))


@elementwise(floating, onnx="Celu", types=FLOATS, bound=Bound(4), reference=_elu)
def celu(x: Tensor, alpha: float = 1.0, *, out: Out = None) -> Node:
    """`x` where `x > 0`, else `alpha * (exp(x / alpha) - 1)`."""
    if alpha == 0:
        raise ValueError(f"celu: alpha must not be {alpha}")
    operands = x, option(alpha, x)
    return with_partials(activation.celu(*operands), operands, _celu_slopes)


@elementwise(
    floating, onnx="Selu", types=FLOATS, bound=Bound(4), reference=lambda x: _SELU_GAMMA * _elu(x, _SELU_ALPHA)
)
def selu(x: Tensor, alpha: float = _SELU_ALPHA, gamma: float = _SELU_GAMMA, *, out: Out = None) -> Node:
    """`gamma * elu(x, alpha)`."""
    operands = x, option(alpha, x), option(gamma, x)
    return with_partials(activation.selu(*operands), operands, _selu_slopes)


@elementwise(
    floating,
    onnx="Gelu",
    types=FLOATS,
    bound=Bound(6),
    reference=lambda x: _gated(x, normal_distribution(x)),
)
def gelu(x: Tensor, approximate: Literal["none", "tanh"] = "none", *, out: Out = None) -> Node:
    """`x * ndtr(x)`, or with `"tanh"` the usual approximation of it, whose bound is in ULP of `max(|result|, 1)`."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f'gelu: approximate must be "none" or "tanh", not {approximate!r}')
    if approximate == "tanh":
        return with_partials(special.gelu_tanh(x), [x], _gelu_tanh_slope)
    return with_partials(special.gelu(x), [x], lambda y, x: ndtr(x) + times(x, normal_density(x)))


def _gelu_tanh_slope(y: Node, x: Node) -> Node:
    scale, cubic = math.sqrt(8 / math.pi), 0.044715
    inner = scale * (x + cubic * x * x * x)
    return logistic(inner) + times(scale * (x + 3 * cubic * x * x * x), logistic_slope(inner))


def _mish_slope(x: Node) -> Node:
    inner = softplus(x)
    return tanh.build(inner) + times(x, sigmoid(x) * (4 * logistic_slope(2 * inner)))


def _decay(x: Node) -> tuple[Node, Node]:
    """`exp(x)` and `expm1(x)` where `x <= 0`, and 1 and 0 elsewhere."""
    x = ir.where(x > 0, 0, x)
    return exp.build(x), expm1.build(x)


def _elu_slopes(x: Node, alpha: Node) -> tuple[Node, Node]:
    power, rise = _decay(x)
    return ir.where(x > 0, 1, alpha * power), rise


def _celu_slopes(y: Node, x: Node, alpha: Node) -> tuple[Node, Node]:
    ratio = ir.where(x > 0, 0, x / alpha)
    power = exp.build(ratio)
    return power, ir.where(x > 0, 0, y / alpha - times(ratio, power))


def _selu_slopes(y: Node, x: Node, alpha: Node, gamma: Node) -> tuple[Node, Node, Node]:
    slope, rise = _elu_slopes(x, alpha)
    return gamma * slope, gamma * rise, ir.where(x > 0, x, alpha * rise)
