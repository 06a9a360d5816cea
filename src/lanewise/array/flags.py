"""The `flags` of a lazy array."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.array.layout import Layout, is_contiguous, is_only_fortran
from lanewise.array.stand_in import Private
from lanewise.ir import Array

_KEYS = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable", "O": "owndata", "A": "aligned"}
_FROM_LAYOUT: dict[str, Callable[[Layout], bool]] = {
    "c_contiguous": is_contiguous,
    "contiguous": is_contiguous,
    "f_contiguous": lambda layout: is_contiguous(layout, "F"),
    "fortran": lambda layout: is_contiguous(layout, "F"),
    "forc": lambda layout: is_contiguous(layout) or is_contiguous(layout, "F"),
    "fnc": is_only_fortran,
    "writeable": operator.attrgetter("writeable"),
}


class Flags(Private):
    """Stands for `array.flags`. Most flags follow from the layout, and a step reads the others."""

    __slots__ = ("_array",)
    _array: Any

    def __init__(self, array: object) -> None:
        object.__setattr__(self, "_array", array)

    def recipe(self) -> tuple[object, ...]:
        return getattr, self._array, "flags"

    def __getattr__(self, name: str) -> object:
        array = self._array
        if name in _FROM_LAYOUT:
            return _FROM_LAYOUT[name](array._layout)
        root = array if array._base is None else array._base
        if root._real is None and (name == "owndata" or (name == "aligned" and array.dtype == root.dtype)):
            return name == "aligned" or array._base is None
        getattr(np.empty(0).flags, name)  # for its error
        return array._trace.fall_back(_attribute, (array, name), None)

    def __setattr__(self, name: str, value: bool) -> None:
        setattr(np.empty(0).flags, name, value)  # for its errors
        if name == "writeable":
            self._array.setflags(write=value)

    def __getitem__(self, key: str) -> object:
        np.empty(0).flags[key]  # type: ignore[index]  # for its error
        name = _KEYS.get(key, key.lower())
        return (
            getattr(self, name)
            if hasattr(np.empty(0).flags, name)
            else self._array._trace.fall_back(_item, (self._array, key), None)
        )

    def __setitem__(self, key: str, value: bool) -> None:
        np.empty(0).flags[key] = value  # type: ignore[index]  # for its errors
        setattr(self, _KEYS.get(key, key.lower()), value)


def _attribute(array: Array, name: str) -> object:
    return getattr(array.flags, name)


def _item(array: Any, key: str) -> object:
    return array.flags[key]
