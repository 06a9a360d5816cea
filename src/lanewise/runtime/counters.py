"""Counts the slow things that this process has done."""

import dataclasses


@dataclasses.dataclass
class Stats:
    """What `stats` returns: how often this process has done each slow thing."""

    traces: int = 0
    """Calls in which a function's Python ran to be recorded. A replay does not count."""
    kernels_compiled: int = 0
    """Kernels that LLVM has compiled."""
    kernels_loaded: int = 0
    """Kernels that were read from the disk cache."""
    loops: int = 0
    """Python loops that a trace has recorded whole, to run as compiled code."""


COUNTERS = Stats()


def stats() -> Stats:
    """This process's counters as they stand now. The result does not change afterwards."""
    return dataclasses.replace(COUNTERS)
