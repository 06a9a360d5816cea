"""Sorting for TopK and NonMaxSuppression. Kernels make integer keys, and NumPy sorts as few of them as it can."""

import math

import numpy as np

from lanewise import ir
from lanewise.ir import Array, Node, dtypes
from lanewise.ir.dtypes import INT32, INT64, UINT32, UINT64
from lanewise.ops.promotion import widened

_LEAST_SIFTED, _SHORT_ROW = 2048, 128
"""Fewer keys than the first, and shorter rows than the second, are sorted whole."""


def keys(x: Node, is_descending: bool) -> Node:
    """Keys of int32 or int64 that ascend in the wanted order.

    NaN is the greatest value, and the two zeros are equal.
    """
    x = widened(x)
    signed = INT64 if x.dtype.itemsize == 8 else INT32
    limits = np.iinfo(signed)
    if dtypes.is_float(x.dtype):
        magnitude = ir.bitcast(abs(x), signed)
        ascending = ir.where(ir.isnan(x), limits.max, ir.where(x < 0, -magnitude, magnitude))
    else:
        ascending = ir.bitcast(x, signed) ^ limits.min if x.dtype in (UINT32, UINT64) else ir.cast(x, signed)
    return ~ascending if is_descending else ascending


def least(keys: Array, out: Array) -> None:
    """Writes the positions of the least keys along the last axis to `out`, in order.

    Of equal keys, the first comes first.
    """
    if not out.size:
        return
    keys, out = keys.reshape(-1, keys.shape[-1]), out.reshape(-1, out.shape[-1])
    count = out.shape[1]
    if count == 1:
        keys.argmin(1, out=out, keepdims=True)
    elif keys.size >= _LEAST_SIFTED and 8 * count <= keys.shape[1] >= _SHORT_ROW:
        _sifted(keys, out)
    else:
        _sorted(keys, out)


def _sorted(keys: Array, out: Array) -> None:
    """`least`, by sorting whole rows.

    A key and its position fit one integer, and NumPy sorts integers far faster than it finds their order.
    """
    if keys.dtype == INT64 or keys.shape[1] >> 32:
        out[...] = keys.argsort(1, kind="stable")[:, : out.shape[1]]
        return
    packed = np.left_shift(keys, 32, out=out if out.shape == keys.shape else None, dtype=INT64)
    packed |= np.arange(keys.shape[1])
    packed.sort(1)
    np.bitwise_and(packed[:, : out.shape[1]], 0xFFFFFFFF, out=out)


def _sifted(keys: Array, out: Array) -> None:
    """`least`, by sorting only the keys below a bound.

    Of the minima of some groups, the `count`th least is a bound that `count` keys meet, and few others do.
    """
    (rows, length), count = keys.shape, out.shape[1]
    groups = max(3 * count, math.isqrt(8 * length))
    minima = np.minimum.reduce(keys[:, : length - length % groups].reshape(rows, -1, groups), 1)
    minima.partition(count - 1, 1)
    (flat,) = (keys <= minima[:, count - 1 : count]).ravel().nonzero()
    if 4 * len(flat) > keys.size:
        _sorted(keys, out)
    elif rows == 1:
        out[0] = flat[keys.take(flat).argsort(kind="stable")[:count]]
    else:
        row, positions = in_order(keys, flat)
        positions.take(row.searchsorted(np.arange(rows))[:, None] + np.arange(count), out=out, mode="clip")


def in_order(keys: Array, flat: Array) -> tuple[Array, Array]:
    """For ascending flat positions in a matrix, their rows and columns, sorted by row, by key, and then by column."""
    rows, length = keys.shape
    row, chosen, bits = flat // length, keys.take(flat), length.bit_length()
    column = flat - row * length
    if keys.dtype == INT64 or rows << bits >> 31:
        return row, column[np.lexsort((chosen, row))]
    packed = ((row << 32) + chosen) << bits | column
    packed.sort()
    return row, packed & (1 << bits) - 1
