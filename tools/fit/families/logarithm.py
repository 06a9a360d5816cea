"""Constants of `lanewise.math.logarithm`."""

import gmpy2
from gmpy2 import atanh, mpfr, sqrt

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from tools.fit import generates, minimax, nearest, words

REACH = 0.17158
"""The largest `s`: (sqrt 2 - 1) / (sqrt 2 + 1)."""


@generates("_LOG10_OF_2")
def log10_of_2(dtype: DType) -> tuple[float, ...]:
    value = gmpy2.log10(2)
    with gmpy2.context(round=gmpy2.RoundDown):
        high = nearest(value, dtype)
    return high, nearest(value - high, dtype)


@generates("_LOG2_OF_E")
def log2_of_e(dtype: DType) -> tuple[float, ...]:
    return words(1 / gmpy2.log(2), dtype)


@generates("_LOG10_OF_E", FLOAT64)
def log10_of_e(dtype: DType) -> tuple[float, ...]:
    return words(1 / gmpy2.log(10), dtype)


def _series(square: mpfr) -> mpfr:
    return 2 * (atanh(sqrt(square)) / sqrt(square) - 1) / square


def _relative(square: mpfr) -> mpfr:
    return square / 2


@generates("_SERIES")
def series(dtype: DType) -> tuple[float, ...]:
    return minimax(_series, (0, REACH * REACH), {FLOAT32: 3, FLOAT64: 7}[dtype], dtype, _relative)


@generates("_FAST_SERIES")
def fast_series(dtype: DType) -> tuple[float, ...]:
    return minimax(_series, (0, REACH * REACH), {FLOAT32: 2, FLOAT64: 6}[dtype], dtype, lambda z: z * sqrt(z))


@generates("_WIDE_SERIES")
def wide_series(dtype: DType) -> tuple[float, ...]:
    return minimax(_series, (0, 1 / 9), {FLOAT32: 4, FLOAT64: 9}[dtype], dtype, _relative)
