"""The conditions that one lowering relies on. It is made at sample sizes, and holds for all that answer alike."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from lanewise.array.locations import user_line
from lanewise.graph.regions import derived
from lanewise.graph.regions.conditions import Condition, Region
from lanewise.ir import Size, sizes
from lanewise.ir.guarded import Guarded, Guards
from lanewise.ir.sizes import Expression
from lanewise.tape import Register


class Demand(NamedTuple):
    """A line of the user's code that has kept a size between two numbers."""

    line: str
    size: Expression
    least: float
    greatest: float
    is_for_value: bool
    """Whether it needed the very number, and did not only compare it with one."""


class Path(Guards):
    """The guards of one lowering: each question that it has asked about sizes, with the sample's answer."""

    def __init__(self, sample: Mapping[str, int]) -> None:
        super().__init__()
        self.demands: dict[tuple[str, Expression], Demand] = {}
        self.questions = 0
        """How often the sample has given an answer."""
        self._is_pinning = False
        for name, value in sample.items():
            self.name(name, value)

    def value(self, size: Size) -> int:
        """The size's value at the sample. Asking leaves no condition."""
        if isinstance(size, int):
            return size
        for name, value in derived.completed(self.values, sizes.names(size)).items():
            if name not in self.values:
                self.name(name, value)
        return sizes.evaluate(size, self.values)

    def guarded(self, size: Size) -> Any:
        """The size as an object that passes for an int, and guards what is asked of it."""
        return self.size(size, self.value(size))

    def decide(self, condition: Condition) -> bool:
        """Whether the condition holds at the sample. The path serves only the sizes that give the same answer."""
        if (verdict := condition.verdict()) is not None:
            return verdict
        self.questions += 1
        gap = self.value(condition.gap)
        holds = gap >= 0 if condition.relation == "<=" else (gap == 0) == (condition.relation == "==")
        kept = condition if holds else condition.negated()
        super().require(kept.gap, ">=" if kept.relation == "<=" else kept.relation)
        return holds

    def note_pin(self, size: Guarded) -> None:
        self._is_pinning = True

    def register_of(self, size: Guarded) -> Register:
        """A register with the size's value, for a step of a tape. That pins the size."""
        return Register(0, int(size), [])

    def require(self, gap: Size, relation: Literal[">=", "==", "!="]) -> None:
        self.questions += 1
        self.tightened.clear()
        super().require(gap, relation)
        for size, bound in self.tightened.items():
            if bound.greatest < math.inf:
                is_for_value = self._is_pinning or (relation == ">=" and bound.least == bound.greatest)
                line = user_line()
                self.demands[line, size] = Demand(line, size, bound.least, bound.greatest, is_for_value)
        self._is_pinning = False

    def points(self) -> dict[Expression, int]:
        """The sizes that have one value all along the path."""
        return {size: int(bound.least) for size, bound in self.bounds.items() if bound.least == bound.greatest}

    def region(self) -> Region:
        found = []
        for size, bound in self.bounds.items():
            if bound.least == bound.greatest:
                found.append(Condition(size, "==", int(bound.least)))
                continue
            found += [Condition(int(bound.least), "<=", size)] if bound.least > -math.inf else []
            found += [Condition(size, "<=", int(bound.greatest))] if bound.greatest < math.inf else []
            found += [Condition(size, "!=", n) for n in sorted(bound.excluded) if bound.least <= n <= bound.greatest]
        return tuple(condition for condition in found if not self._follows(condition))

    def _follows(self, condition: Condition) -> bool:
        """Whether the bounds on single names prove the condition, as they do for most that are about strides."""
        names = sizes.names(condition.gap)
        if any(sizes.named(name) in (condition.left, condition.right) for name in names):
            return bool(condition.verdict())
        shifts: dict[str, Size] = {}
        for name in names:
            bound = self.bounds[size := sizes.named(name)]
            shifts[name] = int(bound.least) + (0 if bound.least == bound.greatest else size)
        return bool(Condition(0, condition.relation, sizes.substitute(condition.gap, shifts)).verdict())
