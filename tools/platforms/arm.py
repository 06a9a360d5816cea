"""Runs the tests on a Python for 64-bit Arm under QEMU, with the C extension cross-compiled. It writes only under `build/`.

python -m tools.platforms.arm [pytest's arguments]

With no test or folder among the arguments it runs those in `SELECTION`. `tests` runs them all, which takes hours.
"""

import compileall
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tools.platforms.environments import PROJECT, ROOT, environment, install, requirements_of, run

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
"""This machine's version, so that the bytecode can be compiled without emulation."""
WHEELS = ["manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in range(17, 29))]
COMPILER = "aarch64-linux-gnu-gcc"
EMULATOR = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "neoverse-n1"]
"""QEMU's default CPU has SVE and pointer authentication, which are very slow to emulate."""
FOLDER = ROOT / "build" / "arm"

SELECTION = ["tests/runtime"]


def install_lanewise(prefix: Path, packages: Path) -> None:
    """Copies the package into Arm's Python, and cross-compiles its extension there."""
    shutil.rmtree(packages / "lanewise", ignore_errors=True)
    ignored = shutil.ignore_patterns("__pycache__", "*.so", "*.pyd")
    package = shutil.copytree(ROOT / "src" / "lanewise", packages / "lanewise", ignore=ignored)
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
    script, python = prefix / "bin" / "emulated-python", shlex.quote(str(prefix / "bin" / "python"))
    script.write_text(f'#!/bin/sh\nexec {shlex.join(EMULATOR)} -0 "$0" {python} "$@"\n')
    script.chmod(0o755)
    return script


def main() -> None:
    if missing := [name for name in (EMULATOR[0], COMPILER, "micromamba") if not shutil.which(name)]:
        sys.exit(f"the tests for Arm need {' and '.join(missing)}")
    names_tests = any((ROOT / argument.partition("::")[0]).exists() for argument in sys.argv[1:])
    options = ["-q", "-rfEs", "--numprocesses=auto", f"--override-ini=cache_dir={FOLDER / 'pytest'}"]
    command = [arm_python(), "-m", "pytest", *options, *([] if names_tests else SELECTION), *sys.argv[1:]]
    variables = os.environ | {"PYTHONPATH": "", "LANEWISE_TEST_CACHE_DIR": str(FOLDER / "kernels")}
    sys.exit(subprocess.run(command, cwd=ROOT, env=variables).returncode)


if __name__ == "__main__":
    main()
