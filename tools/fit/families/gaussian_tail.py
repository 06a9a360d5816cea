"""The curves of erfcx and log_ndtr."""

import gmpy2
from gmpy2 import mpfr

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32
from lanewise.math.rational import Curve
from tools.fit import generates, words
from tools.fit.curves import fit_curve
from tools.sweep.special_oracles import erfcx


def _excess(stretch: mpfr, dtype: DType) -> Curve:
    """By how much a Gaussian over its tail is more than `x`."""
    start = stretch / gmpy2.sqrt(gmpy2.const_pi())
    limit, degree = (2.0**13, 5) if dtype == FLOAT32 else (2.0**28, 10)
    return fit_curve(lambda x: start / erfcx(x / stretch) - x, start, limit, degree, dtype, lambda x, y: x + y, knee=3)


@generates("_ERFCX")
def erfcx_divisor(dtype: DType) -> Curve:
    return _excess(mpfr(1), dtype)


@generates("_HAZARD")
def hazard(dtype: DType) -> Curve:
    return _excess(gmpy2.sqrt(2), dtype)


@generates("_LOG_ROOT_TAU")
def log_root_tau(dtype: DType) -> tuple[float, ...]:
    return words(gmpy2.log(2 * gmpy2.const_pi()) / 2, dtype)
