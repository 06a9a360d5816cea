"""The array that a function sees in place of one of Dask's. It sends all that is done to it to its recorder."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

from lanewise.array.registry import Method
from lanewise.interop.dask.conversions import Conversion
from lanewise.interop.dask.values import Value

if TYPE_CHECKING:
    from lanewise.interop.dask.recorder import Recorder

_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_UFUNC_NAMES = """add subtract multiply divide floor_divide remainder power matmul bitwise_and bitwise_or bitwise_xor
    left_shift right_shift"""
_UFUNCS = {name: getattr(np, ufunc) for name, ufunc in zip(_ARITHMETIC.split(), _UFUNC_NAMES.split(), strict=True)}
_OTHER_OPERATORS = "lt le gt ge eq ne neg pos abs invert getitem setitem"
_CONVERSIONS = "bool complex float index int len reduce_ex repr"


class Deferred:
    """As with Dask's array, `y += 1` gives `y` a new array. With a `conversion` it stands for an ndarray instead."""

    __slots__ = ("conversion", "recorder", "value")
    __hash__: Any = None

    def __init__(self, recorder: Recorder, value: Value) -> None:
        self.recorder, self.value = recorder, value
        self.conversion: Conversion | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return da.Array

    shape = property(operator.attrgetter("value.shape"))
    dtype = property(operator.attrgetter("value.dtype"))
    ndim = property(operator.attrgetter("value.ndim"))
    chunks = property(operator.attrgetter("value.chunks"))

    def __getattr__(self, name: str) -> Any:
        if (conversion := self.conversion) is not None and not name.startswith("_"):
            if conversion.real is not None or not hasattr(da.Array, name):
                return getattr(conversion.realise(), name)
            if name in ("T", "real", "imag"):
                return self.recorder.call(getattr, self, name)
        if not name.startswith("_") and inspect.isfunction(getattr(da.Array, name, None)):
            return functools.partial(self.recorder.call, Method(name), self)
        return self.recorder.deferred(getattr(self.recorder.array_of(self.value), name))

    def __array_ufunc__(self, ufunc: Any, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        return self.recorder.call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **kwargs)

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        return self.recorder.call(function, *args, **kwargs)

    def __lanewise_operator__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        return self.recorder.call(function, *args, **kwargs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = self.recorder.array_of(self.value) if self.conversion is None else self.conversion.realise()
        return array.__array__(dtype, copy=copy)

    def __iter__(self) -> Iterator[Any]:
        if self.conversion is None:
            rows: Iterator[Any] = iter(self.recorder.array_of(self.value))
            return rows
        return (self.recorder.call(operator.getitem, self, row) for row in range(len(self.recorder.held(self))))

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self


def _operator(name: str) -> Callable[..., Any]:
    return lambda self, *others: self.recorder.call(getattr(operator, f"__{name}__"), self, *others)


def _reflection(name: str) -> Callable[..., Any]:
    return lambda self, other: self.recorder.call(getattr(operator, f"__{name}__"), other, self)


def _in_place(name: str) -> Callable[..., Any]:
    def method(self: Deferred, other: Any) -> Any:
        if self.conversion is None or not self.ndim:
            return NotImplemented
        return self.recorder.call(_UFUNCS[name], self, other, out=self)

    return method


def _conversion(name: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: getattr(self.recorder.held(self), f"__{name}__")(*args, **kwargs)


for _name in f"{_ARITHMETIC} {_OTHER_OPERATORS}".split():
    setattr(Deferred, f"__{_name}__", _operator(_name))
for _name in _ARITHMETIC.split():
    setattr(Deferred, f"__r{_name}__", _reflection(_name))
    setattr(Deferred, f"__i{_name}__", _in_place(_name))
for _name in _CONVERSIONS.split():
    setattr(Deferred, f"__{_name}__", _conversion(_name))
