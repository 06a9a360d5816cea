"""Sizes and conditions as a person would write them."""

import itertools
from collections.abc import Iterator, Mapping

from lanewise.graph.regions.conditions import Condition
from lanewise.graph.regions.derived import SIGNS, Derived, grouped
from lanewise.ir import Size, sizes
from lanewise.ir.sizes import Atom, Expression, Opaque

_OPPOSITES = {"less": ">=", "less_equal": ">", "equal": "!=", "not_equal": "=="}


class Words:
    """Writes sizes and conditions in their shortest form."""

    def __init__(self, spelling: Mapping[str, str] | None = None) -> None:
        """`spelling` has what to write for a name."""
        self._spelling = spelling or {}

    def size(self, size: Size) -> str:
        return min((_joined(terms) for terms in self._forms(_rounded_up(size))), key=len)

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
        """The text of a condition on the 0 or 1 that a comparison of floats gives. None for any other."""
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
        """The ways to write a size: as it is, and with each quotient turned into a remainder.

        Each maps the text of a term to its factor.
        """
        forms = [self._terms(size := _cancelled(size))]
        for quotient, dividend, divisor, factor in quotients(size):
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


def quotients(size: Size, alone: bool = True) -> Iterator[tuple[Expression, Size, int, int]]:
    """The quotients by integers in a size, with their dividends, divisors and factors.

    With `alone`, only those that are whole terms.
    """
    for atoms, factor in size.terms.items() if isinstance(size, Expression) else ():
        for atom in atoms if len(atoms) == 1 or not alone else ():
            if isinstance(atom, Opaque) and atom.op == "div" and isinstance(atom.right, int) and atom.right:
                yield Expression({(atom,): 1}), atom.left, atom.right, factor


def _rounded_up(size: Size) -> Size:
    """Rewrites `-(-n // 4)` as `(n + 3) // 4`."""

    def turned(atom: Atom) -> Size:
        if (
            isinstance(atom, Opaque)
            and atom.op == "div"
            and sizes.provably_le(atom.left, 0)
            and isinstance(atom.right, int)
            and atom.right > 0
        ):
            return -sizes.floor_div(atom.right - 1 - atom.left, atom.right)
        return Expression({(atom,): 1})

    if isinstance(size, int):
        return size
    return sum(factor * sizes.product(map(turned, atoms)) for atoms, factor in size.terms.items())


def _cancelled(size: Size) -> Size:
    """Rewrites `(a + 2 * b) // 2 - a // 2` as `b`."""
    for (first, a, divisor, factor), (second, b, other, opposite) in itertools.combinations(quotients(size), 2):
        if (divisor, factor) == (other, -opposite) and (whole := sizes.exact_div(a - b, divisor)) is not None:
            return _cancelled(size + factor * (whole - first + second))
    return size


def _joined(terms: Mapping[str, int]) -> str:
    """The text of a sum. The terms that are added come first, and the constant after the others."""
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
