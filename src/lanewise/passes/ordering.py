"""Joins steps that need not be neighbours, moving those between them out of the way."""

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Protocol, TypeVar

from lanewise.ir.stage import Footprint
from lanewise.passes.overlap import conflicts

LOOK_BACK = 8
"""How far back a partner is sought, which keeps the search linear."""


class Touching(Hashable, Protocol):
    @property
    def footprints(self) -> Sequence[Footprint]: ...


T = TypeVar("T", bound=Touching)


def join_greedily(items: Iterable[T], join: Callable[[T, T], T | None]) -> list[T]:
    """Joins each item to earlier ones, nearest first, for as long as `join` accepts a pair."""

    @functools.lru_cache(maxsize=4 * LOOK_BACK**2)
    def depends(later: T, earlier: T) -> bool:
        return next(conflicts(earlier.footprints, later.footprints), None) is not None

    def join_once(position: int) -> int | None:
        """Joins the item at this position to one partner, and gives its new position."""
        item = done[position]
        needed: list[T] = [item]
        for partner in reversed(range(max(0, position - LOOK_BACK), position)):
            candidate = done[partner]
            is_in_the_way = any(depends(between, candidate) for between in needed[1:])
            if not is_in_the_way and (joined := join(candidate, item)) is not None:
                before = needed[:0:-1]
                after = [between for between in done[partner + 1 : position] if between not in before]
                done[partner : position + 1] = [*before, joined, *after]
                return partner + len(before)
            if is_in_the_way or depends(item, candidate):
                needed.append(candidate)
        return None

    done: list[T] = []
    for item in items:
        done.append(item)
        position: int | None = len(done) - 1
        while position is not None:
            position = join_once(position)
    return done
