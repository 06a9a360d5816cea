"""Tells which pages of an array were stored to, even with the bytes that they already held."""

import mmap
import tempfile

import numpy as np

PAGE = mmap.PAGESIZE


class Watched:
    """A copy of `x`, with its strides, `offset` bytes into a private mapping of a file.

    The first store to a page of such a mapping parts it from the file.
    """

    def __init__(self, x, offset=0):
        low, high = np.lib.array_utils.byte_bounds(x)
        content = np.zeros(-(-(offset + high - low) // PAGE) * PAGE, np.uint8)
        layout = {"offset": offset + x.ctypes.data - low, "strides": x.strides}
        np.ndarray(x.shape, x.dtype, content, **layout)[...] = x
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._file.write(content)
        self._bytes = np.frombuffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
        self.array = np.ndarray(x.shape, x.dtype, self._bytes, **layout)

    def finish(self):
        """The array's values, and the numbers of the pages that were stored to."""
        values, firsts = self.array.copy(), self._bytes[::PAGE].copy()
        with self._file:
            self._file.seek(0)
            self._file.write(~self._bytes)
        return values, set(np.flatnonzero(self._bytes[::PAGE] == firsts).tolist())
