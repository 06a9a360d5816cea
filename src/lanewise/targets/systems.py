"""What each operating system asks of machine code: its calling convention, its stack probes and its object format."""

import dataclasses
import sys
from typing import NamedTuple

from lanewise.targets import probes
from lanewise.targets.cpu import Cpu


class Abi(NamedTuple):
    """The rules of one system on one architecture, as LLVM is told of them."""

    triple: str
    attributes: str = probes.INLINE
    """Given to every function."""
    support: str = ""
    """The IR of functions that LLVM's code generator calls."""
    features: tuple[str, ...] = ()

    def applied_to(self, cpu: Cpu) -> Cpu:
        features = ",".join(filter(None, [cpu.features, *self.features]))
        return dataclasses.replace(
            cpu, triple=self.triple, features=features, attributes=self.attributes, support=self.support
        )


_FRAME_CHAIN = f'{probes.INLINE} "frame-pointer"="non-leaf"'
"""Apple, Android and Windows on Arm walk a stack by its frame pointers."""

OBJECTS = {
    "linux": {"x86_64": Abi("x86_64-unknown-linux-gnu"), "aarch64": Abi("aarch64-unknown-linux-gnu")},
    "android": {
        "x86_64": Abi("x86_64-unknown-linux-android21"),
        "aarch64": Abi("aarch64-unknown-linux-android21", _FRAME_CHAIN),
    },
    # Apple's linker warns of an object that states no minimum version of the system.
    "macos": {
        "x86_64": Abi("x86_64-apple-macosx10.14", _FRAME_CHAIN),
        "aarch64": Abi("arm64-apple-macosx11.0", _FRAME_CHAIN),
    },
    "ios": {"aarch64": Abi("arm64-apple-ios12.0", _FRAME_CHAIN)},
    "ios-simulator": {"aarch64": Abi("arm64-apple-ios14.0-simulator", _FRAME_CHAIN)},
    # MSVC links these too. Its own triple would add a reference to `_fltused`, and make constants public symbols.
    "windows": {
        "x86_64": Abi("x86_64-pc-windows-gnu", "uwtable", probes.WINDOWS_X86_64),
        "aarch64": Abi("aarch64-pc-windows-gnu", 'uwtable "frame-pointer"="non-leaf"', probes.WINDOWS_AARCH64),
    },
}
"""For `export`, by system and architecture. Each gives the system's own object format."""

# Kernels pass only pointers and 64-bit integers to and from C, in registers, as all Arm systems do alike. What differs
# from Linux is that x18 belongs to the system, and that x29 must always point to a frame.
_ARM_WITHOUT_X18 = Abi("aarch64-unknown-linux-gnu", _FRAME_CHAIN, features=("+reserve-x18",))

KERNELS = {
    "linux": OBJECTS["linux"],
    "macos": {"x86_64": OBJECTS["linux"]["x86_64"], "aarch64": _ARM_WITHOUT_X18},
    "windows": {"x86_64": Abi("x86_64-pc-windows-gnu-elf", "", probes.WINDOWS_X86_64), "aarch64": _ARM_WITHOUT_X18},
}
"""For code that runs in this process. It is ELF on every system, since the runtime links it itself."""

HOST = {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")
