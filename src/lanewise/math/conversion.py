"""`cast` between any two dtypes, for every value.

A float that does not fit an integer type saturates, to int32 first where the type is narrower, and NaN gives 0.
Every conversion to a 16-bit float rounds once, to nearest even.
"""

import numpy as np

from lanewise import ir
from lanewise.ir import DType, Node, dtypes
from lanewise.ir.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, UINT16, UINT32


def expand_cast(x: Node, dtype: DType) -> Node:
    if dtypes.is_half(x.dtype):
        widen = widen_float16 if x.dtype == FLOAT16 else widen_bfloat16
        return ir.cast(widen(ir.bitcast(x, UINT16)), dtype)
    if dtypes.is_half(dtype):
        narrow = narrow_to_float16 if dtype == FLOAT16 else narrow_to_bfloat16
        if dtype == BFLOAT16 and x.dtype.kind in "iu" and x.dtype.itemsize >= 4:  # float32 would round it first
            x = _to_odd_float64(x)
        return ir.bitcast(narrow(_to_odd_float32(x) if x.dtype == FLOAT64 else ir.cast(x, FLOAT32)), dtype)
    if dtype == BOOL:
        return ir.not_equal(x, 0)
    if dtypes.is_float(x.dtype) and not dtypes.is_float(dtype):
        return saturate(x, dtype=dtype)
    return ir.convert(x, dtype)


@ir.Function
def saturate(x: Node, *, dtype: DType) -> Node:
    wide = dtype if dtype.itemsize >= 4 else INT32
    limits = np.iinfo(wide)
    if (x.dtype, wide) == (FLOAT32, INT32):
        result = truncate_or_least(x)
    else:
        result = ir.convert(ir.where(x > float(limits.min), x, float(limits.min)), wide)
    if dtype == wide and dtype.kind == "i":  # otherwise the least integer, which NaN has become, ends as 0
        result = ir.where(ir.isnan(x), 0, result)
    return ir.convert(ir.where(x >= float(limits.max + 1), limits.max, result), dtype)


@ir.Function
def truncate_or_least(x: Node) -> Node:
    """From float32 to int32 as x86 does it: what does not fit gives the least integer."""
    return ir.convert(ir.where(abs(x) < 2.0**31, x, -(2.0**31)), INT32)


def _to_odd_float64(x: Node) -> Node:
    """An integer as a float64, rounded to odd: a long one has its last 11 bits gathered into the one above them."""
    if x.dtype.itemsize < 8:
        return ir.convert(x, FLOAT64)
    low, nearest = x & 0x7FF, ir.convert(x, FLOAT64)
    return ir.where(abs(nearest) < 2.0**53, nearest, ir.convert(x - low | (low + 0x7FF) & 0x800, FLOAT64))


def _to_odd_float32(x: Node) -> Node:
    """A float64 as a float32, rounded to odd, after which rounding to 16 bits is as good as rounding once."""
    nearest = ir.convert(x, FLOAT32)
    back = ir.convert(nearest, FLOAT64)
    toward_zero = ir.bitcast(nearest, UINT32) - ir.convert(abs(back) > abs(x), UINT32)
    return ir.bitcast(toward_zero | ir.convert(ir.not_equal(back, x), UINT32), FLOAT32)


@ir.Function
def widen_bfloat16(bits: Node) -> Node:
    return ir.bitcast(ir.convert(bits, UINT32) << 16, FLOAT32)


@ir.Function
def narrow_to_bfloat16(x: Node) -> Node:
    bits = ir.bitcast(x, UINT32)
    rounded = bits + 0x7FFF + (bits >> 16 & 1)
    return ir.convert(ir.where(ir.isnan(x), bits | 0x400000, rounded) >> 16, UINT16)


_REBIAS = (127 - 15) << 23
_LEAST_NORMAL = 2.0**-14


@ir.Function
def widen_float16(bits: Node) -> Node:
    wide = ir.convert(bits, INT32)
    fields = (wide & 0x7FFF) << 13
    normal = ir.where(fields >= 0x1F << 23, fields | 0xFF << 23, fields + _REBIAS)
    subnormal = ir.bitcast(ir.convert(wide & 0x3FF, FLOAT32) * 2.0**-24, INT32)
    return ir.bitcast(ir.where(fields < 1 << 23, subnormal, normal) | (wide & 0x8000) << 16, FLOAT32)


@ir.Function
def narrow_to_float16(x: Node) -> Node:
    size = abs(x)
    bits = ir.bitcast(size, INT32)
    normal = ir.minimum((bits - _REBIAS + 0xFFF + (bits >> 13 & 1)) >> 13, 0x7C00)
    # The last place of 0.5 is float16's least subnormal, so the addition does the rounding.
    subnormal = ir.bitcast(size + 0.5, INT32) & 0x7FF
    magnitude = ir.where(ir.isnan(x), 0x7E00, ir.where(size < _LEAST_NORMAL, subnormal, normal))
    return ir.convert(magnitude | ir.bitcast(x, INT32) >> 16 & 0x8000, UINT16)
