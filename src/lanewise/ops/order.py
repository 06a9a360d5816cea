"""Order"""

from collections.abc import Callable

import numpy as np

from lanewise import ir
from lanewise.ir import DType, Node, dtypes
from lanewise.ir.dtypes import BOOL, INT64, UINT64
from lanewise.ops.derivatives import shares
from lanewise.ops.elementwise import comparison, elementwise
from lanewise.ops.promotion import as_node, common, converted, given, inside_or_fixed
from lanewise.ops.record import Kind, Out, Tensor, operator
from lanewise.ops.shapes import broadcast


@elementwise(numpy=np.maximum)
def maximum(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """The greater, or NaN if either is."""
    return ir.maximum(x, y)


@elementwise(numpy=np.minimum)
def minimum(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """The lesser, or NaN if either is."""
    return ir.minimum(x, y)


@elementwise(numpy=np.fmax, derivative=lambda y, a, b: shares(ir.equal(a, y), ir.equal(b, y), y))
def fmax(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """The greater, ignoring a NaN."""
    return ir.where((x >= y) | ir.isnan(y), x, y) if x.dtype.kind == "f" else ir.maximum(x, y)


@elementwise(numpy=np.fmin, derivative=lambda y, a, b: shares(ir.equal(a, y), ir.equal(b, y), y))
def fmin(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """The lesser, ignoring a NaN."""
    return ir.where((x <= y) | ir.isnan(y), x, y) if x.dtype.kind == "f" else ir.minimum(x, y)


@operator(Kind.ELEMENTWISE, numpy=np.clip, types=dtypes.ALL)
def clip(x: Tensor, min: Tensor | None = None, max: Tensor | None = None, *, out: Out = None) -> Node:
    """`minimum(maximum(x, min), max)`, where either bound may be None. NaN stays NaN."""
    x = as_node("clip", x)
    if x.dtype.kind in "iu":
        limits, min, max = np.iinfo(x.dtype), inside_or_fixed(min, x.dtype), inside_or_fixed(max, x.dtype)
        min = None if type(min) is int and min <= limits.min else min
        max = None if type(max) is int and max >= limits.max else max
    steps = [(limit, bound) for limit, bound in ((ir.maximum, min), (ir.minimum, max)) if bound is not None]
    dtype = common(x.dtype, *(given("clip", bound) for _, bound in steps))
    result, *bounds = broadcast("clip", [ir.cast(x, dtype), *(converted("clip", bound, dtype) for _, bound in steps)])
    for (limit, _), bound in zip(steps, bounds, strict=True):
        result = limit(result, bound)
    return result


@operator(Kind.ELEMENTWISE, numpy=np.where, onnx="Where", types=dtypes.ALL)
def where(condition: Tensor, x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x` where `condition` is true, else `y`."""
    dtype = common(given("where", x), given("where", y))
    choices = [_choice(x, dtype), _choice(y, dtype)]
    return ir.where(*broadcast("where", [ir.cast(as_node("where", condition), BOOL), *choices]))


def _choice(value: Tensor, dtype: DType) -> Node:
    # Whether a Python integer out of range wraps or raises depends on NumPy's version.
    value = inside_or_fixed(value, dtype)
    return converted("where", np.where(True, value, dtype.type(0))[()] if type(value) is int else value, dtype)


def _compare(holds: Callable[[Node, Node], Node], x: Node, y: Node) -> Node:
    """NumPy compares int64 with uint64 exactly: a negative number is below them all, as 0 is below 1."""
    if x.dtype == y.dtype:
        return holds(x, y)
    signed = x if x.dtype == INT64 else y
    if_negative = holds(*(ir.constant(side is not signed, dtypes.INT8) for side in (x, y)))
    return ir.where(signed < 0, if_negative, holds(ir.bitcast(x, UINT64), ir.bitcast(y, UINT64)))


@comparison(numpy=np.equal, onnx="Equal")
def equal(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x == y`."""
    return _compare(ir.equal, x, y)


@comparison(numpy=np.not_equal)
def not_equal(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x != y`."""
    return _compare(ir.not_equal, x, y)


@comparison(numpy=np.less, onnx="Less")
def less(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x < y`."""
    return _compare(Node.__lt__, x, y)


@comparison(numpy=np.less_equal, onnx="LessOrEqual")
def less_equal(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x <= y`."""
    return _compare(Node.__le__, x, y)


@comparison(numpy=np.greater, onnx="Greater")
def greater(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x > y`."""
    return _compare(Node.__gt__, x, y)


@comparison(numpy=np.greater_equal, onnx="GreaterOrEqual")
def greater_equal(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x >= y`."""
    return _compare(Node.__ge__, x, y)
