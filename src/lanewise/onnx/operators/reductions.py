"""Reductions and global pooling."""

from collections.abc import Callable, Sequence

from lanewise import ir, ops
from lanewise.ir import Node, dtypes
from lanewise.ir.dtypes import FLOAT64, INT64, UINT64
from lanewise.math import integers
from lanewise.onnx.registry import STANDARD, Call, Lowering, lowers
from lanewise.ops.promotion import widened
from lanewise.ops.rows import count
from lanewise.ops.shapes import checked_axis
from lanewise.ops.spread import Spread

_Fold = Callable[[Node, tuple[int, ...], bool], Node]


def _sum(x: Node, axes: tuple[int, ...], keepdims: bool) -> Node:
    return ops.sum.build(x, axis=axes, keepdims=keepdims, dtype=x.dtype)


def _mean(x: Node, axes: tuple[int, ...], keepdims: bool) -> Node:
    if dtypes.is_float(x.dtype):
        return ops.mean.build(x, axis=axes, keepdims=keepdims)
    total = _sum(ir.cast(x, UINT64 if x.dtype.kind == "u" else INT64), axes, keepdims)
    return integers.quotient(total, count(x, axes, total.dtype), rounding="trunc")


def _real(x: Node) -> Node:
    return x if dtypes.is_float(x.dtype) else ir.cast(x, FLOAT64)


def _length(x: Node, axes: tuple[int, ...], keepdims: bool) -> Node:
    x = _real(x)
    rows = Spread(x, axes, ir.constant(0, x.dtype), is_centred=False).moments()
    length = ir.sqrt(rows.squares) / rows.scale
    return length if keepdims else ir.reshape(length, tuple(n for axis, n in enumerate(x.shape) if axis not in axes))


def _maximum(x: Node, axes: tuple[int, ...], keepdims: bool) -> Node:
    """Of nothing it is the least value, where `lw.max` raises."""
    return ir.reduce("maximum", x, axes, keepdims)


_FOLDS: dict[str, _Fold] = {
    "ReduceSum": _sum,
    "ReduceMean": _mean,
    "ReduceProd": lambda x, axes, keepdims: ops.prod.build(x, axis=axes, keepdims=keepdims, dtype=x.dtype),
    "ReduceMax": _maximum,
    "ReduceMin": lambda x, axes, keepdims: ir.reduce("minimum", x, axes, keepdims),
    "ReduceL1": lambda x, axes, keepdims: _sum(ops.abs.build(x), axes, keepdims),
    "ReduceL2": _length,
    "ReduceSumSquare": lambda x, axes, keepdims: _sum(ops.square.build(x), axes, keepdims),
    "ReduceLogSum": lambda x, axes, keepdims: ops.log.build(_sum(_real(x), axes, keepdims)),
    "ReduceLogSumExp": lambda x, axes, keepdims: ops.logsumexp.build(x, axis=axes, keepdims=keepdims),
}


def _reduction(fold: _Fold) -> Lowering:
    def lower(
        call: Call, x: Node, axes: Node | Sequence[int] | None = None, *, keepdims: int, noop_with_empty_axes: int = 0
    ) -> Node:
        listed = [] if axes is None else call.integers(axes, "axes")
        if not listed and not noop_with_empty_axes:
            listed = list(range(x.ndim))
        chosen = {checked_axis("reduce", axis, x.shape) for axis in listed}
        return fold(widened(x), tuple(sorted(chosen)), bool(keepdims))

    return lower


def _position(operator: ops.Operator[...]) -> Lowering:
    def lower(call: Call, x: Node, *, axis: int, keepdims: int, select_last_index: int = 0) -> Node:
        axis = checked_axis(operator.name, axis, x.shape)
        if not select_last_index:
            return operator.build(x, axis=axis, keepdims=bool(keepdims))
        from_end = operator.build(ops.flip.build(x, axis=axis), axis=axis, keepdims=bool(keepdims))
        return ir.size_value(x.shape[axis] - 1) - from_end

    return lower


def _pooling(fold: _Fold) -> Lowering:
    return lambda call, x: fold(widened(x), spatial_axes(x), True)


def spatial_axes(x: Node) -> tuple[int, ...]:
    if x.ndim < 2:
        raise ValueError(f"the input needs a batch axis and an axis of channels, but its shape is {x.shape}")
    return tuple(range(2, x.ndim))


STANDARD.update({name: _reduction(fold) for name, fold in _FOLDS.items()})
STANDARD.update(ArgMax=_position(ops.argmax), ArgMin=_position(ops.argmin))
STANDARD.update(GlobalAveragePool=_pooling(_mean), GlobalMaxPool=_pooling(_maximum))


@lowers("GlobalLpPool")
def lp_pool(call: Call, x: Node, *, p: int) -> Node:
    scale, _, length = scaled_norm(widened(x), spatial_axes(x), p)
    return scale * length


def scaled_norm(x: Node, axes: tuple[int, ...], p: int) -> tuple[Node, Node, Node]:
    """Each row's scale, `x` over it, and the p-norm of that, in which no power overflows or underflows."""
    if p < 1:
        raise ValueError(f"p must be positive, not {p}")
    largest = _maximum(abs(x), axes, True)
    scale = ir.where((largest > 0) & ops.isfinite.build(largest), largest, 1)
    scaled = ops.divide.build(x, scale)
    if p == 1:
        return scale, scaled, _sum(abs(scaled), axes, True)
    return scale, scaled, ops.pow.build(_sum(ops.pow.build(abs(scaled), p), axes, True), 1 / p)
