"""Constants of `lanewise.math.hyperbolic`."""

from gmpy2 import coth, mpfr, sqrt

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from tools.fit import generates, minimax
from tools.fit.families.exponential import REACH


def _cotangent(square: mpfr) -> mpfr:
    return sqrt(square) * coth(sqrt(square))


@generates("_COTANGENT")
def cotangent(dtype: DType) -> tuple[float, ...]:
    terms = {FLOAT32: 2, FLOAT64: 5}[dtype]
    return minimax(lambda z: (_cotangent(z) - 1) / z, (0, REACH * REACH / 4), terms, dtype, lambda z: z)


@generates("_FAST_COTANGENT")
def fast_cotangent(dtype: DType) -> tuple[float, ...]:
    return minimax(_cotangent, (0, REACH * REACH / 4), {FLOAT32: 2, FLOAT64: 5}[dtype], dtype, sqrt)
