"""Finds the fewest simple conditions that part the points of a search.

A lowering's own conditions are about strides and bounds, and there are dozens for each case, so users are told these.
They are a description and no proof, so nothing is accepted on the strength of them.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from lanewise.graph.regions.conditions import Condition, Region
from lanewise.graph.regions.points import Points
from lanewise.graph.regions.words import Words, quotients
from lanewise.ir import Array, sizes

_LARGEST_SIZE, _MOST_ELEMENTS = 1 << 24, 1 << 28
"""Past these, sizes are refused only because memory could not be counted, which is not worth a line."""
_MOST_POINTS = 20_000
_MOST_CLAUSES = 8

Clause: TypeAlias = tuple[Condition, ...]
"""Conditions of which at least one must hold."""


class Description(NamedTuple):
    """Clauses that sizes must all meet."""

    clauses: list[Clause]
    is_whole: bool = True
    """False if sizes must meet further conditions, which are too many to list."""

    def lines(self, words: Words) -> list[str]:
        lines = [" or ".join(map(words.condition, clause)) for clause in self.clauses]
        return lines if self.is_whole else [*lines, "further conditions, too many to list"]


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
    multiples = [Condition(a % b, "==", 0) for each in known for _, a, b, _ in quotients(each.gap, alone=False)]
    conditions = dict.fromkeys([*_thresholds([*inside, *outside]), *multiples, *known])
    both = [each for condition in conditions for each in (condition, condition.negated())]
    costs = {each: len(words.condition(each)) * len(each.names) for each in both}
    choices = sorted(costs, key=costs.__getitem__)
    kept, lost = (np.array([points.meet(each) for each in choices]) for points in (good, bad))
    lengths, answers = np.array([costs[each] for each in choices]), []
    # A greedy choice does not find `n == m or n == 1 or m == 1` while it may choose bounds.
    for allowed in (np.array([each.relation != "<=" for each in choices]), np.ones(len(choices), bool)):
        left, cubes = lost & allowed[:, None], list[list[int]]()
        while left.shape[1] and len(cubes) < _MOST_CLAUSES and (cube := _cube(kept, left, lengths)) is not None:
            cubes.append(cube)
            left = left[:, ~left[cube].all(axis=0)]
        answers.append((left.shape[1], sum(lengths[cube].sum() for cube in cubes), cubes))
    unexplained, _, cubes = min(answers)
    return Description(clauses + [tuple(choices[k].negated() for k in cube) for cube in cubes], not unexplained)


def _some(groups: Sequence[Points], keeps_all: bool) -> Points | None:
    """A sample of the points: of each group, the ends along each name and a share of the rest.

    Unless it `keeps_all`, it leaves out those that are vast.
    """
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
    """The bounds on single names that all good points meet, and that exclude some bad ones."""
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
    """Conditions on one name, at the values where the groups begin."""
    found = []
    for points in filter(len, groups):
        for name, row in zip(points.names, points.rows, strict=True):
            size, least = sizes.named(name), int(row.min())
            if least <= _LARGEST_SIZE:
                found += [Condition(size, "==", least), *[Condition(least, "<=", size)] * (least > 1)]
    return found


def _cube(kept: Array, lost: Array, lengths: Array) -> list[int] | None:
    """Chooses conditions that many points outside meet together, and none inside, greedily by information gain.

    `kept` and `lost` say which of the points inside and outside meets which condition.
    """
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
