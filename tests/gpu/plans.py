"""Runs a case on a GPU: a real one, or the fake driver's."""

import numpy as np

from lanewise import runtime
from lanewise.runtime import cuda


def run_on_gpu(case, gpu, precision="accurate", shift=0):
    """What `Case.run` gives on a CPU. Each array begins `shift` elements after the start of an allocation."""
    allocations = []

    def allocate(size):
        allocations.append(gpu.put(np.full(max(size, 1), 0xFF, np.uint8)))
        return gpu.address(allocations[-1])

    device, named = cuda.device(0), case.named or {}
    executable = runtime.prepare(case.program, precision, device.target)
    plan = cuda.DevicePlan(executable, device, named)
    outputs = [np.ones(shape, dtype) for dtype, shape in plan.outputs]
    copies = [_Copy(array, allocate, shift) for array in (*case.arrays, *outputs)]
    with device:
        for copy in copies:
            device.upload(copy.start, copy.bytes, 0)
        plan.run([copy.address for copy in copies], case.program.parameter_block(), allocate(plan.workspace), 0)
        for copy in copies:
            device.download(copy.bytes, copy.start, 0)
    arrays = [copy.array for copy in copies]
    return [*arrays[len(case.arrays) :], *arrays[: len(case.arrays)]]


class _Copy:
    def __init__(self, array, allocate, shift):
        low, high = np.lib.array_utils.byte_bounds(array)
        offset, self.bytes = array.ctypes.data - low if array.size else 0, np.zeros(max(high - low, 1), np.uint8)
        self.array = np.ndarray(array.shape, array.dtype, self.bytes, offset, array.strides)
        self.array[...] = array
        self.start = allocate(self.bytes.size + shift * array.itemsize) + shift * array.itemsize
        self.address = self.start + offset
