"""The exact value of the functions that gmpy2 lacks, written so that nothing cancels or overflows on the way."""

import gmpy2
from gmpy2 import mpfr

SELU_ALPHA = 1.67326319217681884765625
SELU_GAMMA = 1.05070102214813232421875


def _gated(x: mpfr, gate: mpfr) -> mpfr:
    """`x * gate`, with its limit where the gate closes faster than `x` grows."""
    return gate if gate == 0 else x * gate


def pow(x: mpfr, y: mpfr) -> mpfr:
    return x**y


def angle(x: mpfr) -> mpfr:
    return gmpy2.atan2(0, x)


def rsqrt(x: mpfr) -> mpfr:
    return 1 / gmpy2.sqrt(x)


def logaddexp(x: mpfr, y: mpfr) -> mpfr:
    if x == y:
        return x + gmpy2.const_log2()
    return max(x, y) + gmpy2.log1p(gmpy2.exp(-abs(x - y)))


def logaddexp2(x: mpfr, y: mpfr) -> mpfr:
    return logaddexp(x * gmpy2.const_log2(), y * gmpy2.const_log2()) / gmpy2.const_log2()


def xlog1py(x: mpfr, y: mpfr) -> mpfr:
    return mpfr(0) if x == 0 and not gmpy2.is_nan(y) else x * gmpy2.log1p(y)


def xlogy(x: mpfr, y: mpfr) -> mpfr:
    return mpfr(0) if x == 0 and not gmpy2.is_nan(y) else x * gmpy2.log(y)


def entr(x: mpfr) -> mpfr:
    return mpfr("-inf") if x < 0 else xlogy(-x, x)


def logit(x: mpfr) -> mpfr:
    return gmpy2.log(x / (1 - x)) if 0 <= x <= 1 else mpfr("nan")


def ndtr(x: mpfr) -> mpfr:
    return gmpy2.erfc(-x / gmpy2.sqrt(2)) / 2


def sigmoid(x: mpfr) -> mpfr:
    return 1 / (1 + gmpy2.exp(-x))


def silu(x: mpfr) -> mpfr:
    return _gated(x, sigmoid(x))


def softplus(x: mpfr) -> mpfr:
    return logaddexp(x, mpfr(0))


def softsign(x: mpfr) -> mpfr:
    return mpfr(gmpy2.sign(x)) if gmpy2.is_infinite(x) else x / (1 + abs(x))


def mish(x: mpfr) -> mpfr:
    return _gated(x, gmpy2.tanh(softplus(x)))


def elu(x: mpfr) -> mpfr:
    return x if x > 0 else gmpy2.expm1(x)


celu = elu


def selu(x: mpfr) -> mpfr:
    return SELU_GAMMA * (x if x > 0 else SELU_ALPHA * gmpy2.expm1(x))


def hardsigmoid(x: mpfr) -> mpfr:
    return min(max(x / 5 + 0.5, mpfr(0)), mpfr(1))


def hardswish(x: mpfr) -> mpfr:
    return _gated(x, min(max(x / 6 + 0.5, mpfr(0)), mpfr(1)))


def gelu(x: mpfr) -> mpfr:
    return _gated(x, ndtr(x))


def gelu_tanh(x: mpfr) -> mpfr:
    return _gated(x, sigmoid(gmpy2.sqrt(8 / gmpy2.const_pi()) * (x + mpfr("0.044715") * x**3)))
