"""The constants of asin, acos, atan and atan2."""

import gmpy2

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32
from lanewise.math.inverse_trigonometric import FLAT, OCTANT_HEAD
from tools.fit import generates, nearest
from tools.fit.odd import odd_minimax


@generates("_ARCSINE")
def arcsine(dtype: DType) -> tuple[float, ...]:
    return odd_minimax(gmpy2.asin, 0.5, 5 if dtype == FLOAT32 else 12, dtype)


@generates("_ARCTANGENT")
def arctangent(dtype: DType) -> tuple[float, ...]:
    return odd_minimax(gmpy2.atan, FLAT, 5 if dtype == FLOAT32 else 13, dtype)


@generates("_OCTANT_TAIL")
def octant_tail(dtype: DType) -> float:
    return nearest(gmpy2.const_pi() / 4 - OCTANT_HEAD, dtype)
