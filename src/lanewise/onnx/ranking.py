"""Sorting for TopK and NonMaxSuppression. Kernels make integer keys, and NumPy sorts as few of them as it can."""

import numpy as np

from lanewise import ir
from lanewise.ir import Array, Node, dtypes
from lanewise.ir.dtypes import INT32, INT64, UINT32, UINT64
from lanewise.ops.promotion import widened

_LEAST_SIFTED = 4096
"""Fewer keys are sorted whole."""


def keys(x: Node, is_descending: bool) -> Node:
    """int32 or int64 that ascend in the wanted order. NaN is the greatest value, and the two zeros are equal."""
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
    """The positions of the least keys along the last axis, in order. Of equal ones, the first comes first."""
    if not out.size:
        return
    keys, out = keys.reshape(-1, keys.shape[-1]), out.reshape(-1, out.shape[-1])
    count = out.shape[1]
    if count == 1:
        keys.argmin(1, out=out, keepdims=True)
    elif keys.size >= _LEAST_SIFTED and 8 * count <= keys.shape[1]:
        _sifted(keys, out)
    else:
        _sorted(keys, out)


def _sorted(keys: Array, out: Array) -> None:
    """A key and its position fit one integer, and NumPy sorts integers far faster than it finds their order."""
    if keys.dtype == INT64 or keys.shape[1] >> 32:
        out[...] = keys.argsort(1, kind="stable")[:, : out.shape[1]]
        return
    packed = np.left_shift(keys, 32, out=out if out.shape == keys.shape else None, dtype=INT64)
    packed |= np.arange(keys.shape[1])
    packed.sort(1)
    np.bitwise_and(packed[:, : out.shape[1]], 0xFFFFFFFF, out=out)


def _sifted(keys: Array, out: Array) -> None:
    """Of the minima of some groups, the `count`th least is a bound that `count` keys meet, and few others do."""
    (rows, length), count = keys.shape, out.shape[1]
    groups = min(max(4 * count, 1024), length // 2)
    minima = keys[:, : length - length % groups].reshape(rows, -1, groups).min(1)
    minima.partition(count - 1, 1)
    flat = np.flatnonzero(keys <= minima[:, count - 1, None])
    firsts = np.arange(0, keys.size + 1, length)
    edges = flat.searchsorted(firsts)[:, None]
    places = edges[:-1] + np.arange((edges[1:] - edges[:-1]).max())
    _sorted(np.where(places < edges[1:], keys.take(flat.take(places, mode="clip")), np.iinfo(keys.dtype).max), out)
    np.subtract(flat.take(out + edges[:-1]), firsts[:-1, None], out=out)
