"""The `flags` of a lazy array."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lanewise.array.lazy import LazyArray

_FLAG_NAMES = {key: name for name in ("owndata", "aligned", "writeable") for key in (name.upper(), name[0].upper())}


class Flags:
    """Most follow from the array's geometry."""

    __slots__ = ("_array",)

    def __init__(self, array: LazyArray) -> None:
        object.__setattr__(self, "_array", array)

    def __getattr__(self, name: str) -> Any:
        array: LazyArray = self._array
        if name in ("owndata", "aligned"):
            array._note_unguarded(f"flags.{name}")
        if name == "owndata":
            return array._base is None and (array._real is None or array._real.flags.owndata)
        is_real = name == "aligned" and array._storage.memory is not None
        return getattr((array._storage.window(array._layout) if is_real else array.dummy()).flags, name)

    def __setattr__(self, name: str, value: bool) -> None:
        setattr(self._array.dummy().flags, name, value)  # for its errors
        if name == "writeable":
            self._array.setflags(write=value)

    def __getitem__(self, key: str) -> Any:
        return getattr(self, _FLAG_NAMES[key]) if key in _FLAG_NAMES else self._array.dummy().flags[key]

    def __setitem__(self, key: str, value: bool) -> None:
        setattr(self, _FLAG_NAMES[key], value)

    def __repr__(self) -> str:
        return repr(self._array.dummy().flags)
