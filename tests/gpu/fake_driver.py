"""A CUDA driver whose GPUs are the simulator. It has NVIDIA's own types, and checks how it is called.

Work waits in its stream until something waits for that stream, so a launch on the wrong one gives wrong results.
"""

import collections
import ctypes
import functools

import numpy as np
from cuda.bindings import driver as real

from lanewise.passes.expand import expand
from lanewise.runtime.cuda import driver, plan
from lanewise.targets.cuda.lower import lower
from lanewise.targets.cuda.simt import THREADS
from tests.gpu.simulated_memory import SimulatedMemory
from tests.gpu.simulator import simulate

LEGACY_STREAM = 1


def entry(function):
    """A call of the driver's, which gives a status and then its result."""

    @functools.wraps(function)
    def call(self, *args):
        self.calls.append((function.__name__, args))
        if function.__name__ in self.failures:
            return self.failures.pop(function.__name__), None
        result = function(self, *args)
        return (real.CUresult.CUDA_SUCCESS,) if result is None else (real.CUresult.CUDA_SUCCESS, result)

    return call


def host_bytes(address, size):
    return np.frombuffer((ctypes.c_char * size).from_address(address), np.uint8)


class FakeDriver:
    CUdevice_attribute = real.CUdevice_attribute

    def __init__(self, monkeypatch):
        self.memory = SimulatedMemory(np.empty(1 << 30, np.uint8), start=7 << 40)  # beyond 32 bits
        self.run = simulate
        self.capability, self.multiprocessors = (9, 0), 1
        self.calls, self.failures = [], {}
        self.contexts, self.modules = [], []
        self.streams = collections.defaultdict(list)
        self.capturing = set()
        """The streams whose work goes into a CUDA graph."""
        self._programs = {}
        compile_ptx = plan.ptx

        def remember(kernel, target):
            text = compile_ptx(kernel, target)
            self._programs[text + b"\0"] = lower(expand(kernel, target))
            return text

        monkeypatch.setattr(plan, "ptx", remember)
        monkeypatch.setattr(driver, "bindings", lambda: self)

    def made(self, name):
        """The arguments of each call of this name."""
        return [args for called, args in self.calls if called == name]

    def queue(self, stream, work):
        self.streams[stream or LEGACY_STREAM].append(work)

    def wait_for_all(self):
        for stream in list(self.streams):
            self.wait(stream)

    def wait(self, stream):
        for work in self.streams.pop(stream or LEGACY_STREAM, ()):
            work()

    @entry
    def cuInit(self, flags):
        assert flags == 0

    @entry
    def cuDeviceGet(self, ordinal):
        assert self.made("cuInit")
        return real.CUdevice(ordinal)

    @entry
    def cuDeviceGetAttribute(self, attribute, device):
        return {
            "COMPUTE_CAPABILITY_MAJOR": self.capability[0],
            "COMPUTE_CAPABILITY_MINOR": self.capability[1],
            "MULTIPROCESSOR_COUNT": self.multiprocessors,
        }[attribute.name.removeprefix("CU_DEVICE_ATTRIBUTE_")]

    @entry
    def cuDevicePrimaryCtxRetain(self, device):
        return real.CUcontext(100 + int(device))

    @entry
    def cuCtxPushCurrent(self, context):
        self.contexts.append(int(context))

    @entry
    def cuCtxPopCurrent(self):
        return real.CUcontext(self.contexts.pop())

    @entry
    def cuStreamIsCapturing(self, stream):
        assert self.contexts and stream > 0
        return real.CUstreamCaptureStatus(int(stream in self.capturing))

    @entry
    def cuCtxSynchronize(self):
        self.wait_for_all()

    @entry
    def cuStreamSynchronize(self, stream):
        self.wait(stream)

    @entry
    def cuModuleLoadData(self, image):
        self.modules.append((self.contexts[-1], image))
        return real.CUmodule(len(self.modules))

    @entry
    def cuModuleGetFunction(self, module, name):
        assert b".entry " + name + b"(" in self.modules[int(module) - 1][1]
        return real.CUfunction(int(module))

    @entry
    def cuModuleUnload(self, module):
        assert self.calls[-2][0] == "cuCtxSynchronize", "its kernel may be waiting"
        self.modules[int(module) - 1] = None

    @entry
    def cuLaunchKernel(self, function, blocks, *rest):
        *shape, shared_bytes, stream, pointers, extra = rest
        context, text = self.modules[int(function) - 1]
        assert (context, shape, extra) == (self.contexts[-1], [1, 1, THREADS, 1, 1], 0)
        assert blocks > 0 and stream > 0 and shared_bytes <= 48 << 10
        program = self._programs[text]
        assert len(pointers) >= program.argument_count == text.count(b".param .u64 kernel_param_")
        arguments = [ctypes.c_int64.from_address(pointer).value for pointer in pointers.tolist()]
        self.queue(stream, lambda: self.run(program, arguments, blocks, shared_bytes, self.memory))

    @entry
    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        assert self.contexts
        staged = host_bytes(source, size).copy()
        self.queue(stream, lambda: np.copyto(self.memory.view(target, size), staged))

    @entry
    def cuMemcpyDtoHAsync(self, target, source, size, stream):
        """A copy to pageable memory is complete when the call returns, so the caller may free that memory."""
        assert self.contexts
        self.wait(stream)
        np.copyto(host_bytes(target, size), self.memory.view(source, size))
