"""The ndarray that untraced code gets for a tensor. It refuses the methods that mean something else in PyTorch."""

import sys
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from types import FrameType
from typing import Any

import numpy as np

from lanewise.capture.ownership import is_own, package_named
from lanewise.interop.pytorch.methods import DISPUTES, check_attribute, check_index
from lanewise.ir import Array

CURRENT: ContextVar[Any] = ContextVar("lanewise_tensor_call", default=None)
"""The `TensorCall` that is under way."""


class Marked(np.ndarray[Any, Any]):
    """An array that comes from a tensor.

    What is computed from one is marked too, until the call ends. Only the user's code is checked, not a library's.
    """

    original: Array | None = None
    """The plain array that it was made for."""

    def __array_wrap__(self, array: Array, context: object = None, return_scalar: bool = False, /) -> Any:
        return array[()] if return_scalar else marked(array)

    def __array_function__(
        self,
        function: Callable[..., object],
        types: Iterable[type],
        args: Iterable[object],
        kwargs: Mapping[str, object],
    ) -> object:
        result = super().__array_function__(function, types, args, kwargs)
        return result if result is kwargs.get("out") else marked(result)

    def __getitem__(self, index: Any, /) -> Any:
        if type(index) is tuple and len(index) > 2 and _is_checked(sys._getframe(1)):
            check_index(self, index)
        return np.ndarray.__getitem__(self, index)

    def __setitem__(self, index: Any, value: Any, /) -> None:
        if type(index) is tuple and len(index) > 2 and _is_checked(sys._getframe(1)):
            check_index(self, index, value)
        np.ndarray.__setitem__(self, index, value)

    def __reduce_ex__(self, protocol: Any) -> str | tuple[object, ...]:
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def marked(value: object) -> object:
    if type(value) is not np.ndarray or CURRENT.get() is None:
        return value
    view = value.view(Marked)
    view.original = value
    return view


def unmarked(value: object) -> object:
    if type(value) is not Marked:
        return value
    return np.asarray(value) if value.original is None else value.original


def _is_checked(reader: FrameType) -> bool:
    return (call := CURRENT.get()) is not None and is_own(package_named(reader.f_globals), call.home)


def _checked(name: str) -> property:
    """A property that checks each use of the ndarray's attribute of that name."""
    member = getattr(np.ndarray, name)

    def get(array: Marked) -> object:
        value, reader = member.__get__(array), sys._getframe(1)
        if not _is_checked(reader):
            return value
        if not callable(member):
            if name in reader.f_code.co_names:  # or else compiled code that it called is asking
                check_attribute(array, name, None, {})
            return value

        def method(*args: object, **kwargs: object) -> object:
            check_attribute(array, name, args, kwargs)
            return value(*args, **kwargs)

        return method

    return property(get)


for _name in DISPUTES:
    setattr(Marked, _name, _checked(_name))
