"""Joins steps that need not be neighbours, moving those between them out of the way."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from lanewise.ir.stage import Footprint
from lanewise.passes.overlap import conflicts

LOOK_BACK = 8
"""How far back a partner is sought, which keeps the search linear."""


class Touching(Protocol):
    @property
    def footprints(self) -> Sequence[Footprint]: ...


T = TypeVar("T", bound=Touching)


def join_greedily(items: Iterable[T], join: Callable[[T, T], T | None]) -> list[T]:
    """Joins each item to earlier ones, nearest first, for as long as `join` accepts a pair."""
    done: list[T] = []
    for item in items:
        done.append(item)
        position: int | None = len(done) - 1
        while position is not None:
            position = _join_once(done, position, join)
    return done


def _join_once(done: list[T], position: int, join: Callable[[T, T], T | None]) -> int | None:
    item = done[position]
    for partner in reversed(range(max(0, position - LOOK_BACK), position)):
        before: list[T] = []
        after: list[T] = []
        for between in done[partner + 1 : position]:
            (after if _depends(between, [done[partner], *after]) else before).append(between)
        if not _depends(item, after) and (joined := join(done[partner], item)) is not None:
            done[partner : position + 1] = [*before, joined, *after]
            return partner + len(before)
    return None


def _depends(item: Touching, earlier: Sequence[Touching]) -> bool:
    return any(next(conflicts(other.footprints, item.footprints), None) for other in earlier)
