"""Arrays that begin or end at a page that may not be touched, so that a stray access crashes."""

import ctypes
import mmap

import numpy as np

_mprotect = ctypes.CDLL(None, use_errno=True).mprotect
_mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def guarded(x, at_end=True):
    """A copy of `x` with the same strides, and the bytes that it spans."""
    low, high = np.lib.array_utils.byte_bounds(x)
    span, page = (high - low) * bool(x.size), mmap.PAGESIZE
    room = -(-span // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for offset in (0, page + room):
        assert _mprotect(memory.ctypes.data + offset, page, 0) == 0
    start = page + (room - span) * at_end
    copy = np.ndarray(x.shape, x.dtype, memory, start + (x.ctypes.data - low) * bool(x.size), x.strides)
    copy[...] = x
    return copy, memory[start : start + span]
