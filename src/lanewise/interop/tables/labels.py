"""Names, indexes and attributes, as values that a replay gets anew. Only whether two are equal is ever guarded."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeAlias

from lanewise.array.operands import mapped
from lanewise.tape import Operand, Register, Tape

Form: TypeAlias = Any
"""Nested tuples that describe a table. Each label is a `Label` in a trace, and its position in a step."""
Test: TypeAlias = Callable[[Any, Any], bool | None]


class Labels:
    """Makes and compares the labels of one library's tables in one trace."""

    def __init__(self, tape: Tape, are_equal: Test) -> None:
        self.tape, self.are_equal = tape, are_equal
        self._answers: dict[Hashable, bool | None] = {}

    def within(self, form: Form, source: Register) -> Form:
        """The form, with a `Label` for each position in the tuple that `source` holds."""
        return mapped(lambda x: Label(self, source, x) if type(x) is int else x, form)

    def constant(self, value: object) -> Label:
        return Label(self, (value,), 0)

    def ask(self, test: Test, first: Label, second: Label) -> bool | None:
        """Compares two labels by `test`, and guards the answer."""
        if first is second:
            return True
        places = first.source, first.position, second.source, second.position
        if Register not in map(type, places):
            return _compare(test, *places)
        key = test, *[each.number if type(each) is Register else each for each in places]
        if key not in self._answers:
            self._answers[key] = self.tape.same(self.tape.call(_compare, test, *places))
        return self._answers[key]


def _compare(test: Test, first: Any, at_first: int, second: Any, at_second: int) -> bool | None:
    return test(first[at_first], second[at_second])


class Label:
    """An item of a tuple in a register. A model holds it as a name or an attribute, for the library to compare."""

    __slots__ = ("labels", "position", "source")

    def __init__(self, labels: Labels, source: Operand, position: int) -> None:
        self.labels, self.source, self.position = labels, source, position

    def __eq__(self, other: object) -> bool:
        other = self.labels.constant(other) if type(other) in (str, int) else other
        return type(other) is Label and bool(self.labels.ask(self.labels.are_equal, self, other))

    def __hash__(self) -> int:
        return 0

    def __deepcopy__(self, memo: object) -> Label:
        return self


class Original:
    """An index or a coordinate that tables share, so that a change to it shows in all.

    One that an operation makes has no value until the first of its tables is put together.
    """

    __slots__ = ("_describe", "_state", "value")

    def __init__(self, value: Any = None, describe: Callable[[Any], tuple[object, ...]] = lambda _: ()) -> None:
        self.fill(value, describe)

    def fill(self, value: Any, describe: Callable[[Any], tuple[object, ...]]) -> None:
        self.value, self._describe, self._state = value, describe, describe(value)

    def is_unchanged(self, are_same: Callable[[Any, Any], object] = operator.is_) -> bool:
        """Whether the parts that can be changed in place, such as an index's name, are as they were."""
        state = self._describe(self.value)
        return len(state) == len(self._state) and all(map(are_same, state, self._state))


def new_original() -> tuple[Original]:
    """An empty `Original`, in a tuple so that a `Label` can point to it."""
    return (Original(),)


def is_unchanged(source: Any, position: int) -> bool:
    return bool(source[position].is_unchanged())


def listed(mapping: Mapping[Any, object] | None, labels: list[object]) -> tuple[tuple[str, int], ...]:
    """The form of a dict of attributes, whose values are added to `labels`."""
    if not mapping:
        return ()
    if any(type(key) is not str for key in mapping):
        raise Irregular
    labels += mapping.values()
    return tuple(zip(mapping, range(len(labels) - len(mapping), len(labels)), strict=True))


def placed(value: object, labels: list[object]) -> int:
    """Adds the value to `labels`, and gives its position."""
    labels.append(value)
    return len(labels) - 1


def named(name: object, labels: list[object]) -> int | None:
    """The form of a table's name, which is added to `labels`. Only strings and integers compare plainly."""
    if name is not None and not isinstance(name, str | int | Label):
        raise Irregular
    return None if name is None else placed(name, labels)


def are_identical(first: Any, second: Any) -> bool:
    """Whether two pandas indexes are so alike that either would do for a result's."""
    if first is second:
        return True
    is_alike = type(first) is type(second) and first.dtype == second.dtype and first.name == second.name
    return bool(is_alike and first.identical(second))


class Irregular(Exception):
    """No form describes the table, so all work on it is its library's."""
