"""The machines that kernels are rendered for: a CPU, with the conventions of an operating system."""

import dataclasses
import functools
import os
import platform

from lanewise.targets import systems, x86
from lanewise.targets.aarch64 import AARCH64
from lanewise.targets.cpu import Cpu
from lanewise.targets.target import Grain, Target

__all__ = ["NAMES", "Grain", "Target", "for_export", "host", "named", "runnable", "systems"]

_CPUS: dict[str, Cpu] = {cpu.name: cpu for cpu in (*map(x86.x86, x86.LEVELS), AARCH64)}
NAMES = tuple(_CPUS)
"""The names of the CPUs, which `LANEWISE_TARGET` takes."""
_EXPORTS = {
    f"{cpu.name}-{system}": (cpu, system)
    for system, abis in systems.OBJECTS.items()
    for cpu in _CPUS.values()
    if cpu.architecture in abis
}
"""Each CPU with each system that runs on it, by names such as `aarch64-android`."""


def named(name: str, system: str = systems.HOST) -> Cpu:
    """The target of the kernels that the runtime loads on such a CPU, which need not be this machine's."""
    if name not in _CPUS:
        raise ValueError(f"unknown target {name!r}; the targets are {', '.join(NAMES)}")
    return _for_kernels(_CPUS[name], system)


def host() -> Cpu:
    """The best target that this machine runs, or the one that LANEWISE_TARGET names."""
    choices, name = runnable(), os.environ.get("LANEWISE_TARGET")
    if not choices:
        raise RuntimeError(f"Lanewise needs an x86-64-v2 or aarch64 CPU, and this {platform.machine()} is neither")
    if name and named(name).name not in choices:
        raise RuntimeError(f"LANEWISE_TARGET is {name}, but this CPU runs only {', '.join(choices)}")
    return choices[name or list(choices)[-1]]


@functools.cache
def runnable() -> dict[str, Cpu]:
    """The targets that this machine runs, the best last."""
    return {name: _for_kernels(cpu, systems.HOST) for name, cpu in _host_cpus().items()}


def for_export(name: str | None) -> Cpu:
    """The target of an object file. A CPU's name alone means this system, and no name means this CPU too."""
    if name is None:
        cpu, system = _host_cpus()[host().name], systems.HOST
    elif name in NAMES:
        cpu, system = _CPUS[name], systems.HOST
    elif name in _EXPORTS:
        cpu, system = _EXPORTS[name]
    else:
        known = f"{', '.join(NAMES)} for this system, and {', '.join(_EXPORTS)}"
        raise ValueError(f"unknown target {name!r}; the targets are {known}")
    return dataclasses.replace(systems.OBJECTS[system][cpu.architecture].applied_to(cpu), name=f"{cpu.name}-{system}")


def _for_kernels(cpu: Cpu, system: str) -> Cpu:
    return systems.KERNELS[system][cpu.architecture].applied_to(cpu)


def _host_cpus() -> dict[str, Cpu]:
    from lanewise.runtime._native import cpu_features  # only C can ask the CPU, and the runtime imports this package

    features = cpu_features()
    return {cpu.name: cpu for cpu in ([AARCH64] if "neon" in features else x86.supported(features))}
