"""What is known of the integers that change from round to round.

Each has a name, and bounds in the names that came before it. A proof puts those bounds in its place until only sizes
from outside the loop are left, and asks the trace around it about those, which leaves a guard.
"""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from lanewise.array.named import LARGEST_NAMED
from lanewise.array.registry import Unsupported
from lanewise.ir import Size, sizes
from lanewise.ir.guarded import Guarded, Guards, expression_of
from lanewise.ir.loops import greatest, is_variable, varies
from lanewise.ir.sizes import Atom, Expression

_SOME_LENGTH = 2
"""The value that a varying size has in place of a real one. Lengths of 0 and 1 are treated like any other."""
_CHANGES = "it needs a size that stays the same from round to round"


class Bounds(NamedTuple):
    """A name lies from `least` to `greatest // divisor`."""

    least: Size = 0
    greatest: Size | None = None
    divisor: int = 1
    is_length: bool = False
    magnitude: int = LARGEST_NAMED
    """A bound on its absolute value that needs no guard. No loop lasts long enough for a counter to pass this one."""


class Facts(Guards):
    """The named sizes of a body. It answers the lowerings' questions by proofs, since it has no values to ask."""

    has_names = True

    def __init__(self, outer: Guards) -> None:
        super().__init__()
        self._outer, self.values = outer, ChainMap({}, outer.values)  # type: ignore[assignment]
        self.names: dict[str, Bounds] = {}
        self.equal: dict[str, Size] = {}
        """The lengths that the current path has checked against others, each with the size that replaces it."""
        self.on_doubt: Callable[[Size], bool] = lambda gap: False
        """Says whether the difference of two lengths may be taken for 0."""

    def define(self, name: str, bounds: Bounds) -> Expression:
        self.names[name], self.values[name] = bounds, _SOME_LENGTH
        return sizes.named(name)

    def inside(self, size: Size) -> Any:
        """A size of the trace around the loop, or an expression, as one that passes for an int in the body."""
        expression = expression_of(size)
        return self.size(expression, sizes.evaluate(expression, self.values))

    def outside(self, size: Size) -> Any:
        """A size that does not vary, as one of the trace around the loop."""
        expression = expression_of(size)
        return self._outer.size(expression, sizes.evaluate(expression, self._outer.values))

    def plain(self, size: Size) -> Size:
        """The size as a bare expression, with the current path's equal lengths put in."""
        expression = expression_of(size)
        return sizes.substitute(expression, self.equal) if self.equal else expression

    def equate(self, gap: Size) -> None:
        """Notes that this difference of two lengths is 0. The newer length is replaced from now on."""
        name = max(filter(is_variable, sizes.names(gap)), key=[*self.names].index)
        sign = sizes.terms_of(gap)[(name,)]
        change = {name: sizes.named(name) - gap * sign}
        self.equal = {each: sizes.substitute(size, change) for each, size in self.equal.items()} | change

    # Proofs

    def proves(self, gap: Size, are_long: bool = False) -> bool:
        """Whether the size is never negative. Lengths that `are_long` count as 2 at the least."""
        found = self._lower_bound(self.plain(gap), are_long)
        return found is not None and bool(self.outside(found[0]) >= 0)

    def limit(self, size: Size) -> Size | None:
        """A size from outside the loop that this one never exceeds, or None if there is none."""
        found = self._lower_bound(-self.plain(size), False)
        if found is not None or len(terms := sizes.terms_of(size := self.plain(size))) > 1 or len(*terms) < 2:
            return None if found is None else sizes.maximum(-found[0] // found[1], 0)
        limits = {name: self.limit(sizes.named(name)) for name in sizes.names(size) if is_variable(name)}
        known = {name: limit for name, limit in limits.items() if limit is not None}
        return greatest(size, known) if known == limits else None

    def magnitude(self, size: Size) -> int:
        """A rough bound on the absolute value of a size, which leaves no guard."""
        terms = sizes.terms_of(expression_of(size)).items()
        return sum(abs(factor) * math.prod(map(self._magnitude_of, atoms)) for atoms, factor in terms)

    def _magnitude_of(self, atom: Atom) -> int:
        if isinstance(atom, str):
            return self.names[atom].magnitude if atom in self.names else LARGEST_NAMED
        left = self.magnitude(atom.left)
        return left if atom.op == "div" else max(left, self.magnitude(atom.right))

    def _lower_bound(self, size: Size, are_long: bool) -> tuple[Size, int] | None:
        """A lower bound, as a dividend and a divisor."""
        scale = 1
        while moving := [name for name in sizes.names(size) if is_variable(name)]:
            name = max(moving, key=[*self.names].index)
            bounds, factors = self.names[name], _by_power(size, name)
            if factors is None:
                return None
            rest = factors.pop(0, 0)
            if all(self.proves(factor, are_long) for factor in factors.values()):
                end = _SOME_LENGTH if are_long and bounds.is_length else bounds.least
                end = end if len(factors) == 1 and 1 in factors else 0
            elif bounds.greatest is not None and all(self.proves(-factor, are_long) for factor in factors.values()):
                end = bounds.greatest
                if bounds.divisor > 1 and [*factors] == [1]:
                    rest, scale = rest * bounds.divisor, scale * bounds.divisor
            else:
                return None
            size = self.plain(rest + sum(factor * sizes.product([end] * power) for power, factor in factors.items()))
        return size, scale

    # The questions of lowerings

    def answer(self, gap: Size, relation: Literal[">=", "=="], holds: bool) -> bool:
        if not varies(gap := self.plain(gap)):
            return bool(self.outside(gap) >= 0 if relation == ">=" else self.outside(gap) == 0)
        if relation == "==":
            return self._is_zero(gap)
        for are_long in (True, False):
            if (holds := self.proves(gap, are_long)) or self.proves(-1 - gap, are_long):
                return holds
        raise Unsupported(_CHANGES)

    def _is_zero(self, gap: Size) -> bool:
        terms = {atoms: factor for atoms, factor in sizes.terms_of(gap).items() if varies(Expression({atoms: 1}))}
        are_lengths = all(
            len(atoms) == 1 and isinstance(atoms[0], str) and self.names[atoms[0]].is_length for atoms in terms
        )
        if not are_lengths or sorted(terms.values()) not in ([1], [-1], [-1, 1]):
            return False
        if len(terms) == 1:
            other = self.outside((Expression(terms) - gap) * sum(terms.values()))
            if other <= 1:
                return False
        return self.on_doubt(gap)

    def require(self, gap: Size, relation: Literal[">=", "==", "!="]) -> None:
        if not varies(gap := self.plain(gap)):
            self._outer.require(gap, relation)
        elif relation == "==" or not self.proves(gap - (relation == "!="), True):
            raise Unsupported(_CHANGES)

    def note_pin(self, size: Guarded) -> None:
        if varies(size.expression):
            raise Unsupported(_CHANGES)
        self._outer.note_pin(size)


def _by_power(size: Size, name: str) -> dict[int, Size] | None:
    """The factor of each power of the name. None if the name is within a quotient or the like."""
    factors: dict[int, Size] = {}
    for atoms, factor in sizes.terms_of(size).items():
        others = [atom for atom in atoms if atom != name]
        if any(not isinstance(atom, str) and name in atom.names for atom in others):
            return None
        power = len(atoms) - len(others)
        factors[power] = factors.get(power, 0) + factor * sizes.product(Expression({(atom,): 1}) for atom in others)
    return factors
