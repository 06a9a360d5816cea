"""The constants of sin, cos and tan."""

import gmpy2
from gmpy2 import mpfr

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math.trigonometric import HUGE
from tools.fit import generates, minimax, nearest, words
from tools.fit.odd import odd_minimax

# The count of steps comes from a rounded quotient, so a reduced angle may be this much too large.
_OVERSHOOT = {FLOAT32: 3e-3, FLOAT64: 1e-5}


@generates("_PI")
def pi(dtype: DType) -> tuple[float, ...]:
    with gmpy2.context(gmpy2.get_context(), round=gmpy2.RoundDown):
        return words(gmpy2.const_pi(), dtype, 3)


@generates("_RIGHT_ANGLE", FLOAT64)
def right_angle(dtype: DType) -> tuple[float, ...]:
    first = nearest(gmpy2.const_pi() / 2, dtype)
    rest = gmpy2.const_pi() / 2 - first
    second = float(mpfr(rest, 53 - int(gmpy2.log2(HUGE[dtype]))))
    return first, second, nearest(rest - second, dtype)


@generates("_SINE", FLOAT32)
def sine(dtype: DType) -> tuple[float, ...]:
    return odd_minimax(gmpy2.sin, gmpy2.const_pi() / 2 + _OVERSHOOT[dtype], 5, dtype)


@generates("_FAST_SINE")
def fast_sine(dtype: DType) -> tuple[float, ...]:
    return odd_minimax(gmpy2.sin, gmpy2.const_pi() / 2 + _OVERSHOOT[dtype], 4 if dtype == FLOAT32 else 8, dtype)


@generates("_QUADRANT")
def quadrant(dtype: DType) -> tuple[tuple[float, ...], ...]:
    interval, terms = (0, (gmpy2.const_pi() / 4 + _OVERSHOOT[dtype]) ** 2), 3 if dtype == FLOAT32 else 6
    sixth = nearest(1 / mpfr(6), dtype)

    def of_sine(z: mpfr) -> mpfr:
        return (gmpy2.sin(gmpy2.sqrt(z)) / gmpy2.sqrt(z) - 1 + z * sixth) / z**2

    def of_cosine(z: mpfr) -> mpfr:
        return (gmpy2.cos(gmpy2.sqrt(z)) - 1 + z / 2) / z**2

    return tuple(minimax(function, interval, terms, dtype, lambda z: z**2) for function in (of_sine, of_cosine))


@generates("_COTANGENT")
def cotangent(dtype: DType) -> tuple[float, ...]:
    limit = gmpy2.const_pi() / 4 + _OVERSHOOT[dtype]
    return odd_minimax(lambda r: r**2 * gmpy2.cot(r), limit, 4 if dtype == FLOAT32 else 9, dtype)
