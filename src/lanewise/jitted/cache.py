"""The one cache of replays. Each function has its own, the most recently used first, and all have one bound."""

import bisect
import itertools
import weakref
from typing import cast

from lanewise.runtime._native import Dispatcher, Replay
from lanewise.tape import Record

MOST_REPLAYS = 512
MOST_STEPS = 500_000
"""In all the replays of a function, since each step takes a few hundred bytes."""
MOST_CONSTANT_BYTES, LEAST_REPLAYS = 1 << 25, 8
"""A function whose replays keep many constants has fewer."""
MOST_REPLAYS_IN_ALL = 2048
"""Replays keep their kernels loaded."""

_owners: weakref.WeakKeyDictionary[Dispatcher, None] = weakref.WeakKeyDictionary()
"""The one that was last traced comes last."""
_count = 0
"""No fewer than there are in all."""


def keep(owner: Dispatcher, replay: Replay, constant_bytes: int) -> None:
    global _count
    most = min(MOST_REPLAYS, max(MOST_CONSTANT_BYTES // max(constant_bytes, 1), LEAST_REPLAYS))
    replays = (replay, *owner._replays)[:most]
    steps = list(itertools.accumulate(len(cast(Record, each.record).steps) for each in replays))
    owner._replays = replays[: bisect.bisect(steps, MOST_STEPS)]
    _owners.pop(owner, None)
    _owners[owner] = None
    _count += 1
    if _count > MOST_REPLAYS_IN_ALL:
        owners = [each for reference in _owners.keyrefs() if (each := reference()) is not None]
        _count = sum(len(each._replays) for each in owners)
        while _count > MOST_REPLAYS_IN_ALL * 7 // 8:
            fullest = max(owners, key=lambda each: len(each._replays))
            fullest._replays, _count = fullest._replays[:-1], _count - 1
