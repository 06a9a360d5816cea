"""Arrays that begin or end at a page that may not be touched, so that a stray access crashes."""

import ctypes
import mmap
import sys

import numpy as np

PAGE_NOACCESS = 1


def _forbid(address, size):
    where = ctypes.c_void_p(address), ctypes.c_size_t(size)
    if sys.platform == "win32":
        assert ctypes.windll.kernel32.VirtualProtect(*where, PAGE_NOACCESS, ctypes.byref(ctypes.c_ulong()))
    else:
        assert ctypes.pythonapi.mprotect(*where, 0) == 0


def guarded(x, at_end=True):
    """A copy of `x` with the same strides, and the bytes that it spans."""
    low, high = np.lib.array_utils.byte_bounds(x)
    span, page = (high - low) * bool(x.size), mmap.PAGESIZE
    room = -(-span // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for offset in (0, page + room):
        _forbid(memory.ctypes.data + offset, page)
    start = page + (room - span) * at_end
    copy = np.ndarray(x.shape, x.dtype, memory, start + (x.ctypes.data - low) * bool(x.size), x.strides)
    copy[...] = x
    return copy, memory[start : start + span]
