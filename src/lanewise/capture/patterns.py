"""What the patterns of `match` ask of a subject. Each gives the parts that it has taken out, or None if it fails."""

from collections.abc import Mapping
from typing import Any

from lanewise.array.new_classes import is_unguarded
from lanewise.capture.world import World
from lanewise.tape import ABSENT

_SEQUENCE, _MAPPING, _MATCHES_ITSELF = 1 << 5, 1 << 6, 1 << 22
"""In a class's `__flags__`."""


def of_sequence(world: World, subject: object, wanted: tuple[bool, ...], star: int | None) -> list[object] | None:
    """Matches a sequence pattern. `wanted` tells which of its parts are no wildcards, and `star` where the `*` is."""
    count = len(wanted)
    if not _has_flag(world, subject, _SEQUENCE):
        return None
    if star is None or count > 1:
        length = world.call(len, subject)
        if not (world.operate("eq", length, count) if star is None else world.operate("ge", length, count - 1)):
            return None
    if not any(wanted):
        return []
    if star is not None and not wanted[star]:
        places = [k if k <= star else world.operate("sub", length, count - k) for k in range(count)]
        return [
            world.operate("getitem", subject, k) if is_wanted else None
            for k, is_wanted in zip(places, wanted, strict=True)
        ]
    items = list(world.iterate(subject))
    if star is not None:
        items[star : len(items) - (count - 1 - star)] = [items[star : len(items) - (count - 1 - star)]]
    return items


def _has_flag(world: World, subject: object, flag: int) -> bool:
    kind = world.call(type, subject)
    return bool((world.attribute(kind, "__flags__") if is_unguarded(kind) else kind.__flags__) & flag)


def is_mapping(world: World, subject: object, count: int) -> bool:
    if not _has_flag(world, subject, _MAPPING):
        return False
    return not count or bool(world.operate("ge", world.call(len, subject), count))


def of_mapping(world: World, subject: object, keys: tuple[object, ...]) -> list[object] | None:
    values: list[object] = []
    for position, key in enumerate(keys):
        if key in keys[:position]:
            raise ValueError(f"mapping pattern checks duplicate key ({key!r})")
        if (value := world.call(world.attribute(subject, "get"), key, _MISSING)) is _MISSING:
            return None
        values.append(value)
    return values


def rest_of_mapping(world: World, subject: object, keys: tuple[object, ...]) -> object:
    """What `**rest` captures."""
    rest: Mapping[object, object] = world.call(dict, subject)
    for key in keys:
        world.operate("delitem", rest, key)
    return rest


def of_class(world: World, subject: object, kind: Any, count: int, keywords: tuple[str, ...]) -> list[object] | None:
    """Matches a class pattern with `count` positional parts, and then those named by `keywords`."""
    if not issubclass(type(kind := world.guarded(kind)), type):
        raise TypeError("called match pattern must be a class")
    if not world.call(isinstance, subject, kind):
        return None
    parts: list[object] = []
    names: tuple[str, ...] = ()
    if count:
        given = world.member(kind, "__match_args__")
        if given is not ABSENT and type(given) is not tuple:
            raise TypeError(f"{kind.__name__}.__match_args__ must be a tuple (got {given.__class__.__name__})")
        parts = [subject] if given is ABSENT and kind.__flags__ & _MATCHES_ITSELF else []
        names = () if given is ABSENT else world.trace.known(given)
        if count > (most := len(names) + len(parts)):
            patterns = f"{most} positional sub-pattern{'s' * (most != 1)}"
            raise TypeError(f"{kind.__name__}() accepts {patterns} ({count} given)")
    names = (*names[:count], *keywords)
    for position, name in enumerate(names):
        if name in names[:position]:
            raise TypeError(f"{kind.__name__}() got multiple sub-patterns for attribute {name!r}")
        if (value := world.call(getattr, subject, name, _MISSING)) is _MISSING:
            return None
        parts.append(value)
    return parts


_MISSING = object()
