"""Constants of `lanewise.math.exponential`."""

import gmpy2
from gmpy2 import exp, expm1, mpfr

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from tools.fit import generates, minimax, nearest, words

REACH = 0.3467
"""Half of ln 2, and a little for a multiple that was rounded the other way."""


@generates("LN2")
def ln2(dtype: DType) -> tuple[float, ...]:
    return words(gmpy2.log(2), dtype)


@generates("_LN10")
def ln10(dtype: DType) -> tuple[float, ...]:
    return words(gmpy2.log(10), dtype)


def _curvature(r: mpfr) -> mpfr:
    return (expm1(r) - r) / r**2


@generates("CURVATURE")
def curvature(dtype: DType) -> tuple[float, ...]:
    terms = {FLOAT32: 5, FLOAT64: 10}[dtype]
    return minimax(_curvature, (-REACH, REACH), terms, dtype, lambda r: r**2 / exp(r))


@generates("_PAST_SQUARE", FLOAT64)
def past_square(dtype: DType) -> tuple[float, ...]:
    return minimax(lambda r: (_curvature(r) - 0.5) / r, (-REACH, REACH), 10, dtype, lambda r: r**3 / expm1(r))


@generates("_NARROW_CURVATURE", FLOAT64)
def narrow_curvature(dtype: DType) -> tuple[float, ...]:
    return minimax(_curvature, (-REACH / 4, REACH / 4), 7, dtype, lambda r: r**2 / exp(r))


@generates("_QUARTERS", FLOAT64)
def quarters(dtype: DType) -> tuple[tuple[float, ...], ...]:
    powers = [gmpy2.exp2(mpfr(j) / 4) for j in range(4)]
    rows = ((nearest(power, dtype), nearest(gmpy2.log(power / nearest(power, dtype)), dtype)) for power in powers)
    return tuple(zip(*rows, strict=True))


@generates("_FAST_SLOPE")
def fast_slope(dtype: DType) -> tuple[float, ...]:
    terms = {FLOAT32: 5, FLOAT64: 10}[dtype]
    return minimax(lambda r: expm1(r) / r, (-REACH, REACH), terms, dtype, lambda r: r / exp(r))
