"""After a call, puts real things wherever the function has left lazy arrays and stand-ins."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.array.lazy import LazyArray
from lanewise.jitted.containers import apply_changes, are_identical, items_of, rebuilt
from lanewise.jitted.kinds import Kind, kind_of, slots_of
from lanewise.jitted.scope import Scope

_MOST_ITEMS = 1 << 16
"""We look no further. A lazy array that is left behind still holds its value."""


def restore(scope: Scope, result: Any, is_rehearsal: bool) -> Any:
    """Gives the result. Lists, dicts and the user's objects are mended in place, so they keep their identity."""
    real: dict[int, Any] = dict(scope.originals)
    changed = [lent for lent in scope.lent if not are_identical(items_of(lent.stand_in), lent.items)]
    known = {id(value) for lent in scope.lent for value in (lent.real, lent.stand_in)}
    roots = [result, *(item for lent in changed for item in items_of(lent.stand_in))]
    for place, before in scope.survey.mutable:
        known.add(id(place))
        roots += [item for item in items_of(place) if id(item) not in before]

    def mended(items: list[Any]) -> list[Any]:
        return [real.get(id(item), item) for item in items]

    def mend(container: Any) -> None:
        if not isinstance(container, list | dict):
            for item, put in _cells(container):
                if id(item) in real:
                    put(real[id(item)])
            return
        items = items_of(container)
        if not are_identical(items, after := mended(items)):
            apply_changes(container, items, after)

    for value in _inside_out(roots, known, scope.survey.home):
        if isinstance(value, LazyArray):
            real.setdefault(id(value), value.real_value() if value._trace is scope.trace else value)
        elif isinstance(value, tuple):
            real[id(value)] = rebuilt(value, mended(list(value)))
        else:
            mend(value)
    for place, _ in scope.survey.mutable:
        mend(place)
    for lent in changed:
        if lent.real is lent.stand_in:
            mend(lent.real)
        elif not is_rehearsal:
            apply_changes(lent.real, mended(lent.items), mended(items_of(lent.stand_in)))
    return real.get(id(result), result)


def _inside_out(roots: list[Any], known: set[int], home: frozenset[str]) -> list[Any]:
    """The lazy arrays and containers that `roots` lead to without passing anything `known`, each after its items."""
    found = []
    pending = [(root, False) for root in roots]
    while pending:
        value, is_done = pending.pop()
        if is_done or (isinstance(value, LazyArray) and id(value) not in known):
            found.append(value)
        elif id(value) in known or len(known) > _MOST_ITEMS:
            continue
        elif isinstance(value, tuple | list | dict):
            pending += [(value, True), *((item, False) for item in items_of(value) if len(value) < _MOST_ITEMS)]
        elif _holds_objects(value, home):
            pending += [(value, True), *((item, False) for item, _ in _cells(value))]
            pending += [(vars(value), False)] if type(value).__dictoffset__ else []
        known.add(id(value))
    return found


def _holds_objects(value: Any, home: frozenset[str]) -> bool:
    if type(value) is np.ndarray:
        return bool(value.dtype == object) and value.size < _MOST_ITEMS and value.flags.writeable
    return not isinstance(value, type) and kind_of(value, home) is Kind.OBJECT


def _cells(value: Any) -> list[tuple[Any, Callable[[Any], None]]]:
    """What is in an object's slots, or in an array of objects, each with a way to replace it."""
    if type(value) is np.ndarray:
        return [(item, functools.partial(value.__setitem__, index)) for index, item in np.ndenumerate(value)]
    return [
        (getattr(value, name, None), functools.partial(object.__setattr__, value, name))
        for name in slots_of(type(value))
    ]
