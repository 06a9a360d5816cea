"""Tests"""

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import BOOL, FLOATS
from lanewise.math.bits import to_bits
from lanewise.ops.elementwise import elementwise
from lanewise.ops.record import Out, Tensor


def _everywhere(answer: bool, x: Node) -> Node:
    return ir.broadcast_to(ir.constant(answer, BOOL), x.shape)


@elementwise(numpy=np.isnan, onnx="IsNaN")
def isnan(x: Tensor, *, out: Out = None) -> Node:
    """Whether `x` is NaN."""
    return ir.isnan(x) if x.dtype.kind == "f" else _everywhere(False, x)


@elementwise(numpy=np.isfinite)
def isfinite(x: Tensor, *, out: Out = None) -> Node:
    """Whether `x` is neither infinite nor NaN."""
    return abs(x) < np.inf if x.dtype.kind == "f" else _everywhere(True, x)


@elementwise(numpy=np.isinf, onnx="IsInf")
def isinf(x: Tensor, detect_positive: bool = True, detect_negative: bool = True, *, out: Out = None) -> Node:
    """Whether `x` is an infinity of a sign that is asked for."""
    if x.dtype.kind != "f" or not (detect_positive or detect_negative):
        return _everywhere(False, x)
    return ir.equal(abs(x) if detect_positive and detect_negative else x, np.inf if detect_positive else -np.inf)


@elementwise(numpy=np.signbit, types=FLOATS)
def signbit(x: Tensor, *, out: Out = None) -> Node:
    """Whether the sign bit is set, as it is in -0.0."""
    return to_bits(x) < 0
