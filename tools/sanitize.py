"""Runs the tests of the C extension under AddressSanitizer and ThreadSanitizer. It needs Linux and GCC.

python -m tools.sanitize [address] [thread]
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
NATIVE_TESTS = [f"tests/runtime/test_{name}.py" for name in ("plan", "threads", "buffers")]
REPLAY_TESTS = ["tests/tape", "tests/array/test_mappings.py"]
REPLAY_TESTS += [f"tests/jitted/test_{name}.py" for name in ("jit", "errors", "history")]
REPLAY_TESTS += [f"tests/capture/test_{name}.py" for name in ("guards", "numbers", "state", "escapes")]
REPLAY_TESTS += ["tests/runtime/test_loader.py", "tests/interop/test_host.py", "tests/interop/pytorch/test_lender.py"]
LEFT_OUT = "in_a_replay_keeps_the_earlier_writes"
"""It limits its address space, of which a sanitizer needs terabytes."""
SANITIZERS = {
    "address": ("address,undefined", "libasan.so", NATIVE_TESTS + REPLAY_TESTS),
    "thread": ("thread", "libtsan.so", [*NATIVE_TESTS, "tests/tape/test_threads.py"]),
}
OPTIONS = "allocator_may_return_null=1:halt_on_error=1"


def build(folder: Path, checks: str) -> None:
    """A copy of the package, with an instrumented extension."""
    runtime = shutil.copytree(ROOT / "src/lanewise", folder / "lanewise") / "runtime"
    includes = [f"-I{path}" for path in (sysconfig.get_path("include"), np.get_include())]
    extension = runtime / f"_native{sysconfig.get_config_var('EXT_SUFFIX')}"
    flags = ["-O1", "-g", "-shared", "-fPIC", "-pthread", f"-fsanitize={checks}", "-fno-sanitize-recover=all"]
    subprocess.run(["gcc", *flags, *includes, *runtime.glob("native/*.c"), "-lm", "-o", extension], check=True)


def run(name: str) -> int:
    checks, library, tests = SANITIZERS[name]
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder), checks)
        preload = [subprocess.getoutput(f"gcc -print-file-name={file}") for file in (library, "libstdc++.so")]
        environment = {
            "PYTHONPATH": folder,
            "PYTHONMALLOC": "malloc",
            "LD_PRELOAD": " ".join(preload),
            "ASAN_OPTIONS": f"{OPTIONS}:detect_leaks=0:alloc_dealloc_mismatch=0",
            "TSAN_OPTIONS": f"{OPTIONS}:ignore_noninstrumented_modules=1",
        }
        command = [sys.executable, "-m", "pytest", "-q", "-s", "-k", f"not {LEFT_OUT}", *tests]
        return subprocess.run(command, cwd=ROOT, env=os.environ | environment).returncode


if __name__ == "__main__":
    sys.exit(max(map(run, sys.argv[1:] or SANITIZERS)))
