"""The reductions of complex numbers that cannot be taken a part at a time, built from those that can."""

from collections.abc import Sequence

from lanewise import ir
from lanewise.ir import Node, dtypes, sizes
from lanewise.ir.tensors import fold_identity
from lanewise.ops.rows import extent, over_rows

_MOST_HALVINGS = 48
"""Enough for any array. So many are built where nothing is known of the length."""


def product(z: Node, axes: Sequence[int], keepdims: bool) -> Node:
    """The product of each row. Its first half is multiplied by its second, until one element is left."""
    kept, length = [k for k in range(z.ndim) if k not in axes], extent(z, axes)
    shape = tuple(1 if k in axes else size for k, size in enumerate(z.shape) if keepdims or k in kept)
    rows, last = ir.reshape(ir.permute(z, [*kept, *axes]), (*(z.shape[k] for k in kept), length)), len(kept)
    if not sizes.provably_le(1, length):
        one = ir.broadcast_to(ir.constant(1, z.dtype), (*rows.shape[:-1], 1 - sizes.minimum(length, 1)))
        rows, length = ir.concatenate([rows, one], last), length + one.shape[-1]
    for _ in range(_MOST_HALVINGS):
        if sizes.provably_le(length, 1):
            break
        half = sizes.ceil_div(length, 2)
        first, second = ir.slice_axis(rows, last, 0, half), ir.slice_axis(rows, last, length - 1, half, -1)
        has_partner = ir.coordinate(first.shape, last) < ir.size_value(length - half)
        rows, length = ir.where(has_partner, first * second, first), half
    return ir.reshape(ir.slice_axis(rows, last, 0, 1), shape)


def is_extreme(fold: str, z: Node, axes: Sequence[int]) -> Node:
    """Whether an element is its row's extreme, by real parts and then by imaginary ones. Any NaN wins."""

    def is_best(x: Node) -> Node:
        return ir.equal(x, over_rows(ir.reduce(fold, x, axes, keepdims=True), x))

    leads = is_best(ir.real(z))
    wins = leads & is_best(ir.where(leads, ir.imag(z), fold_identity(fold, dtypes.part_of(z.dtype))))
    return ir.where(over_rows(ir.reduce("or", ir.isnan(z), axes, keepdims=True), z), ir.isnan(z), wins)


def picked(z: Node, is_chosen: Node, axes: Sequence[int], keepdims: bool) -> Node:
    """The one chosen element of each row, bit for bit."""
    part = dtypes.part_of(z.dtype)
    halves = (ir.where(is_chosen, ir.bitcast(take(z), dtypes.unsigned_like(part)), 0) for take in (ir.real, ir.imag))
    return ir.make_complex(*(ir.bitcast(ir.reduce("or", half, axes, keepdims), part) for half in halves))
