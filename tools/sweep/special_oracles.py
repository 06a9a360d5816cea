"""The exact values of the special functions, to the precision in force. Where there is none, they give SciPy's."""

import itertools
import math
import statistics
from collections.abc import Iterable

import gmpy2
from gmpy2 import mpfr

_NAN, _INFINITY = mpfr("nan"), mpfr("inf")


def _precision() -> int:
    return int(gmpy2.get_context().precision)


def _is_pole(x: mpfr) -> bool:
    return bool(x <= 0 and (gmpy2.is_integer(x) or gmpy2.is_infinite(x)))


def _series(ratios: Iterable[mpfr]) -> mpfr:
    """1, and terms that are each the last times the next ratio, until they no longer count."""
    total = term = mpfr(1)
    least = gmpy2.exp2(-_precision())
    for ratio in ratios:
        term *= ratio
        total += term
        if abs(term) < least:
            break
    return total


def gammaln(x: mpfr) -> mpfr:
    if 0 < abs(x) < gmpy2.exp2(-_precision()):
        return -gmpy2.log(abs(x))
    return x if gmpy2.is_infinite(x) else gmpy2.lgamma(x)[0]


def digamma(x: mpfr) -> mpfr:
    return -1 / x if abs(x) < gmpy2.exp2(-_precision()) else gmpy2.digamma(x)


def trigamma(x: mpfr) -> mpfr:
    if not gmpy2.is_finite(x):
        return mpfr(0) if x > 0 else _NAN
    if _is_pole(x):
        return _INFINITY
    if x < 0:
        return (gmpy2.const_pi() / gmpy2.sin(gmpy2.const_pi() * (x - gmpy2.rint(x)))) ** 2 - trigamma(1 - x)
    step = x * gmpy2.exp2(-_precision() // 2)
    with gmpy2.context(precision=_precision() * 3 // 2 + 16):
        rise = digamma(x + step) - digamma(x - step)
    return rise / (2 * step)


def betaln(a: mpfr, b: mpfr) -> mpfr:
    if _is_pole(a) or _is_pole(b):
        pole, other = (a, b) if _is_pole(a) else (b, a)
        do_cancel = 0 < other <= -pole <= 2**31 and gmpy2.is_integer(other)
        return betaln(1 - pole - other, other) if do_cancel else _INFINITY
    if not (gmpy2.is_finite(a) and gmpy2.is_finite(b)):
        return -a * b if gmpy2.is_finite(a) or gmpy2.is_finite(b) else _NAN
    least, most = sorted((a, b), key=abs)
    if abs(least) < gmpy2.exp2(-2 * _precision()) * min(abs(most), 1):
        return gammaln(least)
    if most > gmpy2.exp2(_precision()) * max(abs(least), 1):
        return gammaln(least) - least * gmpy2.log(most)
    with gmpy2.context(precision=_precision() + 64 + max(gmpy2.get_exp(most) - min(gmpy2.get_exp(least), 64), 0)):
        with gmpy2.context(precision=_precision() + gmpy2.get_exp(most) - gmpy2.get_exp(least)):
            total = a + b
        above, below = gammaln(a) + gammaln(b), gammaln(total)
    return above - below


def erfcx(x: mpfr) -> mpfr:
    if x > math.sqrt(_precision()):
        step = -1 / (2 * x * x)
        return _series(k * step for k in itertools.count(1, 2)) / (x * gmpy2.sqrt(gmpy2.const_pi()))
    return gmpy2.exp(x * x) * gmpy2.erfc(x)


def log_ndtr(x: mpfr) -> mpfr:
    scaled_tail = erfcx(abs(x) / gmpy2.sqrt(2)) / 2
    return gmpy2.log1p(-scaled_tail * gmpy2.exp(-x * x / 2)) if x > 0 else gmpy2.log(scaled_tail) - x * x / 2


def erfcinv(gap: mpfr) -> mpfr:
    """For `0 <= gap <= 1/2`, by Newton's method on the logarithm."""
    if gap == 0:
        return _INFINITY
    y, wanted = mpfr(-statistics.NormalDist().inv_cdf(max(float(gap / 2), 5e-324)) / math.sqrt(2)), gmpy2.log(gap)
    while True:
        scaled = erfcx(y)
        step = (gmpy2.log(scaled) - y * y - wanted) * scaled * gmpy2.sqrt(gmpy2.const_pi()) / 2
        y += step
        if abs(step) < gmpy2.exp2(4 - _precision() // 2):
            return y


def erfinv(x: mpfr) -> mpfr:
    if not 0 < abs(x) <= 1:
        return x if x == 0 else _NAN
    if abs(x) >= 0.5:
        return gmpy2.copy_sign(erfcinv(1 - abs(x)), x)
    slope = gmpy2.sqrt(gmpy2.const_pi()) / 2
    y = slope * x
    while True:
        step = (x - gmpy2.erf(y)) * slope * gmpy2.exp(y * y)
        y += step
        if abs(step) < abs(y) * gmpy2.exp2(4 - _precision() // 2):
            return y


def ndtri(p: mpfr) -> mpfr:
    if not 0 <= p <= 1:
        return _NAN
    return gmpy2.sqrt(2) * (-erfcinv(2 * p) if p < 0.25 else erfinv(2 * p - 1))


def _scaled_bessel_i(order: int, size: mpfr) -> mpfr:
    if gmpy2.is_nan(size):
        return size
    if size > 0.4 * _precision():
        step = 1 / (8 * size)
        series = _series(((2 * k - 1) ** 2 - 4 * order) * step / k for k in itertools.count(1))
        return series / gmpy2.sqrt(2 * gmpy2.const_pi() * size)
    step = size * size / 4
    return _series(step / (k * (k + order)) for k in itertools.count(1)) * (size / 2) ** order / gmpy2.exp(size)


def i0e(x: mpfr) -> mpfr:
    return _scaled_bessel_i(0, abs(x))


def i1e(x: mpfr) -> mpfr:
    return gmpy2.copy_sign(_scaled_bessel_i(1, abs(x)), x)


def j0(x: mpfr) -> mpfr:
    return _NAN if gmpy2.is_infinite(x) else gmpy2.j0(x)


def j1(x: mpfr) -> mpfr:
    return _NAN if gmpy2.is_infinite(x) else gmpy2.j1(x)
