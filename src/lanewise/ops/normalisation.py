"""Normalisation"""

import numpy as np

from lanewise import ir
from lanewise.ir import DType, Node
from lanewise.ir.dtypes import FLOAT16, FLOATS, is_float
from lanewise.math import exponential, logarithm
from lanewise.ops.promotion import as_node, common, converted, given, inexact, option, widened
from lanewise.ops.record import Kind, Operator, Out, Tensor, operator
from lanewise.ops.rows import over_rows
from lanewise.ops.shapes import Axes, checked_axes, stretch
from lanewise.ops.spread import Spread


def _exponent_type(dtype: DType) -> DType:
    """What `exp` gives, and so SciPy's `softmax`."""
    return dtype if is_float(dtype) else common(dtype, FLOAT16)


def _log_sum(x: Node, axes: tuple[int, ...]) -> tuple[Node, Node, Node]:
    """Each row's peak, `x` less that peak, and each row's `log(sum(exp(x - peak)))`. A peak is never infinite.

    The peak's own 1 is kept out of the sum, where it would swallow the digits of a logarithm near 0.
    """
    largest = ir.reduce("maximum", x, axes, keepdims=True)
    finite = np.finfo(x.dtype).max
    peak = ir.minimum(ir.maximum(largest, -finite), finite)
    shifted = x - over_rows(peak, x)
    is_peak = shifted >= 0
    peaks = ir.reduce("add", ir.cast(is_peak, x.dtype), axes, keepdims=True)
    others = ir.reduce("add", ir.where(is_peak, 0, exponential.exp_nonpositive(shifted)), axes, keepdims=True)
    return peak, shifted, ir.where(largest > finite, largest, logarithm.log1p(others + (peaks - 1)))


@operator(Kind.REDUCTION, scipy="logsumexp", types=FLOATS)
def logsumexp(x: Tensor, axis: Axes = None, keepdims: bool = False, *, out: Out = None) -> Node:
    """`log(sum(exp(x)))`, with no overflow on the way. Of nothing, it is minus infinity."""
    x = as_node("logsumexp", x)
    axes, dtype = checked_axes("logsumexp", axis, x.shape), inexact(x.dtype)
    peak, _, log_sum = _log_sum(widened(ir.cast(x, dtype)), axes)
    result = ir.cast(peak + log_sum, dtype)
    return result if keepdims else ir.reshape(result, tuple(n for k, n in enumerate(x.shape) if k not in axes))


@operator(Kind.NORMALISATION, scipy="softmax", onnx="Softmax", types=FLOATS)
def softmax(x: Tensor, axis: Axes = -1, *, out: Out = None) -> Node:
    """`exp(x) / sum(exp(x))`, with no overflow on the way."""
    x = as_node("softmax", x)
    axes, dtype = checked_axes("softmax", axis, x.shape), _exponent_type(x.dtype)
    x = widened(ir.cast(x, dtype))
    weights = exponential.exp_nonpositive(x - over_rows(ir.reduce("maximum", x, axes, keepdims=True), x))
    return ir.cast(weights * over_rows(1 / ir.reduce("add", weights, axes, keepdims=True), x), dtype)


@operator(Kind.NORMALISATION, scipy="log_softmax", onnx="LogSoftmax", types=FLOATS)
def log_softmax(x: Tensor, axis: Axes = -1, *, out: Out = None) -> Node:
    """`x - logsumexp(x)`. A result near 0 keeps its digits."""
    x = as_node("log_softmax", x)
    axes, dtype = checked_axes("log_softmax", axis, x.shape), _exponent_type(x.dtype)
    _, shifted, log_sum = _log_sum(widened(ir.cast(x, dtype)), axes)
    return ir.cast(shifted - over_rows(log_sum, x), dtype)


@operator(Kind.NORMALISATION, types=FLOATS)
def layer_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    axis: Axes = -1,
    *,
    out: Out = None,
) -> Node:
    """`(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`, over one axis or a tuple of them, at any scale.

    A `weight` or `bias` with an axis for each of those runs along them. Any other is broadcast to the shape of `x`.
    """
    return _norm(layer_norm, x, weight, bias, eps, axis)


@operator(Kind.NORMALISATION, types=FLOATS)
def rms_norm(x: Tensor, weight: Tensor | None = None, eps: float = 1e-5, axis: Axes = -1, *, out: Out = None) -> Node:
    """`x / sqrt(mean(x**2) + eps) * weight`, at any scale, with `axis` and `weight` as in `layer_norm`."""
    return _norm(rms_norm, x, weight, None, eps, axis)


def _norm(norm: Operator[...], x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, axis: Axes) -> Node:
    x = as_node(norm.name, x)
    axes = sorted(checked_axes(norm.name, axis, x.shape))
    if not eps >= 0:
        raise ValueError(f"{norm.name}: eps must not be negative, but it is {eps}")
    dtype = common(norm.checked(x.dtype), *(given(norm.name, part) for part in (weight, bias) if part is not None))
    x = widened(ir.cast(x, dtype))

    def placed(role: str, operand: Tensor) -> Node:
        values = converted(norm.name, operand, x.dtype)
        if values.ndim == len(axes) and axes != list(range(x.ndim - len(axes), x.ndim)):
            along = dict(zip(axes, values.shape, strict=True))
            values = ir.reshape(values, tuple(along.get(k, 1) for k in range(x.ndim)))
        return stretch(norm.name, role, values, x.shape)

    result = Spread(x, axes, option(eps, x), is_centred=norm is layer_norm).standardised()
    if bias is not None:
        result = ir.fma(result, 1 if weight is None else placed("weight", weight), placed("bias", bias))
    elif weight is not None:
        result = result * placed("weight", weight)
    return ir.cast(result, dtype)
