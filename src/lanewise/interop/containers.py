"""Tuples, lists and dicts, seen alike as flat lists of items."""

import itertools
import operator
from collections.abc import Sequence
from typing import TypeAlias, TypeGuard

Container: TypeAlias = tuple[object, ...] | list[object] | dict[object, object]


def is_container(value: object) -> TypeGuard[Container]:
    """Whether it is a plain tuple, list or dict, or a named tuple with no attributes of its own."""
    return type(value) in (tuple, list, dict) or (
        isinstance(value, tuple) and hasattr(value, "_make") and not type(value).__dictoffset__
    )


def items_of(container: Container) -> list[object]:
    """The container's items. A dict's are its keys and values in turn."""
    if isinstance(container, dict):
        return list(itertools.chain.from_iterable(container.items()))
    return list(container)


def _are_identical(first: Sequence[object], second: Sequence[object]) -> bool:
    return len(first) == len(second) and all(map(operator.is_, first, second))


def rebuilt(container: Container, items: Sequence[object]) -> Container:
    """A container of the same type with these items, or the container itself if it has them already."""
    if _are_identical(items_of(container), items):
        return container
    if isinstance(container, dict):
        return dict(zip(items[::2], items[1::2], strict=True))
    return tuple.__new__(type(container), items) if isinstance(container, tuple) else list(items)


def apply_changes(container: list[object] | dict[object, object], after: Sequence[object]) -> None:
    """Gives a list or a dict these items, and does as little else as it can: threads may share it."""
    before = items_of(container)
    if isinstance(container, list):
        if len(after) < len(before):
            container[: len(before)] = after
            return
        for position, (old_item, item) in enumerate(zip(before, after, strict=False)):
            if item is not old_item:
                container[position] = item
        container.extend(after[len(before) :])
        return
    old, new = (dict(zip(items[::2], items[1::2], strict=True)) for items in (before, after))
    kept = [key for key in old if key in new]
    stay = set(kept) if kept == list(new)[: len(kept)] else set()
    for key in old.keys() - stay:
        container.pop(key, None)
    for key, value in new.items():
        if key not in stay or old[key] is not value:
            container[key] = value
