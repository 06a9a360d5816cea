"""The machines that kernels are rendered for."""

import functools
import os
import platform

from lanewise.targets import x86
from lanewise.targets.aarch64 import AARCH64
from lanewise.targets.target import Grain, Target

__all__ = ["NAMES", "Grain", "Target", "host", "named", "runnable"]

NAMES = (*x86.LEVELS, AARCH64.name)


def named(name: str) -> Target:
    """A target that need not be this machine: its code runs on any Linux system with such a CPU."""
    if name not in NAMES:
        raise ValueError(f"unknown target {name!r}; the targets are {', '.join(NAMES)}")
    return AARCH64 if name == AARCH64.name else x86.x86(name)


def host() -> Target:
    """The best target that this machine runs, or the one that LANEWISE_TARGET names."""
    choices, name = runnable(), os.environ.get("LANEWISE_TARGET")
    if not choices:
        raise RuntimeError(f"Lanewise needs an x86-64-v2 or aarch64 CPU, and this {platform.machine()} is neither")
    if name and named(name).name not in choices:
        raise RuntimeError(f"LANEWISE_TARGET is {name}, but this CPU runs only {', '.join(choices)}")
    return choices[name or list(choices)[-1]]


@functools.cache
def runnable() -> dict[str, Target]:
    """The targets that this machine runs, the best last."""
    from lanewise.runtime._native import cpu_features  # only C can ask the CPU, and the runtime imports this package

    features = cpu_features()
    return {target.name: target for target in ([AARCH64] if "neon" in features else x86.supported(features))}
