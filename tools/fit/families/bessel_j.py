"""The polynomials of j0 and j1."""

import functools

import gmpy2
from gmpy2 import mpfr

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32
from lanewise.math.bessel_j import NEAR, ORIGIN
from tools.fit import generates, minimax, words


@generates("_ONE_OVER_PI")
def one_over_pi(dtype: DType) -> tuple[float, ...]:
    return words(1 / gmpy2.const_pi(), dtype)


def _polynomials(order: int, dtype: DType) -> tuple[tuple[float, ...], ...]:
    pi = gmpy2.const_pi()

    def series(offset: mpfr) -> mpfr:
        x = gmpy2.sqrt(offset + ORIGIN)
        return (gmpy2.j1(x) / x - 0.5 if order else gmpy2.j0(x) - 1) / x**2

    @functools.cache
    def polar(square: mpfr) -> tuple[mpfr, mpfr]:
        x = 1 / gmpy2.sqrt(square)
        first, second = (gmpy2.j1(x), gmpy2.y1(x)) if order else (gmpy2.j0(x), gmpy2.y0(x))
        half_turns = (gmpy2.atan2(first, -second) - x) / pi + (0.25 if order else -0.25)
        return pi * gmpy2.sqrt(x) * gmpy2.hypot(first, second), x * (half_turns - gmpy2.rint(half_turns))

    near_terms, far_terms = (9, 4) if dtype == FLOAT32 else (15, 12)
    near, far = (-ORIGIN, NEAR**2 - ORIGIN), (0, 1 / NEAR**2)
    return (
        minimax(series, near, near_terms, dtype, lambda offset: (offset + ORIGIN) ** (1 + order / 2)),
        minimax(lambda square: polar(square)[0], far, far_terms, dtype),
        minimax(lambda square: polar(square)[1], far, far_terms, dtype, gmpy2.sqrt),
    )


@generates("_ORDER_0")
def order_0(dtype: DType) -> tuple[tuple[float, ...], ...]:
    return _polynomials(0, dtype)


@generates("_ORDER_1")
def order_1(dtype: DType) -> tuple[tuple[float, ...], ...]:
    return _polynomials(1, dtype)
