"""Constants of `lanewise.math.power`."""

import numpy as np
from gmpy2 import cbrt, log, log1p, mpfr, rint

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math.power import STEPS
from tools.fit import generates, minimax, nearest


def _log_in_words(value: mpfr, dtype: DType) -> tuple[float, float]:
    limits = np.finfo(dtype)
    unit = float(limits.eps) * limits.maxexp / 2
    high = float(rint(log(value) / unit)) * unit
    return high, nearest(log(value) - high, dtype)


@generates("_LN2")
def ln2(dtype: DType) -> tuple[float, ...]:
    return _log_in_words(mpfr(2), dtype)


@generates("_LOGARITHMS")
def logarithms(dtype: DType) -> tuple[tuple[float, ...], ...]:
    rows = (_log_in_words(STEPS / mpfr(j), dtype) for j in (STEPS, *range(STEPS // 2 + 1, STEPS)))
    return tuple(zip(*rows, strict=True))


@generates("_SERIES")
def series(dtype: DType) -> tuple[float, ...]:
    terms = {FLOAT32: 4, FLOAT64: 9}[dtype]
    return minimax(lambda r: (log1p(r) - r + r**2 / 2) / r**3, (-1 / STEPS, 1 / STEPS), terms, dtype, lambda r: r**2)


@generates("_CUBE_ROOT")
def cube_root(dtype: DType) -> tuple[float, ...]:
    return minimax(cbrt, (1, 2), {FLOAT32: 3, FLOAT64: 6}[dtype], dtype)


@generates("_CUBE_ROOT_OF_POWER")
def cube_root_of_power(dtype: DType) -> tuple[float, ...]:
    curvature = (cbrt(2) - 1) ** 2 / 2
    return 1.0, nearest(cbrt(2) - 1 - curvature, dtype), nearest(curvature, dtype)
