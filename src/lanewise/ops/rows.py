"""Pieces that reductions and normalisations share. A row is the elements that one result is reduced from."""

from collections.abc import Sequence

from lanewise import ir
from lanewise.ir import DType, Node, Size, dtypes, sizes


def extent(x: Node, axes: Sequence[int]) -> Size:
    return sizes.product(x.shape[axis] for axis in axes)


def count(x: Node, axes: Sequence[int], dtype: DType) -> Node:
    return ir.cast(ir.size_value(extent(x, axes)), dtype)


def over_rows(reduced: Node, x: Node) -> Node:
    """A value for each row, with the reduced axes kept, as a value for each element of `x`."""
    return ir.broadcast_to(reduced, x.shape)


def row_mean(x: Node, axes: Sequence[int]) -> Node:
    return ir.reduce("add", x, axes, keepdims=True) / count(x, axes, x.dtype)


def squared_modulus(x: Node) -> Node:
    return ir.real(x) * ir.real(x) + ir.imag(x) * ir.imag(x) if dtypes.is_complex(x.dtype) else x * x


def deviations(x: Node, axes: Sequence[int]) -> Node:
    return x - over_rows(row_mean(x, axes), x)
