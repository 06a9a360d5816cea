"""Many sets of sizes at once, as an array with a row for each name."""

from collections.abc import Iterable, Sequence

import numpy as np

from lanewise.graph.regions.conditions import RELATIONS, Condition
from lanewise.graph.regions.derived import Derived
from lanewise.ir import Array, Size
from lanewise.ir.sizes import Atom

LADDER = np.array([0, *(1 << bits for bits in range(33))])
"""Sizes at which to look for the place where a condition changes."""


class Points:
    def __init__(self, names: Sequence[str], rows: Array) -> None:
        self.names, self.rows = names, rows
        self._atoms: dict[Atom, Array] = dict(zip(names, rows, strict=True))

    def __len__(self) -> int:
        return int(self.rows.shape[1])

    def where(self, chosen: Array) -> "Points":
        return Points(self.names, self.rows[:, chosen])

    def sample(self, position: int) -> dict[str, int]:
        return dict(zip(self.names, self.rows[:, position].tolist(), strict=True))

    def value(self, size: Size) -> Array:
        """The size at each point. It wraps past 64 bits."""
        total = np.zeros(len(self), np.int64)
        for atoms, factor in {(): size}.items() if isinstance(size, int) else size.terms.items():
            term: Array | int = max(-(2**63), min(factor, 2**63 - 1))
            for atom in atoms:
                term = term * self._atom(atom)
            total += term
        return total

    def _atom(self, atom: Atom) -> Array:
        if atom not in self._atoms:
            if isinstance(atom, str):
                assert isinstance(atom, Derived)
                self._atoms[atom] = atom.value(self.value)
            else:
                function = {"div": np.floor_divide, "min": np.minimum, "max": np.maximum}[atom.op]
                with np.errstate(all="ignore"):
                    self._atoms[atom] = function(self.value(atom.left), self.value(atom.right))
        return self._atoms[atom]

    def meet(self, condition: Condition) -> Array:
        """Whether each point meets the condition."""
        holds: Array = RELATIONS[condition.relation](self.value(condition.left), self.value(condition.right))
        return holds

    def inside(self, region: Iterable[Condition]) -> Array:
        """Whether each point meets all the conditions."""
        positions, rest = np.arange(len(self)), self
        for condition in region:
            if len(rest) and not (holds := rest.meet(condition)).all():
                positions, rest = positions[holds], rest.where(holds)
        found = np.zeros(len(self), bool)
        found[positions] = True
        return found

    def crossings(self, gap: Size, name: str) -> Array:
        """The points on both sides of where `gap` changes its sign, as each of these moves along one name."""
        axis, rows = self.names.index(name), np.repeat(self.rows, len(LADDER), axis=1)
        rows[axis] = np.tile(LADDER, len(self))
        signs = np.sign(Points(self.names, rows).value(gap))
        changes = np.flatnonzero((signs[:-1] != signs[1:]) & (rows[axis, 1:] > 0))
        low, high, signs = rows[:, changes], rows[:, changes + 1], signs[changes]
        while (high[axis] - low[axis] > 1).any():
            middle = (low + high) // 2
            is_before = np.sign(Points(self.names, middle).value(gap)) == signs
            low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
        return np.concatenate([low, high, 2 * high - low], axis=1)
