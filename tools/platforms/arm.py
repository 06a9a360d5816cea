"""Runs the tests on a Python for 64-bit Arm under QEMU, with the extension cross-compiled. It writes under `build/`.

python -m tools.platforms.arm [pytest's arguments]

With no test or folder among the arguments it runs a sample, which `arm_selection.py` lists. `tests` runs them all.
"""

import compileall
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tools.platforms.arm_selection import SELECTION
from tools.platforms.environments import PROJECT, ROOT, copy_package, environment, install, requirements_of, run

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
"""This machine's version, so that the bytecode can be compiled without emulation."""
WHEELS = ["manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in range(17, 29))]
COMPILER = "aarch64-linux-gnu-gcc"
EMULATOR = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "neoverse-n1"]
"""QEMU's default CPU has SVE and pointer authentication, which are very slow to emulate."""
FOLDER = ROOT / "build" / "arm"


def install_lanewise(prefix: Path, packages: Path) -> None:
    """Copies the package into Arm's Python, and cross-compiles its extension there."""
    package = copy_package(packages)
    compileall.compile_dir(package, quiet=1)
    includes = ["-isystem", prefix / "include" / f"python{PYTHON}", "-isystem", packages / "numpy/_core/include"]
    flags = ["-shared", "-fPIC", "-std=gnu11", "-O2", "-pthread", "-fvisibility=hidden"]
    sources = sorted(package.glob("runtime/native/*.c"))
    run(COMPILER, *flags, *includes, *sources, "-lm", "-o", package / "runtime" / "_native.so")


def arm_python() -> Path:
    """A script that starts a Python for Arm, which has this checkout's Lanewise and all that its tests need."""
    prefix = environment(f"arm-{PYTHON}", f"python={PYTHON}", platform="linux-aarch64")
    packages = prefix / "lib" / f"python{PYTHON}" / "site-packages"
    requirements = [*PROJECT["dependencies"], *requirements_of("test")]
    install(packages, requirements, "--compile", *(f"--platform={tag}" for tag in WHEELS))
    install_lanewise(prefix, packages)
    # Python takes the script for `sys.executable`, so the tests' child processes are emulated too.
    python = shlex.quote(str(prefix / "bin" / "python"))
    return script(prefix / "bin" / "emulated-python", f'{shlex.join(EMULATOR)} -0 "$0" {python}')


def script(path: Path, command: str) -> Path:
    """Writes a program that passes its arguments on to the command."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    path.chmod(0o755)
    return path


def main() -> None:
    if missing := [name for name in (EMULATOR[0], COMPILER, "micromamba") if not shutil.which(name)]:
        sys.exit(f"the tests for Arm need {' and '.join(missing)}")
    options = ["-q", "-rfEs", "--numprocesses=auto", f"--override-ini=cache_dir={FOLDER / 'pytest'}"]
    if not any((ROOT / argument.partition("::")[0]).resolve().is_relative_to(ROOT / "tests") for argument in sys.argv):
        options += ["-p", "tools.platforms.arm_selection", *SELECTION]
    compiler = script(FOLDER / "bin" / "cc", COMPILER)
    variables = os.environ | {
        "PATH": f"{compiler.parent}:{os.environ['PATH']}",
        "PYTHONPATH": "",
        "LANEWISE_TEST_CACHE_DIR": str(FOLDER / "kernels"),
        "LANEWISE_TEST_EMULATOR": shlex.join(EMULATOR),
    }
    command = [arm_python(), "-m", "pytest", *options, *sys.argv[1:]]
    sys.exit(subprocess.run(command, cwd=ROOT, env=variables).returncode)


if __name__ == "__main__":
    main()
