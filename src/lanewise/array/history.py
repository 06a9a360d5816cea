"""Which numbers change from call to call. One starts as a constant, and is a symbol once it has been seen to change."""

from collections.abc import Hashable

import numpy as np

from lanewise.runtime._native import is_equal

_PLAIN = frozenset({int, float, complex, str, bytes})
_MOST_REMEMBERED = 1 << 16
_CHANGING = object()


class History:
    """Of one function."""

    def __init__(self) -> None:
        self._values: dict[Hashable, object] = {}

    def is_unchanged(self, key: Hashable, value: object, is_suspect: bool = False) -> bool:
        """One that `is_suspect` counts as changing from the start."""
        if len(self._values) > _MOST_REMEMBERED:
            self._values.clear()
        if is_equal(self._values.setdefault(key, _CHANGING if is_suspect else value), value):
            return True
        self._values[key] = _CHANGING
        return False

    def copy(self) -> "History":
        history = History()
        history._values.update(self._values)
        return history


def is_value_type(kind: type) -> bool:
    """Whether its instances are immutable, and hold no other object."""
    return kind in _PLAIN or (
        issubclass(kind, np.generic) and not issubclass(kind, np.void) and not kind.__dictoffset__
    )


def is_fixed(value: object) -> bool:
    """Whether an equal value of the same type would do all that this one does. A NaN is told from another by `in`."""
    if type(value) is tuple:
        return all(item is None or type(item) is bool or is_fixed(item) for item in value)
    is_number = isinstance(value, np.number) and not isinstance(value, np.timedelta64)
    return (type(value) in _PLAIN or (is_number and is_value_type(type(value)))) and bool(value == value)


def twin_of(value: object) -> object:
    """An equal object, whose identity then tells which read it came from. Python's own unique ones stay as they are."""
    match value:
        case np.generic():
            return value.copy()
        case float():
            return value * 1.0
        case int():
            return value + 1 - 1
        case complex():
            return complex(value.real, value.imag)
        case str() | bytes() | tuple():
            return value[:1] + value[1:] if len(value) > 1 else tuple([*value]) if type(value) is tuple else value  # type: ignore[operator]  # noqa: C409
    return value
