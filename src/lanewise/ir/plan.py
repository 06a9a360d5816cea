"""A compiled program as data: the C extension runs it, and `export` renders it.

Steps address memory through one table of pointers: the inputs, the outputs, the parameter block, the workspace.
A kernel is the C function

    void kernel(char *const *table, const int64_t *numbers, int64_t begin, int64_t end, char *scratch)

which does tasks `begin` to `end` of its launch. Tasks are independent, and how they are shared out changes no result.
A loop is a launch too, of a driver (`driver.py`).
"""

from dataclasses import dataclass
from typing import NamedTuple

from lanewise.ir.dtypes import DType
from lanewise.ir.kernel import Kernel
from lanewise.ir.loops import Driver
from lanewise.ir.sizes import Shape, Size
from lanewise.ir.tensors import HostFunction

ALIGNMENT = 64
"""The alignment of the workspace and of scratch memory. Outputs gain from it too; inputs need none."""


@dataclass(frozen=True)
class Launch:
    """A step that runs a kernel's tasks, or a loop's driver."""

    kernel: Kernel | Driver
    """Hashable, and free of sizes: launches with equal kernels share their machine code."""
    numbers: tuple[Size, ...]
    """The extents, strides, offsets and positions in the table that the kernel reads."""
    tasks: Size
    scratch: Size
    """Bytes that each thread needs for itself."""
    work: Size
    """A guess at the whole launch's time on one thread, in picoseconds."""
    traffic: Size
    """Bytes read from and written to memory other than scratch. For a loop they are not known, and this is 0."""
    operators: tuple[str, ...]
    """The names of what was fused into the kernel, for reports."""
    reads: tuple[str, ...]
    """The names of buffers, for reports: `input0`, `output1`, `temporary2`."""
    writes: tuple[str, ...]


class Window(NamedTuple):
    """An array within the memory at one position of the table. The offset and strides are in bytes."""

    position: int
    offset: Size
    dtype: DType
    shape: Shape
    strides: Shape


@dataclass(frozen=True)
class HostCall:
    """A step that NumPy does."""

    function: HostFunction
    operands: tuple[Window, ...]
    result: Window
    reads: tuple[str, ...]
    writes: tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    input_count: int
    outputs: tuple[tuple[DType, Shape], ...]
    workspace: Size
    """Bytes for the intermediates, which share them by lifetime."""
    steps: tuple[Launch | HostCall, ...]
