"""The `flat` of a lazy array."""

from __future__ import annotations

from typing import Any

import numpy as np

from lanewise.array.layout import geometry


def _on_real(name: str) -> Any:
    return lambda self, *args, **kwargs: getattr(self._real(), name)(*args, **kwargs)


class Flat:
    """Indexing it is indexing the flattened array. For anything else it is NumPy's iterator over the real one."""

    __hash__: Any = None

    def __init__(self, array: Any) -> None:
        self._array = array
        self._iterator: np.flatiter[Any] | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.flatiter

    def _real(self) -> Any:
        if self._iterator is None:
            self._iterator = self._array.__array__().flat
        return self._iterator

    def _is_traced(self, index: Any) -> bool:
        is_array = isinstance(index, np.ndarray | np.integer) and index.dtype.kind in "iu"
        return self._iterator is None and self._array._trace.is_recording and (is_array or type(index) in (int, slice))

    def __getitem__(self, index: Any) -> Any:
        return self._array.ravel()[index].copy() if self._is_traced(index) else self._real()[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        array = self._array
        if self._is_traced(index) and array.flags.c_contiguous and isinstance(value, int | float | np.ndarray):
            shape = geometry(array.dummy().reshape(-1)[index] if type(index) is slice else index).shape
            if geometry(value).shape in ((), shape):  # NumPy would repeat any other value
                array.reshape(-1)[index] = value
                return
        self._real()[index] = value

    def __len__(self) -> int:
        size: int = self._array.size
        return size

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)

    __iter__, __next__, __array__ = map(_on_real, ("__iter__", "__next__", "__array__"))
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_on_real, "__eq__ __ne__ __lt__ __le__ __gt__ __ge__".split())  # noqa: SIM905
