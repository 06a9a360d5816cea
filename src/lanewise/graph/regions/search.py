"""Looks for sizes that no lowering so far has served or refused.

It keeps a cloud of points, and adds those on both sides of each new condition. That proves nothing, but a miss is safe:
sizes that lie in no known region are refused by an object, and get a lowering of their own in a run.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.graph.regions.conditions import Condition, Region, plain_name
from lanewise.graph.regions.points import LADDER, Points
from lanewise.ir import Array, Shape, Size, sizes

HUGE = 1 << 16
"""Sizes from here on are tried last."""
_MOST_ELEMENTS = 1 << 36
"""The largest input that is tried."""
_SMALL = 72
"""All sizes below it are tried along each name."""
_DENSE = 4200
"""All sizes below it are looked at, and as many after each place where a condition changes."""
_MOST_COMBINATIONS = 8192
_BASES = 256


def names_in(shapes: Iterable[Shape]) -> list[str]:
    return list(dict.fromkeys(name for shape in shapes for name in map(plain_name, shape) if name is not None))


def usual_sizes(names: Iterable[str]) -> dict[str, int]:
    """Large, odd and all different, so that a lowering at them takes nothing for granted that is true by chance."""
    return {name: 1031 + 58 * position for position, name in enumerate(names)}


class Search:
    """A cloud of sample points, sorted into the known regions and the rest."""

    def __init__(self, shapes: Sequence[Shape], start: Mapping[str, int]) -> None:
        """`shapes` are the inputs', and `start` is the first sample."""
        self._shapes, self._names = shapes, names_in(shapes)
        self._start = np.array([start[name] for name in self._names], np.int64).reshape(-1, 1)
        self._random = np.random.default_rng(0)
        self._regions: list[Region] = []
        self._inside: list[list[Array]] = []
        """The points of each region. The first is its sample."""
        self._open = Points(self._names, self._start[:, :0])
        """The points that lie in no known region."""
        self._new: dict[Size, list[Array]] = {}
        """The gap of each condition since the last look, with the samples of the regions that it bounds."""
        self._samples: list[Array] = []
        self._gaps: set[Size] = set()
        self._lines = {name: _Line(name, position) for position, name in enumerate(self._names)}
        self._is_begun = False

    def note(self, region: Region, sample: Mapping[str, int]) -> None:
        """Records that the lowering at the sample holds in this region."""
        point = np.array([sample[name] for name in self._names], np.int64).reshape(-1, 1)
        self._regions.append(region)
        self._inside.append([point])
        self._samples.append(point)
        self._open = self._without(self._open.where((self._open.rows != point).any(axis=0)), len(self._regions) - 1)
        for condition in region:
            self._new.setdefault(condition.gap, []).append(point)

    def points(self) -> tuple[list[Points], Points]:
        """The points of each region, in the order that they were noted, and the points of none."""
        self._spread()
        return [Points(self._names, np.concatenate(parts, axis=1)) for parts in self._inside], self._open

    def nearest(self) -> dict[str, int] | None:
        """The next sizes to try, or None.

        They differ from the start in few names, where a 0 counts twice, and are small.
        """
        if not len(self._open):
            self._spread()
        rows = self._open.rows
        changes = (rows != self._start).sum(axis=0) + (rows == 0).sum(axis=0)
        return self._first([(rows >= HUGE).any(axis=0), changes, (rows == 1).sum(axis=0), rows.sum(axis=0)])

    def plainest(self) -> dict[str, int] | None:
        """The next sizes to try, or None. They are not 0, and are as far as can be from any special case."""
        self._spread()
        self._open = self._open.where(self._open.rows.min(axis=0, initial=1) > 0)
        rows = self._open.rows
        special = [~np.isin(row, self._lines[name].middles) for name, row in zip(self._names, rows, strict=True)]
        ties = [first == second for first, second in itertools.combinations(rows, 2)]
        oddity = np.sum([np.zeros(rows.shape[1], bool), *special, *ties], axis=0)
        distance = abs(np.log(rows / self._start)).sum(axis=0)
        return self._first([(rows == 1).sum(axis=0), (rows >= HUGE).any(axis=0), oddity, distance])

    def _first(self, keys: list[Any]) -> dict[str, int] | None:
        """The open point with the least keys, of which the first counts most."""
        chosen = np.arange(len(self._open))
        if not len(chosen):
            return None
        for key in keys:
            chosen = chosen[key[chosen] == key[chosen].min()]
        return self._open.sample(chosen[0])

    def _without(self, points: Points, region: int) -> Points:
        """Moves the points that lie in a region to it, and gives the rest."""
        inside = points.inside(self._regions[region])
        self._inside[region].append(points.rows[:, inside])
        return points.where(~inside)

    def _spread(self) -> None:
        """Adds points around the conditions that have been noted since the last time."""
        if not self._names or not self._samples:
            return
        fresh = [gap for gap in self._new if gap not in self._gaps]
        self._gaps.update(fresh)
        names = {gap: Condition(0, "<=", gap).names for gap in self._new}
        for name, line in self._lines.items():
            line.add([gap for gap in fresh if names[gap] == {name}])
        samples, grid = np.concatenate(self._samples, axis=1), self._combinations()
        found = [grid, *(self._moved(samples, axis, line.marks) for axis, line in enumerate(self._lines.values()))]
        bases = np.concatenate([self._drawn([np.arange(1, 17)] * len(self._names), _BASES), self._few(grid)], axis=1)
        for gap, own in self._new.items():
            starts = Points(self._names, np.concatenate([*own, *[bases] * (gap in fresh)], axis=1))
            found += [starts.crossings(gap, name) for name in sorted(names[gap]) if len(names[gap]) > 1]
        if not self._is_begun:
            found += self._scattered()
        points = Points(self._names, np.concatenate(found, axis=1))
        points = points.where(np.unique(self._hashes(points.rows), return_index=True)[1])
        counts = [np.maximum([*map(points.value, shape)], 1.0).prod(axis=0) for shape in self._shapes if shape]
        points = points.where(np.max(counts, axis=0) <= _MOST_ELEMENTS)
        points = points.where(~np.isin(self._hashes(points.rows), self._hashes(self._tried())))
        for region in range(len(self._regions)):
            points = self._without(points, region)
        self._open = Points(self._names, np.concatenate([self._open.rows, points.rows], axis=1))
        self._new, self._samples, self._is_begun = {}, [], True

    def _tried(self) -> Array:
        return np.concatenate([parts[0] for parts in self._inside], axis=1)

    def _hashes(self, rows: Array) -> Array:
        hashes: Array = np.random.default_rng(1).integers(1 << 62, size=len(rows)) @ rows
        return hashes

    def _scattered(self) -> list[Array]:
        count = len(self._names)
        lines = [self._moved(self._start, axis, np.arange(_SMALL)) for axis in range(count)]
        anywhere = np.exp2(self._random.uniform(0, 13, (count, _MOST_COMBINATIONS // 4))).astype(np.int64)
        return [*lines, anywhere, self._drawn([np.arange(9)] * count, _MOST_COMBINATIONS)]

    def _combinations(self) -> Array:
        return self._drawn([line.marks for line in self._lines.values()], _MOST_COMBINATIONS)

    def _drawn(self, choices: list[Array], most: int) -> Array:
        """All combinations of one choice for each name, or `most` of them at random."""
        if math.prod(map(len, choices)) <= most:
            return np.stack([each.ravel() for each in np.meshgrid(*choices, indexing="ij")])
        return np.stack([self._random.choice(each, most) for each in choices])

    def _few(self, rows: Array) -> Array:
        return rows[:, self._random.permutation(rows.shape[1])[: _BASES // 4]]

    def _moved(self, rows: Array, axis: int, values: Array) -> Array:
        """Each point with each of the values in place of its own along the axis."""
        moved = np.repeat(rows, len(values), axis=1)
        moved[axis] = np.tile(values, rows.shape[1])
        return moved


class _Line:
    """The values of one name, in classes that the conditions on that name alone cannot tell apart."""

    def __init__(self, name: str, position: int) -> None:
        self._name, self._share = name, 0.25 + (0.31 * position) % 0.5
        self._values = np.union1d(np.arange(_DENSE), LADDER)
        self._gaps: list[Size] = []
        self.middles = self.marks = self._values[:0]
        """A value well inside each large class; and those, with the ends of all classes."""

    def add(self, gaps: list[Size]) -> None:
        if not gaps and len(self.marks):
            return
        self._gaps += gaps
        origin = Points([self._name], np.zeros((1, 1), np.int64))
        places = np.unique(np.concatenate([[0], *(origin.crossings(gap, self._name)[0] for gap in gaps)]))
        has_period = any(not isinstance(atom, str) for gap in self._gaps for atoms in _terms(gap) for atom in atoms)
        after = np.add.outer(places[places > _DENSE // 2], np.arange(_DENSE if has_period else 8))
        self._values = np.union1d(self._values, np.concatenate([places, after.ravel()]))
        points, classes = Points([self._name], self._values[None]), np.zeros(len(self._values), np.int64)
        for gap in self._gaps:
            classes = classes * 1_000_003 + np.sign(points.value(gap))
        members = [self._values[classes == each] for each in np.unique(classes)]
        self.middles = np.array([each[int(len(each) * self._share)] for each in members if len(each) > 4], np.int64)
        self.marks = np.union1d(self.middles, [end for each in members for end in (each[0], each[-1])])
        self.marks = np.union1d(self.marks, [HUGE, HUGE << 8])


def _terms(size: Size) -> sizes.Terms:
    return {} if isinstance(size, int) else size.terms
