"""The curves of erfinv and ndtri."""

import gmpy2
from gmpy2 import mpfr

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32
from lanewise.math.inverse_erf import CENTRE, TAIL_ORIGIN
from lanewise.math.rational import Curve
from tools.fit import generates
from tools.fit.curves import fit_curve
from tools.sweep.special_oracles import erfcinv, erfinv


@generates("_CENTRE")
def centre(dtype: DType) -> Curve:
    def excess(w: mpfr) -> mpfr:
        x = gmpy2.sqrt(-gmpy2.expm1(-w))
        return (erfinv(x) / x) ** 2 - w

    degree = 5 if dtype == FLOAT32 else 11
    return fit_curve(excess, gmpy2.const_pi() / 4, CENTRE, degree, dtype, lambda w, y: 2 * (w + y), knee=8)


@generates("_TAIL")
def tail(dtype: DType) -> Curve:
    def excess(offset: mpfr) -> mpfr:
        t = offset + TAIL_ORIGIN
        return erfcinv(gmpy2.exp(-t * t)) - t

    limit, degree = (7.0, 3) if dtype == FLOAT32 else (24.0, 8)  # past the least subnormal number
    return fit_curve(excess, excess(mpfr(0)), limit, degree, dtype, lambda x, y: x + TAIL_ORIGIN + y, knee=4)
