"""The array that a function sees in place of one of Dask's. It sends all that is done to it to its recorder."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import dask.array as da

from lanewise.array.registry import Method
from lanewise.interop.dask.values import Value

if TYPE_CHECKING:
    from lanewise.interop.dask.recorder import Recorder

_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_OTHER_OPERATORS = "lt le gt ge eq ne neg pos abs invert getitem setitem"
_CONVERSIONS = "array bool complex float index int iter len reduce_ex repr"


class Deferred:
    """Like Dask's array, it has no operators in place: `y += 1` gives `y` a new array."""

    __slots__ = ("recorder", "value")
    __hash__: Any = None

    def __init__(self, recorder: Recorder, value: Value) -> None:
        self.recorder, self.value = recorder, value

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return da.Array

    shape = property(operator.attrgetter("value.shape"))
    dtype = property(operator.attrgetter("value.dtype"))
    ndim = property(operator.attrgetter("value.ndim"))
    chunks = property(operator.attrgetter("value.chunks"))

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and inspect.isfunction(getattr(da.Array, name, None)):
            return functools.partial(self.recorder.call, Method(name), self)
        return self.recorder.deferred(getattr(self.recorder.array_of(self.value), name))

    def __array_ufunc__(self, ufunc: Any, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        return self.recorder.call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **kwargs)

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        return self.recorder.call(function, *args, **kwargs)

    def __lanewise_operator__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        return self.recorder.call(function, *args, **kwargs)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self


def _operator(name: str) -> Callable[..., Any]:
    return lambda self, *others: self.recorder.call(getattr(operator, f"__{name}__"), self, *others)


def _reflection(name: str) -> Callable[..., Any]:
    return lambda self, other: self.recorder.call(getattr(operator, f"__{name}__"), other, self)


def _conversion(name: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: getattr(self.recorder.array_of(self.value), f"__{name}__")(*args, **kwargs)


for _name in f"{_ARITHMETIC} {_OTHER_OPERATORS}".split():
    setattr(Deferred, f"__{_name}__", _operator(_name))
for _name in _ARITHMETIC.split():
    setattr(Deferred, f"__r{_name}__", _reflection(_name))
for _name in _CONVERSIONS.split():
    setattr(Deferred, f"__{_name}__", _conversion(_name))
