"""The `flags` of a lazy array."""

import operator
from typing import Any

from lanewise.array.stand_in import Private

_FLAG_NAMES = {key: name for name in ("owndata", "aligned", "writeable") for key in (name.upper(), name[0].upper())}


class Flags(Private):
    """Most follow from the array's geometry."""

    __slots__ = ("_array",)

    def __init__(self, array: Any) -> None:
        object.__setattr__(self, "_array", array)

    def recipe(self) -> tuple[object, ...]:
        return getattr, self._array, "flags"

    def __getattr__(self, name: str) -> Any:
        array = self._array
        root = array if array._base is None else array._base
        if name in ("owndata", "aligned") and root._real is not None:
            return bool(array._trace.fall_back(operator.attrgetter(f"flags.{name}"), (array,), None))
        return array._base is None if name == "owndata" else getattr(array.dummy().flags, name)

    def __setattr__(self, name: str, value: bool) -> None:
        setattr(self._array.dummy().flags, name, value)  # for its errors
        if name == "writeable":
            self._array.setflags(write=value)

    def __getitem__(self, key: str) -> Any:
        return getattr(self, _FLAG_NAMES[key]) if key in _FLAG_NAMES else self._array.dummy().flags[key]

    def __setitem__(self, key: str, value: bool) -> None:
        setattr(self, _FLAG_NAMES[key], value)
