"""Reads where an array lies from its DLPack capsule. NumPy's own reader takes neither a GPU's memory nor bfloat16."""

import ctypes
import struct
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from lanewise.array.layout import Layout, dense
from lanewise.ir import Array, dtypes

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13

_TENSOR = struct.Struct("PiiiBBHPPQ")
"""A `DLTensor`: data, device type and number, rank, type code, bits and lanes, shape, strides, byte offset."""
_CODES = {"i": 0, "u": 1, "f": 2, "V": 4, "c": 5, "b": 6}
_DTYPES = {(_CODES[dtype.kind], dtypes.bits(dtype), 1): dtype for dtype in dtypes.ALL}
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Location(NamedTuple):
    """Where an array's elements lie. It holds for as long as the array keeps its memory."""

    device_type: int
    address: int
    layout: Layout


def locate(array: Any, stream: int | None = None) -> Location:
    capsule = array.__dlpack__(stream=stream)  # it is never marked as used, so its own destructor releases it
    fields = _TENSOR.unpack(ctypes.string_at(_capsule_pointer(capsule, b"dltensor"), _TENSOR.size))
    data, device_type, _, rank, code, bits, lanes, shape_pointer, strides_pointer, offset = fields
    if (dtype := _DTYPES.get((code, bits, lanes))) is None:
        raise TypeError(f"Lanewise has no kernels for {array.dtype}")
    shape = _integers(shape_pointer, rank)
    if not strides_pointer:
        return Location(device_type, data + offset, dense(shape, dtype))
    # CuPy divides a negative stride by the item size as unsigned numbers. A product that wraps undoes that.
    strides = tuple([ctypes.c_int64(stride * dtype.itemsize).value for stride in _integers(strides_pointer, rank)])
    return Location(device_type, data + offset, Layout(0, shape, strides, dtype))


def view(array: Any) -> Array:
    """NumPy's view of an array in main memory. One of bfloat16 is read-only: its capsule does not allow writes."""
    if "bfloat16" not in str(getattr(array, "dtype", "")):
        return np.from_dlpack(array)
    _, address, layout = locate(array)
    interface = {"data": (address, True), "shape": layout.shape, "strides": layout.strides, "typestr": "|V2"}
    return np.asarray(SimpleNamespace(__array_interface__=interface | {"version": 3}, owner=array)).view(layout.dtype)


def can_be_shared(array: Array, with_gaps: bool) -> bool:
    """Whether another library can use the array's memory as it is.

    PyTorch has no read-only tensors and no negative strides, but takes arrays `with_gaps`. Others may have no strides.
    """
    is_forward = all(stride >= 0 and not stride % array.itemsize for stride in array.strides)
    is_regular = is_forward if with_gaps else array.flags.c_contiguous
    return is_regular and array.flags.writeable and array.flags.aligned and array.dtype.isnative


def _integers(pointer: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"{count}q", ctypes.string_at(pointer, 8 * count))
