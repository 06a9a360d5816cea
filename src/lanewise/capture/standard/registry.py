"""The table of the functions that have a handler."""

import functools
from collections.abc import Callable
from typing import TypeVar

Handler = TypeVar("Handler", bound=Callable[..., object])

HANDLERS: dict[int, Callable[..., object]] = {}
"""By the `id` of the function. Each takes the world, and then the call's own arguments."""


def handles(*functions: object, with_function: bool = False) -> Callable[[Handler], Handler]:
    """Registers the handler of these functions. `with_function` passes it the one that was called, before the world."""

    def register(handler: Handler) -> Handler:
        for function in functions:
            HANDLERS[id(function)] = functools.partial(handler, function) if with_function else handler
        return handler

    return register
