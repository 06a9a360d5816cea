"""Makes an error speak of the user's call, and not of the step inside it that raised."""

from collections.abc import Callable

import numpy as np
from numpy.exceptions import AxisError

from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves
from lanewise.array.registry import find, name_of
from lanewise.array.selection import is_open
from lanewise.ir import Shape


def subject_of(function: Callable[..., object], args: tuple[object, ...]) -> tuple[str, tuple[Shape, ...]] | None:
    """The name and the operands' shapes of a call of one of NumPy's functions or methods, or else None."""
    operands = list(leaves(args))
    is_numpys = find(function, args)[0] is not None and getattr(function, "__module__", None) != "_operator"
    if not is_numpys or any(map(callable, operands)):
        return None
    return name_of(function), tuple(
        [x.shape for x in operands if isinstance(x, LazyArray | np.ndarray) and not is_open(x)]
    )


def raise_with_sizes(kind: type[Exception], *parts: object) -> None:
    raise kind("".join(map(str, parts)))


def name_operation(error: ValueError, name: str, shapes: tuple[Shape, ...]) -> None:
    """Puts the operation's name and shapes before the error's message."""
    if str(error).startswith(name):
        return
    subject = f"{name} of shape {', '.join(map(str, shapes))}" if shapes else name
    if type(error) is AxisError and error.axis is not None:
        AxisError.__init__(error, error.axis, error.ndim or 0, subject)
        error.args = error.axis, error.ndim, subject
    elif type(error) is ValueError:
        error.args = (f"{subject}: {error}",)
