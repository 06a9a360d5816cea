"""The names that a running function sees: its own, its closure's, and its module's."""

import builtins
import operator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from lanewise.array.boundary import Origin
from lanewise.array.stand_in import Held
from lanewise.capture.places import SharedPlace
from lanewise.capture.procedure import Procedure
from lanewise.capture.values import Cell, Closure, OutsideCell
from lanewise.capture.world import World
from lanewise.runtime._native import cell_value
from lanewise.tape import ABSENT, Register, value_of


@dataclass(frozen=True, slots=True)
class Unread:
    """A variable that a loop in Python has left in a dict. Most are never used again, and so need no guard."""

    state: Register
    origin: Origin


class Variables:
    """The variables of one running function, by name. A global or a shared cell is read and written by a step."""

    def __init__(self, world: World, procedure: Procedure, closure: Closure, arguments: tuple[object, ...]) -> None:
        self.world, self.procedure, self.namespace = world, procedure, closure.namespace
        self.values = dict(zip(procedure.parameters, arguments, strict=True))
        self.cells: dict[str, Any] = dict(zip(procedure.code.co_freevars, closure.cells, strict=True))
        self.cells |= {name: Cell(self.values.pop(name, ABSENT)) for name in procedure.cells}
        self._escapes = 0

    def __getitem__(self, name: str) -> object:
        world = self.world
        if self._escapes != world.boundary.escapes:
            self._bring_up_to_date()
        if name in self.cells:
            value = self._in_cell(name)
        elif name in self.procedure.variables:
            if type(value := self.values.get(name, ABSENT)) is Unread:
                register = world.tape.call(dict.get, value.state, name, ABSENT)
                value = self.values[name] = world.boundary.take(register, value.origin)
        else:
            if (value := self._global(self.namespace, name)) is ABSENT:
                value = self._global(_builtins_of(self.namespace), name)
            if value is ABSENT:
                raise NameError(f"name {name!r} is not defined", name=name)
        if value is not ABSENT:
            return value
        if name in self.procedure.variables:
            raise UnboundLocalError(f"cannot access local variable {name!r} where it is not associated with a value")
        raise NameError(f"cannot access free variable {name!r} where it is not associated with a value", name=name)

    def __setitem__(self, name: str, value: object) -> None:
        value = self.world.boundary.settled(value)
        if name in self.cells and type(cell := self.world.boundary.current(self.cells[name])) is Cell:
            cell.value = value
        elif (slot := self.slot(name)) is None:
            self.values[name] = value
        else:
            self._keep(slot, name)
            self.world.store(slot.set, slot.holder, slot.key, value)

    def __delitem__(self, name: str) -> None:
        self[name]
        if (slot := self.slot(name)) is None:
            self[name] = ABSENT
        else:
            self._keep(slot, name)
            self.world.store(delattr if name in self.cells else operator.delitem, slot.holder, slot.key)

    def slot(self, name: str) -> SharedPlace | None:
        """Where the variable lies, if other code can see it."""
        if name in self.cells:
            cell = self.world.boundary.current(self.cells[name])
            return None if type(cell) is Cell else SharedPlace(getattr, setattr, cell, "cell_contents")
        if name in self.procedure.variables:
            return None
        return SharedPlace(operator.getitem, operator.setitem, Held(self.world.trace, self.namespace, dict), name)

    def has(self, name: str) -> bool:
        try:
            self[name]
        except NameError:
            return False
        return True

    def visible(self) -> dict[str, object]:
        """What `locals()` gives."""
        return {name: self[name] for name in [*self.values, *sorted(self.cells)] if self.has(name)}

    def _global(self, namespace: dict[str, object], name: str) -> object:
        return self.world.found((id(namespace), name), lambda: self.world.tape.lookup(namespace, name), Origin(name))

    def _in_cell(self, name: str) -> object:
        world = self.world
        cell: Any = world.boundary.current(self.cells[name])
        if type(cell) is Cell:
            cell.value = world.boundary.settled(cell.value)
            return cell.value
        operands = (cell.function._register, cell.position) if type(cell) is OutsideCell else (cell._register,)
        return world.taken(world.tape.call(cell_value, *operands), Origin(name))

    def _bring_up_to_date(self) -> None:
        """Replaces the function's own containers that other code has been given by stand-ins for the real ones."""
        self._escapes = self.world.boundary.escapes
        self.values.update({name: self.world.boundary.settled(value) for name, value in self.values.items()})

    def _keep(self, slot: SharedPlace, name: str) -> None:
        """In a dry run, notes how to undo the store to this variable that is about to happen."""
        if (dry_run := self.world.dry_run) is not None:
            held: Any = self.world.outside(slot.holder)
            holder = value_of(held._register)
            before = cell_value(holder) if name in self.cells else holder.get(name, ABSENT)
            remove: Any = delattr if name in self.cells else operator.delitem
            dry_run.keep(lambda: remove(holder, slot.key) if before is ABSENT else slot.set(holder, slot.key, before))


def _builtins_of(namespace: dict[str, object]) -> dict[str, object]:
    """The built-in names of code with these globals. `eval` and `exec` can be given others than Python's, or none."""
    found = namespace.get("__builtins__", builtins)
    return vars(found) if isinstance(found, ModuleType) else found if isinstance(found, dict) else {}
