"""Builds the C extension. Everything else is in pyproject.toml."""

from glob import glob

import numpy
from setuptools import Extension, setup

native = Extension(
    "lanewise.runtime._native",
    sources=sorted(glob("src/lanewise/runtime/native/*.c")),
    depends=sorted(glob("src/lanewise/runtime/native/*.h")),
    include_dirs=[numpy.get_include()],
    libraries=["m"],
    extra_compile_args=["-std=gnu11", "-O2", "-pthread", "-fvisibility=hidden"],
    extra_link_args=["-pthread"],
)

setup(ext_modules=[native])
