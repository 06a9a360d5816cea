"""How an adapter hears of what a function does to arrays that stand for another library's."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np

from lanewise.ir import Array


class Overseer(Protocol):
    def note_write(self, array: Array) -> None:
        """A kernel writes to this memory."""

    def note_loan(self, array: Array) -> None:
        """Code that we do not see is about to get this memory, and may write to it until the call ends."""

    def followed(self, given: object, result: Any, is_recording: bool) -> Any:
        """What a function gets for the `result` that an operation of a trace has made from `given`."""

    def checked(self, array: object, name: str, value: Any) -> Any:
        """What a function gets for the attribute `name` of a lazy or an `Overseen` array, in place of `value`."""

    def call_plainly(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """The function's ordinary path."""


OVERSEER: ContextVar[Overseer | None] = ContextVar("overseer", default=None)


class Overseen(np.ndarray[Any, Any]):
    """For the ordinary path, where no array is lazy. What is computed from one is one too, until the call ends."""

    def __getattribute__(self, name: str) -> Any:
        value, overseer = super().__getattribute__(name), OVERSEER.get()
        return value if overseer is None else overseer.checked(self, name, value)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        return array[()] if return_scalar else overseen(array)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        return result if result is kwargs.get("out") else overseen(result)

    def __lanewise_operator__(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = operator(*map(_plain, args), **{name: _plain(value) for name, value in kwargs.items()})
        return overseen(result) if kwargs.get("out") is None else kwargs["out"]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def overseen(value: Any) -> Any:
    return value.view(Overseen) if type(value) is np.ndarray and OVERSEER.get() is not None else value


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return np.asarray(value) if type(value) is Overseen else value
