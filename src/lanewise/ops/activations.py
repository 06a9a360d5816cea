"""Smooth activations"""

from typing import Literal

import numpy as np

from lanewise import ir
from lanewise.ir import Array, Node
from lanewise.ir.dtypes import FLOATS
from lanewise.math import activation, special
from lanewise.ops.elementwise import elementwise
from lanewise.ops.promotion import floating, inexact, option
from lanewise.ops.record import Bound, Out, Tensor
from lanewise.ops.special_functions import normal_distribution

_SELU_ALPHA, _SELU_GAMMA = 1.67326319217681884765625, 1.05070102214813232421875


def _gated(x: Array, gate: Array) -> Array:
    """`x * gate`, with its limit at minus infinity."""
    return np.where(x == -np.inf, -0.0, x * gate)


def _sigmoid(x: Array) -> Array:
    result: Array = np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))
    return result


def _elu(x: Array, alpha: float = 1) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(x))


@elementwise(inexact, scipy="expit", onnx="Sigmoid", types=FLOATS, bound=Bound(4), reference=_sigmoid)
def sigmoid(x: Tensor, *, out: Out = None) -> Node:
    """`1 / (1 + exp(-x))`."""
    return activation.sigmoid(x)


@elementwise(floating, types=FLOATS, bound=Bound(4), reference=lambda x: _gated(x, _sigmoid(x)))
def silu(x: Tensor, *, out: Out = None) -> Node:
    """`x * sigmoid(x)`."""
    return activation.silu(x)


@elementwise(floating, onnx="Softplus", types=FLOATS, bound=Bound(4), reference=lambda x: np.logaddexp(x, 0))
def softplus(x: Tensor, *, out: Out = None) -> Node:
    """`log(1 + exp(x))`."""
    return activation.softplus(x)


@elementwise(
    floating,
    onnx="Softsign",
    types=FLOATS,
    bound=Bound(4),
    reference=lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x))),
)
def softsign(x: Tensor, *, out: Out = None) -> Node:
    """`x / (1 + |x|)`."""
    size = ir.minimum(abs(x), 2.0**60)
    return ir.copysign(size / (1 + size), x)


@elementwise(
    floating, onnx="Mish", types=FLOATS, bound=Bound(6), reference=lambda x: _gated(x, np.tanh(np.logaddexp(x, 0)))
)
def mish(x: Tensor, *, out: Out = None) -> Node:
    """`x * tanh(softplus(x))`."""
    return activation.mish(x)


@elementwise(floating, onnx="Elu", types=FLOATS, bound=Bound(4), reference=_elu)
def elu(x: Tensor, alpha: float = 1.0, *, out: Out = None) -> Node:
    """`x` where `x > 0`, else `alpha * (exp(x) - 1)`."""
    return activation.elu(x, option(alpha, x))


@elementwise(floating, onnx="Celu", types=FLOATS, bound=Bound(4), reference=_elu)
def celu(x: Tensor, alpha: float = 1.0, *, out: Out = None) -> Node:
    """`x` where `x > 0`, else `alpha * (exp(x / alpha) - 1)`."""
    if alpha == 0:
        raise ValueError(f"celu: alpha must not be {alpha}")
    return activation.celu(x, option(alpha, x))


@elementwise(
    floating, onnx="Selu", types=FLOATS, bound=Bound(4), reference=lambda x: _SELU_GAMMA * _elu(x, _SELU_ALPHA)
)
def selu(x: Tensor, alpha: float = _SELU_ALPHA, gamma: float = _SELU_GAMMA, *, out: Out = None) -> Node:
    """`gamma * elu(x, alpha)`."""
    return activation.selu(x, option(alpha, x), option(gamma, x))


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
    return special.gelu(x) if approximate == "none" else special.gelu_tanh(x)
