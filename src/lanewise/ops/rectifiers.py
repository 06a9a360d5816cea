"""Piecewise activations"""

import numpy as np

from lanewise import ir
from lanewise.ir import Array, Node
from lanewise.ir.dtypes import FLOAT64, FLOATS
from lanewise.ops.elementwise import elementwise
from lanewise.ops.promotion import NUMBERS, as_node, common, converted, floating, given, option
from lanewise.ops.record import Bound, Kind, Out, Tensor, operator
from lanewise.ops.shapes import along_axis, stretch


def _for_slope(alpha: float, x: Node) -> Node:
    """`x`, kept finite if it is to be multiplied by 0, so that the product at an infinity is its limit."""
    largest = np.finfo(x.dtype).max
    return x if alpha else ir.minimum(ir.maximum(x, -largest), largest)


def _leaky(x: Array, slope: Array | float = 0.01) -> Array:
    return np.where(x >= 0, x, slope * x)


@elementwise(onnx="Relu", types=NUMBERS, reference=lambda x: np.maximum(x, 0), derivative=lambda y, x: x > 0)
def relu(x: Tensor, *, out: Out = None) -> Node:
    """`maximum(x, 0)`. NaN stays NaN."""
    return ir.maximum(x, 0)


@elementwise(floating, onnx="LeakyRelu", types=FLOATS, reference=_leaky)
def leaky_relu(x: Tensor, alpha: float = 0.01, *, out: Out = None) -> Node:
    """`x` where `x >= 0`, else `alpha * x`."""
    return ir.where(x >= 0, x, option(alpha, x) * _for_slope(alpha, x))


@operator(Kind.ELEMENTWISE, onnx="PRelu", types=NUMBERS, reference=_leaky)
def prelu(x: Tensor, slope: Tensor, axis: int | None = None, *, out: Out = None) -> Node:
    """`x` where `x >= 0`, else `slope * x`.

    With `axis`, `slope` has one value, or one for each position along that axis (`axis=1` for NCHW). Without, it is
    broadcast to the shape of `x`.
    """
    x = as_node("prelu", x)
    dtype = prelu.checked(common(prelu.checked(x.dtype), given("prelu", slope)))
    x, slope = ir.cast(x, dtype), converted("prelu", slope, dtype)
    if axis is not None:
        slope = along_axis("prelu", "slope", slope, x.shape, axis)
    return ir.where(x >= 0, x, stretch("prelu", "slope", slope, x.shape) * x)


@elementwise(floating, onnx="ThresholdedRelu", types=FLOATS, reference=lambda x: np.where(x > 1, x, 0))
def thresholded_relu(x: Tensor, alpha: float = 1.0, *, out: Out = None) -> Node:
    """`x` where `x > alpha`, else 0."""
    return ir.where(x > option(alpha, x), x, 0)


@elementwise(onnx="Shrink", types=NUMBERS, reference=lambda x: np.where((x < -0.5) | (x > 0.5), x, 0))
def shrink(x: Tensor, bias: float = 0.0, lambd: float = 0.5, *, out: Out = None) -> Node:
    """`x + bias` below `-lambd`, `x - bias` above `lambd`, else 0. An integer result is truncated."""
    real = x if x.dtype.kind == "f" else ir.cast(x, FLOAT64)
    shift, limit = option(bias, real), option(lambd, real)
    if real is not x and bias.is_integer() and abs(bias) < 2**63:  # float64 cannot hold every integer
        shift = converted("shrink", np.int64(bias), x.dtype)
    moved = ir.cast(x, shift.dtype)
    return ir.cast(ir.where(real < -limit, moved + shift, ir.where(real > limit, moved - shift, 0)), x.dtype)


@elementwise(
    floating, onnx="HardSigmoid", types=FLOATS, bound=Bound(4, floor=1), reference=lambda x: np.clip(x / 5 + 0.5, 0, 1)
)
def hardsigmoid(x: Tensor, alpha: float = 0.2, beta: float = 0.5, *, out: Out = None) -> Node:
    """`clip(alpha * x + beta, 0, 1)`."""
    return ir.minimum(ir.maximum(ir.fma(option(alpha, x), _for_slope(alpha, x), option(beta, x)), 0), 1)


@elementwise(
    floating,
    onnx="HardSwish",
    types=FLOATS,
    bound=Bound(4, floor=1),
    reference=lambda x: np.maximum(x, -3) * (np.clip(x + 3, 0, 6) / 6),
    derivative=lambda y, x: ir.where(x > 3, 1, ir.where(x < -3, 0, x / 3 + 0.5)),
)
def hardswish(x: Tensor, *, out: Out = None) -> Node:
    """`x * clip(x / 6 + 1 / 2, 0, 1)`."""
    x = ir.maximum(x, -3)
    # Rounding could carry a result just below the true minimum.
    return ir.maximum(x * ir.minimum((x + 3) * (1 / 6), 1), -0.375)
