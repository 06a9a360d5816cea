"""Runs plans outside Python, from their object files: on this CPU if it can, or else under QEMU.

All the memory of all the cases lies in one file, which a generated C program maps and calls the kernels on.
"""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from lanewise import passes, runtime, targets
from lanewise.ir import sizes
from lanewise.ir.plan import ALIGNMENT
from lanewise.runtime import elf
from tests.emulation import EMULATOR

MAIN = """
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
{declarations}
int main(void) {{
    char *memory = mmap(0, {size}, PROT_READ | PROT_WRITE, MAP_SHARED, open("memory", O_RDWR), 0);
    {calls}
    return 0;
}}
"""


def tool(*command, folder):
    if sys.platform != "linux" or not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]} on Linux")
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def convention_of(target):
    """What tells a C compiler for Linux how to call this target's functions."""
    return "__attribute__((ms_abi))" if target.architecture == "x86_64" and "windows" in target.triple else ""


def compile_for(target, *arguments, folder):
    """Builds a static Linux program for the target's architecture."""
    tool(f"{target.architecture}-linux-gnu-gcc", "-static", *arguments, folder=folder)


def emulator_for(target):
    """The command that runs a Linux program with this target's code. There is none if this machine can start it."""
    if any(own.cpu == target.cpu for own in targets.runnable().values()):
        return EMULATOR
    return f"qemu-{target.architecture}", "-cpu", "max"


class Standalone:
    def __init__(self, cases, target, folder):
        self.target, self.folder = target, folder
        self.size = 0
        self.kernels, self.calls, self.contents = {}, [], []
        self.windows = [self._add(case) for case in cases]
        self.objects = [f"{name}.o" for name in self.kernels.values()]
        for kernel, name in self.kernels.items():
            (folder / f"{name}.o").write_bytes(runtime.emit_object(passes.emit(kernel, target, name), target))

    def undefined_symbols(self):
        return tool("nm", "--undefined-only", "--print-file-name", *self.objects, folder=self.folder).splitlines()

    def run(self):
        """What `Case.run` would give for each case on such a CPU."""
        memory = np.memmap(self.folder / "memory", mode="w+", shape=self.size)
        for window, array in self.contents:
            np.ndarray(buffer=memory, **window)[...] = array
        parameters = "char **, int64_t *, int64_t, int64_t, char *"
        declarations = (f"void {convention_of(self.target)} {name}({parameters});" for name in self.kernels.values())
        source = MAIN.format(declarations="\n".join(declarations), size=self.size, calls="\n".join(self.calls))
        (self.folder / "main.c").write_text(source)
        (self.folder / "kernels.s").write_text("".join(map(self._linked, self.kernels.values())))
        compile_for(self.target, "main.c", "kernels.s", "-o", "main", folder=self.folder)
        tool(*emulator_for(self.target), self.folder / "main", folder=self.folder)
        return [[np.ndarray(buffer=memory, **window) for window in each] for each in self.windows]

    def _linked(self, name):
        """Assembly that holds the image which our own linker makes."""
        image, entry = elf.image_of((self.folder / f"{name}.o").read_bytes(), name)
        (self.folder / f"{name}.image").write_bytes(image)
        return f'.text\n.balign 4096\n.globl {name}\n{name} = . + {entry}\n.incbin "{name}.image"\n'

    def _add(self, case):
        """Gives the windows of the case's outputs and inputs."""

        def number(size):
            return sizes.evaluate(size, case.named or {})

        plan = runtime.prepare(case.program, target=self.target).plan
        inputs = [self._place(array) for array in case.arrays]
        outputs = [self._place(np.zeros([*map(number, shape)], dtype)) for dtype, shape in plan.outputs]
        parameters = self._place(np.frombuffer(case.program.parameter_block(), np.uint8))
        offsets = [
            *(window["offset"] for window in (*inputs, *outputs, parameters)),
            self._reserve(number(plan.workspace)),
        ]
        table = f"(char *[]){{{', '.join(f'memory + {offset}' for offset in offsets)}}}"
        for launch in plan.steps:
            name = self.kernels.setdefault(launch.kernel, f"kernel{len(self.kernels)}")
            numbers = f"(int64_t[]){{{', '.join(str(number(size)) for size in launch.numbers)}}}"
            scratch = self._reserve(number(launch.scratch))
            self.calls.append(f"{name}({table}, {numbers}, 0, {number(launch.tasks)}, memory + {scratch});")
        return [*outputs, *inputs]

    def _reserve(self, size):
        start, self.size = self.size, self.size + (size // ALIGNMENT + 1) * ALIGNMENT
        return start

    def _place(self, array):
        """Where a copy of the array will lie, as `np.ndarray` takes it."""
        low, high = np.lib.array_utils.byte_bounds(array)
        offset = self._reserve(high - low) + array.ctypes.data - low if array.size else 0
        window = {"shape": array.shape, "dtype": array.dtype, "offset": offset, "strides": array.strides}
        self.contents.append((window, array))
        return window
