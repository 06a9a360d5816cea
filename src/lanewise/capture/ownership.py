"""Tells whose code a function is. The user's is inlined, and an installed library's is only called."""

import functools
import sys
from collections.abc import Mapping

NUMERICAL_PACKAGES = frozenset({"numpy", "scipy", "ml_dtypes", "lanewise"})
_LIBRARIES = frozenset({"pandas", "xarray", "dask"})
"""Packages that are not the user's wherever they lie, as after `pip install --target`."""


def package_of(value: object) -> str:
    """The top-level package of a function or a class."""
    namespace = getattr(value, "__globals__", None)
    return package_named(namespace) if isinstance(namespace, dict) else _top(getattr(value, "__module__", None))


def package_named(namespace: Mapping[str, object]) -> str:
    """The top-level package of the module that has these globals."""
    return _top(namespace.get("__name__", "__main__"))


def _top(module: object) -> str:
    return str(module).partition(".")[0]


@functools.lru_cache(maxsize=1024)
def is_own(package: str, home: frozenset[str]) -> bool:
    """Whether a package is the user's. `home` has those that count as such even if they are installed."""
    if package in NUMERICAL_PACKAGES or package.startswith("_cython") or package in sys.stdlib_module_names:
        return False
    module = sys.modules.get(package)
    places = str(getattr(module, "__path__", None) or getattr(module, "__file__", ""))
    return package in home or package == "__main__" or not ("-packages" in places or package in _LIBRARIES)
