"""Tells which library a value belongs to. None is imported unless the user has done so."""

from __future__ import annotations

import functools
import importlib
import re
import sys

from lanewise.array.registry import Method
from lanewise.capture.values import Own
from lanewise.capture.world import Outside, World
from lanewise.interop.tables.table import Library, Table

OLDEST = {"pandas": (2, 2), "xarray": (2025, 1)}
"""The oldest release of each package whose tables are fused."""


@functools.cache
def _library_named(package: str) -> Library | None:
    version = re.findall(r"\d+", str(getattr(sys.modules.get(package), "__version__", "")))
    if tuple(map(int, version[:2])) < OLDEST[package]:
        return None
    try:
        library: Library = importlib.import_module(f"{__package__}.{package}").LIBRARY
    except (ImportError, KeyError):  # this version has moved a private name, so all work is its own
        return None
    return library


def library_in(kind: type) -> Library | None:
    """The library that defines the class, if its tables are fused."""
    package = str(getattr(kind, "__module__", "")).partition(".")[0]
    return _library_named(package) if package in OLDEST else None


def library_of(value: object) -> Library | None:
    """The library of a table, or of a helper of one such as `.loc` or `.weighted(w)`. None for other values."""
    if type(value) is Table or type(value) is Chained:
        return value.library
    if type(value) is not Outside:
        return None
    library = library_in(value._kind)
    return library if library and (value._kind in library.kinds or value._kind in library.indexers) else None


def is_table(value: object) -> bool:
    return (library := library_of(value)) is not None and value.__class__ in library.kinds


class Chained(Own):
    """The stand-in for an object that only serves to call a further method, such as the result of `weighted`."""

    def __init__(self, world: World, library: Library, name: str, operands: tuple[object, ...]) -> None:
        self.world, self.library, self.name, self.operands = world, library, name, operands

    def recipe(self) -> tuple[object, ...]:
        return Method(self.name), *self.operands
