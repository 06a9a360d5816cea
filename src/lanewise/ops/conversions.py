"""Conversion"""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from lanewise import ir
from lanewise.ir import DType, Node, dtypes, sizes
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT64, UINT8
from lanewise.math.integers import quotient
from lanewise.ops.promotion import NUMBERS, Varying, as_node, checked_dtype, common, converted, given, inexact, widened
from lanewise.ops.record import Kind, Out, Tensor, describe, operator
from lanewise.ops.requirements import forbid, require_equal
from lanewise.ops.shapes import along_axis, checked_axis, stretch

_QUANTIZED = tuple(dtype for dtype in dtypes.INTEGERS if dtype.itemsize <= 4)


@operator(Kind.ELEMENTWISE, numpy=np.astype, types=dtypes.ALL)
def astype(x: Tensor, dtype: DTypeLike, *, out: Out = None) -> Node:
    """`x` in another type, rounded once.

    A float becomes an integer by truncation, and NaN becomes 0. Out of range it saturates to 32 or 64 bits; to 8 or 16
    bits it saturates to int32 and then wraps. A complex number loses its imaginary part to any real type but bool.
    """
    return ir.cast(as_node("astype", x), checked_dtype("astype", dtype))


@operator(Kind.ELEMENTWISE, types=NUMBERS, checks_data=True)
def quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    dtype: DTypeLike | None = None,
    axis: int | None = None,
    block_size: int = 0,
    *,
    out: Out = None,
) -> Node:
    """`round(x / scale) + zero_point`, half to even, saturated to `dtype`. NaN gives the zero point.

    `dtype` is an integer type of up to 32 bits: by default that of `zero_point`, or uint8. With `axis`, `scale` and
    `zero_point` have one value, or one for each position along that axis. With `block_size` too, they have the shape of
    `x` but for one value for each block along that axis. With neither, they are broadcast to the shape of `x`.
    """
    return quantized(as_node("quantize", x), scale, zero_point, dtype, axis, block_size)


def quantized(
    x: Node,
    scale: Tensor,
    zero_point: Tensor | None,
    dtype: DTypeLike | None,
    axis: int | None,
    block_size: int,
    precision: DType | None = None,
) -> Node:
    """`quantize`, with the quotient rounded to `precision` first if that is given."""
    if dtype is None:
        dtype = zero_point.dtype if isinstance(zero_point, Node | np.generic) else UINT8
    target: DType = np.dtype(dtype)
    if target not in _QUANTIZED:
        raise TypeError(f"quantize: dtype must be one of {describe(_QUANTIZED)}, not {target}")
    x = widened(ir.cast(x, inexact(quantize.checked(x.dtype), given("quantize", scale))))
    limits, exact = np.iinfo(target), _holding(target, x.dtype)

    def compute(x: Node, scale: Node, zero: Node) -> Node:
        steps = ir.rint(x / scale if precision is None else ir.cast(ir.cast(x / scale, precision), x.dtype))
        shifted = ir.cast(ir.where(ir.isnan(steps), 0, steps), exact) + zero
        return ir.convert(ir.minimum(ir.maximum(shifted, limits.min), limits.max), target)

    factors = _scale("quantize", scale, x.dtype), _zero_point("quantize", zero_point, target, exact)
    return _spread("quantize", compute, x, *factors, axis, block_size)


@operator(Kind.ELEMENTWISE, types=_QUANTIZED, checks_data=True)
def dequantize(
    q: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    axis: int | None = None,
    block_size: int = 0,
    *,
    out: Out = None,
) -> Node:
    """`(q - zero_point) * scale`, in the float type of `scale`, which is float32 for a Python number.

    `axis` and `block_size` are as in `quantize`.
    """
    q, kind = as_node("dequantize", q), given("dequantize", scale)
    result = kind if isinstance(kind, np.dtype) and dtypes.is_float(kind) else FLOAT32
    working = common(result, FLOAT32)
    exact = _holding(dequantize.checked(q.dtype), working)

    def compute(q: Node, scale: Node, zero: Node) -> Node:
        return ir.cast(ir.cast(ir.cast(q, exact) - zero, working) * scale, result)

    factors = _scale("dequantize", scale, working), _zero_point("dequantize", zero_point, q.dtype, exact)
    return _spread("dequantize", compute, q, *factors, axis, block_size)


