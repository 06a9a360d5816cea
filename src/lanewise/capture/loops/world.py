"""The world of a loop's body. The body may read, and set plain attributes and globals. Any other effect is refused."""

from __future__ import annotations

import abc
import copy
import functools
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from lanewise.array import callees
from lanewise.array.boundary import Origin
from lanewise.array.lazy import LazyArray
from lanewise.array.new_classes import may_be_new
from lanewise.array.operands import leaves
from lanewise.array.registry import Method, name_of
from lanewise.array.stand_in import Private, Symbol
from lanewise.body.code import Refusal
from lanewise.body.outlines import Kind
from lanewise.body.trace import BodyTrace
from lanewise.capture import attributes, calls, operators
from lanewise.capture.calls import Arguments, Keywords
from lanewise.capture.items import contains
from lanewise.capture.iteration import Iteration
from lanewise.capture.loops.folds import FOLDS
from lanewise.capture.loops.series import Series, called, rounds_of
from lanewise.capture.loops.slots import Slot, Slots
from lanewise.capture.standard import HANDLERS
from lanewise.capture.values import LazyIterable, Own
from lanewise.capture.variables import Variables
from lanewise.capture.world import Outside, World
from lanewise.ir import Node
from lanewise.ir.loops import varies
from lanewise.runtime._native import own_attribute
from lanewise.tape import ABSENT, Operand, Register

MOST_UNROLLED = 64
"""How many items a body takes apart, where it cannot loop over them."""

_HARMLESS = (
    type, isinstance, issubclass, callable, getattr, hasattr, super, functools.partial, slice, len, abs, pow, divmod,
    copy.copy, copy.deepcopy,
)  # fmt: skip
"""The functions with a handler that a body may call."""
_READING = frozenset({"get", "index", "count", "keys", "values", "items"})
_INTEGERS = (int, np.integer)
_SERIES = (range, zip, enumerate, reversed)


@dataclass
class Findings:
    """What earlier attempts at a loop have found out."""

    slots: Slots
    widths: dict[Hashable, dict[Hashable, list[Kind]]] = field(default_factory=dict)
    """For each loop within it: the values that change from round to round, with the kinds that each may have."""
    must_watch: bool = False
    """Whether it can end early, and reads a number that another thread may change."""

    @property
    def extent(self) -> tuple[int, bool]:
        """How much has been found. If an attempt adds to this, the loop must be recorded again."""
        return len(self.slots.found), self.must_watch


