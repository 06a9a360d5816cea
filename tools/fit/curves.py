"""Rational functions over long or endless intervals, by least squares on Chebyshev's points.

That comes within a bit or two of the minimax fit, and needs no good start, which Remez's exchange would.
"""

import logging
import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

import gmpy2
from gmpy2 import mpfr

from lanewise.ir import DType
from lanewise.math.rational import Curve
from tools.fit.remez import solve
from tools.fit.rounding import nearest

Function: TypeAlias = Callable[[mpfr], mpfr]

_POINTS_PER_TERM = 4
_ROUNDS = 4


def fit_fraction(
    function: Function,
    interval: tuple[float, float],
    degree: int,
    dtype: DType,
    weight: Callable[[mpfr, mpfr], mpfr],
    knee: float,
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """P and Q, of `degree - 1` and `degree`, with `Q(0) = 1`. The error counts `weight(x, function(x))` times.

    The points are Chebyshev's in `x / (x + knee)`, so `knee` is about where the function has done half its changing.
    """
    low, high = (mpfr(end) / (mpfr(end) + knee) for end in interval)
    count = 2 * degree * _POINTS_PER_TERM
    shares = [low + (high - low) * gmpy2.sin(gmpy2.const_pi() * (i + 0.5) / (2 * count)) ** 2 for i in range(count)]
    points = [(x, value := function(x), weight(x, value)) for x in [knee * share / (1 - share) for share in shares]]
    divisors = [(1 + x / knee) ** degree for x, _, _ in points]
    for _ in range(_ROUNDS):
        # P - value * Q is linear in the coefficients, and over the last round's Q it is nearly the error.
        rows = [
            [term * factor / divisor for term in _terms(x, value, degree)]
            for (x, value, factor), divisor in zip(points, divisors, strict=True)
        ]
        columns = list(zip(*rows, strict=True))
        equations = [[sum(map(operator.mul, first, second)) for second in columns] for first in columns[:-1]]
        divisors = [_evaluate([1, *solution[1::2]], x) for solution in [solve(equations[:])] for x, _, _ in points]
    rounded = _rounded(equations, dtype)
    p, q = tuple(rounded[::2]), (1.0, *rounded[1::2])
    if min(_evaluate(q, x) for x, _, _ in points) <= 0:
        raise ArithmeticError(f"the fit of degree {degree} has a pole in its interval")
    error = max(abs(factor * (_evaluate(p, x) / _evaluate(q, x) - value)) for x, value, factor in points)
    logging.getLogger(__name__).info("  %s, degree %d: error 2**%.2f", dtype, degree, gmpy2.log2(error))
    return p, q


def fit_curve(
    function: Function,
    start: mpfr,
    limit: float,
    degree: int,
    dtype: DType,
    unit: Callable[[mpfr, mpfr], mpfr | float],
    knee: float,
) -> Curve:
    """The table for `curve` of a function that is `start` at 0. Errors are shares of `unit(x, function(x))`."""
    fraction = fit_fraction(
        lambda x: (start - function(x)) / x, (0, limit), degree, dtype, lambda x, y: x / unit(x, start - x * y), knee
    )
    return (limit, nearest(start, dtype)), *fraction


def _terms(x: mpfr, value: mpfr, degree: int) -> list[mpfr]:
    """What multiplies the coefficients of P and Q, by turns, and then the right-hand side."""
    return [*(term for power in range(degree) for term in (x**power, -value * x ** (power + 1))), value]


def _rounded(equations: list[list[mpfr]], dtype: DType) -> list[float]:
    """Rounds one unknown at a time, and lets the later ones make up for it."""
    done = []
    while equations:
        done.append(nearest(solve(equations[:])[0], dtype))
        equations = [[*row[1:-1], row[-1] - row[0] * done[-1]] for row in equations[1:]]
    return done


def _evaluate(coefficients: Sequence[mpfr | float], x: mpfr) -> mpfr:
    return sum(coefficient * x**power for power, coefficient in enumerate(coefficients))
