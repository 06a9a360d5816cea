"""The sizes of a trace that have been seen to change. Each has a name, and what is asked of it becomes a guard."""

from __future__ import annotations

import array
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from lanewise.array.stand_in import Symbol, Terms
from lanewise.ir import Size, sizes
from lanewise.ir.guarded import Guarded, Guards, expression_of
from lanewise.ir.sizes import Expression
from lanewise.runtime._native import size_of
from lanewise.runtime.formula import Source, formula
from lanewise.tape import Register, Tape

LARGEST_NAMED = 1 << 40
"""A larger integer cannot be a size, and is not named."""
_LARGEST_PRODUCT = 1 << 56
_MOST_TERMS = 16


class NamedSizes(Guards):
    """The named sizes of one trace, each with the register that holds it. Their bounds become steps."""

    def __init__(self, tape: Tape, on_pin: Callable[[int], None]) -> None:
        super().__init__()
        self.tape = tape
        self.on_pin = on_pin
        self._sources: dict[str, tuple[Register, Source]] = {}
        self.of_data: set[str] = set()
        """The names of lengths that data decide. Each call may bring another value, so none should be pinned."""
        tape.before_step = self._guard

    def close(self) -> None:
        self._sources.clear()
        del self.tape.before_step, self.on_pin

    def __bool__(self) -> bool:
        return bool(self._sources)

    def note_pin(self, size: Guarded) -> None:
        self.on_pin(size.value)

    def note_data(self, lengths: Iterable[Size]) -> None:
        """Notes that data decide these lengths."""
        self.of_data.update(name for size in lengths for name in sizes.names(expression_of(size)))

    def of_field(self, measures: Register, field: int, least: int = 0) -> int:
        """Names a length or a stride in the result of `measure`. Its sign is guarded, unless `least` bounds it."""
        return self._named(measures, field, array.array("q", measures.value)[field], least)

    def of_symbol(self, symbol: Symbol) -> int:
        """The integer symbol as a named size."""
        if symbol._size is None and (terms := symbol._terms) is not None:
            operands = [self.of_symbol(each) if type(each) is Symbol else each for each in terms.operands]
            symbol._size = _computed(terms.function, operands) if all(map(_is_size, operands)) else None
        if symbol._size is None:
            symbol._size = self._of_integer(symbol._register)
        size: int = symbol._size
        return size

    def _of_integer(self, register: Register) -> int:
        integer = self.tape.call(operator.index, register)
        if abs(integer.value) < LARGEST_NAMED:
            size = self._named(integer, -1, integer.value, 0)
            if abs(size) < LARGEST_NAMED:
                return size
        return int(self.tape.equal(integer))

    def _named(self, register: Register, field: int, value: int, least: int) -> int:
        name = f"n{len(self._sources)}"
        self._sources[name] = register, Source(0, field, value < 0)
        size = self.name(name, abs(value), least)
        if not least:
            self.tightened[size.expression] = self.bounds[size.expression]
        signed: int = -size if value < 0 else size
        return signed

    def register_of(self, size: Guarded) -> Register:
        """A register that holds the size, as an int, in each call."""
        operands, sources = self.sources_of([size.expression])
        return self.tape.call(size_of, formula([size.expression], {}, sources), *operands)

    def formula_of(self, results: Sequence[Size]) -> tuple[object, ...]:
        """A formula that computes these sizes, followed by its operands."""
        operands, sources = self.sources_of(expressions := [*map(expression_of, results)])
        return formula(expressions, {}, sources), *operands

    def sources_of(self, expressions: Iterable[Size]) -> tuple[list[Register], dict[str, Source]]:
        """The registers that hold the expressions' names, and where each name lies in those. Older names lead."""
        operands: dict[Register, int] = {}
        sources = {}
        for name in sorted(
            {name for each in expressions for name in sizes.names(each)}, key=lambda name: int(name[1:])
        ):
            register, source = self._sources[name]
            sources[name] = source._replace(operand=operands.setdefault(register, len(operands)))
        return list(operands), sources

    def _guard(self) -> None:
        """Writes the bounds that have tightened since the last step on the tape."""
        if self.tightened:
            bounds, self.tightened = self.tightened, {}
            operands, sources = self.sources_of(bounds)
            self.tape.holds(formula((), bounds, sources), operands)


def is_integer(value: object) -> bool:
    """Whether the value is a symbol that can be a size."""
    return (
        type(value) is Symbol
        and issubclass(value._kind, int | np.integer)
        and not issubclass(value._kind, np.timedelta64)
    )


def on_sizes(function: object, operands: Sequence[object]) -> object:
    """The result of Python's arithmetic on named sizes and small integers, or None if that is not what the call is."""
    if not all(map(_is_size, operands)) or Symbol not in map(type, operands) or not _is_arithmetic(function, operands):
        return None
    return _computed(function, [each._size if type(each) is Symbol else each for each in operands])


def _is_arithmetic(function: object, operands: Sequence[object]) -> bool:
    return isinstance(function, Hashable) and function in _ON_SIZES and len(operands) == _ON_SIZES[function][0]


def _is_size(value: object) -> bool:
    if type(value) is Symbol:
        return value._kind is int and not value._from_data and _is_size(value._size)
    return type(value) is Guarded or (type(value) is int and abs(value) < LARGEST_NAMED)


def _computed(function: object, operands: Sequence[object]) -> object:
    """The result of arithmetic on sizes, or None for a product that could overflow in a formula."""
    result = _ON_SIZES[function][1](*operands)
    if function is operator.mul and type(result) is Guarded:
        bulk = Expression({atoms: abs(factor) for atoms, factor in result.expression.terms.items()})
        return (
            result if result.guards.size(bulk, sizes.evaluate(bulk, result.guards.values)) < _LARGEST_PRODUCT else None
        )
    return result


def note_terms(result: object, function: Callable[..., object], operands: Sequence[Any]) -> None:
    """Remembers how an integer symbol was computed. As sizes, `p + 10` is then known to be 10 more than `p`."""
    is_arithmetic = type(result) is Symbol and _is_arithmetic(function, operands)
    if is_arithmetic and all(
        _is_size(each) or (is_integer(each) and each._kind in (int, np.int64)) for each in operands
    ):
        length = 1 + sum(each._terms.length for each in operands if type(each) is Symbol and each._terms is not None)
        if length <= _MOST_TERMS:
            result._terms = Terms(function, tuple(operands), length)  # type: ignore[attr-defined]


_ON_SIZES: dict[object, tuple[int, Callable[..., object]]] = {
    **{getattr(operator, name): (2, getattr(operator, name)) for name in ("add", "sub", "mul", "floordiv", "mod")},
    **{getattr(operator, name): (2, getattr(operator, name)) for name in ("lt", "le", "gt", "ge", "eq", "ne")},
    **{function: (1, function) for function in (operator.neg, operator.pos, operator.abs, operator.truth)},
    int: (1, operator.pos),
    operator.index: (1, operator.pos),
    divmod: (2, divmod),
    min: (2, sizes.minimum),
    max: (2, sizes.maximum),
}
"""How many operands each takes, and the function for named sizes."""
