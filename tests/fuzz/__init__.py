"""Seeded differential generators. `python -m tests.fuzz --help` runs them for as long as asked.

A generator is a module of this folder with a function `check(seed)`. It makes one case from the seed and raises if
the case goes wrong, with the case's text in the exception's message or notes. The default test run takes the first
`QUICK` seeds of each. One that counts what it has seen has a `summary()`.
"""

import importlib
import pkgutil


def generators(names=None):
    """Those of these names, or else all."""
    names = names or [each.name for each in pkgutil.iter_modules(__path__) if not each.name.startswith(("_", "test_"))]
    modules = {name: importlib.import_module(f"{__name__}.{name}") for name in names}
    return {name: module for name, module in modules.items() if hasattr(module, "check")}
