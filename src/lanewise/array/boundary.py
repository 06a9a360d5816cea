"""Where values cross between a trace and the world: real ones come in as stand-ins, and go out as real ones again."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.array.history import History
from lanewise.array.incoming import Incoming
from lanewise.array.layout import are_alike, has_names, window
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.origin import Origin
from lanewise.array.registry import Method
from lanewise.array.selection import is_open
from lanewise.array.set_log import SetLog
from lanewise.array.stand_in import Held, Private, Symbol
from lanewise.array.storage import Access
from lanewise.array.tracer import Trace
from lanewise.runtime._native import as_tuple
from lanewise.tape import Operand, Register

__all__ = ["Boundary", "Origin", "is_derived_array"]

_MUTABLE = (list, dict, set)
_FILLERS: dict[type, object] = {list: list.extend, dict: dict.update}
_LEAVES = frozenset({type(None), bool, int, float, str, type, type(len), FunctionType, np.ufunc})


class Boundary(Incoming):
    """Adds the way out to `Incoming`: it turns stand-ins, and containers of them, into the operands of steps."""

    def __init__(self, trace: Trace, history: History) -> None:
        super().__init__(trace, history)
        self.escapes = 0
        """How many of the function's own objects have been given to other code."""
        self.sets = SetLog()
        self.private_sets: set[int] = set()
        """The registers of real sets that no other code has been given. See `capture/sets.py`."""
        self.open_dicts: dict[int, dict[object, object]] = {}
        """By `id`: the function's own dicts that have symbols as keys. See `capture/keys.py`."""
        self.open_keys: list[Symbol] = []
        """Those keys. They stay alive, so that a trace which catches up still has their values to hash."""
        self._is_for_untraced_code = False

    def close(self) -> None:
        super().close()
        del self.sets, self.open_dicts, self.open_keys

    def current(self, value: object) -> object:
        """What stands for a value now. A list that other code has been given is held from then on."""
        if not self.escapes or (type(value) not in _MUTABLE and not isinstance(value, Private)):
            return value
        return self._counterparts.get(id(value), (None, value))[1]

    def settled(self, value: object) -> object:
        """As `current`, also for all that the value holds. Lists and dicts are mended in place."""
        return self._settled(value, set()) if self.escapes else value

    def settled_all(self, values: tuple[object, ...]) -> tuple[object, ...]:
        return tuple(map(self.settled, values)) if self.escapes else values

    def _settled(self, value: object, seen: set[int]) -> object:
        value = self.current(value)
        if type(value) not in (tuple, list, dict) or id(value) in seen or self.register_of(value) is not None:
            return value
        if type(value) is tuple:
            items = [self._settled(item, seen) for item in value]
            return value if all(map(operator.is_, items, value)) else tuple(items)
        seen.add(id(value))
        container: Any = value
        for key, item in list(container.items() if type(value) is dict else enumerate(container)):
            if (settled := self._settled(item, seen)) is not item:
                container[key] = settled
        return value

    def register_of(self, value: object) -> Register | None:
        """The register of a constant or a tuple that came from other code or has gone there."""
        counterpart = self._counterparts.get(id(value), (None, None))[1]
        return counterpart if type(counterpart) is Register else None

    def lazies_in(self, value: object) -> Iterator[LazyArray]:
        """The lazy arrays anywhere inside the value. Selections are packed on the way."""
        pending, seen = [value], dict[int, object]()
        while pending:
            if type(each := pending.pop()) in _LEAVES or issubclass(type(each), Held):
                continue
            if isinstance(each := self.current(each), LazyArray):
                if isinstance(settled := each.settled(), LazyArray):
                    yield settled
            elif id(each) not in seen and (parts := self.sets.recipe(each) if type(each) is set else _parts(each)):
                seen[id(each)] = each  # a dict's pairs are made anew, and a later one must not get the same `id`
                pending += reversed(parts)

    def real(self, value: object, shares: bool) -> Operand:
        """The value as the operand of a step. Its arrays must have no work pending.

        A callee that `shares` the operand may keep or change it.
        """
        operand = self._real(value := self.current(value), shares)
        if self._memory.follower is not None:
            self._memory.follower.leaving(value, operand, shares)
        if not shares or type(operand) is not Register:
            return operand
        self.private_sets.discard(operand.number)
        is_used_unseen = self._is_for_untraced_code and is_derived_array(value)
        return self._memory.device.outgoing(self._tape, operand, is_used_unseen)

    @contextlib.contextmanager
    def for_untraced_code(self, applies: bool = True) -> Iterator[None]:
        """Marks the values that leave meanwhile as ones that untraced code will compute with, and not only keep."""
        before = self._is_for_untraced_code
        self._is_for_untraced_code |= applies
        try:
            yield
        finally:
            self._is_for_untraced_code = before

    def _real(self, value: object, shares: bool) -> Operand:
        if isinstance(value, LazyArray) and isinstance(value := value.settled(), LazyArray):
            return self._real_array(value, shares)
        if isinstance(value, Held):
            return value._register
        kind = type(value)
        if (register := self.register_of(value)) is not None:
            return register
        if kind is tuple or kind is slice:
            items = [self.real(item, shares) for item in _parts(value)]
            if all(map(operator.is_, items, _parts(value))):
                return value
            register = self._tape.call(as_tuple if kind is tuple else slice, *items)
            return self._counterparts.setdefault(id(value), (value, register))[1] if shares else register
        if kind is set and not shares:
            return self._tape.call(*[self.real(part, shares) for part in self.sets.recipe(value)])
        if kind in _MUTABLE and not shares:
            return self._tape.call(kind, self.real(_items(value), shares))
        if kind not in _MUTABLE and not isinstance(value, Private):
            return value
        with self.for_untraced_code(isinstance(value, Private)):
            return self._escape(value)

    def _escape(self, value: object) -> Operand:
        """Builds the real object for one of the function's own containers or closures.

        The object is made first and filled afterwards, since its items may lead back to it.
        """
        kind = type(value)
        recipe = value.recipe() if isinstance(value, Private) else self.sets.recipe(value) if kind is set else (kind,)
        operands = [self.real(part, True) for part in recipe]
        if isinstance(made := self.current(value), Held):
            return made._register
        register = self._tape.call(*operands)
        origin = Origin(f"a {value.__class__.__name__}", any(map(is_derived_array, recipe)))
        held = self.wrap(register, self._tape.kind(register), origin)
        self._paired(value, held)
        self.escapes += 1
        if isinstance(value, Private):
            rest = value.aftermath(held)
        else:
            rest = (_FILLERS[kind], held, _items(value)) if value and kind in _FILLERS else ()
        if rest:
            self._tape.call(*[self.real(part, True) for part in rest])
        return register

    def _real_array(self, lazy: LazyArray, shares: bool) -> Operand:
        storage, device = lazy._storage, self._memory.device
        if type(lazy) is LazyScalar:
            assert type(storage.memory) is Register
            if shares and device.target is not None:  # it stays there, as an array with no axes
                return storage.memory
            lazy._real = lazy._real or device.scalar(self._tape, storage.memory)
            return lazy._real
        if shares and storage.access is not Access.SHARED:
            self._memory.share(storage)
            self.recent.append(storage)
        if storage.is_constant and has_names(lazy._layout):
            self._memory.vary(storage)
        if isinstance(storage.memory, np.ndarray):
            _ = storage.source  # the tape has it now, so it must be copied before NumPy writes to it
            return window(storage.memory, lazy._layout)
        if lazy._real is None or lazy._real.number not in storage.arrays:
            assert type(storage.memory) is Register
            layout = lazy._layout._replace(writeable=storage.layout.writeable)
            if lazy._base is None and are_alike(layout, storage.layout) and not storage.is_claimed:
                self._standing_for(storage.memory, lazy)
                if layout != lazy._layout:
                    self._tape.call(Method("setflags"), storage.memory, lazy._layout.writeable)
            else:
                self._standing_for(device.view(self._tape, storage.memory, lazy._layout), lazy)
        return lazy._real


def is_derived_array(value: object) -> bool:
    """Whether the value stands for an array that depends on an argument."""
    if not isinstance(value, LazyArray):
        return type(value) is Symbol and value.is_array and value._is_derived
    if is_open(value):
        return is_derived_array(value._lanes.whole)
    settled = value.settled()
    return value._storage.is_derived if settled is value else is_derived_array(settled)


def _parts(value: object) -> list[object]:
    kind = type(value)
    if kind is slice:
        return [value.start, value.stop, value.step]  # type: ignore[attr-defined]
    if kind is tuple or kind in _MUTABLE:
        return [*value.items()] if kind is dict else [*value]  # type: ignore[attr-defined, misc]
    return [*value.recipe(), *value.aftermath(None)] if isinstance(value, Private) else []


def _items(container: object) -> tuple[object, ...]:
    return tuple(_parts(container))
