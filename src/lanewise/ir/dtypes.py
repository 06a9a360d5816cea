"""The element types that kernels handle. They are NumPy's own dtype objects, in native byte order."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, Any]

BOOL: DType = np.dtype(np.bool_)
INT8: DType = np.dtype(np.int8)
INT16: DType = np.dtype(np.int16)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
UINT8: DType = np.dtype(np.uint8)
UINT16: DType = np.dtype(np.uint16)
UINT32: DType = np.dtype(np.uint32)
UINT64: DType = np.dtype(np.uint64)
FLOAT16: DType = np.dtype(np.float16)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
COMPLEX64: DType = np.dtype(np.complex64)
COMPLEX128: DType = np.dtype(np.complex128)

SIGNED = (INT8, INT16, INT32, INT64)
UNSIGNED = (UINT8, UINT16, UINT32, UINT64)
INTEGERS = SIGNED + UNSIGNED
HALVES = (FLOAT16, BFLOAT16)
FLOATS = (*HALVES, FLOAT32, FLOAT64)
REAL = (BOOL, *INTEGERS, *FLOATS)
COMPLEX = (COMPLEX64, COMPLEX128)
ALL = REAL + COMPLEX

_FLOATS, _HALVES = frozenset(FLOATS), frozenset(HALVES)


def is_float(dtype: DType) -> bool:
    """Whether the type is a real float. Unlike `dtype.kind == "f"`, this counts bfloat16."""
    return dtype in _FLOATS


def is_inexact(dtype: DType) -> bool:
    """Whether the type is a real or complex float, whose values have derivatives."""
    return dtype in _FLOATS or dtype.kind == "c"


def is_half(dtype: DType) -> bool:
    return dtype in _HALVES


def is_complex(dtype: DType) -> bool:
    return dtype.kind == "c"


def part_of(dtype: DType) -> DType:
    """The type of a number's real part."""
    return FLOAT32 if dtype == COMPLEX64 else FLOAT64 if dtype == COMPLEX128 else dtype


def signed_like(dtype: DType) -> DType:
    """The signed integer type of the same width."""
    return SIGNED[dtype.itemsize.bit_length() - 1]


def unsigned_like(dtype: DType) -> DType:
    """The unsigned integer type of the same width."""
    return UNSIGNED[dtype.itemsize.bit_length() - 1]


def bits(dtype: DType) -> int:
    return 8 * dtype.itemsize
