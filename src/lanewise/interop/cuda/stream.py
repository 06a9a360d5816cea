"""The caller's current stream. All work is queued there, in memory that the caller's library allocates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lanewise import ir, runtime
from lanewise.array.layout import Layout, dense, extent, layout_of, window
from lanewise.interop import dlpack
from lanewise.interop.cuda.libraries import Library
from lanewise.ir import Array, DType, Program
from lanewise.ir.dtypes import UINT8
from lanewise.runtime import cuda

_NO_WAITING = -1
"""Tells DLPack not to synchronise. We use the library's own stream, so there is no need."""


class GpuArray(NamedTuple):
    """A library's array, and where its elements lie."""

    owner: object
    """The library's array."""
    address: int
    layout: Layout

    @property
    def bounds(self) -> tuple[int, int]:
        """The address of the first byte, and of the one after the last."""
        before, after = extent(self.layout)
        return self.address - before, self.address + after * bool(self.layout.size)


class Stream:
    """A library's current stream. It may be used only while its GPU is that library's current device."""

    def __init__(self, library: Library, ordinal: int) -> None:
        self.library, self.ordinal, self.handle = library, ordinal, library.stream()

    def check_not_capturing(self) -> None:
        with self.device as device:
            # A graph would go on using our kernels, constants and uploads, and we could not tell for how long.
            if device.is_capturing(self.handle):
                raise RuntimeError("Lanewise cannot be captured in a CUDA graph; make this call outside the capture")

    @property
    def device(self) -> cuda.Device:
        return cuda.device(self.ordinal)

    def take(self, array: object) -> GpuArray:
        device_type, address, layout = dlpack.locate(self.library.exportable(array), _NO_WAITING)
        if device_type not in (dlpack.CUDA, dlpack.CUDA_MANAGED):
            raise TypeError("the only GPUs that Lanewise runs on are NVIDIA's")
        return GpuArray(array, address, layout)

    def empty(self, shape: tuple[int, ...], dtype: DType) -> GpuArray:
        array = self.library.empty(shape, dtype)
        return GpuArray(array, self.library.address(array), dense(shape, dtype))

    def run(self, plan: cuda.DevicePlan, addresses: Sequence[int], parameters: bytes) -> list[GpuArray]:
        """Queues a plan, and gives its outputs.

        The workspace is released at once, since whatever reuses it is queued behind our kernels.
        """
        outputs = [self.empty(shape, dtype) for dtype, shape in plan.outputs]
        workspace = self.empty((plan.workspace,), UINT8) if plan.workspace else None
        start = 0 if workspace is None else workspace.address
        plan.run([*addresses, *[output.address for output in outputs]], parameters, start, self.handle)
        del workspace
        return outputs

    def plan(self, program: Program, precision: ir.Precision = "accurate") -> cuda.DevicePlan:
        return cuda.bind(runtime.prepare(program, precision, self.device.target), self.device)

    def copy(self, address: int, layout: Layout) -> GpuArray:
        """A copy in C order of the array at that address."""
        source = ir.placeholder(layout.dtype, layout.shape, layout.strides)
        return self.run(self.plan(Program((source,), (source,))), [address], b"")[0]

    def upload(self, array: Array) -> GpuArray:
        """A copy on the GPU of a NumPy array, with the same strides."""
        before, after = extent(layout := layout_of(array))
        memory = self.empty((before + after,), UINT8)
        if array.size:
            with self.device as device:
                device.upload(memory.address, window(array, memory.layout._replace(offset=-before)), self.handle)
        return GpuArray(memory.owner, memory.address + before, layout)

    def read(self, address: int, dtype: DType) -> Array:
        """Downloads one element, once all the work that is queued has been done."""
        with self.device as device:
            device.download(value := np.empty((), dtype), address, self.handle)
        return value

    def view(self, array: object, layout: Layout) -> object:
        """The library's array for a part of `array`. It is a copy if the library has no such view."""
        if not layout.size:
            return self.empty(layout.shape, layout.dtype).owner
        if not layout.dtype.isnative:
            raise TypeError(f"a GPU's arrays have no {layout.dtype}, whose bytes are swapped")
        if min(layout.strides, default=0) < 0 and not self.library.has_negative_strides:
            return self.copy(self.library.address(array) + layout.offset, layout).owner
        return self.library.view(array, layout)
