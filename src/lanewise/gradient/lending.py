"""Follows active values through the world: into attributes, lists and other code, and back.

What comes back is known by its identity. But once code that we do not trace has had an active value, anything that it
gives or may have changed could depend on that. Such a value has no derivative that we know.
"""

import collections
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.array.dispatch import Dispatch
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.locations import user_line
from lanewise.array.origin import Origin
from lanewise.array.stand_in import Held, StandIn, Symbol
from lanewise.array.storage import Access, Storage
from lanewise.gradient.links import Links
from lanewise.tape import Operand, Register

INEXACT = float | complex | np.inexact
_CONTAINERS: tuple[type[Any], ...] = (
    list,
    tuple,
    dict,
    set,
    frozenset,
    collections.deque,
    type({}.values()),
    type({}.items()),
)
_FIXED_MODULES = ("numpy", "math", "cmath")


class Lending(Links):
    """Knows active values again when they come back from other code, and suspects all that may hide one."""

    def __init__(self, trace: Dispatch) -> None:
        super().__init__(trace)
        self.has_lent = False
        self.suspicion: str | None = None
        """Why new values from outside may be active, or None if they cannot."""
        self.suspects_names = False
        """Whether that goes for globals and cells too, which a library does not set."""
        self.operands: list[StandIn] = []
        """The operands of the step that is under way."""
        self.only_shows = False
        """Whether that step keeps nothing, although it may look at any shared array."""
        self.unknown: str | None = None
        """If that step runs code that is not traced: why its result has no derivative."""
        self._lent: dict[int, tuple[Register, StandIn]] = {}

    def leaving(self, value: object, operand: Operand, is_kept: bool) -> None:
        if isinstance(value, StandIn):
            self.operands.append(value)
            if is_kept and not self.only_shows and type(operand) is Register and self.is_active(value):
                self.lend(operand, value)

    def lend(self, register: Register, value: StandIn) -> None:
        """Notes that other code has this active value, as the object in the register."""
        self._lent[register.number], self.has_lent = (register, value), True

    def suspect(self, reason: str) -> None:
        self.suspicion, self.has_lent = self.suspicion or reason, True

    def shared(self) -> list[Storage]:
        return [each for each in self.trace.memory.storages() if each.access is Access.SHARED]

    def is_exposed(self) -> bool:
        return self.has_lent or any(map(self.is_active, self.shared()))

    def is_hidden_in(self, container: Held) -> bool:
        if not issubclass(container._kind, _CONTAINERS) or not self.has_lent:
            return False
        registers = [register for register, _ in self._lent.values()]
        return self.suspicion is not None or self.trace.tape.ask(_holds_any, container._register, *registers)

    def arriving(self, register: Register, origin: Origin, take: Callable[[Register, Origin], object]) -> object:
        trace, tape = self.trace, self.trace.tape
        if origin.operands is not None or not self.is_exposed():
            return take(register, origin)
        if self.unknown is not None and self.has_lent:
            self.suspect(self.unknown)
        is_name = origin.path.isidentifier() and not self.suspects_names
        is_suspect = self.suspicion and not is_name and origin.path.rpartition(".")[0] not in _FIXED_MODULES
        reason = self.unknown or f"{self.suspicion}; `{origin.path}` is read later, and may come from there"
        if issubclass(kind := tape.kind(register), INEXACT):
            lent = [pair for pair in self._lent.values() if type(pair[1]) in (Symbol, LazyScalar)]
            if lent and (position := tape.equal(tape.call(_position, register, *(x for x, _ in lent)))) is not None:
                return lent[position][1]
            if is_suspect:
                self.lose(symbol := Symbol(trace, register, kind, True), reason)
                return symbol
        count, active = trace.memory.storage_count, [each for each in self.shared() if self.is_active(each)]
        value = take(register, origin)
        if isinstance(value, LazyArray) and value._storage.serial >= count:
            if is_suspect:
                self.lose(value._storage, reason)
            elif trace.memory.device.overlapping(tape, register, [trace.memory.vary(each) for each in active]):
                self.lose(value._storage, f"{user_line()}: `{origin.path}` {_OVERLAPS}")
        elif type(value) is Symbol and value.is_array and is_suspect:
            self.lose(value, reason)
        return value


_OVERLAPS = "shares memory with an array that is being differentiated; use that array, or a view that you take of it"


def _position(value: object, *others: object) -> int | None:
    return next((position for position, other in enumerate(others) if other is value), None)


def _holds_any(container: object, *values: object) -> bool:
    wanted, seen = set(map(id, values)), dict[int, object]()
    pending: list[Any] = [container]
    while pending:
        if id(each := pending.pop()) in wanted:
            return True
        if isinstance(each, _CONTAINERS) and id(each) not in seen:
            seen[id(each)] = each
            pending += each.values() if isinstance(each, dict) else each
    return False
