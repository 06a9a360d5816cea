"""Sizes and conditions as a person would write them.

A lowering's own conditions are about strides and bounds, and there are dozens for each case. What is told to users is
found anew, as the fewest simple conditions that part the points of a search. That is a description and no proof, so
nothing is accepted on the strength of it.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from lanewise.graph.conditions import Condition, Region
from lanewise.graph.derived import SIGNS, Derived, grouped
from lanewise.graph.points import Points
from lanewise.ir import Array, Size, sizes
from lanewise.ir.sizes import Atom, Expression, Opaque

_LARGEST_SIZE, _MOST_ELEMENTS = 1 << 24, 1 << 28
"""Past these, sizes are refused only because memory could not be counted, which is not worth a line."""
_MOST_POINTS = 20_000
_MOST_CLAUSES = 8
_OPPOSITES = {"less": ">=", "less_equal": ">", "equal": "!=", "not_equal": "=="}


Clause: TypeAlias = tuple[Condition, ...]
"""It holds if any of them does."""


class Description(NamedTuple):
    clauses: list[Clause]
    is_whole: bool = True
    """If not, sizes must meet further conditions, which are too many to list."""


class Words:
    def __init__(self, spelling: Mapping[str, str] | None = None) -> None:
        """`spelling` has what to write for a name."""
        self._spelling = spelling or {}

    def size(self, size: Size) -> str:
        return min((_joined(terms) for terms in self._forms(size)), key=len)

    def lines(self, description: Description) -> list[str]:
        lines = [" or ".join(map(self.condition, clause)) for clause in description.clauses]
        return lines if description.is_whole else [*lines, "further conditions, too many to list"]

    def condition(self, condition: Condition) -> str:
        if (comparison := self._of_floats(condition)) is not None:
            return comparison
        texts = []
        for terms in self._forms(condition.gap):
            constant = terms.pop("", 0)
            greater, lesser = ({text: abs(n) for text, n in terms.items() if n * sign > 0} for sign in (1, -1))
            if greater:
                relation = ">=" if condition.relation == "<=" else condition.relation
                is_strict = relation == ">=" and constant == -1 and bool(lesser)
                right = _joined(lesser | {"": -constant - is_strict})
                texts.append(f"{_joined(greater)} {'>' if is_strict else relation} {right}")
            else:
                texts.append(f"{_joined(lesser)} {condition.relation} {constant}")
        return min(texts, key=len)

    def _of_floats(self, condition: Condition) -> str | None:
        """For a condition on the 0 or 1 that a comparison of floats gives."""
        (name, *others) = sizes.names(condition.gap)
        if others or not isinstance(name, Derived) or name.formula.op not in _OPPOSITES:
            return None
        formula = name.formula
        sign = (SIGNS if condition.holds({name: 1}) else _OPPOSITES)[formula.op]
        left, right = (operand.text(self.size) for operand in formula.operands)
        if not formula.operands[0].names():
            left, sign, right = right, sign.translate(str.maketrans("<>", "><")), left
        return f"{left} {sign} {right}"

    def _forms(self, size: Size) -> list[dict[str, int]]:
        """Its factors by the text of their terms: as it is, and with each quotient turned into a remainder."""
        forms = [self._terms(size := _cancelled(size))]
        for quotient, dividend, divisor, factor in _quotients(size):
            count, rest = divmod(factor, divisor)
            others = size - factor * quotient + count * dividend
            forms += [] if rest else [self._terms(others) | {f"{grouped(self.size(dividend))} % {divisor}": -count}]
        return forms

    def _terms(self, size: Size) -> dict[str, int]:
        terms: sizes.Terms = size.terms if isinstance(size, Expression) else {(): size}
        texts = {atoms: [*map(self._atom, atoms)] for atoms in terms}
        return {" * ".join(map(grouped, t) if len(t) > 1 else t): terms[atoms] for atoms, t in texts.items()}

    def _atom(self, atom: Atom) -> str:
        if isinstance(atom, Derived):
            text = atom.formula.text(self.size)
            return text if atom.formula.op in ("floor", "ceil", "rint") else f"int({text})"
        if isinstance(atom, str):
            return self._spelling.get(atom, atom)
        left, right = self.size(atom.left), self.size(atom.right)
        return f"{grouped(left)} // {grouped(right)}" if atom.op == "div" else f"{atom.op}({left}, {right})"


def _quotients(size: Size, alone: bool = True) -> Iterator[tuple[Expression, Size, int, int]]:
    """Its quotients by integers, with their dividends, divisors and factors. Those `alone` are whole terms."""
    for atoms, factor in size.terms.items() if isinstance(size, Expression) else ():
        for atom in atoms if len(atoms) == 1 or not alone else ():
            if isinstance(atom, Opaque) and atom.op == "div" and isinstance(atom.right, int) and atom.right:
                yield Expression({(atom,): 1}), atom.left, atom.right, factor


def _cancelled(size: Size) -> Size:
    """`(a + 2 * b) // 2 - a // 2` is `b`."""
    for (first, a, divisor, factor), (second, b, other, opposite) in itertools.combinations(_quotients(size), 2):
        if (divisor, factor) == (other, -opposite) and (whole := sizes.exact_div(a - b, divisor)) is not None:
            return _cancelled(size + factor * (whole - first + second))
    return size


def _joined(terms: Mapping[str, int]) -> str:
    """The terms that are added come first, and the constant after the others."""
    ordered = sorted(((text, n) for text, n in terms.items() if n), key=lambda term: (term[1] < 0, not term[0]))
    parts = [
        f"{'-' if n < 0 else '+'} "
        + (str(abs(n)) if not text else text if abs(n) == 1 else f"{abs(n)} * {_factor(text)}")
        for text, n in ordered
    ]
    whole = " ".join(parts) or "+ 0"
    return whole[2:] if whole[0] == "+" else f"-{whole[2:]}"


def _factor(text: str) -> str:
    return grouped(text) if " // " in text or " % " in text else text


def described(inside: Sequence[Points], outside: Sequence[Points], regions: Sequence[Region]) -> Description:
    """Clauses that the points inside meet, and none outside."""
    good, bad = _some(inside, keeps_all=True), _some(outside, keeps_all=False)
    if good is None or bad is None:
        return Description([])
    bounds = _bounds(good, bad)
    clauses: list[Clause] = [(bound,) for bound in bounds]
    if not len(bad := bad.where(bad.inside(bounds))):
        return Description(clauses)
    known, words = list(dict.fromkeys(itertools.chain(*regions))), Words()
    multiples = [Condition(a % b, "==", 0) for each in known for _, a, b, _ in _quotients(each.gap, alone=False)]
    conditions = dict.fromkeys([*_thresholds([*inside, *outside]), *multiples, *known])
    both = [each for condition in conditions for each in (condition, condition.negated())]
    costs = {each: len(words.condition(each)) * len(each.names) for each in both}
    choices = sorted(costs, key=costs.__getitem__)
    kept, lost = (np.array([points.meet(each) for each in choices]) for points in (good, bad))
    lengths, answers = np.array([costs[each] for each in choices]), []
    # Greed does not find `n == m or n == 1 or m == 1` while it may choose bounds.
    for allowed in (np.array([each.relation != "<=" for each in choices]), np.ones(len(choices), bool)):
        left, cubes = lost & allowed[:, None], list[list[int]]()
        while left.shape[1] and len(cubes) < _MOST_CLAUSES and (cube := _cube(kept, left, lengths)) is not None:
            cubes.append(cube)
            left = left[:, ~left[cube].all(axis=0)]
        answers.append((left.shape[1], sum(lengths[cube].sum() for cube in cubes), cubes))
    unexplained, _, cubes = min(answers)
    return Description(clauses + [tuple(choices[k].negated() for k in cube) for cube in cubes], not unexplained)


def _some(groups: Sequence[Points], keeps_all: bool) -> Points | None:
    """Of each group, the ends along each name and a share of the rest. Unless it `keeps_all`, none that is vast."""
    parts = []
    for points in groups:
        rows = points.rows
        if not keeps_all:
            rows = rows[:, (rows <= _LARGEST_SIZE).all(axis=0) & (np.maximum(rows, 1.0).prod(axis=0) <= _MOST_ELEMENTS)]
        if rows.size:
            share = np.random.default_rng(0).permutation(rows.shape[1])[: _MOST_POINTS // len(groups)]
            parts.append(rows[:, [*share, *rows.argmin(axis=1), *rows.argmax(axis=1)]])
    return Points(groups[0].names, np.concatenate(parts, axis=1)) if parts else None


def _bounds(good: Points, bad: Points) -> list[Condition]:
    found = []
    for name, row, others in zip(good.names, good.rows, bad.rows, strict=True):
        size, least, greatest = sizes.named(name), int(row.min()), int(row.max())
        if least == greatest:
            found.append(Condition(size, "==", least))
            continue
        found += [Condition(least, "<=", size)] if others.min() < least else []
        found += [Condition(size, "<=", greatest)] if greatest + 1 in others else []
    return found


def _thresholds(groups: Sequence[Points]) -> list[Condition]:
    """On one name, where the groups begin."""
    found = []
    for points in filter(len, groups):
        for name, row in zip(points.names, points.rows, strict=True):
            size, least = sizes.named(name), int(row.min())
            if least <= _LARGEST_SIZE:
                found += [Condition(size, "==", least), *[Condition(least, "<=", size)] * (least > 1)]
    return found


def _cube(kept: Array, lost: Array, lengths: Array) -> list[int] | None:
    """Conditions that many points outside meet together, and none inside. The arrays say which point meets which."""
    cube: list[int] = []
    good, bad = kept, lost
    while good.shape[1]:
        right, wrong = bad.sum(axis=1), good.sum(axis=1)
        with np.errstate(all="ignore"):
            gains = right * np.log(right / (right + wrong) * (bad.shape[1] + good.shape[1]) / bad.shape[1])
        is_useful = (right > 0) & (wrong < good.shape[1])
        if not is_useful.any():
            return None
        cube.append(best := int(np.where(is_useful, gains / (60 + lengths), -np.inf).argmax()))
        good, bad = good[:, good[best]], bad[:, bad[best]]
    for choice in sorted(cube, key=lambda k: -lengths[k]):
        rest = [k for k in cube if k != choice]
        cube = rest if rest and not kept[rest].all(axis=0).any() else cube
    return cube