def _holding(integers: DType, working: DType) -> DType:
    """A float type in which sums of such integers are exact."""
    return FLOAT64 if integers.itemsize == 4 else working


def _scale(name: str, scale: Tensor, dtype: DType) -> Node:
    message = f"{name}: scale must be positive and finite in {dtype}, but it is {{}}"
    with np.errstate(over="ignore"):
        node = converted(name, scale, dtype)
    if type(scale) is Node:
        forbid(~((node > 0) & (node < np.inf)), scale, ValueError, message)
    elif not (scale.satisfies(_is_scale, dtype) if isinstance(scale, Varying) else _is_scale(scale, dtype)):
        raise ValueError(message.format(scale))
    return node


def _is_scale(number: Tensor, dtype: DType) -> bool:
    with np.errstate(over="ignore"):
        return bool(0 < dtype.type(number) < np.inf)


def _zero_point(name: str, zero: Tensor | None, integers: DType, dtype: DType) -> Node:
    if zero is None:
        return ir.constant(0, dtype)
    kind, limits = given(name, zero), np.iinfo(integers)
    if common(kind).kind not in "iu":
        raise TypeError(f"{name}: zero_point must be an integer, not {zero.dtype if type(zero) is Node else zero}")
    message = f"{name}: zero_point {{}} is outside the range of {integers}, {limits.min} to {limits.max}"
    if type(zero) is not Node and not limits.min <= zero <= limits.max:
        raise ValueError(message.format(zero))
    node = converted(name, zero, dtype)
    if type(zero) is Node and not np.can_cast(kind, integers):
        forbid((node < limits.min) | (node > limits.max), zero, ValueError, message)
    return node


def _spread(
    name: str, compute: Callable[..., Node], x: Node, scale: Node, zero: Node, axis: int | None, block_size: int
) -> Node:
    """`compute(x, scale, zero)`, with each element meeting its own scale and zero point."""
    factors = {"scale": scale, "zero_point": zero}
    if block_size:
        if axis is None or block_size < 0:
            raise ValueError(f"{name}: block_size must be positive and needs an axis; got {block_size} and {axis}")
        return _in_blocks(name, compute, x, factors, checked_axis(name, axis, x.shape), block_size)
    if axis is not None:
        factors = {role: along_axis(name, role, values, x.shape, axis) for role, values in factors.items()}
    return compute(x, *(stretch(name, role, values, x.shape) for role, values in factors.items()))


def _in_blocks(
    name: str, compute: Callable[..., Node], x: Node, factors: dict[str, Node], axis: int, block: int
) -> Node:
    before, after, count = x.shape[:axis], x.shape[axis + 1 :], sizes.ceil_div(x.shape[axis], block)
    wanted = (*before, count, *after)
    for role, values in factors.items():
        message = f"{name}: {role} has shape {values.shape}, but x {x.shape} in blocks of {block} needs {wanted}"
        if values.shape:
            require_equal(values.ndim, x.ndim, message)
            for size, wanted_size in zip(values.shape, wanted, strict=True):
                require_equal(size, wanted_size, message)
    blocked = [ir.broadcast_to(values, wanted) for values in factors.values()]
    if count * block == x.shape[axis]:
        split = (*before, count, block, *after)
        spread = (ir.broadcast_to(ir.reshape(values, (*before, count, 1, *after)), split) for values in blocked)
        return ir.reshape(compute(ir.reshape(x, split), *spread), x.shape)
    indices = [ir.coordinate(x.shape, k) for k in range(x.ndim)]
    indices[axis] = quotient(indices[axis], ir.parameter(block, INT64), rounding="trunc")
    return compute(x, *(ir.gather(values, indices) for values in blocked))
