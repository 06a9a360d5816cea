"""Lets a compiled loop see that another thread has changed a number which it read at its start.

Whenever the runtime looks for an interrupt, it reads those numbers again. If one differs, it sets a flag that the loop
checks in each round, and Python takes over.
"""

import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from lanewise.ir import Array
from lanewise.runtime._native import is_equal, watchers

Reading: TypeAlias = tuple[Any, ...]
"""A value, and then the function and the arguments that gave it."""


def watch(flag: Array, *readings: Reading) -> None:
    """Sets the flag once a reading no longer gives its value. It watches for as long as the flag lives."""
    reference = weakref.ref(flag, lambda _: watchers.remove(look))

    def look() -> None:
        if (alive := reference()) is not None and not all(_is_as_it_was(*each) for each in readings):
            alive[0] = True

    watchers.append(look)


def new_flag() -> Array:
    return np.zeros(1, bool)


def _is_as_it_was(value: object, function: Callable[..., object], *args: object) -> bool:
    try:
        return (now := function(*args)) is value or is_equal(now, value)
    except (LookupError, AttributeError):
        return False
