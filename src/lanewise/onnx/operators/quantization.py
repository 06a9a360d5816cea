"""Linear quantization."""

from collections.abc import Callable
from typing import Any

from lanewise import ir, ops
from lanewise.ir import Node, affine, dtypes
from lanewise.ir.dtypes import UINT8
from lanewise.onnx.registry import Call, lowers
from lanewise.onnx.tensors import dtype_of
from lanewise.ops.conversions import quantized
from lanewise.ops.promotion import widened
from lanewise.ops.requirements import require_equal


@lowers("QuantizeLinear")
def quantize(
    call: Call,
    x: Node,
    scale: Node,
    zero_point: Node | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Node:
    dtype = dtype_of(output_dtype) if output_dtype else UINT8 if zero_point is None else zero_point.dtype
    if zero_point is not None and zero_point.dtype != dtype:
        raise TypeError(f"output_dtype is {dtype}, but the zero point is {zero_point.dtype}")
    if precision:
        x, scale = ir.cast(x, dtype_of(precision)), ir.cast(scale, dtype_of(precision))
    elif x.dtype != scale.dtype:
        x, scale = widened(x), widened(scale)
    half = scale.dtype if dtypes.is_half(scale.dtype) else None
    return _linear(quantized, x, scale, zero_point, axis, block_size, dtype=dtype, precision=half)


@lowers("DequantizeLinear")
def dequantize(
    call: Call,
    x: Node,
    scale: Node,
    zero_point: Node | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Node:
    dtype = dtype_of(output_dtype) if output_dtype else scale.dtype
    if not dtypes.is_float(dtype):
        raise TypeError(f"the output must be of a float type, not {dtype}")
    return ir.cast(_linear(ops.dequantize.build, x, widened(scale), zero_point, axis, block_size), dtype)


@lowers("DynamicQuantizeLinear")
def dynamic_quantize(call: Call, x: Node) -> tuple[Node, Node, Node]:
    least = ir.minimum(ir.reduce("minimum", x, range(x.ndim)), 0)
    span = ir.maximum(ir.reduce("maximum", x, range(x.ndim)), 0) - least
    scale = ir.where(ir.equal(span, 0), 1, span / 255)
    zero_point = _linear(ops.quantize.build, -least, scale, None, 0, 0, dtype=UINT8)
    return _linear(ops.quantize.build, x, scale, zero_point, 0, 0, dtype=UINT8), scale, zero_point


def _linear(
    build: Callable[..., Node],
    x: Node,
    scale: Node,
    zero_point: Node | None,
    axis: int,
    block_size: int,
    **options: Any,
) -> Node:
    """The operator without its checks on values: ONNX lets a scale be negative or 0."""
    must_be_single = _has_named_length(scale) and not -x.ndim <= axis < x.ndim
    is_per_tensor = not block_size and (scale.shape in ((), (1,)) or must_be_single)
    factors = [_single(v) if v is not None and is_per_tensor else v for v in (scale, zero_point)]
    with ops.Requirements() as requirements:
        result = build(x, *factors, axis=None if is_per_tensor else axis, block_size=block_size, **options)
    for equality in requirements.equalities:
        require_equal(*equality)
    return result


def _has_named_length(factor: Node) -> bool:
    return factor.ndim == 1 and not isinstance(factor.shape[0], int)


def _single(factor: Node) -> Node:
    """As a scalar, if it is or may be a vector of one value."""
    if factor.shape != (1,) and not _has_named_length(factor):
        return factor
    require_equal(factor.shape[0], 1, f"it needs one scale and one zero point, not {factor.shape[0]}")
    return ir.view(factor, (), (affine.fixed(0, 0),))
