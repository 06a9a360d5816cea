"""The arrays and numbers in what a function returns: in tuples, lists, dicts, and objects of the user's classes."""

import copy
import dataclasses
from collections.abc import Callable, Hashable
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from lanewise.capture.ownership import is_own, package_of

Place: TypeAlias = tuple[Hashable, ...]
"""The keys, positions and attributes that lead to a part."""


def with_parts(change: Callable[[Place, Any], object], value: Any, home: frozenset[str], place: Place = ()) -> Any:
    """A copy of the value, with `change` applied to each part that holds no others."""

    def part(key: Hashable, item: object) -> object:
        return with_parts(change, item, home, (*place, key))

    kind: Any = type(value)
    if issubclass(kind, tuple | list) and (kind in (tuple, list) or hasattr(kind, "_fields")):
        items = [*map(part, getattr(kind, "_fields", range(len(value))), value)]
        return items if kind is list else tuple.__new__(type(value), items)
    if issubclass(kind, dict):
        mapping = copy.copy(value)
        for key, item in value.items():
            mapping[key] = part(key, item)
        return mapping
    is_record = dataclasses.is_dataclass(kind) or kind is SimpleNamespace
    if not is_record and not (
        is_own(package_of(kind), home) and kind.__dictoffset__ and kind.__new__ is object.__new__
    ):
        return change(place, value)
    made = copy.copy(value)
    for name in vars(value) if kind.__dictoffset__ else [field.name for field in dataclasses.fields(value)]:
        object.__setattr__(made, name, part(name, getattr(value, name)))
    return made


def is_numeric(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic | int | float | complex) and not isinstance(value, str | bytes)
