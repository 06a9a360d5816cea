"""The rational functions of gammaln and betaln."""

import gmpy2
from gmpy2 import mpfr

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32
from lanewise.math.log_gamma import NEAR
from lanewise.math.rational import Curve
from tools.fit import generates, nearest
from tools.fit.curves import fit_curve, fit_fraction


@generates("_NEAR_ZEROS")
def near_zeros(dtype: DType) -> tuple[float, tuple[float, ...], tuple[float, ...]]:
    slope = 1 - gmpy2.const_euler()
    return nearest(slope, dtype), *fit_fraction(
        lambda x: (gmpy2.lngamma(x) / ((x - 1) * (x - 2)) - slope) / (x - 2),
        NEAR,
        4 if dtype == FLOAT32 else 9,
        dtype,
        lambda x, y: 1 / (slope + (x - 2) * y),
        knee=1,
    )


@generates("_REMAINDER")
def remainder(dtype: DType) -> Curve:
    limit, degree = (2.0**24, 3) if dtype == FLOAT32 else (2.0**54, 8)
    return fit_curve(
        lambda y: gmpy2.lngamma(1 + y) - (y + 0.5) * gmpy2.log1p(y) + y, mpfr(0), limit, degree, dtype, lambda *_: 1, 2
    )
