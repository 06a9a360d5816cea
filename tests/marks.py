"""Marks for the tests that need something which not every system has. Each reason is shown beside the skip."""

import ctypes
import os
import sys

import numpy as np
import pytest

IS_WINE = sys.platform == "win32" and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")


def needs(is_there, what):
    return pytest.mark.skipif(not is_there, reason=f"needs {what}")


needs_unix_compiler = needs(os.name == "posix", "`cc` and the other tools of Unix")
needs_fork = needs(hasattr(os, "fork"), "fork, which Windows lacks")
needs_named_pipes = needs(hasattr(os, "mkfifo"), "a named pipe among files, which Windows lacks")
needs_file_modes = needs(os.name == "posix", "POSIX's owners and modes of files")
needs_file_size_limit = needs(os.name == "posix", "POSIX's limit on the size of a file")
needs_memory_limit = needs(sys.platform == "linux", "Linux's limit on the address space")
needs_cluster = needs(not IS_WINE, "a Dask cluster, which under Wine never finishes calibrating its clock")
needs_symbolic_links = needs(not IS_WINE, "symbolic links, which Wine does not make")
needs_long_double = needs(np.dtype(np.longdouble) != np.float64, "a `longdouble` that is wider than `float64`")
needs_linux = needs(sys.platform == "linux", "Linux")
needs_annex_g = needs(sys.platform != "win32", "complex functions that follow C's Annex G, which Microsoft's do not")
