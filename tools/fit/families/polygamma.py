"""The constants of digamma and trigamma."""

import gmpy2
from gmpy2 import mpfr

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32
from lanewise.math.rational import Curve
from tools.fit import generates, minimax, nearest, words
from tools.fit.curves import fit_curve
from tools.sweep.special_oracles import trigamma


def _root() -> mpfr:
    x = mpfr(1.5)
    for _ in range(8):
        x -= gmpy2.digamma(x) / trigamma(x)
    return x


@generates("_ROOT")
def root(dtype: DType) -> tuple[float, ...]:
    x = _root()
    return *words(x, dtype), nearest(1 / (1 + x), dtype), nearest(gmpy2.log1p(x), dtype)


@generates("_RESIDUE")
def residue(dtype: DType) -> Curve:
    zero, (limit, degree) = _root(), (2.0**24, 4) if dtype == FLOAT32 else (2.0**54, 9)

    def factor(x: mpfr) -> mpfr:
        return (gmpy2.digamma(x) - gmpy2.log((1 + x) / (1 + zero))) * x / (x - zero)

    return fit_curve(factor, 1 / zero, limit, degree, dtype, lambda _, y: y, knee=2)


@generates("_COTANGENT")
def cotangent(dtype: DType) -> tuple[float, ...]:
    def without_pole(square: mpfr) -> mpfr:
        angle = gmpy2.const_pi() * gmpy2.sqrt(square)
        return (1 - angle * gmpy2.cot(angle)) / square

    return minimax(without_pole, (0, 0.25), 7 if dtype == FLOAT32 else 15, dtype, gmpy2.sqrt)


@generates("_TRIGAMMA")
def trigamma_divisor(dtype: DType) -> Curve:
    limit, degree = (2.0**13, 4) if dtype == FLOAT32 else (2.0**28, 8)
    start = 6 / gmpy2.const_pi() ** 2
    return fit_curve(lambda x: 1 / trigamma(1 + x) - x, start, limit, degree, dtype, lambda x, y: x + y, knee=2)


@generates("_COSECANT")
def cosecant(dtype: DType) -> tuple[float, ...]:
    def without_pole(square: mpfr) -> mpfr:
        return (gmpy2.const_pi() / gmpy2.sin(gmpy2.const_pi() * gmpy2.sqrt(square))) ** 2 - 1 / square

    return minimax(without_pole, (0, 0.25), 7 if dtype == FLOAT32 else 15, dtype, lambda square: square)
