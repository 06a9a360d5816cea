"""Minimax rational functions, by Remez's exchange on equations made linear with the last denominator."""

from collections.abc import Callable, Sequence

import gmpy2
from gmpy2 import mpfr

from lanewise.ir import DType
from tools.fit.remez import extremes, minimax, solve
from tools.fit.rounding import nearest

_POINTS_PER_TERM = 16
_EXCHANGES = 8


def rational_minimax(
    function: Callable[[mpfr], mpfr], limit: float, degree: int, dtype: DType, weight: Callable[[mpfr], mpfr]
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """P and Q, of `degree - 1` and `degree`, for a function of `[0, limit]` that decays.

    The leading coefficient of Q is 1, which saves a product. `P / Q` is exact at 0, for a power of two there.
    """
    start, unknowns = nearest(function(mpfr(0)), dtype), 2 * degree - 1
    count = _POINTS_PER_TERM * (unknowns + 1)
    # Such a function changes most near 0, so the points are Chebyshev's in log(1 + x).
    grid = [
        gmpy2.expm1(gmpy2.log1p(limit) * gmpy2.sin(gmpy2.const_pi() / 2 * (i + 1) / count) ** 2) for i in range(count)
    ]
    points = [(x, function(x), weight(x)) for x in grid]
    reference = list(range(_POINTS_PER_TERM - 1, count, _POINTS_PER_TERM))
    q: list[mpfr | float] = [1.0]
    for _ in range(_EXCHANGES):
        equations = [
            [
                *(x**power for power in range(1, degree)),
                *(-value * x**power for power in range(1, degree + 1)),
                (-1) ** turn * _evaluate(q, x) / factor,
                value - start,
            ]
            for turn, (x, value, factor) in enumerate(points[at] for at in reference)
        ]
        solution = solve(equations)
        p, q = [start, *solution[: degree - 1]], [1.0, *solution[degree - 1 : -1]]
        errors = [factor * (_evaluate(p, x) / _evaluate(q, x) - value) for x, value, factor in points]
        reference = extremes(errors, unknowns + 1)

    # P is fitted again to the rounded Q, and so makes up for that rounding.
    rounded = tuple(nearest(coefficient / q[-1], dtype) for coefficient in q)
    start *= rounded[0]
    rest = minimax(
        lambda x: (function(x) * _evaluate(rounded, x) - start) / x,
        (0, limit),
        degree - 1,
        dtype,
        lambda x: x * weight(x) / _evaluate(rounded, x),
    )
    return (start, *rest), rounded


def _evaluate(coefficients: Sequence[mpfr | float], x: mpfr) -> mpfr:
    return sum(coefficient * x**power for power, coefficient in enumerate(coefficients))
