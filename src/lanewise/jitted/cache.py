"""The cache of replays. Each function has its own, the most recently used first, and there is a bound on them all."""

import bisect
import itertools
import weakref
from typing import cast

from lanewise.runtime._native import Dispatcher, Replay
from lanewise.tape import Record

MOST_REPLAYS = 512
"""For one function."""
MOST_STEPS = 500_000
"""For all the replays of one function, since each step takes a few hundred bytes."""
MOST_CONSTANT_BYTES, LEAST_REPLAYS = 1 << 25, 8
"""A function whose replays hold large constants keeps fewer replays, down to `LEAST_REPLAYS`."""
MOST_REPLAYS_IN_ALL = 2048
"""For all functions together, since replays keep their kernels loaded."""

_owners: weakref.WeakKeyDictionary[Dispatcher, None] = weakref.WeakKeyDictionary()
"""The functions that have replays. The one that was last traced comes last."""
_count = 0
"""An upper bound on the number of replays."""


def keep(owner: Dispatcher, replay: Replay, constant_bytes: int) -> None:
    """Gives a function a new replay, and drops the oldest ones where a bound is passed."""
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
