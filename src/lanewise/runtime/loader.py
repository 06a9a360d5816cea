"""Finds a kernel's machine code: in this process, else on disk, else by compiling it."""

from __future__ import annotations

import functools
import gc
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from lanewise import passes
from lanewise.ir.kernel import Kernel
from lanewise.ir.loops import CompileFailure, Driver
from lanewise.runtime import disk_cache, elf, llvm
from lanewise.runtime._native import MachineCode
from lanewise.runtime.counters import COUNTERS
from lanewise.runtime.debug import debug_log

if TYPE_CHECKING:
    from lanewise.targets import Target

RECENT_KERNELS = 512
"""How many kernels stay loaded when no plan uses them."""
MOST_LIVE_KERNELS = 16_000
"""Each loaded kernel may take one of the 65,530 mappings that Linux allows a process, and other code needs some too."""

_live: weakref.WeakValueDictionary[str, MachineCode] = weakref.WeakValueDictionary()


@functools.lru_cache(maxsize=RECENT_KERNELS)
def load(kernel: Kernel | Driver, target: Target) -> MachineCode:
    """The machine code of a kernel or a driver. A driver that does not compile raises `CompileFailure`."""
    try:
        return _load(kernel, target)
    except Exception as error:
        if isinstance(kernel, Kernel) or isinstance(error, MemoryError):
            raise
        raise CompileFailure.because_of(error) from error


def _load(kernel: Kernel | Driver, target: Target) -> MachineCode:
    with llvm.LOCK:
        module = passes.emit(kernel, target)
    if log := debug_log(level=2):
        log("LLVM IR", module)
        log("assembly", llvm.emit_assembly(module, target))
    return load_module(module, target)


def load_module(module: str, target: Target) -> MachineCode:
    """The function `kernel` of a module of LLVM IR."""
    key = _key(module, target)
    with llvm.LOCK:
        code = _live.get(key)
        if code is None:
            _require_room()
            code = _live[key] = MachineCode(*elf.image_of(compiled(module, target, llvm.emit_object), "kernel"))
        return code


def _key(module: str, target: Target) -> str:
    # The text is all that Lanewise contributes, so no version of ours can find another's code by mistake.
    return disk_cache.key_of(module, target.triple, target.cpu, target.features, llvm.version())


def compiled(module: str, target: Target, emit: Callable[[str, Target], bytes]) -> bytes:
    """The code that `emit` makes of the module, from the disk cache if it is there."""
    key = _key(module, target)
    if cached := disk_cache.read(key):
        COUNTERS.kernels_loaded += 1
        return cached
    code = emit(module, target)
    COUNTERS.kernels_compiled += 1
    disk_cache.write(key, code)
    return code


def _require_room() -> None:
    if len(_live) >= MOST_LIVE_KERNELS:
        gc.collect()
    if len(_live) >= MOST_LIVE_KERNELS:
        raise MemoryError(f"{MOST_LIVE_KERNELS} compiled kernels are in use at once; drop some compiled graphs")
