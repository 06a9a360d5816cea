"""The element-wise primitives that have no Python operator. Math is written in these and the operators alone."""

from collections.abc import Sequence

import numpy as np

from lanewise.ir.dtypes import (
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    DType,
    is_complex,
    is_float,
    part_of,
    signed_like,
)
from lanewise.ir.node import Node, Number, Operand, as_nodes, common_shape, primitive

FOR_DIVISION = "for a division"
"""The attribute of a `multiply` that stands for a division."""


def equal(a: Operand, b: Operand) -> Node:
    return primitive("equal", a, b)


def not_equal(a: Operand, b: Operand) -> Node:
    return primitive("not_equal", a, b)


def differ(a: Node, b: Node) -> Node:
    """Whether the bits of two values differ. So -0.0 differs from 0.0, and a NaN does not differ from itself."""
    if is_complex(a.dtype):
        return differ(real(a), real(b)) | differ(imag(a), imag(b))
    return not_equal(*(bitcast(x, signed_like(x.dtype)) if is_float(x.dtype) else x for x in (a, b)))


def isnan(x: Node) -> Node:
    return primitive("not_equal", x, x)


def fma(a: Operand, b: Operand, c: Operand) -> Node:
    """`a * b + c`, rounded once."""
    return primitive("fma", a, b, c)


def times_reciprocal(x: Node, reciprocal: Node) -> Node:
    """`x * reciprocal`, in place of a division that gives the same bits.

    The passes plan as for the division, which a later trace may have here, so that sums keep their order.
    """
    return Node("multiply", (x, reciprocal), x.dtype, x.shape, FOR_DIVISION)


def sqrt(x: Node) -> Node:
    return primitive("sqrt", x)


def floor(x: Node) -> Node:
    return primitive("floor", x)


def ceil(x: Node) -> Node:
    return primitive("ceil", x)


def trunc(x: Node) -> Node:
    return primitive("trunc", x)


def rint(x: Node) -> Node:
    return primitive("rint", x)


def copysign(magnitude: Operand, sign: Operand) -> Node:
    return primitive("copysign", magnitude, sign)


def maximum(a: Operand, b: Operand) -> Node:
    """The greater, or NaN if either is. On x86 it is one instruction beside a constant or a parameter, else three."""
    return primitive("maximum", a, b)


def minimum(a: Operand, b: Operand) -> Node:
    return primitive("minimum", a, b)


def real(z: Node) -> Node:
    return _part("real", z)


def imag(z: Node) -> Node:
    return _part("imag", z)


def _part(op: str, z: Node) -> Node:
    if not is_complex(z.dtype):
        raise TypeError(f"{op} takes a complex number, not {z.dtype}")
    return Node(op, (z,), part_of(z.dtype), z.shape)


def make_complex(x: Operand, y: Operand) -> Node:
    """`x + iy`, with both parts just as they are."""
    first, second = args = as_nodes((x, y))
    if first.dtype != second.dtype or first.dtype not in (FLOAT32, FLOAT64):
        raise TypeError(f"a complex number cannot be made of {first.dtype} and {second.dtype}")
    return Node("complex", args, COMPLEX64 if first.dtype == FLOAT32 else COMPLEX128, common_shape(args))


def where(condition: Node, chosen: Operand, otherwise: Operand) -> Node:
    """A select: both sides are computed. One of them must be a node, which gives the dtype."""
    first, second = as_nodes((chosen, otherwise))
    if condition.dtype != BOOL or first.dtype != second.dtype:
        raise TypeError(f"where: operands of {condition.dtype}, {first.dtype} and {second.dtype} must be cast first")
    args = (condition, first, second)
    return Node("where", args, first.dtype, common_shape(args))


def convert(x: Node, dtype: DType) -> Node:
    """The machine's own conversion, cheaper than `cast`: a float that does not fit the integer type gives any value.

    It takes no 16-bit floats, and does not convert to bool.
    """
    return x if x.dtype == dtype else Node("convert", (x,), dtype, x.shape)


def bitcast(x: Node, dtype: DType) -> Node:
    """The same bits as another type of the same width, other than bool or a complex one."""
    if x.dtype.itemsize != dtype.itemsize or not {"b", "c"}.isdisjoint((x.dtype.kind, dtype.kind)):
        raise TypeError(f"cannot bitcast {x.dtype} to {dtype}")
    return x if x.dtype == dtype else Node("bitcast", (x,), dtype, x.shape)


def lookup(table: Sequence[Number], index: Node, dtype: DType) -> Node:
    """`table[index % len(table)]`, for a length that is a power of two and an integer index as wide as `dtype`.

    One instruction for a table of up to 128 bytes with AVX-512, 64 with NEON and 32 with AVX2; about one more for each
    further such piece; a load for each lane past four pieces. Many tables of 8-byte entries with one index cost about
    two instructions each with AVX2 and NEON, whatever their length.
    """
    if len(table) & (len(table) - 1) or index.dtype.kind not in "iu" or index.dtype.itemsize != dtype.itemsize:
        raise TypeError(f"cannot look up {index.dtype} in {len(table)} entries of {dtype}")
    return Node("lookup", (index,), dtype, index.shape, np.array(table, dtype).tobytes())
