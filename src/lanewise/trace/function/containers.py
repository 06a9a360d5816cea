"""Tuples, lists and dicts, seen alike as flat lists of items."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

from lanewise.trace.function.kinds import is_namedtuple


def is_container(value: object) -> bool:
    return type(value) in (tuple, list, dict) or is_namedtuple(type(value))


def items_of(container: Any) -> list[Any]:
    """A dict's items are its keys and values in turn."""
    if isinstance(container, dict):
        return list(itertools.chain.from_iterable(container.items()))
    return list(container)


def are_identical(first: Sequence[object], second: Sequence[object]) -> bool:
    return len(first) == len(second) and all(map(operator.is_, first, second))


def refill(container: Any, items: Sequence[Any]) -> Any:
    """The container with these items: itself if it is mutable or has them already."""
    old = items_of(container)
    if are_identical(old, items):
        return container
    if isinstance(container, tuple):
        return tuple.__new__(type(container), items)
    if isinstance(container, list):
        container[:] = items
    elif are_identical(old[::2], items[::2]):  # the dict may be a module's, in use by other threads
        container.update({items[k - 1]: items[k] for k in range(1, len(items), 2) if items[k] is not old[k]})
    else:
        container.clear()
        container.update(zip(items[::2], items[1::2], strict=True))
    return container
