"""The curves of i0e and i1e."""

import gmpy2
from gmpy2 import mpfr

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32
from lanewise.math.rational import Curve
from tools.fit import generates
from tools.fit.curves import Function, fit_curve
from tools.sweep.special_oracles import i0e, i1e


def _excess(radicand: Function, start: mpfr, degree: int, dtype: DType) -> Curve:
    limit = 2.0**13 if dtype == FLOAT32 else 2.0**28
    return fit_curve(lambda x: radicand(x) - x, start, limit, degree, dtype, lambda x, y: 2 * (x + y), knee=6)


@generates("_ORDER_0")
def order_0(dtype: DType) -> Curve:
    start = 1 / (2 * gmpy2.const_pi())
    return _excess(lambda x: start / i0e(x) ** 2, start, 8 if dtype == FLOAT32 else 18, dtype)


@generates("_ORDER_1")
def order_1(dtype: DType) -> Curve:
    return _excess(
        lambda x: (x / (2 + gmpy2.sqrt(2 * gmpy2.const_pi()) * x) / i1e(x)) ** 2,
        mpfr(1),
        7 if dtype == FLOAT32 else 19,
        dtype,
    )
