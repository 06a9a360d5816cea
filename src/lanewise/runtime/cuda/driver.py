"""Checked calls of the CUDA driver. No other file uses `cuda-bindings`, which is imported at the first use."""

from __future__ import annotations

import collections
import functools
import importlib
import weakref
from typing import Any, Self

import numpy as np

from lanewise.ir import Array
from lanewise.targets.cuda import cuda
from lanewise.targets.cuda.simt import THREADS

_LEGACY_STREAM = 1
"""What libraries mean by stream 0. To the driver, 0 may also be a stream for each thread."""


class CudaError(RuntimeError):
    """The driver has refused a call."""


def bindings() -> Any:
    try:
        return importlib.import_module("cuda.bindings.driver")
    except ImportError as error:
        raise ImportError("arrays on a GPU need the `cuda` extra: pip install 'lanewise[cuda]'") from error


class Device:
    """A GPU's primary context, which PyTorch and CuPy use too. Its methods are for use within `with device:`."""

    def __init__(self, ordinal: int) -> None:
        self._driver = bindings()
        self.call("cuInit", 0)
        handle, attributes = self.call("cuDeviceGet", ordinal), self._driver.CUdevice_attribute
        major, minor, self.multiprocessors = (
            self.call("cuDeviceGetAttribute", getattr(attributes, f"CU_DEVICE_ATTRIBUTE_{name}"), handle)
            for name in ("COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR", "MULTIPROCESSOR_COUNT")
        )
        self.target = cuda(10 * major + minor)
        self._context = self.call("cuDevicePrimaryCtxRetain", handle)
        self.unused_modules: collections.deque[object] = collections.deque()

    def call(self, name: str, *args: object) -> Any:
        status, *results = getattr(self._driver, name)(*args)
        if status:
            kind = MemoryError if status.name == "CUDA_ERROR_OUT_OF_MEMORY" else CudaError
            hint = "; Lanewise needs a driver for CUDA 12.1 or later" * ("PTX_VERSION" in status.name)
            raise kind(f"{name} failed with {status.name}{hint}")
        return results[0] if results else None

    def __enter__(self) -> Self:
        self.call("cuCtxPushCurrent", self._context)
        return self

    def __exit__(self, *_: object) -> None:
        self.call("cuCtxPopCurrent")

    def is_capturing(self, stream: int) -> bool:
        """Whether work on the stream goes into a CUDA graph."""
        return bool(self.call("cuStreamIsCapturing", stream or _LEGACY_STREAM))

    def unload_unused(self) -> None:
        while self.unused_modules:
            try:
                module = self.unused_modules.popleft()
            except IndexError:  # another thread took the last
                return
            self.call("cuCtxSynchronize")  # a launch of it may still be waiting
            self.call("cuModuleUnload", module)

    def launch(self, function: Function, blocks: int, shared_bytes: int, stream: int, arguments: Array) -> None:
        """Queues a kernel. `arguments` are int64, and the driver has copied them when this returns."""
        start = arguments.ctypes.data
        pointers = np.arange(start, start + arguments.nbytes, arguments.itemsize, dtype=np.uint64)
        grid, block = (blocks, 1, 1), (THREADS, 1, 1)
        self.call("cuLaunchKernel", function.handle, *grid, *block, shared_bytes, stream or _LEGACY_STREAM, pointers, 0)

    def upload(self, address: int, source: Array, stream: int) -> None:
        """Queues a copy of a contiguous array to the GPU. The driver has staged its bytes when this returns."""
        self.call("cuMemcpyHtoDAsync", address, source.ctypes.data, source.nbytes, stream or _LEGACY_STREAM)

    def download(self, target: Array, address: int, stream: int) -> None:
        """Copies from the GPU into a contiguous array, and waits for the stream."""
        self.call("cuMemcpyDtoHAsync", target.ctypes.data, address, target.nbytes, stream or _LEGACY_STREAM)
        self.call("cuStreamSynchronize", stream or _LEGACY_STREAM)


class Function:
    """The entry `kernel` of a PTX module.

    Once nothing refers to this object, the next load unloads the module. The garbage collector must not: it may run
    while the program captures a CUDA graph, which a wait for the GPU would ruin.
    """

    def __init__(self, device: Device, ptx: bytes) -> None:
        with device:
            device.unload_unused()
            module = device.call("cuModuleLoadData", ptx + b"\0")
            weakref.finalize(self, device.unused_modules.append, module).atexit = False
            self.handle = device.call("cuModuleGetFunction", module, b"kernel")


@functools.cache
def device(ordinal: int) -> Device:
    return Device(ordinal)
