"""Sizes that may depend on names: an int, or a polynomial over names and a few opaque operations.

Both take `+ - * // %`, so passes are written once for both. `==` compares structure. An expression has no order: a pass
asks `provably_le` where it must be right, and `estimate` where it only has to choose well. Names are never negative.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, TypeAlias

TYPICAL = 256
"""What `estimate` assumes of a name."""


class Opaque(NamedTuple):
    """An operation that a polynomial cannot express. Division floors, and gives 0 for a divisor of 0."""

    op: Literal["div", "min", "max"]
    left: Size
    right: Size

    def __repr__(self) -> str:
        return f"{self.op}({self.left}, {self.right})"


Atom: TypeAlias = str | Opaque
Terms: TypeAlias = dict[tuple[Atom, ...], int]


class Expression:
    """A sum of terms, each an integer times a product of atoms. It is never a plain integer."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._hash = hash(frozenset(terms.items()))

    def __reduce__(self) -> tuple[type[Expression], tuple[Terms]]:
        return Expression, (self.terms,)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.terms == other.terms

    def __add__(self, other: Size) -> Size:
        terms = dict(self.terms)
        for atoms, factor in _terms(other).items():
            terms[atoms] = terms.get(atoms, 0) + factor
        return _size(terms)

    def __mul__(self, other: Size) -> Size:
        terms: Terms = {}
        for left, left_factor in self.terms.items():
            for right, right_factor in _terms(other).items():
                atoms = tuple(sorted(left + right, key=repr))
                terms[atoms] = terms.get(atoms, 0) + left_factor * right_factor
        return _size(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return floor_div(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return floor_div(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    def __rmod__(self, other: Size) -> Size:
        return other - other // self * self

    def __repr__(self) -> str:
        products = (
            "*".join(map(str, atoms if factor == 1 and atoms else (factor, *atoms)))
            for atoms, factor in sorted(self.terms.items(), key=lambda term: (-len(term[0]), repr(term[0])))
        )
        return " + ".join(products).replace("+ -", "- ")


Size: TypeAlias = int | Expression
Shape: TypeAlias = tuple[Size, ...]


def named(name: str) -> Expression:
    return Expression({(name,): 1})


def _terms(size: Size) -> Terms:
    return size.terms if isinstance(size, Expression) else {(): size}


def _size(terms: Terms) -> Size:
    terms = {atoms: factor for atoms, factor in terms.items() if factor}
    return Expression(terms) if any(terms) else terms.get((), 0)


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def exact_div(dividend: Size, divisor: Size) -> Size | None:
    """The quotient, where one term of `divisor` shows that there is no remainder."""
    if dividend == divisor != 0:
        return 1
    if divisor == 0 or len(_terms(divisor)) > 1:
        return None
    ((divisor_atoms, divisor_factor),) = _terms(divisor).items()
    quotient: Terms = {}
    for atoms, factor in _terms(dividend).items():
        if not factor:
            continue
        rest = list(atoms)
        for atom in divisor_atoms:
            if atom not in rest:
                return None
            rest.remove(atom)
        if factor % divisor_factor:
            return None
        quotient[tuple(rest)] = factor // divisor_factor
    return _size(quotient)


def floor_div(dividend: Size, divisor: Size) -> Size:
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor if divisor else 0
    quotient = exact_div(dividend, divisor)
    return Expression({(Opaque("div", dividend, divisor),): 1}) if quotient is None else quotient


def ceil_div(dividend: Size, divisor: Size) -> Size:
    """For a positive divisor."""
    quotient = None if isinstance(dividend, int) else exact_div(dividend, divisor)
    return floor_div(dividend + divisor - 1, divisor) if quotient is None else quotient


def minimum(a: Size, b: Size) -> Size:
    return a if provably_le(a, b) else b if provably_le(b, a) else Expression({(Opaque("min", a, b),): 1})


def maximum(a: Size, b: Size) -> Size:
    return b if provably_le(a, b) else a if provably_le(b, a) else Expression({(Opaque("max", a, b),): 1})


def provably_le(a: Size, b: Size) -> bool:
    """Whether `a <= b` for every value of the names. False means only that no proof was found."""
    gap = b - a
    if isinstance(gap, int):
        return gap >= 0
    return all(factor > 0 and all(map(_never_negative, atoms)) for atoms, factor in gap.terms.items())


def _never_negative(atom: Atom) -> bool:
    if isinstance(atom, str):
        return True
    sides = provably_le(0, atom.left), provably_le(0, atom.right)
    return any(sides) if atom.op == "max" else all(sides)


def substitute(size: Size, values: Mapping[str, Size]) -> Size:
    """`size` with some of its names replaced."""
    if isinstance(size, int):
        return size

    def replace(atom: Atom) -> Size:
        if isinstance(atom, str):
            return values[atom] if atom in values else named(atom)
        operation = {"div": floor_div, "min": minimum, "max": maximum}[atom.op]
        return operation(substitute(atom.left, values), substitute(atom.right, values))

    return sum(factor * product(map(replace, atoms)) for atoms, factor in size.terms.items())


def evaluate(size: Size, values: Mapping[str, int]) -> int:
    result = substitute(size, values)
    if not isinstance(result, int):
        raise ValueError(f"the size {size} needs a value for {', '.join(sorted(names(result)))}")
    return result


def names(size: Size) -> set[str]:
    found: set[str] = set()
    for atoms in _terms(size):
        for atom in atoms:
            found |= {atom} if isinstance(atom, str) else names(atom.left) | names(atom.right)
    return found


def estimate(size: Size) -> int:
    """A likely value, for choices that affect only speed."""
    return size if isinstance(size, int) else evaluate(size, dict.fromkeys(names(size), TYPICAL))


def estimate_count(shape: Iterable[Size]) -> int:
    return math.prod(map(estimate, shape))


def dense_strides(shape: Shape, itemsize: Size) -> Shape:
    """The strides of a C-contiguous array."""
    strides = []
    for size in reversed(shape):
        strides.append(itemsize)
        itemsize = itemsize * size
    return tuple(reversed(strides))
