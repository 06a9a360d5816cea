"""The tables of erf, erfc, ndtr and gelu."""

from collections.abc import Callable
from typing import TypeAlias

import gmpy2
import numpy as np
from gmpy2 import mpfr

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math.piecewise import PIECES, pieces_per_unit
from lanewise.math.special_tables import ERF_LEAD, ROOT_LIMIT, SQUARINGS
from tools.fit import generates, minimax, nearest
from tools.fit.rational import rational_minimax

Function: TypeAlias = Callable[[mpfr], mpfr]
Table: TypeAlias = tuple[tuple[float, ...], ...]

_ANCHOR_CANDIDATES = 64


def _normal_tail(x: mpfr) -> mpfr:
    return gmpy2.erfc(x / gmpy2.sqrt(2)) / 2


def _tail(function: Function, decay: float, slope: mpfr, limit: float, dtype: DType) -> Table:
    def divisor(x: mpfr) -> mpfr:
        return gmpy2.exp2(-decay * x**2 / nearest(gmpy2.log(2), dtype)) / function(x)

    slope, degree = nearest(slope, dtype), 4 if dtype == FLOAT32 else 10
    p, q = rational_minimax(lambda x: divisor(x) - slope * x, limit, degree, dtype, lambda x: 1 / divisor(x))
    return (limit, slope), p, q[:-1]


@generates("ERFC_TAIL")
def erfc_tail(dtype: DType) -> Table:
    return _tail(gmpy2.erfc, 1, gmpy2.sqrt(gmpy2.const_pi()), 10.25 if dtype == FLOAT32 else 27.5, dtype)


@generates("NORMAL_TAIL")
def normal_tail(dtype: DType) -> Table:
    return _tail(_normal_tail, 0.5, gmpy2.sqrt(2 * gmpy2.const_pi()), 14.5 if dtype == FLOAT32 else 38.75, dtype)


def _anchor(function: Function, centre: float, dtype: DType) -> float:
    """The float near `centre` at which the function's value loses least by rounding."""
    first = dtype.type(centre)
    # Where the function is flat, neighbouring float64 would all give it the same last digits.
    stride = np.spacing(first) if dtype == FLOAT32 else 2.0**-13
    candidates = [mpfr(float(first + stride * step)) for step in range(_ANCHOR_CANDIDATES)]
    return float(min(candidates, key=lambda x: abs(function(x) - nearest(function(x), dtype))))


def _pieces(function: Function, limit: float, degree: int, dtype: DType, weight: Function, lead: float = 0) -> Table:
    """For a function that is 0 at 0, and has all but reached a whole number at the limit."""
    count = PIECES[dtype]
    width = 1 / pieces_per_unit(limit, count, lead)

    def piece(index: int) -> tuple[float, ...]:
        is_last = index == count - 1
        anchor = limit if is_last else _anchor(function, lead + index * width, dtype) if index else 0.0
        value = function(mpfr(anchor))
        interval = max(lead + (index - 0.5) * width, 0) - anchor, min(lead + (index + 0.5) * width, limit) - anchor
        slope = minimax(
            lambda t: (function(anchor + t) - value) / t, interval, degree, dtype, lambda t: t * weight(anchor + t)
        )
        return anchor, float(round(value)) if is_last else nearest(value, dtype), *slope

    return tuple(piece(index) for index in range(count))


@generates("ERF")
def erf(dtype: DType) -> Table:
    (limit, degree), lead = (4.0, 6) if dtype == FLOAT32 else (6.0, 13), ERF_LEAD[dtype]
    _, *later = _pieces(gmpy2.erf, limit, degree, dtype, lambda x: 1 / gmpy2.erf(x), lead)
    reach = lead + 0.5 / pieces_per_unit(limit, PIECES[dtype], lead)
    first = minimax(lambda x: gmpy2.erf(x) / x - 1, (0, reach), degree, dtype, lambda _: mpfr(1))
    return (0.0, 0.0, *first), *later


@generates("FAST_ERF")
def fast_erf(dtype: DType) -> Table:
    return _pieces(gmpy2.erf, *((3.625, 5) if dtype == FLOAT32 else (5.75, 11)), dtype, lambda _: mpfr(1))


@generates("TAIL_ROOT", FLOAT32)
def tail_root(dtype: DType) -> tuple[float, ...]:
    power = 2**SQUARINGS

    def effect(x: mpfr) -> mpfr:
        """On gelu. The addend holds the root where the tail has vanished, but would come back if the root strayed."""
        return power * x * (ROOT_LIMIT - x) * (_normal_tail(x) + 2.0**-30) ** (1 - 1 / power)

    return minimax(lambda x: _normal_tail(x) ** (1 / power) / (ROOT_LIMIT - x), (0, 6), 6, dtype, effect)


@generates("FAST_GELU_GAP", FLOAT64)
def fast_gelu_gap(dtype: DType) -> Table:
    return _pieces(lambda x: x * _normal_tail(x), 8.375, 11, dtype, lambda _: mpfr(1))