class BodyWorld(World):
    """Calls, operators and reads within a body. `Branches` and the classes that extend it complete it."""

    trace: BodyTrace

    def __init__(self, outer: World, trace: BodyTrace, findings: Findings) -> None:
        self.outer, self.trace, self.tape, self.boundary = outer, trace, outer.tape, outer.boundary
        self.home, self.entry, self.dry_run = outer.home, outer.entry, outer.dry_run
        self.effort = self.effects = 0
        self.findings, self.slots = findings, findings.slots
        self.values: dict[Hashable, object] = {}
        """On this path: the running function's variables by name, and the slots by number."""
        self.readings: list[tuple[Operand, ...]] = []
        """The steps that have read a number or a flag which other code can set."""

    def close(self) -> None:
        self.trace.close()
        vars(self).clear()

    def slot_values(self) -> dict[Hashable, object]:
        return {key: value for key, value in self.values.items() if type(key) is int}

    @abc.abstractmethod
    def choose(self, condition: Node | bool, then: Callable[[], object], otherwise: Callable[[], object]) -> object: ...

    @abc.abstractmethod
    def for_each_kind(self, function: Callable[..., object], *operands: object) -> object: ...

    @abc.abstractmethod
    def defined(self, value: object) -> object: ...

    # Calls

    def call(self, function: object, /, *args: object, **kwargs: object) -> Any:
        return self.for_each_kind(self._call, self.outer.current(function), tuple(map(self.taken_in, args)), kwargs)

    def _call(self, function: Any, args: Arguments, kwargs: Keywords) -> object:
        self.effort += 1
        if any(function is each for each in _SERIES):
            return called(function, args, kwargs)
        if type(function) in (type, type(len)) and function in FOLDS and not kwargs and args:
            return FOLDS[function](self, function, *args)
        is_operator = getattr(function, "__module__", None) == "_operator" and type(function) is type(len)
        if id(function) in HANDLERS and not is_operator and not any(function is each for each in _HARMLESS):
            self.refuse(function)
        if isinstance(function, type) and not callees.is_pure(function) and id(function) not in HANDLERS:
            self.refuse(function)
        if type(function) is Method and type(args[0]) in (list, dict, set) and function.name not in _READING:
            self.refuse(function)
        if type(function) is Method and isinstance(args[0], LazyArray) and function.name in ("resize", "setflags"):
            self.refuse(function)
        if any(isinstance(each, Series) for each in args):
            self.refuse(function)
        return self.taken_in(calls.call(self, function, args, kwargs))

    def refuse(self, function: object, reason: str | None = None) -> NoReturn:
        """Gives up recording the loop, because of this callee."""
        raise Refusal(f"{name_of(function)}: {reason or 'Lanewise cannot compile it'}")

    def taken_in(self, value: object) -> object:
        """The value as the body uses it. An iterator is refused."""
        value = self.outer.current(value)
        if isinstance(value, Iteration) or (type(value) is LazyIterable and type(value.operand) is not dict):
            raise Refusal("it uses an iterator")
        return self.trace.adopted(value)

    def attribute(self, holder: object, name: str) -> object:
        return self.taken_in(self.for_each_kind(lambda each: attributes.get(self, self.taken_in(each), name), holder))

    def operate(self, name: str, *operands: object) -> object:
        return self.for_each_kind(self._operate, name, *map(self.taken_in, operands))

    def _operate(self, name: str, *operands: object) -> object:
        self.effort += 1
        is_change = name in ("setitem", "delitem") or (name[0] == "i" and name not in ("invert", "is_"))
        if is_change and type(operands[0]) in (list, dict, set):
            raise Refusal(f"it changes a {type(operands[0]).__name__}; fill an array in its place")
        tests: dict[str, Callable[..., Node | bool]] = {
            "truth": self.truth,
            "is_": self._identical,
            "contains": self._contains,
        }
        if name in tests:
            return self.as_bool(tests[name](*operands))
        if name == "getitem" and not isinstance(operands[0], LazyArray) and self.varies(operands[1]):
            return self._looked_up(*operands)
        return self.taken_in(operators.operate(self, name, *operands))

    def _looked_up(self, table: object, index: object) -> object:
        """`table[index]`, where the index varies. A short list of numbers serves as an array."""
        is_short = table.__class__ in (list, tuple) and self.call(len, table) <= MOST_UNROLLED
        items = list(self.iterate(table)) if is_short and isinstance(index, _INTEGERS) else []
        if {each.__class__ for each in items} not in ({int}, {float}):
            raise Refusal(f"it indexes a `{table.__class__.__name__}` by a number that changes; make that an array")
        array = self.trace.call(np.array, items, items[0].__class__)
        return self.trace.call(Method("item"), self.trace.call(operator.getitem, array, index))

    def varies(self, value: object) -> bool:
        return any(map(self.trace.is_varying, leaves(value)))

    def iterate(self, value: object) -> Iterator[object]:
        """Unrolls an iterable, which must have few items, and as many in each round."""
        rounds = rounds_of(self, self.trace, value)
        if varies(rounds.length) or (count := self.trace.facts.outside(rounds.length)) > MOST_UNROLLED:
            raise Refusal("it takes apart a long sequence, or one whose length changes")
        return map(rounds.item, range(count))

    def generate(self, closure: object, items: object) -> Iterator[object]:
        raise Refusal("it uses a generator")

    # Tests

    def truth(self, value: object) -> Node | bool:
        """The truth of a value: a node if it varies, and otherwise a bool, which is guarded."""
        if not self.trace.is_varying(value):
            with self.trace.hoisting():
                return bool(value) if isinstance(value, Symbol | LazyArray) else operators.truth(self, value)
        if self.trace.memory.is_heavy(self.trace.truth(value)):
            self.trace.memory.flush()
        return self.trace.truth(value)

    def raise_if(self, condition: object, error: Exception) -> None:
        if not isinstance(holds := self.truth(condition), bool):
            self.trace.forbid(holds)
        elif holds:
            raise error

    def as_bool(self, condition: Node | bool) -> object:
        return condition if type(condition) is bool else self.trace.number(condition)

    def _identical(self, first: object, second: object) -> Node | bool:
        if not self.varies([each for each in (first, second) if not isinstance(each, tuple | list | dict)]):
            return operators.identical(self, first, second)
        if first.__class__ is bool is second.__class__:
            return self.truth(self.operate("eq", first, second))
        if first.__class__ is second.__class__ and not isinstance(first, np.ndarray):
            raise Refusal("it compares numbers by `is`")
        return first is second

    def _contains(self, container: object, item: object) -> Node | bool:
        if not self.varies((container, item)):
            return contains(self, container, item)
        is_varying = self.trace.is_varying
        if type(container) is not tuple or any(
            is_varying(x) and not isinstance(x, _INTEGERS) for x in (*container, item)
        ):
            raise Refusal("it has an `in` that is not of an integer in a tuple")
        return self.truth(FOLDS[any](self, any, [self.operate("eq", item, each) for each in container]))

    # Reads and effects

    def read(self, origin: Origin, function: object, *operands: Any) -> object:
        if len(operands) > 1 and self.slots.has_name(operands[1]):
            if function is not own_attribute and function is not object.__getattribute__:
                raise Refusal(f"it sets `{operands[1]}`, and may read that in another way")
            if (number := self.slots.number_of(*operands)) is not None and number in self.values:
                if (value := self.values[number]) is ABSENT and function is not own_attribute:
                    raise AttributeError(operands[1])
                return self.defined(value)
        if function is next:
            raise Refusal("it uses an iterator")
        if self.varies(operands):
            self.refuse(function)
        return self._noted(lambda: self.outer.read(origin, function, *operands))

    def variable(self, scope: Variables, name: str) -> object:
        """Reads a variable that the body does not carry as a local: a global, a cell, or one that it never sets."""
        number = self.slots.number_of(scope, name) if self.slots.has_name(name) else None
        if number is not None and number in self.values:
            if (value := self.values[number]) is ABSENT:
                raise NameError(name)
            return self.defined(value)
        return scope[name] if name in scope.procedure.variables else self._noted(lambda: scope[name])

    def _noted(self, read: Callable[[], object]) -> object:
        """Does a read, and adds its step to `readings` if it gives a scalar."""
        self.tape.journal = journal = list[tuple[Operand, ...]]()
        try:
            value = read()
        finally:
            self.tape.journal = None
        if value is None or isinstance(value, int | float | complex | str | np.generic):
            self.readings += [each for each in journal if each[1] is not may_be_new][-1:]
        return value

    def found(self, key: tuple[Hashable, str], fetch: Callable[[], Register], origin: Origin) -> object:
        if type(key[0]) is int and any(x.name == key[1] and isinstance(x.holder, Variables) for x in self.slots.found):
            raise Refusal(f"it sets `{key[1]}`, and may read that in another way")
        return self._noted(lambda: self.outer.found(key, fetch, origin))

    def store(self, function: object, holder: object, name: object, *value: object) -> None:
        """Gives a slot a new value. A store to a slot that is not known yet makes the loop be recorded again."""
        if function is not setattr or not isinstance(holder, Outside | Variables) or not isinstance(name, str):
            raise Refusal("it changes a container, a class or a module")
        if (number := self.slots.number_of(holder, name)) is None:
            self.slots.found.append(Slot(holder, name))  # this attempt goes on only to find the other slots
        elif number in self.values:
            self.values[number] = self.kept(value[0])

    def kept(self, value: object) -> object:
        """Checks that a value may be kept in a variable, and gives it back."""
        for each in value if type(value) is tuple or type(value) is list else [value]:
            if type(each) is Series or (isinstance(each, Own) and each.world is self):
                raise Refusal("it keeps a range, an iterator or a method in a variable")
        return value

    def effect(self, function: object, *args: object, **kwargs: object) -> object:
        self.refuse(function, "it has an effect")

    def forget_code(self) -> None:
        """Does nothing, since the effect that would follow is refused."""

    def unknown(
        self, function: object, args: Sequence[object], kwargs: Mapping[str, object], reason: str | None = None
    ) -> object:
        self.refuse(function, reason)

    def outside(self, value: object) -> object:
        if isinstance(value, Private) or type(value) in (list, dict, set):
            raise Refusal("it hands one of the function's own objects to other code")
        return value
