"""As much of CuPy as Lanewise and its tests use, over the fake driver's memory."""

import contextlib
import ctypes
import weakref
from types import SimpleNamespace

import numpy as np

from lanewise.interop import dlpack
from lanewise.ir import dtypes

_DEVICE_OFFSET, _TYPE_CODE_OFFSET, _STRIDES_OFFSET = 8, 20, 32
"""In a `DLTensor`."""


class Pointer:
    def __init__(self, allocation, ptr):
        self.allocation, self.ptr = allocation, ptr

    def __add__(self, distance):
        return Pointer(self.allocation, self.ptr + distance)


class Allocation:
    """Like a pool's block, it is free for other work on its stream as soon as the last array in it has gone."""

    def __init__(self, cupy, size):
        driver, stream = cupy.driver, cupy.stream
        self.start, self.size, self.ordinal = driver.memory.allocate(size), size, cupy.ordinal
        weakref.finalize(self, driver.queue, stream, lambda start=self.start: driver.memory.free(start)).atexit = False


class ndarray:
    def __init__(self, shape, dtype, memptr, strides):
        self.shape, self.dtype, self.data, self.strides = tuple(shape), np.dtype(dtype), memptr, tuple(strides)
        self.device = SimpleNamespace(id=memptr.allocation.ordinal)

    def _geometry(self):
        """A NumPy array at the same address, which must not be read."""
        interface = {"version": 3, "data": (self.data.ptr, False), "shape": self.shape, "strides": self.strides}
        typestr = "<u2" if self.dtype == dtypes.BFLOAT16 else self.dtype.str
        return np.asarray(SimpleNamespace(__array_interface__={**interface, "typestr": typestr}))

    def _like(self, view):
        return ndarray(view.shape, self.dtype, self.data + (view.ctypes.data - self.data.ptr), view.strides)

    def __getitem__(self, index):
        return self._like(self._geometry()[*np.index_exp[index], ...])

    @property
    def T(self):
        return self._like(self._geometry().T)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("implicit conversion to a NumPy array is not allowed")

    def __dlpack__(self, stream):
        assert stream == -1
        capsule = self._geometry().__dlpack__()
        tensor = dlpack._capsule_pointer(capsule, b"dltensor")
        (ctypes.c_int32 * 2).from_address(tensor + _DEVICE_OFFSET)[:] = dlpack.CUDA, self.device.id
        if self.dtype == dtypes.BFLOAT16:
            ctypes.c_uint8.from_address(tensor + _TYPE_CODE_OFFSET).value = 4
        if strides := ctypes.c_void_p.from_address(tensor + _STRIDES_OFFSET).value:  # CuPy's division is unsigned
            unsigned = [stride % 2**64 // self.dtype.itemsize for stride in self.strides]
            (ctypes.c_uint64 * len(unsigned)).from_address(strides)[:] = unsigned
        return capsule


class FakeCuPy:
    ndarray = ndarray

    def __init__(self, driver):
        self.driver, self.ordinal, self.stream = driver, 0, 0
        self.cuda = SimpleNamespace(
            Device=lambda ordinal: self.using("ordinal", ordinal),
            get_current_stream=lambda: SimpleNamespace(ptr=self.stream),
        )

    @contextlib.contextmanager
    def using(self, setting, value):
        before = getattr(self, setting)
        setattr(self, setting, value)
        try:
            yield
        finally:
            setattr(self, setting, before)

    def empty(self, shape, dtype):
        like = np.empty(shape, dtype)
        allocation = Allocation(self, like.nbytes)
        return ndarray(like.shape, dtype, Pointer(allocation, allocation.start), like.strides)

    def asarray(self, x):
        """Unlike CuPy's, it keeps any strides."""
        low, high = np.lib.array_utils.byte_bounds(x)
        allocation, staged = Allocation(self, high - low), x.copy()
        array = ndarray(
            x.shape, x.dtype, Pointer(allocation, allocation.start + (x.ctypes.data - low) * bool(x.size)), x.strides
        )
        self.driver.queue(self.stream, lambda: np.copyto(self._on_host(array), staged))
        return array

    def asnumpy(self, array):
        """Unlike CuPy's, it shares the array's memory."""
        self.driver.wait(self.stream)
        return self._on_host(array)

    def _on_host(self, array):
        if 0 in array.shape:
            return np.empty(array.shape, array.dtype)
        allocation = array.data.allocation
        memory = self.driver.memory.view(allocation.start, allocation.size)
        return np.ndarray(array.shape, array.dtype, memory, array.data.ptr - allocation.start, array.strides)
