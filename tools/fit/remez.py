"""Minimax polynomials, by Remez's exchange on a grid. The arithmetic is MPFR, so every machine gets the same bits."""

import itertools
import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import gmpy2
from gmpy2 import mpfr

from lanewise.ir import DType
from tools.fit.rounding import nearest

_POINTS_PER_TERM = 32
_MOST_EXCHANGES = 40


class _Point(NamedTuple):
    """The powers of x and the function's value there, all times the weight."""

    powers: list[mpfr]
    value: mpfr

    def error(self, coefficients: Sequence[mpfr | float]) -> mpfr:
        return _dot(self.powers, coefficients) - self.value


def minimax(
    function: Callable[[mpfr], mpfr],
    interval: tuple[mpfr | float, mpfr | float],
    terms: int,
    dtype: DType,
    weight: Callable[[mpfr], mpfr] | None = None,
) -> tuple[float, ...]:
    """Coefficients in `dtype`, the constant first, that make the largest `|weight * (polynomial - function)|` least.

    With no weight the error is relative. Neither callable is evaluated at the ends or the middle of the interval, so
    both may be 0/0 there.
    """
    low, high = map(mpfr, interval)
    count = _POINTS_PER_TERM * (terms + 1)
    points = []
    for step in range(count):
        x = (low + high - (high - low) * gmpy2.cos(gmpy2.const_pi() * (step + 0.5) / count)) / 2
        value = function(x)
        factor = abs(weight(x) if weight else 1 / value)
        points.append(_Point([factor * x**power for power in range(terms)], factor * value))
    coefficients = _rounded(_exchange(points), points[:: _POINTS_PER_TERM // 4], dtype)
    error = max(abs(point.error(coefficients)) for point in points)
    logging.getLogger(__name__).info("  %s, %d terms: error 2**%.2f", dtype, terms, gmpy2.log2(error))
    return coefficients


def _exchange(points: list[_Point]) -> list[mpfr]:
    # The start is lopsided, because a symmetric one levels the error of an even or odd function at zero.
    reference = list(range(_POINTS_PER_TERM // 3, len(points), _POINTS_PER_TERM))
    for _ in range(_MOST_EXCHANGES):
        equations = [[*points[at].powers, mpfr(-1) ** turn, points[at].value] for turn, at in enumerate(reference)]
        coefficients = solve(equations)[:-1]
        found = extremes([point.error(coefficients) for point in points], len(reference))
        if found == reference:
            return coefficients
        reference = found
    raise ArithmeticError(f"the fit did not settle in {_MOST_EXCHANGES} exchanges")


def extremes(errors: list[mpfr], count: int) -> list[int]:
    """The positions of `count` large errors of alternating sign, the largest among them."""

    def size(at: int) -> mpfr:
        return abs(errors[at])

    found = [max(run, key=size) for _, run in itertools.groupby(range(len(errors)), lambda at: errors[at] > 0)]
    while len(found) > count:
        least = found.index(min(found, key=size))
        if len(found) == count + 1 or least in (0, len(found) - 1):
            found.remove(min(found[0], found[-1], key=size))
        else:
            found[least - 1 : least + 2] = [max(found[least - 1], found[least + 1], key=size)]
    return found


def _rounded(exact: list[mpfr], points: list[_Point], dtype: DType) -> tuple[float, ...]:
    """Rounds one coefficient at a time, and lets the later ones make up for it by least squares."""
    columns = list(zip(*(point.powers for point in points), strict=True))
    products = [[_dot(first, second) for second in columns] for first in columns]
    done: list[float] = []
    while exact:
        done.append(nearest(exact[0], dtype))
        lost, at = exact[0] - done[-1], len(done)
        changes = solve([[*row[at:], row[at - 1] * lost] for row in products[at:]])
        exact = [coefficient + change for coefficient, change in zip(exact[1:], changes, strict=True)]
    return tuple(done)


def _dot(first: Sequence[mpfr], second: Sequence[mpfr | float]) -> mpfr:
    return sum(a * b for a, b in zip(first, second, strict=True))


def solve(rows: list[list[mpfr]]) -> list[mpfr]:
    """Gauss-Jordan elimination. Each row ends with its right-hand side."""
    for at in range(len(rows)):
        _, best = max((abs(rows[row][at]), row) for row in range(at, len(rows)))
        pivot = [entry / rows[best][at] for entry in rows[best]]
        rows[best] = rows[at]
        rows = [[entry - row[at] * step for entry, step in zip(row, pivot, strict=True)] for row in rows]
        rows[at] = pivot
    return [row[-1] for row in rows]
