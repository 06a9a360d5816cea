"""The attributes, globals and cells that a loop sets. It carries them as variables, and stores them at its end."""

from __future__ import annotations

import contextlib
import operator
from types import MemberDescriptorType
from typing import NamedTuple

from lanewise.array.boundary import Origin
from lanewise.array.stand_in import Held
from lanewise.capture import attributes, operators
from lanewise.capture.values import Cell, OutsideCell
from lanewise.capture.variables import Variables
from lanewise.capture.world import Outside, World
from lanewise.runtime._native import own_attribute
from lanewise.tape import ABSENT


class Slot(NamedTuple):
    """An attribute of an object, or a global or cell of a function's."""

    holder: Outside | Variables
    name: str

    def read(self, world: World) -> object:
        """Its value before the loop, or `ABSENT`."""
        holder, name = self
        if isinstance(holder, Variables):
            is_unset = name not in holder.cells and world.tape.ask(_is_absent, holder.namespace, name)
            return holder[name] if not is_unset and holder.has(name) else ABSENT
        is_field = type(world.member(holder._kind, name)) is MemberDescriptorType
        origin: Origin = holder._origin.then(f".{name}")
        with contextlib.suppress(AttributeError):
            return world.read(origin, object.__getattribute__ if is_field else own_attribute, holder, name)
        return ABSENT

    def write(self, world: World, value: object) -> None:
        if isinstance(self.holder, Variables):
            self.holder[self.name] = value
        else:
            attributes.put(world, self.holder, self.name, value)


def _is_absent(namespace: dict[str, object], name: str) -> bool:
    return name not in namespace


class Slots:
    """The slots that a loop has been found to set. A slot's number is its position in `found`."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.found: list[Slot] = []
        self._answers: dict[tuple[int, str], tuple[object, int]] = {}

    def has_name(self, name: object) -> bool:
        return type(name) is str and any(slot.name == name for slot in self.found)

    def number_of(self, holder: Outside | Variables, name: str) -> int | None:
        """The number of the slot, or None. Two stand-ins may be of one object, so the answer is guarded."""
        if (key := (id(holder), name)) in self._answers:
            return self._answers[key][1]
        for number, slot in enumerate(self.found):
            if slot.name == name and self._are_one(slot.holder, holder, name):
                self._answers[key] = holder, number
                return number
        return None

    def _are_one(self, first: Outside | Variables, second: Outside | Variables, name: str) -> bool:
        if first is second or isinstance(first, Variables) != isinstance(second, Variables):
            return first is second
        if not isinstance(first, Variables) or not isinstance(second, Variables):
            return operators.identical(self._world, first, second)
        if name not in first.cells or name not in second.cells:
            return name not in first.cells and name not in second.cells and first.namespace is second.namespace
        cells = [self._world.boundary.current(each.cells[name]) for each in (first, second)]
        if Cell in map(type, cells):
            return cells[0] is cells[1]
        return self._world.tape.ask(operator.is_, *map(self._real_cell, cells))

    def _real_cell(self, cell: object) -> object:
        if isinstance(cell, Held):
            return cell._register
        assert type(cell) is OutsideCell
        return self._world.tape.call(cell.recipe()[0], cell.function._register, cell.position)
