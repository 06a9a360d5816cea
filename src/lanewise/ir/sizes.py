"""Sizes that may depend on names: an int, or a polynomial over names and a few opaque operations.

Both take `+ - * // %`, so passes are written once for both. `==` compares structure. An expression has no order: a pass
asks `provably_le` where it must be right, and `estimate` where it only has to choose well. Names are never negative.
"""

from __future__ import annotations

import functools
import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, TypeAlias

TYPICAL = 256
"""What `estimate` assumes of a name."""


class Opaque:
    """An operation that a polynomial cannot express. Division floors, and gives 0 for a divisor of 0.

    These nest, and share their parts, so what is asked of one is worked out once, when it is made.
    """

    __slots__ = ("digest", "is_guarded", "left", "names", "never_negative", "op", "right", "text")

    def __init__(self, op: Literal["div", "min", "max"], left: Size, right: Size) -> None:
        self.op, self.left, self.right = op, left, right
        sides = [
            sorted(([*map(_order, atoms)], factor) for atoms, factor in terms_of(x).items()) for x in (left, right)
        ]
        self.digest = hashlib.blake2b(repr((op, sides)).encode(), digest_size=16).hexdigest()
        text = f"{op}({left}, {right})"
        self.text = text if len(text) <= 200 else f"{op}(...)"
        self.names = names(left) | names(right)
        self.is_guarded: bool = is_guarded(left) or is_guarded(right)
        self.never_negative = (any if op == "max" else all)(provably_le(0, side) for side in (left, right))

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Opaque) or self.digest != other.digest:
            return False
        is_by_value = self is not other and (self.is_guarded or other.is_guarded)
        return not is_by_value or (self.left, self.right) == (other.left, other.right)

    def __repr__(self) -> str:
        return self.text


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
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        terms = dict(self.terms)
        for atoms, factor in terms_of(other).items():
            terms[atoms] = terms.get(atoms, 0) + factor
        return _size(terms)

    def __mul__(self, other: Size) -> Size:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        terms: Terms = {}
        for left, left_factor in self.terms.items():
            for right, right_factor in terms_of(other).items():
                atoms = tuple(sorted(left + right, key=_order))
                terms[atoms] = terms.get(atoms, 0) + left_factor * right_factor
        return _size(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other if isinstance(other, _OPERANDS) else NotImplemented

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return floor_div(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    def __rfloordiv__(self, other: Size) -> Size:
        return floor_div(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other if isinstance(other, _OPERANDS) else NotImplemented

    def __rmod__(self, other: Size) -> Size:
        return other - other // self * self

    def __repr__(self) -> str:
        products = (
            "*".join(map(str, atoms if factor == 1 and atoms else (factor, *atoms)))
            for atoms, factor in sorted(self.terms.items(), key=_term_order)
        )
        return " + ".join(products).replace("+ -", "- ")


class Hinted:
    """The base of sizes that have a present value too, and pass for ints: see `guarded.py`."""

    __slots__ = ()
    value: int

    def extreme(self, op: Literal["min", "max"], other: Size) -> Size:
        """The lesser or the greater of two sizes, found with no comparison and so with no guard."""
        raise NotImplementedError


_OPERANDS = (int, Expression)
Size: TypeAlias = int | Expression
Shape: TypeAlias = tuple[Size, ...]


def named(name: str) -> Expression:
    return Expression({(name,): 1})


def is_guarded(size: Size) -> bool:
    """Whether any integer in a size is `Hinted`, as within a loop over arrays of named sizes."""
    terms = terms_of(size).items()
    return any(isinstance(n, Hinted) or any(type(x) is Opaque and x.is_guarded for x in atoms) for atoms, n in terms)


def _order(atom: Atom) -> tuple[bool, str]:
    return (False, atom) if isinstance(atom, str) else (True, atom.digest)


def _term_order(term: tuple[tuple[Atom, ...], int]) -> tuple[int, list[tuple[bool, str]]]:
    return -len(term[0]), [*map(_order, term[0])]


def terms_of(size: Size) -> Terms:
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
    """The quotient, or None if long division leaves a remainder."""
    if divisor == 0:
        return None
    if isinstance(dividend, int) and isinstance(divisor, int):
        return None if dividend % divisor else dividend // divisor
    divisor_atoms, divisor_factor = _leading_term(divisor)
    quotient: Size = 0
    while dividend != 0:
        atoms, factor = _leading_term(dividend)
        rest = Counter(atoms)
        rest.subtract(divisor_atoms)
        if factor % divisor_factor or min(rest.values(), default=0) < 0:
            return None
        term = _size({tuple(rest.elements()): factor // divisor_factor})
        quotient, dividend = quotient + term, dividend - term * divisor
    return quotient


def divided(dividend: Size, divisor: Size) -> tuple[Size, Size]:
    """A quotient and a remainder. The quotient has the terms that the divisor divides, if that has one term."""
    if len(terms := terms_of(divisor)) != 1 or divisor == 0:
        return 0, dividend
    parts = [
        (exact_div(_size({atoms: factor}), _size(terms)), _size({atoms: factor}))
        for atoms, factor in terms_of(dividend).items()
    ]
    return sum(whole for whole, _ in parts if whole is not None), sum(term for whole, term in parts if whole is None)


def leading_factor(size: Size) -> int:
    return _leading_term(size)[1]


def _leading_term(size: Size) -> tuple[tuple[Atom, ...], int]:
    return min(terms_of(size).items(), key=_term_order)


def floor_div(dividend: Size, divisor: Size) -> Size:
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor if divisor else 0
    quotient = exact_div(dividend, divisor)
    return Expression({(Opaque("div", dividend, divisor),): 1}) if quotient is None else quotient


def ceil_div(dividend: Size, divisor: Size) -> Size:
    """The quotient rounded up. The divisor must be positive."""
    quotient = None if isinstance(dividend, int) else exact_div(dividend, divisor)
    return floor_div(dividend + divisor - 1, divisor) if quotient is None else quotient


def minimum(a: Size, b: Size) -> Size:
    if (isinstance(a, Hinted) or isinstance(b, Hinted)) and Expression not in (type(a), type(b)):
        return a.extreme("min", b) if isinstance(a, Hinted) else minimum(b, a)
    return a if provably_le(a, b) else b if provably_le(b, a) else Expression({(Opaque("min", a, b),): 1})


def maximum(a: Size, b: Size) -> Size:
    if (isinstance(a, Hinted) or isinstance(b, Hinted)) and Expression not in (type(a), type(b)):
        return a.extreme("max", b) if isinstance(a, Hinted) else maximum(b, a)
    return b if provably_le(a, b) else a if provably_le(b, a) else Expression({(Opaque("max", a, b),): 1})


def provably_le(a: Size, b: Size) -> bool:
    """Whether `a <= b` for every value of the names. False means only that no proof was found."""
    gap = b - a
    if isinstance(gap, int):
        return gap >= 0
    return all(factor > 0 and all(map(_never_negative, atoms)) for atoms, factor in gap.terms.items())


def _never_negative(atom: Atom) -> bool:
    return isinstance(atom, str) or atom.never_negative


def substitute(size: Size, values: Mapping[str, Size]) -> Size:
    """`size` with some of its names replaced."""
    if isinstance(size, int):
        return size
    return sum(factor * product(_replaced(atom, values) for atom in atoms) for atoms, factor in size.terms.items())


def _replaced(atom: Atom, values: Mapping[str, Size]) -> Size:
    if isinstance(atom, str):
        return values[atom] if atom in values else named(atom)
    if atom.is_guarded or any(isinstance(value, Hinted) for value in values.values()):
        return _OPAQUE[atom.op](substitute(atom.left, values), substitute(atom.right, values))
    return _replaced_opaque(atom, frozenset([(name, values[name]) for name in atom.names if name in values]))


@functools.lru_cache(maxsize=4096)
def _replaced_opaque(atom: Opaque, pairs: frozenset[tuple[str, Size]]) -> Size:
    return _OPAQUE[atom.op](substitute(atom.left, dict(pairs)), substitute(atom.right, dict(pairs)))


_OPAQUE = {"div": floor_div, "min": minimum, "max": maximum}


def evaluate(size: Size, values: Mapping[str, int]) -> int:
    result = substitute(size, values)
    if not isinstance(result, int):
        raise ValueError(f"the size {size} needs a value for {', '.join(sorted(names(result)))}")
    return result


def names(size: Size) -> set[str]:
    found: set[str] = set()
    for atoms in terms_of(size):
        for atom in atoms:
            found |= {atom} if isinstance(atom, str) else atom.names
    return found


def estimate(size: Size) -> int:
    """A likely value of a size, for heuristics. That of an expression is positive."""
    return size if isinstance(size, int) else max(1, abs(evaluate(size, dict.fromkeys(names(size), TYPICAL))))


def hint(size: Size) -> int:
    """As `estimate`, but comparing it leaves no guard. It is for choices that cannot change a bit of the result."""
    return size.value if isinstance(size, Hinted) else estimate(size)


def estimate_count(shape: Iterable[Size]) -> int:
    """A likely number of elements."""
    return math.prod(map(estimate, shape))


def dense_strides(shape: Shape, itemsize: Size) -> Shape:
    """The strides of a C-contiguous array."""
    strides = []
    for size in reversed(shape):
        strides.append(itemsize)
        itemsize = itemsize * size
    return tuple(reversed(strides))
