"""Sizes and the bounds on them, as a list of integer operations that `native/formula.c` evaluates."""

import array
import enum
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lanewise.ir import Size
from lanewise.ir.guarded import Bound
from lanewise.ir.sizes import Atom, Expression

MOST_COUNTED = 2**62
"""Sizes saturate here, as in `native/native.h`: it stands for any greater number too."""


class Source(NamedTuple):
    """Where a name's value lies among the operands of a call: an int, or a field of what `measure` gave."""

    operand: int
    field: int = -1
    is_negated: bool = False


class _Operation(enum.IntEnum):
    LOAD, COPY, ADD, MULTIPLY, DIV, MIN, MAX, AT_MOST, UNEQUAL = range(9)


def formula(results: Sequence[Size], bounds: Mapping[Expression, Bound], sources: Mapping[str, Source]) -> bytes:
    """Encodes the operations that check the bounds and, if all hold, leave the results in the first slots."""
    writer = _Writer(len(results), sources)
    for expression, bound in bounds.items():
        slot = writer.slot(expression)
        if bound.least > -math.inf:
            writer.add(_Operation.AT_MOST, 0, writer.slot(int(bound.least)), slot)
        if bound.greatest < math.inf:
            writer.add(_Operation.AT_MOST, 0, slot, writer.slot(int(bound.greatest)))
        for point in bound.excluded:
            writer.add(_Operation.UNEQUAL, 0, slot, writer.slot(point))
    for position, size in enumerate(results):
        if isinstance(size, Expression):
            writer.add(_Operation.COPY, position, slot := writer.slot(size), slot)
        else:
            writer.slots[position] = _clamped(size)
    return array.array("q", [len(writer.slots), len(writer.code) // 4, *writer.slots, *writer.code]).tobytes()


class _Writer:
    """Builds a formula: `slots` has the first value of each slot, and `code` four words for each operation."""

    def __init__(self, results: int, sources: Mapping[str, Source]) -> None:
        self.slots, self.code = [0] * results, list[int]()
        self._sources = sources
        self._known: dict[object, int] = {}

    def add(self, operation: _Operation, result: int, first: int, second: int) -> None:
        self.code += operation, result, first, second

    def slot(self, size: Size) -> int:
        """The slot that holds the size. Adds the operations that compute it, unless they are there."""
        if size not in self._known:
            if isinstance(size, Expression):
                first, *others = [self._term(atoms, factor) for atoms, factor in size.terms.items()]
                for other in others:
                    first = self._computed(_Operation.ADD, first, other)
                self._known[size] = first
            else:
                self._known[size] = len(self.slots)
                self.slots.append(_clamped(size))
        return self._known[size]

    def _term(self, atoms: Sequence[Atom], factor: int) -> int:
        first, *others = [*map(self._atom, atoms), *([self.slot(factor)] if factor != 1 or not atoms else [])]
        for other in others:
            first = self._computed(_Operation.MULTIPLY, first, other)
        return first

    def _atom(self, atom: Atom) -> int:
        if not isinstance(atom, str):
            return self._computed(_Operation[atom.op.upper()], self.slot(atom.left), self.slot(atom.right))
        source = self._sources[atom]
        slot = self._computed(_Operation.LOAD, source.operand, source.field)
        return self._computed(_Operation.MULTIPLY, slot, self.slot(-1)) if source.is_negated else slot

    def _computed(self, operation: _Operation, first: int, second: int) -> int:
        if (key := (operation, first, second)) not in self._known:
            self._known[key] = len(self.slots)
            self.add(operation, len(self.slots), first, second)
            self.slots.append(0)
        return self._known[key]


def _clamped(number: int) -> int:
    return max(-MOST_COUNTED, min(number, MOST_COUNTED))
