"""Constants of `lanewise.math.power`."""

from gmpy2 import atanh, cbrt, mpfr, sqrt

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from tools.fit import generates, minimax, nearest
from tools.fit.families.logarithm import REACH


@generates("_SERIES")
def series(dtype: DType) -> tuple[float, ...]:
    leading = nearest(1 / mpfr(12), dtype)

    def rest(square: mpfr) -> mpfr:
        return (2 * atanh(sqrt(square) / 2) / sqrt(square) - 1) / square - leading

    return leading, *minimax(rest, (0, 4 * REACH * REACH), {FLOAT32: 4, FLOAT64: 8}[dtype], dtype, lambda z: z)


@generates("_CUBE_ROOT")
def cube_root(dtype: DType) -> tuple[float, ...]:
    return minimax(cbrt, (1, 2), {FLOAT32: 3, FLOAT64: 6}[dtype], dtype)


@generates("_CUBE_ROOT_OF_POWER")
def cube_root_of_power(dtype: DType) -> tuple[float, ...]:
    curvature = (cbrt(2) - 1) ** 2 / 2
    return 1.0, nearest(cbrt(2) - 1 - curvature, dtype), nearest(curvature, dtype)
