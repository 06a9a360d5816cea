"""Runs the tests on Windows's Python under Wine, with the C extension built by Zig. It writes only under `build/`.

python -m tools.platforms.windows [pytest's arguments]
"""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tools.platforms.environments import PROJECT, ROOT, copy_package, environment, install, requirements_of

PYTHON = "3.12"
WINDOWS_ONLY = ["colorama", "tzdata"]
"""Dependencies of our dependencies that pip leaves out, since it evaluates their markers for this system."""
FOLDER = ROOT / "build" / "windows"
VARIABLES = {
    "HOME": str(FOLDER),
    "TMPDIR": str(FOLDER),
    "WINEPREFIX": str(FOLDER / "wine"),
    "WINEDEBUG": "-all",
    # Wine's own C library lacks functions that NumPy calls, and its WMI crashes when Python's `platform` queries it.
    # The others would open dialogs, or add to the desktop's menus.
    "WINEDLLOVERRIDES": "ucrtbase=n,b;wbemprox=d;mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d",
    "PYTHONPATH": "",
    "PYTHONDONTWRITEBYTECODE": "",  # pip compiled nothing, so each child process would compile NumPy again
    "PYTHONPYCACHEPREFIX": f"Z:{FOLDER / 'bytecode'}",
    "LANEWISE_TEST_CACHE_DIR": f"Z:{FOLDER / 'kernels'}",
}
"""Wine's drive Z: is this system's root."""


def build_library(path: Path, *arguments: str | Path) -> None:
    """Cross-compiles a DLL."""
    install(FOLDER / "zig", ["ziglang"])
    compiler = [FOLDER / "zig" / "ziglang" / "zig", "cc", "-target", "x86_64-windows-gnu", "-shared", "-O2"]
    caches = {f"ZIG_{kind}_CACHE_DIR": str(FOLDER / "zig-cache") for kind in ("GLOBAL", "LOCAL")}
    subprocess.run([*compiler, *arguments, "-o", path], env=os.environ | caches, check=True)


def install_lanewise(prefix: Path, packages: Path) -> None:
    """Copies the package into Windows's Python, and cross-compiles its extension there."""
    package = copy_package(packages)
    standard = ["-std=c11", "-pedantic-errors", "-Werror=vla"]  # MSVC has no extension of GCC's, and no such arrays
    includes = ["-isystem", prefix / "include", "-isystem", packages / "numpy" / "_core" / "include"]
    sources = [*sorted(package.glob("runtime/native/*.c")), prefix / "libs" / f"python{PYTHON.replace('.', '')}.lib"]
    build_library(package / "runtime" / "_native.pyd", *standard, *includes, *sources)


def windows_python() -> Path:
    """A Python for Windows that has this checkout's Lanewise, and all that its tests need."""
    prefix = environment("windows", f"python={PYTHON}", platform="win-64")
    packages = prefix / "Lib" / "site-packages"
    requirements = [*PROJECT["dependencies"], *requirements_of("test"), *WINDOWS_ONLY]
    install(packages, requirements, "--platform=win_amd64", f"--python-version={PYTHON}")
    install_lanewise(prefix, packages)
    build_library(prefix / "bcryptprimitives.dll", Path(__file__).with_name("bcryptprimitives.c"))
    return prefix / "python.exe"


def run_under_wine(python: Path, *arguments: str) -> int:
    """Gives Python's exit status. Afterwards it ends every process of our Wine prefix, and of no other."""
    variables = os.environ | VARIABLES | {"WINEPATH": f"Z:{python.parent / 'Library' / 'bin'}"}  # as conda activates it
    # Under Wine, Python cannot start with a file as a standard stream, so its output goes through a pipe.
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as relay:
        call = functools.partial(
            subprocess.run, cwd=ROOT, env=variables, input=b"", stdout=relay.stdin, stderr=relay.stdin
        )
        try:
            if not (FOLDER / "wine").exists():
                call(["wine", "winecfg", "-v", "win10"], check=True)
            return call(["wine", python, *arguments]).returncode
        finally:
            call(["wineserver", "--kill"])
            call(["wineserver", "--wait"])


def main() -> None:
    if missing := [name for name in ("wine", "micromamba") if not shutil.which(name)]:
        sys.exit(f"the tests for Windows need {' and '.join(missing)}")
    python = windows_python()
    options = ["-q", "-rfEs", "--numprocesses=auto", f"--override-ini=cache_dir=Z:{FOLDER / 'pytest'}"]
    sys.exit(run_under_wine(python, "-m", "pytest", *options, *sys.argv[1:]))


if __name__ == "__main__":
    main()
