"""Turns LLVM IR into object code. No other file uses llvmlite, which is imported at the first use.

Kernels arrive vectorised and scheduled, so no optimisation pass runs on them: only the verifier and the code generator.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from lanewise.targets.llvm import OPTIMISED

if TYPE_CHECKING:
    from llvmlite.binding import ModuleRef, TargetMachine, ValueRef

    from lanewise.targets import Target

CODEGEN_LEVEL = 2

LOCK = threading.RLock()
"""Held while compiling, and across a fork, so that no child inherits a compile or an import that was half done."""


def emit_object(module: str, target: Target) -> bytes:
    """A relocatable, position-independent object file, for any target."""
    with _parsed(module, target) as (machine, parsed):
        return bytes(machine.emit_object(parsed))


def emit_assembly(module: str, target: Target) -> str:
    with _parsed(module, target) as (machine, parsed):
        return str(machine.emit_assembly(parsed))


def link(modules: Sequence[str], exported: Collection[str]) -> str:
    """Joins the modules into one, in which only the functions `exported` are visible from outside."""
    with LOCK, _binding().create_context() as context, _binding().parse_assembly("", context) as whole:
        for text in modules:
            whole.link_in(_binding().parse_assembly(text, context))
        for function in whole.functions:
            if not function.is_declaration and function.name not in exported:
                function.linkage = "internal"
        return str(whole)


def cpu_name() -> str:
    """LLVM's name for this machine's CPU."""
    with LOCK:
        return str(_binding().get_host_cpu_name())


@functools.cache
def version() -> str:
    """The compiler's part of a cache key: llvmlite's version and our settings. This does not load LLVM."""
    with LOCK:
        import llvmlite

        return f"llvmlite {llvmlite.__version__} at level {CODEGEN_LEVEL}"


@contextlib.contextmanager
def _parsed(text: str, target: Target) -> Iterator[tuple[TargetMachine, ModuleRef]]:
    # The global context would leak, and a private one must be closed after its module.
    with LOCK, _binding().create_context() as context, _binding().parse_assembly(text, context) as module:
        machine = _machine(target.triple, target.cpu, target.features)
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        module.verify()  # the code generator aborts the process on what this refuses
        for function in module.functions if OPTIMISED in text else ():
            if any(OPTIMISED.encode() in attribute for attribute in function.attributes):
                _optimise(function, machine)
        yield machine, module


def _optimise(function: ValueRef, machine: TargetMachine) -> None:
    """Runs LLVM's optimiser on a loop's driver. No instruction has a flag that would allow a change of its result."""
    binding = _binding()
    with (
        binding.create_pipeline_tuning_options(speed_level=1) as options,
        binding.create_pass_builder(machine, options) as builder,
        builder.getFunctionPassManager() as manager,
    ):
        manager.run(function, builder)


@functools.cache
def _binding() -> Any:
    from llvmlite import binding

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding


@functools.cache
def _machine(triple: str, cpu: str, features: str) -> TargetMachine:
    target = _binding().Target.from_triple(triple)
    return target.create_target_machine(cpu, features, CODEGEN_LEVEL, reloc="pic", codemodel="small")


def _hold_locks() -> None:
    """Before a fork, waits until no thread is inside LLVM."""
    LOCK.acquire()
    if ffi := sys.modules.get("llvmlite.binding.ffi"):  # its own lock is also taken by other users of llvmlite
        ffi.lib._lock.__enter__()
        _held_for_fork.append(ffi.lib._lock)


def _release_locks() -> None:
    if _held_for_fork:
        _held_for_fork.pop().__exit__()
    LOCK.release()


_held_for_fork: list[Any] = []
if sys.platform != "win32":
    os.register_at_fork(before=_hold_locks, after_in_parent=_release_locks, after_in_child=_release_locks)
