"""Links code for any system with Zig, and runs it on Linux, natively or under QEMU.

Our code makes no call of the system, so a linked file needs only to be mapped and called by the right convention.
"""

import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.targets.standalone import compile_for, convention_of, emulator_for, tool

_ZIG_SYSTEMS = {"linux": "linux-gnu", "android": "linux-android", "windows": "windows-msvc"}
_MACH_O_HEADER_BYTES, _LC_MAIN = 32, 0x80000028


def zig(*arguments, folder):
    """It must print nothing, so a warning is a failure."""
    program = Path(pytest.importorskip("ziglang").__file__).with_name("zig")
    caches = {f"ZIG_{kind}_CACHE_DIR": str(folder / "zig-cache") for kind in ("GLOBAL", "LOCAL")}
    done = subprocess.run([program, *arguments], cwd=folder, env=os.environ | caches, capture_output=True, text=True)
    assert done.returncode == 0 and not done.stdout + done.stderr, done.stdout + done.stderr


def zig_target(architecture, system):
    return f"{architecture}-{_ZIG_SYSTEMS.get(system, system)}"


def link(architecture, system, objects, folder):
    """Links with no library, so an undefined symbol is a failure. Gives the file, and where its `start` is in it."""
    if system == "windows":
        options = "/nodefaultlib", "/entry:start", "/subsystem:console", "/filealign:4096", "/out:image"
        zig("lld-link", *options, *objects, folder=folder)
        image = (folder / "image").read_bytes()
        return image, _word(image, _word(image, 60) + 40)
    if system in ("linux", "android"):
        options = "-pie", "--entry=start", "-zmax-page-size=4096", "-zseparate-loadable-segments", "-o", "image"
        zig("ld.lld", *options, *objects, folder=folder)
        image = (folder / "image").read_bytes()
        return image, _word(image, 24)
    options = "-fno-compiler-rt", "-fno-ubsan-rt", "-fentry=_start", "--name", "image"
    zig("build-exe", "-target", zig_target(architecture, system), *options, *objects, folder=folder)
    image, command = (folder / "image").read_bytes(), _MACH_O_HEADER_BYTES
    while _word(image, command) != _LC_MAIN:
        command += _word(image, command + 4)
    return image, _word(image, command + 8)


def run(target, image, entry, memory, folder):
    """Calls `int entry(char *memory)`, which must give 0, and gives the memory as that leaves it."""
    (folder / "image").write_bytes(image)
    (folder / "memory").write_bytes(memory)
    convention, source = f"-DCONVENTION={convention_of(target)}", Path(__file__).with_name("host.c")
    compile_for(target, convention, source, "-o", "host", folder=folder)
    tool(*emulator_for(target), folder / "host", "image", str(entry), "memory", folder=folder)
    return np.fromfile(folder / "memory", np.uint8)


def _word(data, offset):
    return struct.unpack_from("<I", data, offset)[0]
