"""The constants of asin, acos, atan and atan2."""

import gmpy2

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32
from lanewise.math.inverse_trigonometric import FLAT
from tools.fit import generates, nearest
from tools.fit.odd import odd_minimax


@generates("_ARCSINE")
def arcsine(dtype: DType) -> tuple[float, ...]:
    return odd_minimax(gmpy2.asin, 0.5, 5 if dtype == FLOAT32 else 12, dtype)


@generates("_ARCTANGENT")
def arctangent(dtype: DType) -> tuple[float, ...]:
    return odd_minimax(gmpy2.atan, FLAT[dtype], 5 if dtype == FLOAT32 else 12, dtype)


@generates("_OCTANT")
def octant(dtype: DType) -> tuple[float, float]:
    head = float(gmpy2.mpfr(gmpy2.const_pi() / 4, 2 if dtype == FLOAT32 else 51))
    return head, nearest(gmpy2.const_pi() / 4 - head, dtype)
