"""The constants of sin, cos and tan."""

import gmpy2

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from tools.fit import generates, words
from tools.fit.odd import odd_minimax

# The count of steps comes from a rounded quotient, so a reduced angle may be this much too large.
_OVERSHOOT = {FLOAT32: 3e-3, FLOAT64: 1e-5}


@generates("_PI")
def pi(dtype: DType) -> tuple[float, ...]:
    with gmpy2.context(gmpy2.get_context(), round=gmpy2.RoundDown):
        return words(gmpy2.const_pi(), dtype, 3)


@generates("_SINE")
def sine(dtype: DType) -> tuple[float, ...]:
    return odd_minimax(gmpy2.sin, gmpy2.const_pi() / 2 + _OVERSHOOT[dtype], 4 if dtype == FLOAT32 else 8, dtype)


@generates("_COTANGENT")
def cotangent(dtype: DType) -> tuple[float, ...]:
    limit = gmpy2.const_pi() / 4 + _OVERSHOOT[dtype]
    return odd_minimax(lambda r: r**2 * gmpy2.cot(r), limit, 4 if dtype == FLOAT32 else 9, dtype)
