"""Constants of `lanewise.math.activation`."""

from gmpy2 import coth, mpfr, sqrt

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from tools.fit import generates, minimax
from tools.fit.families.exponential import REACH


def _cotangent(square: mpfr) -> mpfr:
    return sqrt(square) * coth(sqrt(square) / 2)


def _effect(square: mpfr) -> mpfr:
    """The relative error of exp for an error of 1 in the cotangent."""
    return sqrt(square) / 2


@generates("_COTANGENT")
def cotangent(dtype: DType) -> tuple[float, ...]:
    terms = {FLOAT32: 2, FLOAT64: 5}[dtype]
    return minimax(lambda z: (_cotangent(z) - 2) / z, (0, REACH * REACH), terms, dtype, lambda z: z * _effect(z))


@generates("_FAST_COTANGENT")
def fast_cotangent(dtype: DType) -> tuple[float, ...]:
    return minimax(_cotangent, (0, REACH * REACH), {FLOAT32: 2, FLOAT64: 5}[dtype], dtype, _effect)
