"""The table that says how a call of NumPy's becomes nodes."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from types import BuiltinMethodType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lanewise.ops import Operator

Body = TypeVar("Body", bound=Callable[..., object])


class Unsupported(Exception):
    """Raised by a lowering, before it has written anything, to leave its call to NumPy. The message is the reason."""


class FallbackError(RuntimeError):
    """An operation would be left to NumPy, but may not be: under `strict=True`, on a GPU, or for a derivative."""

    __module__ = "lanewise"


class Numbers(enum.Enum):
    """Which symbols a lowering takes. It is given the value of any other, and a replay then holds for that alone."""

    VALUES = "floats, and integers where the parameter takes elements"
    SIZES = "floats, and integers as named sizes"
    ALL = "all numbers"


class Lowering(NamedTuple):
    """How one function becomes nodes."""

    body: Callable[..., object]
    """Takes the trace, and then the call's own arguments."""
    is_elementwise: bool = False
    """Whether each element of the result depends on the operands' elements at its position alone."""
    numbers: Numbers = Numbers.VALUES
    creates: bool = False
    """Whether it is called with no lazy operand, since it makes an array from nothing."""
    calls_back: bool = False
    """Whether it takes the user's functions."""


LOWERINGS: dict[object, Lowering] = {}


def lowers(
    *functions: Callable[..., object],
    elementwise: bool = False,
    numbers: Numbers = Numbers.VALUES,
    creates: bool = False,
    calls_back: bool = False,
) -> Callable[[Body], Body]:
    """Declares the lowering of these functions. An unbound method of `np.ufunc` or `Operator` serves them all."""

    def register(body: Body) -> Body:
        lowering = Lowering(body, elementwise, Numbers.ALL if elementwise else numbers, creates, calls_back)
        LOWERINGS.update(dict.fromkeys(functions, lowering))
        return body

    return register


def find(function: Callable[..., object], args: tuple[object, ...]) -> tuple[Lowering | None, tuple[object, ...]]:
    """The lowering of a call, and the positional arguments that its body takes."""
    if type(function).__hash__ is not None and (lowering := LOWERINGS.get(function)):
        return lowering, args
    if isinstance(function, np.ufunc):
        return LOWERINGS[np.ufunc.__call__], (function, *args)
    if isinstance(function, Operator):
        return LOWERINGS[Operator.__call__], (function, *args)
    if isinstance(function, BuiltinMethodType) and isinstance(function.__self__, np.ufunc):
        return LOWERINGS.get(getattr(np.ufunc, function.__name__)), (function.__self__, *args)
    if isinstance(function, Method) and function.name in _SAME_AS_FUNCTION:
        return LOWERINGS.get(getattr(np, function.name)), args
    return None, args


@dataclass(frozen=True, slots=True)
class Method:
    """A method of arrays and NumPy scalars alike, as a function."""

    name: str

    def __call__(self, array: object, /, *args: object, **kwargs: object) -> Any:
        return getattr(array, self.name)(*args, **kwargs)


_SAME_AS_FUNCTION = frozenset(
    """all any argmax argmin argpartition argsort cumprod cumsum dot max mean min nonzero prod put repeat round
    searchsorted std sum take trace var""".split()  # noqa: SIM905
)
"""Methods that take what NumPy's function of that name takes after the array, and do the same."""


def name_of(function: object) -> str:
    """What messages call the function."""
    if function.__class__ is not type(function):  # a stand-in
        return str(getattr(function, "_name", function.__class__.__name__))
    name = str(getattr(function, "name", None) or getattr(function, "__name__", type(function).__name__))
    owner = getattr(function, "__self__", None)
    return f"{owner.__name__}.{name}" if isinstance(owner, np.ufunc) else name
