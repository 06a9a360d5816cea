"""Normalisation"""

import functools

import numpy as np

from lanewise import ir
from lanewise.ir import DType, Node
from lanewise.ir.dtypes import FLOAT16, FLOATS, is_float
from lanewise.ir.marks import marked
from lanewise.math import exponential, logarithm
from lanewise.ops.derivatives import times
from lanewise.ops.exponentials import exp, expm1
from lanewise.ops.promotion import as_node, common, converted, given, inexact, option, widened
from lanewise.ops.record import Kind, Operator, Out, Tensor, operator
from lanewise.ops.rows import over_rows, row_mean
from lanewise.ops.shapes import Axes, checked_axes, stretch
from lanewise.ops.spread import Spread


def _exponent_type(dtype: DType) -> DType:
    """The dtype that `exp` gives, and so SciPy's `softmax` too."""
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
    peak, _, log_sum = _log_sum(x := widened(ir.cast(x, dtype)), axes)
    result = ir.cast(marked(peak + log_sum, [x], functools.partial(_logsumexp_pullback, axes)), dtype)
    return result if keepdims else ir.reshape(result, tuple(n for k, n in enumerate(x.shape) if k not in axes))


def _logsumexp_pullback(axes: tuple[int, ...], cotangent: Node, result: Node, x: Node) -> list[Node]:
    return [times(over_rows(cotangent, x), ir.where(ir.equal(x, -np.inf), 0, softmax.build(x, axis=axes)))]


def _row_sums(x: Node, axes: tuple[int, ...]) -> Node:
    return over_rows(ir.reduce("add", x, axes, keepdims=True), x)


@operator(Kind.NORMALISATION, scipy="softmax", onnx="Softmax", types=FLOATS)
def softmax(x: Tensor, axis: Axes = -1, *, out: Out = None) -> Node:
    """`exp(x) / sum(exp(x))`, with no overflow on the way."""
    x = as_node("softmax", x)
    axes, dtype = checked_axes("softmax", axis, x.shape), _exponent_type(x.dtype)
    x = widened(ir.cast(x, dtype))
    weights = exponential.exp_nonpositive(x - over_rows(ir.reduce("maximum", x, axes, keepdims=True), x))
    result = weights * over_rows(1 / ir.reduce("add", weights, axes, keepdims=True), x)
    return ir.cast(marked(result, [x], functools.partial(_softmax_pullback, axes)), dtype)


def _softmax_pullback(axes: tuple[int, ...], cotangent: Node, result: Node, x: Node) -> list[Node]:
    """Only differences within a row of the cotangent count. Taken from the entry of a weight near 1, none cancels."""
    cotangent = cotangent - _row_sums(ir.where(result > 0.75, cotangent, 0), axes)
    return [times(result, cotangent - _row_sums(times(cotangent, result), axes))]


@operator(Kind.NORMALISATION, scipy="log_softmax", onnx="LogSoftmax", types=FLOATS)
def log_softmax(x: Tensor, axis: Axes = -1, *, out: Out = None) -> Node:
    """`x - logsumexp(x)`. A result near 0 keeps its digits."""
    x = as_node("log_softmax", x)
    axes, dtype = checked_axes("log_softmax", axis, x.shape), _exponent_type(x.dtype)
    _, shifted, log_sum = _log_sum(x := widened(ir.cast(x, dtype)), axes)
    return ir.cast(marked(shifted - over_rows(log_sum, x), [x], functools.partial(_log_softmax_pullback, axes)), dtype)


def _log_softmax_pullback(axes: tuple[int, ...], cotangent: Node, result: Node, x: Node) -> list[Node]:
    total = _row_sums(cotangent, axes)
    near_one = cotangent - total - times(total, expm1(result))
    return [ir.where(result > -0.25, near_one, cotangent - times(total, exp(result)))]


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

    result = _standardised(tuple(axes), norm is layer_norm, x, option(eps, x))
    if bias is not None:
        result = ir.fma(result, 1 if weight is None else placed("weight", weight), placed("bias", bias))
    elif weight is not None:
        result = result * placed("weight", weight)
    return ir.cast(result, dtype)


def _standardised(axes: tuple[int, ...], is_centred: bool, x: Node, eps: Node) -> Node:
    def pullback(cotangent: Node, result: Node, x: Node, eps: Node) -> list[Node]:
        factor, along = _inverse_spread(axes, is_centred, x, eps), times(cotangent, result)
        centred = cotangent - over_rows(row_mean(cotangent, axes), x) if is_centred else cotangent
        across = centred - times(result, over_rows(row_mean(along, axes), x))
        return [times(across, factor), times(along, factor * factor) * -0.5]

    return marked(Spread(x, axes, eps, is_centred).standardised(), [x, eps], pullback)


def _inverse_spread(axes: tuple[int, ...], is_centred: bool, x: Node, eps: Node) -> Node:
    """`1 / sqrt(variance + eps)` for each element of a row."""

    def pullback(cotangent: Node, factor: Node, x: Node, eps: Node) -> list[Node]:
        slope = -times(over_rows(row_mean(cotangent, axes), x), factor * factor)
        return [times(slope, _standardised(axes, is_centred, x, eps)), times(slope, factor) * 0.5]

    moments = Spread(x, axes, eps, is_centred).moments()
    return marked(over_rows(moments.reciprocal_root(eps) * moments.scale, x), [x, eps], pullback)
