"""The C extension compiles and links for macOS, against the system's headers that Zig carries."""

import sysconfig
from pathlib import Path

import numpy as np
import pytest

from tests.marks import needs
from tests.targets.foreign import zig

SOURCES = sorted((Path(__file__).parents[2] / "src/lanewise/runtime/native").glob("*.c"))
CONFIGURATION = Path(sysconfig.get_config_h_filename()).read_text(encoding="utf-8")


@needs("#define HAVE_PTHREAD_H" in CONFIGURATION, "the headers of a Python for POSIX, which stand in for macOS's")
@pytest.mark.parametrize("architecture", ["aarch64", "x86_64"])
def test_the_extension_builds(architecture, tmp_path):
    (tmp_path / "endian.h").touch()  # NumPy for Linux includes it, and can do without what it defines
    includes = "-isystem", ".", "-isystem", sysconfig.get_path("include"), "-isystem", np.get_include()
    library = "-dynamic", "-lc", "-fallow-shlib-undefined", "-fno-compiler-rt", "-fno-sanitize-c", "--name", "native"
    sources = "-cflags", "-std=gnu11", "-Wall", "-Werror", "--", *SOURCES
    zig("build-lib", "-target", f"{architecture}-macos", *includes, *library, *sources, folder=tmp_path)
    assert b"\0_PyInit__native\0" in (tmp_path / "libnative.dylib").read_bytes()
