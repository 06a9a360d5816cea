"""Runs programs: finds or makes their machine code, and launches it on the thread pool."""

from collections.abc import Sequence

from lanewise.ir import Array, Precision, Program
from lanewise.runtime.counters import COUNTERS, Stats, stats
from lanewise.runtime.disk_cache import cache_folder
from lanewise.runtime.executable import Executable, KernelReport, Timing, prepare
from lanewise.runtime.llvm import cpu_name, emit_assembly, emit_object, link
from lanewise.runtime.threads import get_num_threads, set_num_threads

__all__ = [
    "COUNTERS", "Executable", "KernelReport", "Stats", "Timing", "cache_folder", "cpu_name", "emit_assembly",
    "emit_object", "get_num_threads", "link", "prepare", "run", "set_num_threads", "stats",
]  # fmt: skip


def run(program: Program, arrays: Sequence[Array], precision: Precision = "accurate") -> list[Array]:
    """The outputs of a program whose sizes are all numbers. Its writes are done to `arrays`."""
    return prepare(program, precision).run(arrays, program.parameter_block())
