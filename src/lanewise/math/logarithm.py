"""Logarithms, and the functions that are a sum or a product with one.

With `x = (1 + f) * 2**k`, `1 + f` within a factor of sqrt 2 of 1, and `s = f / (2 + f)`,

    log(1 + f) = 2 * atanh(s) = f - s * (f - s**2 * SERIES(s**2))

The exact `f` leads, so the division's error reaches only a fifth of the result. That is enough for float32. In float64
`2 * s` leads, with the division's exact remainder, and only the last rounding counts.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lanewise import ir
from lanewise.ir import DType, Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import extended
from lanewise.math.bits import fraction_bits
from lanewise.math.exponential import LN2, exp2, exp_nonpositive
from lanewise.math.extended import DoubleWord
from lanewise.math.octave import centred_exponent, centred_mantissa
from lanewise.math.polynomial import horner

# Both words are positive, so that their products with an infinite k add up.
_LOG10_OF_2 = {
    FLOAT32: (0.30102998, 1.5481334e-08),
    FLOAT64: (0.30102999566398114, 5.270742310347266e-17),
}  # fmt: skip
_LOG2_OF_E = {
    FLOAT32: (1.442695, 1.925963e-08),
    FLOAT64: (1.4426950408889634, 2.0355273740931033e-17),
}  # fmt: skip
_LOG10_OF_E = {
    FLOAT64: (0.4342944819032518, 1.098319650216765e-17),
}  # fmt: skip
_SERIES = {
    FLOAT32: (0.66666776, 0.39977583, 0.298708),
    FLOAT64: (
        0.6666666666666734, 0.39999999999416647, 0.28571428742032207, 0.22222198604011195, 0.1818356293739079,
        0.1531408186854668, 0.14795670363606825,
    ),
}  # fmt: skip
_FAST_SERIES = {
    FLOAT32: (0.66653425, 0.412876),
    FLOAT64: (
        0.6666666666651381, 0.40000000081081744, 0.2857141318869013, 0.22223616232134202, 0.18116589524876373,
        0.16896688688755868,
    ),
}  # fmt: skip
# For 0 <= f <= 1.
_WIDE_SERIES = {
    FLOAT32: (0.6666641, 0.40021735, 0.27998632, 0.28026673),
    FLOAT64: (
        0.6666666666667788, 0.3999999999599726, 0.28571429063194453, 0.22222192655034703, 0.1818282071271568,
        0.1536419252232008, 0.13587241452777263, 0.09898332393792389, 0.17748795900948178,
    ),
}  # fmt: skip


class _Terms(NamedTuple):
    """`power * ln 2 + fraction - ratio * factor`."""

    power: Node
    fraction: Node
    ratio: Node
    factor: Node

    def without_power(self) -> Node:
        return ir.fma(-self.ratio, self.factor, self.fraction)

    def excess(self, correction: Node | None = None) -> Node:
        """By how much `plus_power(fraction)` is more than the logarithm plus `correction`."""
        # In float32 the low word of ln 2 is worth a twentieth of an ULP.
        if self.power.dtype == FLOAT64:
            ln2_low = LN2[FLOAT64][1]
            correction = self.power * ln2_low if correction is None else ir.fma(self.power, ln2_low, correction)
        return self.ratio * self.factor if correction is None else ir.fma(self.ratio, self.factor, -correction)

    def plus_power(self, rest: Node) -> Node:
        return ir.fma(self.power, LN2[rest.dtype][0], rest)


def _terms(x: Node, series: Mapping[DType, Sequence[float]] = _SERIES) -> _Terms:
    power, significand = centred_exponent(x), centred_mantissa(x)
    fraction = significand - 1
    ratio = fraction / (significand + 1)
    square = ratio * ratio
    return _Terms(power, fraction, ratio, ir.fma(-square, horner(square, series[x.dtype]), fraction))


def _log_of_mantissa(x: Node) -> DoubleWord:
    """The log of the centred mantissa in two words, of which the low may be a hundredth of the high."""
    _, fraction, ratio, _ = _terms(x)
    square, twice = ratio * ratio, ratio + ratio
    remainder = ir.fma(-ratio, fraction, fraction - twice)
    return DoubleWord(twice, ir.fma(ratio, ir.fma(square, horner(square, _SERIES[x.dtype]), -remainder), remainder))


def _plus_multiple(rest: DoubleWord, power: Node, unit: tuple[float, float]) -> Node:
    """`rest + power * unit`, rounded once. The rest is at most half a unit."""
    high = ir.fma(power, unit[0], rest.high)
    low = ir.fma(power, unit[0], -high) + rest.high + (ir.fma(power, unit[1], rest.low) if unit[1] else rest.low)
    return high + ir.where(low < 1, low, 1)  # An infinite power makes the low word NaN.


def _to_base(x: Node, log_of_two: tuple[float, float], log_of_e: tuple[float, float]) -> Node:
    natural = _log_of_mantissa(x)
    high, low = extended.multiply(natural.high, log_of_e)
    return _plus_multiple(DoubleWord(high, ir.fma(natural.low, log_of_e[0], low)), centred_exponent(x), log_of_two)


def _sound(correction: Node) -> Node:
    """The correction, or 0 where the logarithm's argument is zero or not finite."""
    return ir.where(abs(correction) < 1, correction, 0)


def corrected_log(x: Node, correction: Node, doublings: Node | None = None) -> Node:
    """`log(x * 2**doublings) + correction`, for a tiny correction. It may be NaN where the logarithm is infinite."""
    terms = _terms(x)
    if doublings is not None:
        terms = terms._replace(power=terms.power + doublings)
    if x.dtype == FLOAT32:
        return terms.plus_power(terms.fraction - terms.excess(_sound(correction)))
    high, low = _log_of_mantissa(x)
    return _plus_multiple(DoubleWord(high, low + correction), terms.power, LN2[FLOAT64])


