"""Gives pandas's warning for a write to a table that nothing keeps, as in `frame["a"][mask] = 0`.

pandas finds those by counting references, and a tape has references of its own.
"""

import warnings

from lanewise.array.dispatch import Manner
from lanewise.capture.world import World
from lanewise.interop.tables.libraries import is_table, library_of


class LostWrites:
    def __init__(self) -> None:
        self._count = 0
        """How many of the latest items and attributes, in a row, were a table's."""

    def note(self, holder: object) -> None:
        self._count = self._count + 1 if library_of(holder) else 0

    def check(self, world: World, target: object, links: int, method: str | None) -> None:
        """An indexer, such as `loc`, is one link from its table."""
        if (library := library_of(target)) is None or min(links, self._count) < (1 if is_table(target) else 2):
            return
        if (warning := library.lost_write(world, method)) is not None:
            world.trace.step(warnings.warn, warning, {}, Manner.REPORT)
