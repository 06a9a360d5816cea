"""The table of handlers."""

import functools
from collections.abc import Callable
from typing import TypeVar

Handler = TypeVar("Handler", bound=Callable[..., object])

HANDLERS: dict[int, Callable[..., object]] = {}
"""By the `id` of the function. Each takes the world, and then the call's own arguments."""


def handles(*functions: object, with_function: bool = False) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(
            {id(each): functools.partial(handler, each) if with_function else handler for each in functions}
        )
        return handler

    return register
