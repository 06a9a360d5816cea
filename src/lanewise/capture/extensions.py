"""Where `lanewise.interop` hears of a function's operations, so that it can fuse those on other libraries' objects."""

from collections.abc import Callable, Mapping
from typing import Protocol

from lanewise.capture.values import Own
from lanewise.capture.world import World


class Extension(Protocol):
    """Sees each operation of one recording first. A method gives `NotImplemented` to leave it to the usual way."""

    def call(
        self, world: World, function: object, args: tuple[object, ...], kwargs: Mapping[str, object]
    ) -> object: ...

    def attribute(self, world: World, holder: object, name: str) -> object: ...

    def operate(self, world: World, name: str, operands: tuple[object, ...]) -> object: ...

    def before_write(self, world: World, target: object, method: str | None) -> None:
        """Hears that the item or attribute that was read last is about to get an item, or to run `method` in place."""


EXTENSIONS: list[Callable[[], Extension]] = []


class Postponed(Own):
    """A library's object that has not been made yet. Its `__class__` is the one that it will have."""
