"""Makes an error speak of the user's call, and not of the step inside it that raised."""

from collections.abc import Callable

import numpy as np
from numpy.exceptions import AxisError

from lanewise.array.lazy import LazyArray
from lanewise.array.operands import leaves
from lanewise.array.registry import find, name_of
from lanewise.array.selection import is_open


def name_operation(error: ValueError, function: Callable[..., object], args: tuple[object, ...]) -> None:
    """Puts the name of one of NumPy's functions or methods, and its operands' shapes, before the message."""
    operands, name = list(leaves(args)), name_of(function)
    is_numpys = find(function, args)[0] is not None and getattr(function, "__module__", None) != "_operator"
    if not is_numpys or any(map(callable, operands)) or str(error).startswith(name):
        return
    shapes = [x.shape for x in operands if isinstance(x, LazyArray | np.ndarray) and not is_open(x)]
    subject = f"{name} of shape {', '.join(map(str, shapes))}" if shapes else name
    if type(error) is AxisError and error.axis is not None:
        AxisError.__init__(error, error.axis, error.ndim or 0, subject)
    elif type(error) is ValueError:
        error.args = (f"{subject}: {error}",)
