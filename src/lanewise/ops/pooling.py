"""Pooling"""

from lanewise.ir import Node
from lanewise.ops import reductions
from lanewise.ops.promotion import as_node
from lanewise.ops.record import Kind, Operator, Out, Tensor, operator


def _pool(name: str, fold: Operator[...], x: Tensor, spatial_dims: int, channels_last: bool, keepdims: bool) -> Node:
    x = as_node(name, x)
    if not 0 < spatial_dims < x.ndim:
        raise ValueError(f"{name}: x {x.shape} cannot have {spatial_dims} spatial axes and an axis of channels")
    end = x.ndim - 1 if channels_last else x.ndim
    return fold.build(x, axis=tuple(range(end - spatial_dims, end)), keepdims=keepdims)


@operator(Kind.REDUCTION)
def global_average_pool(
    x: Tensor, spatial_dims: int = 2, channels_last: bool = True, keepdims: bool = False, *, out: Out = None
) -> Node:
    """The `mean` over the spatial axes: those before the last (NHWC), or with `channels_last=False` the last (NCHW)."""
    return _pool("global_average_pool", reductions.mean, x, spatial_dims, channels_last, keepdims)


@operator(Kind.REDUCTION)
def global_sum_pool(
    x: Tensor, spatial_dims: int = 2, channels_last: bool = True, keepdims: bool = False, *, out: Out = None
) -> Node:
    """The `sum` over the spatial axes, which are as in `global_average_pool`."""
    return _pool("global_sum_pool", reductions.sum, x, spatial_dims, channels_last, keepdims)


@operator(Kind.REDUCTION)
def global_max_pool(
    x: Tensor, spatial_dims: int = 2, channels_last: bool = True, keepdims: bool = False, *, out: Out = None
) -> Node:
    """The `max` over the spatial axes, which are as in `global_average_pool`."""
    return _pool("global_max_pool", reductions.max, x, spatial_dims, channels_last, keepdims)
