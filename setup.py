"""Builds the C extension. Everything else is in pyproject.toml."""

import sys
from glob import glob

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWithFlags(build_ext):
    """Adds the flags for the compiler that setuptools has chosen."""

    def build_extension(self, extension):
        if self.compiler.compiler_type == "msvc":
            extension.extra_compile_args = ["/std:c11"]
        elif sys.platform == "win32":
            # Python's headers before 3.12 define MS_WIN64 only for MSVC. No DLL of MinGW's may be needed at run time.
            extension.extra_compile_args = ["-std=gnu11", "-O2", "-DMS_WIN64="]
            extension.extra_link_args = ["-static"]
        else:
            extension.extra_compile_args = ["-std=gnu11", "-O2", "-pthread", "-fvisibility=hidden"]
            extension.extra_link_args = ["-pthread", "-lm"]
        super().build_extension(extension)


native = Extension(
    "lanewise.runtime._native",
    sources=sorted(glob("src/lanewise/runtime/native/*.c")),
    depends=sorted(glob("src/lanewise/runtime/native/*.h")),
    include_dirs=[numpy.get_include()],
)

setup(ext_modules=[native], cmdclass={"build_ext": BuildWithFlags})
