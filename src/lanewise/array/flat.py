"""The `flat` of a lazy array."""

import contextlib
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from lanewise.array.layout import geometry
from lanewise.array.registry import Unsupported
from lanewise.array.stand_in import Private


class Flat(Private):
    """Stands for `array.flat`. An index goes to the flattened array, and any other use makes NumPy's iterator."""

    __slots__ = ("_array",)

    def __init__(self, array: Any) -> None:
        self._array = array

    def recipe(self) -> tuple[object, ...]:
        return getattr, self._array, "flat"

    def __getitem__(self, index: object) -> object:
        return self._array.ravel()[index].copy() if _is_traced(index) else self._call(operator.getitem, index)

    def __setitem__(self, index: object, value: object) -> None:
        array = self._array
        if _is_traced(index) and array.flags.c_contiguous and isinstance(value, int | float | np.ndarray):
            flat = array.reshape(-1)
            shape = geometry(flat[index] if type(index) is slice else index).shape
            if geometry(value).shape in ((), shape):  # NumPy would repeat any other value
                with contextlib.suppress(OverflowError, ValueError):  # for a number that does not fit, it has its own
                    flat[index] = value
                    return
        self._call(operator.setitem, index, value)

    def _call(self, function: object, *args: object) -> Any:
        if self._array._trace.is_busy:
            raise Unsupported("it needs NumPy's own flat iterator")
        if self._array._trace.memory.device.target is not None:  # the device may refuse
            self._array._trace.fall_back(getattr, (self._array, "flat"), "it needs NumPy's own flat iterator")
        return self._array._trace.call(function, self, *args)

    def __array__(self, dtype: object = None, copy: object = None) -> object:
        return self._call(np.asarray)

    def __iter__(self) -> Iterator[object]:
        items: Iterable[object] = self._call(iter)
        return iter(items)


def _is_traced(index: object) -> bool:
    return type(index) is slice or (
        isinstance(index, int | np.ndarray | np.integer) and geometry(index).dtype.kind in "iu"
    )
