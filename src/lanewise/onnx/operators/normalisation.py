"""Normalisations. They use our two-pass variance: ONNX's own function bodies subtract squares, which cancels."""

from collections.abc import Sequence

from lanewise import ir, ops
from lanewise.ir import Node, Shape, sizes
from lanewise.onnx.operators.reductions import scaled_norm, spatial_axes
from lanewise.onnx.registry import STANDARD, Call, Lowering, lowers
from lanewise.onnx.tensors import dtype_of
from lanewise.ops.promotion import common, option, widened
from lanewise.ops.requirements import require_equal
from lanewise.ops.rows import extent, over_rows
from lanewise.ops.shapes import along_axis, checked_axes, checked_axis, stretch
from lanewise.ops.spread import Spread


def _trailing(x: Node, axis: int) -> tuple[int, ...]:
    return tuple(range(checked_axis("normalise", axis, x.shape), x.ndim))


def _row_axes(call: Call, x: Node, axis: int) -> tuple[int, ...]:
    """Before version 13, the axes from `axis` on are flattened into one row."""
    axes = _trailing(x, axis)
    return axes if call.version < 13 else axes[:1]


def _over_rows(operator: ops.Operator[...]) -> Lowering:
    return lambda call, x, *, axis: operator.build(x, axis=_row_axes(call, x, axis))


STANDARD.update(Softmax=_over_rows(ops.softmax), LogSoftmax=_over_rows(ops.log_softmax))


@lowers("Hardmax")
def hardmax(call: Call, x: Node, *, axis: int) -> Node:
    axes = _row_axes(call, x, axis)
    if 0 in x.shape:
        return x
    rows = ir.reshape(x, (*x.shape[: axes[0]], extent(x, axes), *x.shape[axes[-1] + 1 :]))
    first = ops.argmax.build(rows, axis=axes[0], keepdims=True)
    return ir.reshape(ops.equal.build(ir.coordinate(rows.shape, axes[0]), first), x.shape)


@lowers("LpNormalization")
def lp_normalisation(call: Call, x: Node, *, axis: int, p: int) -> Node:
    _, scaled, length = scaled_norm(widened(x), checked_axes("normalise", axis, x.shape), p)
    return scaled / over_rows(ir.where(ir.equal(length, 0), 1, length), x)


@lowers("LayerNormalization")
def layer_normalisation(
    call: Call, x: Node, scale: Node, bias: Node | None = None, *, axis: int, epsilon: float, stash_type: int
) -> list[Node]:
    axes, stash = _trailing(x, axis), dtype_of(stash_type)
    x = ir.cast(x, common(widened(x).dtype, stash))
    eps = option(epsilon, x)
    rows = Spread(x, axes, eps).moments()
    inverse = ir.where(ir.equal(rows.squares, 0), 1 / ir.sqrt(eps), rows.reciprocal_root(eps) * rows.scale)
    statistics = [rows.mean / rows.scale, inverse]
    result = ops.layer_norm.build(x, scale, bias, eps=epsilon, axis=axes)
    return [result, *(ir.cast(statistic, stash) for statistic in statistics)]


@lowers("RMSNormalization")
def rms_normalisation(call: Call, x: Node, scale: Node, *, axis: int, epsilon: float, stash_type: int) -> Node:
    x = ir.cast(x, common(widened(x).dtype, dtype_of(stash_type)))
    return ops.rms_norm.build(x, widened(scale), eps=epsilon, axis=_trailing(x, axis))


@lowers("InstanceNormalization")
def instance_normalisation(call: Call, x: Node, scale: Node, bias: Node, *, epsilon: float) -> Node:
    standard = ops.layer_norm.build(widened(x), eps=epsilon, axis=spatial_axes(x))
    return _affine(standard, scale, bias)


@lowers("GroupNormalization")
def group_normalisation(
    call: Call, x: Node, scale: Node, bias: Node, *, num_groups: int, epsilon: float, stash_type: int = 1
) -> Node:
    """Version 18 has a scale and a bias for each group, and later ones for each channel."""
    spatial = spatial_axes(x)
    message = f"{x.shape[1]} channels cannot be split into {num_groups} groups"
    if num_groups < 1:
        raise ValueError(message)
    members = sizes.floor_div(x.shape[1], num_groups)
    require_equal(members * num_groups, x.shape[1], message)
    x = ir.cast(x, common(widened(x).dtype, dtype_of(stash_type)))
    groups = ir.reshape(x, (x.shape[0], num_groups, members, *x.shape[2:]))
    standard = ops.layer_norm.build(groups, eps=epsilon, axis=(*spatial, x.ndim))
    if call.version < 21:
        return ir.reshape(_affine(standard, scale, bias), x.shape)
    # The parameters are split, as the channels are, so that the whole stays one pass over each group.
    shape: Shape = (num_groups, members, *(1 for _ in spatial))
    scale, bias = (ops.reshape.build(ir.cast(values, x.dtype), shape=shape) for values in (scale, bias))
    return ir.reshape(ir.fma(standard, *(over_rows(values, groups) for values in (scale, bias))), x.shape)


@lowers("BatchNormalization")
def batch_normalisation(
    call: Call,
    x: Node,
    *parameters: Node,
    epsilon: float,
    momentum: float,
    spatial: int = 1,
    training_mode: int = 0,
) -> list[Node]:
    """Before version 14, asking for the statistics is what selects training."""
    x = widened(ir.reshape(x, (*x.shape, 1)) if (is_flat := x.ndim == 1) else x)
    axes = (0, *spatial_axes(x)) if spatial else (0,)
    shape = tuple(size for axis, size in enumerate(x.shape) if axis not in axes)
    scale, bias, mean, variance = (ops.reshape.build(widened(values), shape=shape) for values in parameters)

    def placed(values: Node) -> Node:
        return stretch("normalise", "a parameter", ops.expand_dims.build(ir.cast(values, x.dtype), axis=axes), x.shape)

    statistics = []
    if training_mode or (call.version < 14 and call.output_count > 1):
        spread = Spread(x, axes, option(epsilon, x))
        rows = spread.moments()
        current = [ir.reshape(v / rows.scale, shape) for v in (rows.mean, rows.squares / rows.length / rows.scale)]
        for old, new in zip((mean, variance), current, strict=True):
            statistics.append(ops.add.build(ops.multiply.build(old, momentum), ops.multiply.build(new, 1 - momentum)))
        statistics += current
        result = ir.fma(spread.standardised(), placed(scale), placed(bias))
    else:
        factor = ops.divide.build(scale, ir.sqrt(ops.add.build(variance, epsilon)))
        result = ir.fma(x - placed(mean), placed(factor), placed(bias))
    return [ir.reshape(result, x.shape[:1]) if is_flat else result, *statistics]


@lowers("MeanVarianceNormalization")
def mean_variance_normalisation(call: Call, x: Node, *, axes: Sequence[int], epsilon: float = 1e-9) -> Node:
    x, chosen = widened(x), checked_axes("normalise", axes or None, x.shape)
    eps = option(epsilon, x)
    rows = Spread(x, chosen, eps * eps).moments()
    return rows.deviations(x) / over_rows(ir.sqrt(rows.squares / rows.length) + eps * rows.scale, x)


def _affine(x: Node, scale: Node, bias: Node) -> Node:
    """With a scale and a bias for each position along axis 1."""
    roles = {"scale": scale, "bias": bias}
    return ir.fma(x, *(along_axis("normalise", role, ir.cast(v, x.dtype), x.shape, 1) for role, v in roles.items()))
