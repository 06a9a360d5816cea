"""Gives fused results the memory that they would share under pandas's copy-on-write.

A `fillna`, `where` or `clip` that replaces nothing returns a view of its operand, and the first write to either table
makes a copy. An array from `.values` shows whether that has happened. A fused result has memory of its own, which
nobody can tell while it is only computed with. So the tables that may share are noted as a *family*. When one of them
is made real, is viewed or may be written to, all are made real, and a step lets those with no change between them
share. From then on they are pandas's. Most relatives are temporaries that die before that, and cost nothing.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.array.registry import Method
from lanewise.interop.tables.table import Table


class Change(NamedTuple):
    """Whether an operation has replaced any element."""

    flag: object
    """A lazy bool, or one for each column."""
    is_by_column: bool
    """Whether pandas copies only the columns that change. Otherwise it copies their whole blocks."""


class _Member(NamedTuple):
    table: Table
    changes: tuple[Change, ...]
    """All that lie between the family's first table and this one."""


class Family:
    """Tables that come from one first table by operations that may have changed nothing. It keeps none alive."""

    def __init__(self, first: Table) -> None:
        trace = first.world.trace
        self._tape, self._share, self._owner = trace.tape, first.library.share, first.owner
        self._members: dict[int, tuple[weakref.ref[Table], tuple[Change, ...]]] = {}
        """By a serial number, which is 0 for the first table."""
        self._serials = itertools.count(first.is_real)
        self._anchor: object = None
        """A table with the first one's memory, if that can be reached even when the first table is gone."""
        self._watches: list[object] = []
        if first.is_real:
            real = first.owner.real
            # A frame may be given another column, which is no write to its memory.
            self._anchor = (
                real if first.arrays[0].ndim == len(first.arrays) == 1 else self._tape.call(Method("copy"), real, False)
            )
            self._watches = [trace.memory.watch(array._storage, self.make_real) for array in first.arrays]
        else:
            self._anchor = Table(first.world, first.library, first.form, first.arrays) if self.is_viewed else None
            self._add(first, ())

    @property
    def is_viewed(self) -> bool:
        """Whether the function has taken an array on the first table's memory."""
        return self._owner.is_viewed

    def make_real(self) -> bool:
        """Makes the members real, unless they have nobody to share with. Says whether it did."""
        if members := self._living():
            members[0].table.world.outside(members[0].table)
        return bool(members)

    def sharing_call(self, table: Table, real: object) -> tuple[object, ...]:
        """The `aftermath` of a member that becomes `real`: the call that lets it and its relatives share."""
        if not (members := self._living()):
            return ()
        changes = {id(change): change for member in members for change in member.changes}
        positions = {key: position for position, key in enumerate(changes)}
        tables = [real if member.table is table else member.table for member in members]
        paths = [tuple([positions[id(change)] for change in member.changes]) for member in members]
        if self._anchor is not None:
            tables, paths = [self._anchor, *tables], [(), *paths]
        if real is not None:
            self._dissolve(members)
        return self._share, tuple(tables), tuple(paths), tuple(map(tuple, changes.values()))

    @staticmethod
    def relate(operand: Table, result: Table, changes: Sequence[Change]) -> None:
        """Notes that pandas's result is a view of the operand, if none of the changes turns out true."""
        family = operand.family
        members = [] if family is None else family._living()
        if family is None or not members:
            family = Family(operand)
        earlier = next((member.changes for member in members if member.table is operand), ())
        family._add(result, (*earlier, *changes))

    def note_store(self, table: Table, change: Change) -> None:
        """A store to a member makes pandas copy it, unless the store selects no element."""
        for serial, (reference, changes) in self._members.copy().items():
            if reference() is table:
                self._members[serial] = reference, (*changes, change)

    def remove(self, table: Table) -> None:
        """Takes out a member that has been given new memory."""
        table.family = None
        for serial, (reference, _) in self._members.copy().items():
            if reference() is table:
                self._forget(serial)

    def _add(self, table: Table, changes: tuple[Change, ...]) -> None:
        serial, table.family = next(self._serials), self
        self._members[serial] = weakref.ref(table, lambda _: self._forget(serial)), changes
        if self._tape.is_catching_up:  # the stopped tape says which ones were alive
            self._tape.pinned.append(table)

    def _forget(self, serial: int) -> None:
        """Drops the flags as soon as they are of no use, so that no kernel computes them."""
        self._members.pop(serial, None)
        if not (any(self._members) and len(self._members) + (self._anchor is not None) > 1):
            self._dissolve(())

    def _living(self) -> list[_Member]:
        """The members that are alive, or none if they have nobody left to share with."""
        if not self._tape.is_catching_up:
            self._tape.pinned[:] = [each for each in self._tape.pinned if type(each) is not Table]
        found = {serial: (reference(), changes) for serial, (reference, changes) in self._members.copy().items()}
        serials = self._tape.note(lambda: [serial for serial, (table, _) in found.items() if table is not None])
        return [_Member(*found[serial]) for serial in serials]  # type: ignore[arg-type]

    def _dissolve(self, members: Sequence[_Member]) -> None:
        self._members, self._anchor, self._watches = {}, None, []
        for member in members:
            member.table.family = None
