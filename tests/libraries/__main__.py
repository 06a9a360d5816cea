"""Runs NumPy's own tests, and SciPy's of its special functions, with those functions under `lw.jit`.

    python -m tests.libraries [MODULE[::TEST] ...] [pytest's options]

A module is a path inside NumPy, such as `lib/tests/test_arraypad.py`, or `scipy/special/tests/test_ndtr.py`.
Without one, all in `selection.py` are run.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy

from tests.libraries.selection import MODULES

ROOT = Path(np.__file__).parent


def _path(module):
    return str((Path(scipy.__file__).parents[1] if module.startswith("scipy/") else ROOT) / module)


def main(arguments):
    modules = [argument for argument in arguments if argument.partition("::")[0].endswith(".py")]
    options = [argument for argument in arguments if argument not in modules]
    setup = ["-c", os.devnull, f"--rootdir={ROOT.parent}", f"--confcutdir={ROOT}", "-p", "no:cacheprovider"]
    setup += ["-p", "tests.libraries.plugin", "-m", "not slow", "-q", "--tb=short", "--disable-warnings"]
    return pytest.main([*setup, *map(_path, modules or MODULES), *options])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