def log_of_double_word(x: DoubleWord, doublings: Node | None = None) -> Node:
    """`log((high + low) * 2**doublings)`."""
    return corrected_log(x.high, x.low / x.high, doublings)


def unless_tiny(x: Node, value: Node, series: Node) -> Node:
    """A logarithm's value, or the start of its series where the low word of `1 + x` holds most of `x`."""
    return ir.where(abs(x) < 2.0 ** -(fraction_bits(x) // 2 + 4), series, value)


def log1p_of_unit(f: Node) -> Node:
    """`log1p` for `0 <= f <= 1`, where no power of two need be split off."""
    ratio = f / (f + 2)
    square = ir.fma(ratio, ratio, 2.0**-64)  # The addend is too small to matter, and keeps the square normal.
    return ir.fma(-ratio, ir.fma(-square, horner(square, _WIDE_SERIES[f.dtype]), f), f)


def _product(x: Node, terms: _Terms, correction: Node | None = None) -> Node:
    """`x` times a logarithm, rounded about once."""
    excess = terms.excess(correction)
    high = terms.plus_power(terms.fraction)
    low = (terms.plus_power(-high) + terms.fraction) - excess
    precise = ir.fma(x, high, x * low)
    # The two words cannot carry an infinity or the sign of a zero.
    return ir.where(abs(precise) > 0, precise, x * terms.plus_power(terms.fraction - excess))


def _zero_with_x(x: Node, y: Node, product: Node) -> Node:
    """SciPy's convention: zero times the logarithm of any number is zero."""
    return ir.where(ir.equal(x, 0) & ~ir.isnan(y), 0, product)


def _gap(a: Node, b: Node) -> Node:
    """`-|a - b|`, which is zero for equal infinities too."""
    return ir.where(ir.equal(a, b), 0, -abs(a - b))


@ir.Function
def log(x: Node) -> Node:
    """The exponent times ln 2, plus the series of atanh in a quotient made of the mantissa."""
    if x.dtype == FLOAT64:
        return _plus_multiple(_log_of_mantissa(x), centred_exponent(x), LN2[FLOAT64])
    terms = _terms(x)
    return terms.plus_power(terms.without_power())


@log.fast
def _fast_log(x: Node) -> Node:
    terms = _terms(x, _FAST_SERIES)
    return terms.plus_power(terms.without_power())


@ir.Function
def log2(x: Node) -> Node:
    """The exponent, plus the mantissa's log over ln 2."""
    if x.dtype == FLOAT64:
        return _to_base(x, (1, 0), _LOG2_OF_E[FLOAT64])
    terms, (high, low) = _terms(x), _LOG2_OF_E[FLOAT32]
    return ir.fma(terms.fraction, high, ir.fma(terms.ratio * terms.factor, -high, terms.fraction * low)) + terms.power


@log2.fast
def _fast_log2(x: Node) -> Node:
    terms = _terms(x, _FAST_SERIES)
    return ir.fma(terms.without_power(), math.log2(math.e), terms.power)


@ir.Function
def log10(x: Node) -> Node:
    """The exponent times log10(2) in two words, plus the mantissa's log over ln 10."""
    if x.dtype == FLOAT64:
        return _to_base(x, _LOG10_OF_2[FLOAT64], _LOG10_OF_E[FLOAT64])
    terms, (high, low) = _terms(x), _LOG10_OF_2[FLOAT32]
    small = ir.fma(terms.ratio * terms.factor, -math.log10(math.e), terms.power * low)
    return ir.fma(terms.power, high, ir.fma(terms.fraction, math.log10(math.e), small))


@log10.fast
def _fast_log10(x: Node) -> Node:
    terms = _terms(x, _FAST_SERIES)
    return ir.fma(terms.power, math.log10(2), terms.without_power() * math.log10(math.e))


@ir.Function
def log1p(x: Node) -> Node:
    """log of 1 + x, corrected by that sum's rounding error."""
    return unless_tiny(x, log_of_double_word(extended.fast_two_sum(1, x)), ir.fma(x * -0.5, x, x))


@ir.Function
def logit(p: Node) -> Node:
    """log of p / (1 - p), the quotient in two words."""
    return log_of_double_word(extended.divide(p, extended.fast_two_sum(1, -p)))


@ir.Function
def logaddexp(a: Node, b: Node) -> Node:
    """max(a, b) + log1p(exp(-|a - b|))."""
    return ir.maximum(a, b) + log1p_of_unit(exp_nonpositive(_gap(a, b)))


@ir.Function
def logaddexp2(a: Node, b: Node) -> Node:
    """As logaddexp, in base 2."""
    return ir.maximum(a, b) + log1p_of_unit(exp2(_gap(a, b))) * math.log2(math.e)


@ir.Function
def xlogy(x: Node, y: Node) -> Node:
    """x times a log that is kept in two words."""
    return _zero_with_x(x, y, _product(x, _terms(y)))


@ir.Function
def xlog1py(x: Node, y: Node) -> Node:
    """x times a log1p that is kept in two words."""
    total = extended.fast_two_sum(1, y)
    product = _product(x, _terms(total.high), _sound(total.low / total.high))
    return _zero_with_x(x, y, ir.where(ir.equal(y, 0), x * y, product))


@ir.Function
def entr(x: Node) -> Node:
    """-x log(x)."""
    return ir.where(x < 0, -math.inf, ir.where(ir.equal(x, 0), 0, -x * log(x)))
