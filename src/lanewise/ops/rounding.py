"""Rounding"""

import numpy as np

from lanewise import ir
from lanewise.ir import DType, Node
from lanewise.ir.dtypes import BOOL, FLOAT16, FLOATS
from lanewise.math.decimals import round_float, round_integer
from lanewise.ops.elementwise import elementwise
from lanewise.ops.promotion import NUMBERS, Given, common
from lanewise.ops.record import Out, Tensor


@elementwise(numpy=np.floor, onnx="Floor")
def floor(x: Tensor, *, out: Out = None) -> Node:
    """The greatest whole number not above `x`, in the type of `x`."""
    return ir.floor(x) if x.dtype.kind == "f" else x


@elementwise(numpy=np.ceil, onnx="Ceil")
def ceil(x: Tensor, *, out: Out = None) -> Node:
    """The least whole number not below `x`, in the type of `x`."""
    return ir.ceil(x) if x.dtype.kind == "f" else x


@elementwise(numpy=np.trunc)
def trunc(x: Tensor, *, out: Out = None) -> Node:
    """`x` without its fraction."""
    return ir.trunc(x) if x.dtype.kind == "f" else x


@elementwise(np.modf, types=FLOATS, reference=lambda x: np.modf(x)[0], derivative=lambda y, x: 1)
def fractional_part(x: Tensor, *, out: Out = None) -> Node:
    """`x - trunc(x)`, with the sign of `x`. It is zero for an infinity."""
    return ir.copysign(ir.where(ir.equal(abs(x), np.inf), 0, x - ir.trunc(x)), x)


@elementwise(np.modf, types=FLOATS, reference=lambda x: np.modf(x)[1])
def integral_part(x: Tensor, *, out: Out = None) -> Node:
    """`trunc(x)` as a float."""
    return ir.trunc(x)


@elementwise(numpy=np.rint, types=FLOATS)
def rint(x: Tensor, *, out: Out = None) -> Node:
    """The nearest whole number, half to even, as a float."""
    return ir.rint(x)


def _rounded_type(kind: Given) -> DType:
    return FLOAT16 if common(kind) == BOOL else common(kind)


@elementwise(_rounded_type, numpy=(np.round, np.around), onnx="Round", types=NUMBERS, derivative=lambda y, x: 0)
def round(x: Tensor, decimals: int = 0, *, out: Out = None) -> Node:
    """`x` to `decimals` places, half to even. Negative `decimals` round to tens, hundreds and so on.

    Floats are scaled, rounded and unscaled as in NumPy, but a number too large to have such a fraction stays as it is.
    Integers are exact, and wrap if the result is out of range.
    """
    if x.dtype.kind != "f":
        return round_integer(x, decimals)
    return round_float(x, decimals) if decimals else ir.rint(x)
