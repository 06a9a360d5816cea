"""A plan bound to one GPU: its sizes are numbers, and its kernels are loaded."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from lanewise import passes
from lanewise.ir import Array, sizes
from lanewise.ir.kernel import Kernel
from lanewise.ir.plan import HostCall, Launch
from lanewise.ir.stage import ADDRESSED
from lanewise.runtime import llvm, loader
from lanewise.runtime.cuda.driver import Device, Function
from lanewise.runtime.executable import RECENT_PROGRAMS, Executable
from lanewise.targets import Target
from lanewise.targets.cuda.frame import EXCHANGE_BYTES, LEADING_ARGUMENTS

MOST_ARGUMENTS = 32764 // 8
MOST_SHARED_BYTES = 48 << 10
"""What a block gets on any GPU without asking. Larger scratch lies in the workspace."""
BLOCKS_PER_MULTIPROCESSOR = 64
"""Many more than run at once, so that the last to finish are a small share."""
SPILLING_BLOCKS_PER_MULTIPROCESSOR = 4
"""For a kernel whose blocks each need scratch in the workspace."""


class DevicePlan:
    def __init__(self, executable: Executable, device: Device, named: Mapping[str, int] | None = None) -> None:
        named = named or {}
        for node in executable.program.inputs:  # a gather's steps are among its data, where no launch sees them
            strides = [stride for stride, size in zip(node.attr, node.shape, strict=True) if size != 1]
            _require_aligned([sizes.evaluate(stride, named) for stride in strides], node.dtype.itemsize)
        self.device = device
        self.outputs = [
            (dtype, tuple(sizes.evaluate(size, named) for size in shape)) for dtype, shape in executable.plan.outputs
        ]
        self._launches = [_Launch(step, device, named) for step in executable.plan.steps]
        self._spill = sizes.evaluate(executable.plan.workspace, named)
        self.workspace = self._spill + max((launch.spilled_bytes for launch in self._launches), default=0)
        """The bytes of the GPU's memory that a run needs beside its arrays."""

    def run(self, arrays: Sequence[int], parameters: bytes, workspace: int, stream: int) -> None:
        """Queues the launches, given the addresses of the inputs and then the outputs."""
        table = [*arrays, 0, workspace]
        arguments = [launch.arguments(table, parameters, workspace + self._spill) for launch in self._launches]
        with self.device:
            for launch, words in zip(self._launches, arguments, strict=True):
                if launch.blocks:
                    self.device.launch(launch.function, launch.blocks, launch.shared_bytes, stream, words)


@functools.lru_cache(maxsize=RECENT_PROGRAMS)
def bind(executable: Executable, device: Device) -> DevicePlan:
    return DevicePlan(executable, device)


class _Launch:
    """One loaded kernel, with its grid and its arguments, which `targets/cuda/frame.py` describes."""

    def __init__(self, step: Launch | HostCall, device: Device, named: Mapping[str, int]) -> None:
        if isinstance(step, HostCall):
            raise NotImplementedError(f"{step.function} runs in NumPy, which cannot reach a GPU's memory")
        numbers = [sizes.evaluate(number, named) for number in step.numbers]
        assert isinstance(step.kernel, Kernel), "a loop runs from the host"
        accesses = [node for nest in step.kernel.nests for node in nest.nodes if node.op in ADDRESSED]
        # The scratch that a CPU's folds carry from block to block is not needed here.
        uses_scratch = any(node.attr.stream.base == "scratch" for node in accesses)
        tasks, scratch = sizes.evaluate(step.tasks, named), sizes.evaluate(step.scratch, named) * uses_scratch
        self._words = np.array([tasks, 0, scratch, *numbers], np.int64)
        if self._words.size > MOST_ARGUMENTS:
            raise NotImplementedError(f"a kernel needs {self._words.size} arguments, and a GPU takes {MOST_ARGUMENTS}")
        self.function = _load(step.kernel, device)

        spills = EXCHANGE_BYTES + scratch > MOST_SHARED_BYTES
        share = SPILLING_BLOCKS_PER_MULTIPROCESSOR if spills else BLOCKS_PER_MULTIPROCESSOR
        self.blocks = min(tasks, share * device.multiprocessors)
        self.shared_bytes = EXCHANGE_BYTES + scratch * (not spills)
        self.spilled_bytes = self.blocks * scratch * spills

        self._parameters: dict[int, int] = {}
        alignments: dict[int, int] = {}
        for node in accesses:
            stream = node.attr.stream
            if node.attr.is_parameter:
                self._parameters[LEADING_ARGUMENTS + stream.offset] = numbers[stream.offset]
            elif isinstance(stream.base, int):
                slot, itemsize = LEADING_ARGUMENTS + stream.base, node.dtype.itemsize
                alignments[slot] = max(alignments.get(slot, 1), itemsize)
                slots = stream.offset, *stream.tile_steps, *stream.steps
                _require_aligned([numbers[k] for k in slots if k is not None], itemsize)
        self._pointers = [(slot, int(self._words[slot]), size) for slot, size in alignments.items()]

    def arguments(self, table: Sequence[int], parameters: bytes, spill: int) -> Array:
        words = self._words.copy()
        words[1] = spill if self.spilled_bytes else 0
        for slot, position, itemsize in self._pointers:
            _require_aligned([table[position]], itemsize)
            words[slot] = table[position]
        for slot, offset in self._parameters.items():
            start = offset // 8 * 8
            rotated = parameters[offset : start + 8] + parameters[start:offset]
            words[slot] = int.from_bytes(rotated, "little", signed=True)
        return words


def _require_aligned(distances: Sequence[int], itemsize: int) -> None:
    """Refuses misaligned elements. A GPU would fault on one, and no later call in the process could use the GPU."""
    if any(distance % itemsize for distance in distances):
        raise ValueError(f"on a GPU, elements of {itemsize} bytes must lie at multiples of {itemsize} bytes")


@functools.lru_cache(maxsize=loader.RECENT_KERNELS)
def _load(kernel: Kernel, device: Device) -> Function:
    return Function(device, ptx(kernel, device.target))


def ptx(kernel: Kernel, target: Target) -> bytes:
    with llvm.LOCK:
        return loader.compiled(passes.emit(kernel, target), target, lambda *args: llvm.emit_assembly(*args).encode())
