"""The functions of `scipy.special` that are not ufuncs. Each is registered when met, so SciPy is never imported."""

import functools
import math
import sys
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lanewise import ir, ops
from lanewise.array.layout import common_order, reduced_order
from lanewise.array.registry import Unsupported, lowers
from lanewise.array.stand_in import type_of
from lanewise.array.tracer import Trace
from lanewise.ir import Array, Node
from lanewise.ir.dtypes import INT32, INT64
from lanewise.ir.marks import marked
from lanewise.lowerings.arguments import Axes, Result, as_array, require_lazy, require_real
from lanewise.ops import Operator
from lanewise.ops.derivatives import times
from lanewise.ops.shapes import checked_axes


def _scores(trace: Trace, x: ArrayLike, axis: Axes = None) -> Array:
    require_lazy(x)
    x = as_array(trace, x)
    # SciPy subtracts the largest element in the operand's own type, where a narrow or unsigned integer wraps.
    if not (x.dtype.kind == "f" or x.dtype in (INT32, INT64)) or x.ndim == 0:
        raise Unsupported(f"the operand is a scalar or of {x.dtype}")
    if x.size == 0 and not (type(axis) is int and -x.ndim <= axis < x.ndim and x.shape[axis] > 0):
        raise Unsupported("the operand is empty")
    return x


def _normalised(operator: Operator[...]) -> Callable[..., object]:
    def lower(trace: Trace, x: ArrayLike, axis: Axes = None) -> Result:
        x = _scores(trace, x, axis)
        return trace.new(operator.build(trace.read(x), axis=axis), common_order(x))

    return lower


def logsumexp(
    trace: Trace,
    a: ArrayLike,
    axis: Axes = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Result:
    if return_sign:
        raise Unsupported("it has return_sign=")
    if b is not None:
        return _weighted_logsumexp(trace, a, b, axis, keepdims)
    a = _scores(trace, a, axis)
    axes = checked_axes("logsumexp", axis, a.shape)
    node = ops.logsumexp.build(trace.read(a), axis=axes, keepdims=keepdims)
    return trace.new(node, reduced_order(a, axes, keepdims), scalar=True)


def _weighted_logsumexp(trace: Trace, a: ArrayLike, b: ArrayLike, axis: Axes, keepdims: bool) -> Result:
    a, b = _scores(trace, a), b if type_of(b) in (int, float) else as_array(trace, b)
    dtype = np.result_type(a, b, 0.0)
    require_real(np.empty(0, dtype))
    b = trace.call(np.asarray, b, dtype)
    if not np.all((b >= 0) & (b < np.inf)):
        raise Unsupported("a weight is negative or not finite")
    scores = np.where(b == 0, -np.inf, a.astype(np.float64) + np.log(trace.new(trace.read(b)), dtype=np.float64))
    result = logsumexp(trace, scores, axis, keepdims=keepdims).astype(dtype)
    # In place of an infinite result SciPy takes `log(sum(b * exp(a)))`, which has 0 * inf where `exp` overflows.
    overflows = ~(a.astype(np.float64) <= math.log(np.finfo(dtype).max))
    is_lost = np.isinf(result) & trace.call(np.any, (b == 0) & overflows, axis, keepdims=keepdims)
    node = ir.where(trace.read(is_lost), np.nan, trace.read(result))
    if trace.is_active(b):  # the logarithm hides the derivative by a weight of 0
        operands = [ir.broadcast_to(trace.read(x.astype(dtype)), scores.shape) for x in (a, b)]
        axes = checked_axes("logsumexp", axis, scores.shape)
        node = marked(node, operands, functools.partial(_weighted_pullback, axes))
    return trace.new(node, common_order(result), scalar=True)


def _weighted_pullback(axes: Sequence[int], cotangent: Node, result: Node, a: Node, b: Node) -> list[Node]:
    kept = tuple([1 if axis in axes else size for axis, size in enumerate(a.shape)])
    spread, total = (ir.broadcast_to(ir.reshape(x, kept), a.shape) for x in (cotangent, result))
    by_weight = times(spread, ops.exp(ir.cast(a - total, spread.dtype)))
    return [times(by_weight, ir.cast(b, spread.dtype)), by_weight]


_LOWERINGS = {"softmax": _normalised(ops.softmax), "log_softmax": _normalised(ops.log_softmax), "logsumexp": logsumexp}


def recognise(function: Callable[..., object]) -> None:
    """Registers the function's lowering, if it is one of these."""
    name = getattr(function, "__name__", "")
    if name in _LOWERINGS and function is getattr(sys.modules.get("scipy.special"), name, None):
        lowers(function)(_LOWERINGS[name])
