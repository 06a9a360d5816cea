"""Logic and bits"""

import numpy as np

from lanewise import ir
from lanewise.ir import Node, dtypes
from lanewise.ir.dtypes import BOOL, INTEGERS, UINT8
from lanewise.ops.elementwise import elementwise
from lanewise.ops.promotion import BITS
from lanewise.ops.record import Out, Tensor


@elementwise(numpy=np.logical_and, onnx="And")
def logical_and(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """Whether both are not zero."""
    return ir.cast(x, BOOL) & ir.cast(y, BOOL)


@elementwise(numpy=np.logical_or, onnx="Or")
def logical_or(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """Whether either is not zero."""
    return ir.cast(x, BOOL) | ir.cast(y, BOOL)


@elementwise(numpy=np.logical_xor, onnx="Xor")
def logical_xor(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """Whether just one is not zero."""
    return ir.cast(x, BOOL) ^ ir.cast(y, BOOL)


@elementwise(numpy=np.logical_not, onnx="Not")
def logical_not(x: Tensor, *, out: Out = None) -> Node:
    """Whether `x` is zero."""
    return ~ir.cast(x, BOOL)


@elementwise(numpy=np.bitwise_and, onnx="BitwiseAnd", types=BITS)
def bitwise_and(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x & y`."""
    return x & y


@elementwise(numpy=np.bitwise_or, onnx="BitwiseOr", types=BITS)
def bitwise_or(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x | y`."""
    return x | y


@elementwise(numpy=np.bitwise_xor, onnx="BitwiseXor", types=BITS)
def bitwise_xor(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x ^ y`."""
    return x ^ y


@elementwise(numpy=np.invert, onnx="BitwiseNot", types=BITS)
def bitwise_invert(x: Tensor, *, out: Out = None) -> Node:
    """`~x`."""
    return ~x


def _unsigned(x: Node) -> Node:
    return ir.bitcast(x, dtypes.unsigned_like(x.dtype))


@elementwise(numpy=np.left_shift, types=INTEGERS)
def bitwise_left_shift(x: Tensor, count: Tensor, *, out: Out = None) -> Node:
    """`x << count`. A count that is negative, or the width or more, gives 0."""
    return ir.where(_unsigned(count) < dtypes.bits(x.dtype), x << count, 0)


@bitwise_left_shift.by_number
def _shift_left_within_width(x: Node, count: int) -> Node | None:
    return x << ir.parameter(count, x.dtype) if 0 <= count < dtypes.bits(x.dtype) else None


@elementwise(numpy=np.right_shift, types=INTEGERS)
def bitwise_right_shift(x: Tensor, count: Tensor, *, out: Out = None) -> Node:
    """`x >> count`. A count that is negative, or the width or more, gives 0, or -1 for a negative `x`."""
    width = dtypes.bits(x.dtype)
    if x.dtype.kind == "u":
        return ir.where(count < width, x >> count, 0)
    return x >> ir.bitcast(ir.minimum(_unsigned(count), width - 1), x.dtype)


@bitwise_right_shift.by_number
def _shift_right_within_width(x: Node, count: int) -> Node | None:
    return x >> ir.parameter(count, x.dtype) if 0 <= count < dtypes.bits(x.dtype) else None


@elementwise(numpy=np.bitwise_count, types=INTEGERS)
def bitwise_count(x: Tensor, *, out: Out = None) -> Node:
    """The number of bits set in `|x|`, as uint8."""
    return ir.cast(ir.primitive("count_ones", x if x.dtype.kind == "u" else abs(x)), UINT8)


@elementwise(
    types=INTEGERS,
    reference=lambda x: np.array([8 * x.itemsize - n.bit_length() if n >= 0 else 0 for n in x.tolist()], x.dtype),
)
def count_leading_zeros(x: Tensor, *, out: Out = None) -> Node:
    """The number of zero bits above the highest bit set, in the type of `x`. For 0 it is the width."""
    return ir.primitive("count_leading_zeros", x)
