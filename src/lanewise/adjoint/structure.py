"""Takes the jumps out of a loop's body, since code that runs backwards cannot know where a jump came from.

A jump sets a flag in its place, and what it would have skipped tests that flag.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from lanewise import ir
from lanewise.ir import DType, Node, Size, sizes
from lanewise.ir.dtypes import BOOL, INT64
from lanewise.ir.loops import (
    Assign,
    Block,
    Body,
    Exit,
    If,
    Leave,
    Repeat,
    Statement,
    Statements,
    Variable,
    greatest,
    used_by,
    walk,
)
from lanewise.passes.loops.tidy import assignment, tidy

FAULT = Exit(1, ())
_END = -1
"""The label of a block around the whole body."""


@dataclass(frozen=True)
class Rounds:
    """A `Repeat` that ends early once one of its `stops` is set."""

    counter: str
    count: Size | None
    body: Parts
    stops: tuple[str, ...] = ()


@dataclass(frozen=True)
class Branch:
    """An `If` whose arms have no jumps."""

    condition: str
    then: Parts
    otherwise: Parts = ()


Part: TypeAlias = Assign | Rounds | Branch | Exit
Parts: TypeAlias = Sequence[Part]


def parts_in(parts: Parts) -> Iterator[Part]:
    for part in parts:
        yield part
        if isinstance(part, Rounds):
            yield from parts_in(part.body)
        elif isinstance(part, Branch):
            yield from parts_in([*part.then, *part.otherwise])


class Names:
    """The variables of a body that is being written."""

    def __init__(self, body: Body) -> None:
        self.variables, self.limits = dict(body.variables), dict(body.limits)
        self.labels = itertools.count()
        self._numbers = itertools.count()

    def new(self, dtype: DType = INT64, capacity: Size | None = None, limit: Size | None = None) -> str:
        while (name := f".d{next(self._numbers)}") in self.variables:
            pass
        self.variables[name] = Variable(dtype, capacity)
        self.limits |= {} if limit is None else {name: limit}
        return name

    def greatest(self, size: Size | None) -> Size | None:
        """A bound on the size, from the limits of the variables that it names, or None."""
        try:
            return None if size is None else sizes.maximum(greatest(size, self.limits), 0)
        except KeyError:
            return None

    def whole(self, name: str) -> Node:
        """An input for all of a variable."""
        dtype, capacity = self.variables[name]
        return ir.placeholder(dtype, () if capacity is None else (capacity,))

    def set(self, name: str, value: Node, inputs: Mapping[Node, str] | None = None) -> Assign:
        target = self.whole(name)
        return assignment({**(inputs or {}), target: name}, {target: ir.broadcast_to(value, target.shape)})


class Structure:
    """A body as `parts` with no jumps, but for the exits of failed checks."""

    def __init__(self, body: Body, names: Names, keeps_checks: bool) -> None:
        """The checks need not be kept if the loop is known to have passed them."""
        self._names, self._faults, self._keeps_checks = names, body.faults, keeps_checks
        self._flags: dict[int, str] = {}
        self._all = tidy(body)
        self.parts = self._sequence([Block(_END, self._all)])

    def _is_fault(self, statements: Statements) -> bool:
        ends_so = bool(statements) and type(last := statements[-1]) is Exit and last.code in self._faults
        return ends_so and not self._left_by(statements)

    def _left_by(self, statements: Statements) -> list[int]:
        """The labels of the enclosing blocks that these statements may leave."""
        inside = list(walk(statements))
        labels = {each.label for each in inside if type(each) is Leave}
        labels |= {_END for each in inside if type(each) is Exit and each.code not in self._faults}
        return sorted(labels - {each.label for each in inside if type(each) is Block})

    def _sequence(self, statements: Statements) -> Parts:
        parts: list[Part] = []
        for position, each in enumerate(statements):
            parts += self._statement(each)
            if (labels := self._left_by([each])) and (rest := self._sequence(statements[position + 1 :])):
                for label in labels:
                    rest = [Branch(self._flags[label], (), rest)]
                return [*parts, *rest]
        return parts

    def _statement(self, statement: Statement) -> Parts:
        match statement:
            case Block(label, body):
                self._flags[label] = self._names.new(BOOL)
                return [self._flag(label, False), *self._sequence(body)]
            case Leave(label):
                return [self._flag(label, True)]
            case Exit(code):
                return [FAULT if code in self._faults else self._flag(_END, True)]
            case If(condition, then, otherwise) if self._is_fault(then):
                return [*[Branch(condition, [FAULT])] * self._keeps_checks, *self._sequence(otherwise)]
            case If(condition, then, otherwise):
                return [Branch(condition, self._sequence(then), self._sequence(otherwise))]
            case Repeat():
                return self._rounds(statement)
        assert isinstance(statement, Assign)
        return [statement]

    def _flag(self, label: int, value: bool) -> Assign:
        return self._names.set(self._flags[label], ir.constant(value, BOOL))

    def _rounds(self, repeat: Repeat) -> Parts:
        """A `Repeat` as `Rounds`, whose counter only its own body names, and whose count that cannot change."""
        names, counter, count, body = self._names, repeat.counter, repeat.count, self._sequence(repeat.body)
        inside = list(walk(repeat.body))
        uses = [sum(counter in used_by(each) for each in part) for part in (inside, walk(self._all))]
        assigns = [each for each in inside if type(each) is Assign]
        if uses[0] < uses[1] or any(counter in each.variables for each in assigns):
            counter = names.new(limit=names.limits.get(counter))
            body = [names.set(repeat.counter, ir.size_value(sizes.named(counter))), *body]
        before = []
        if count is not None and any(sizes.names(count) & each.writes.keys() for each in assigns):
            copy = names.new(limit=names.greatest(count))
            before, count = [names.set(copy, ir.size_value(sizes.maximum(count, 0)))], sizes.named(copy)
        stops = tuple([self._flags[label] for label in self._left_by(repeat.body)])
        return [*before, Rounds(counter, count, body, stops)]
