"""The one cache of replays. Each function has its own, the most recently used first, and all have one bound."""

import weakref

from lanewise.runtime._native import Dispatcher, Replay

MOST_REPLAYS = 64
MOST_LARGE_REPLAYS = 8
"""Of a function whose replays keep many constants."""
LARGE_CONSTANT_BYTES = 1 << 20
MOST_REPLAYS_IN_ALL = 2048
"""Replays keep their kernels loaded."""

_owners: weakref.WeakKeyDictionary[Dispatcher, None] = weakref.WeakKeyDictionary()
"""The one that was last traced comes last."""
_count = 0
"""No fewer than there are in all."""


def keep(owner: Dispatcher, replay: Replay, constant_bytes: int) -> None:
    global _count
    owner._replays = (replay, *owner._replays)[
        : MOST_REPLAYS if constant_bytes < LARGE_CONSTANT_BYTES else MOST_LARGE_REPLAYS
    ]
    _owners.pop(owner, None)
    _owners[owner] = None
    _count += 1
    if _count > MOST_REPLAYS_IN_ALL:
        owners = [each for reference in _owners.keyrefs() if (each := reference()) is not None]
        _count = sum(len(each._replays) for each in owners)
        while _count > MOST_REPLAYS_IN_ALL * 7 // 8:
            fullest = max(owners, key=lambda each: len(each._replays))
            fullest._replays, _count = fullest._replays[:-1], _count - 1
