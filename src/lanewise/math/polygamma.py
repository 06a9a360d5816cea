"""The first two derivatives of `gammaln`.

With `d = x - root`, where `root` is digamma's one positive zero, a single formula serves every `x > 0`:

    digamma(x) = log1p(d / (1 + root)) + d * R(x) / x

Both terms have the sign of `d`, so nothing cancels, and `R` only rises from 0.68 to 0.90. Negative arguments are
reflected out of line.
"""

import math

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import extended
from lanewise.math.half_turns import past_whole
from lanewise.math.logarithm import log1p
from lanewise.math.long_log import long_log
from lanewise.math.polynomial import horner
from lanewise.math.rational import curve

# In two words; then 1 / (1 + root) and log(1 + root).
_ROOT = {
    FLOAT32: (1.4616321, 1.243815e-08, 0.40623453, 0.9008246),
    FLOAT64: (1.4616321449683622, 9.549995429965697e-17, 0.40623453916297975, 0.9008246035073657),
}  # fmt: skip
_RESIDUE = {
    FLOAT32: (
        (1.6777216e+07, 0.68416667),
        (-0.24668157, -0.46939948, -0.31241724, -0.07442188),
        (1.0, 3.0074003, 3.396851, 1.7326369, 0.34349945),
    ),
    FLOAT64: (
        (1.8014398509481984e+16, 0.6841666717870696),
        (
            -0.2466815842976969, -0.9756436152239172, -1.6771823143212572, -1.6456802477747985, -1.013733855480206,
            -0.40395163548826807, -0.10245115030802811, -0.01526621049221146, -0.0010377150970680906,
        ),
        (
            1.0, 5.059618431975101, 11.19610810068468, 14.27177327155201, 11.600774310587907, 6.269157528332269,
            2.2665747968929866, 0.5326341094318428, 0.07451504920939472, 0.004789647389451559,
        ),
    ),
}  # fmt: skip
# pi * cot(pi * r) = 1 / r - r * _COTANGENT(r**2)
_COTANGENT = {
    FLOAT32: (3.2898686, 2.164587, 2.0370333, 1.9667877, 2.373606, 0.26596537, 5.7645407),
    FLOAT64: (
        3.2898681336964533, 2.164646467421995, 2.034686124024708, 2.008154707356045, 2.0019894055465555,
        2.0004840712819547, 2.0002944783611682, 1.9974886905733895, 2.0267831350823107, 1.7969072151707997,
        3.1069353968648072, -2.2630422074002334, 13.158336701794054, -16.28231402916864, 17.269839067597943,
    ),
}  # fmt: skip
# 1 / trigamma(1 + x) = x + _TRIGAMMA(x)
_TRIGAMMA = {
    FLOAT32: (
        (8192.0, 0.6079271),
        (0.11149875, 0.16648224, 0.09276656, 0.01933956),
        (1.0, 2.3771505, 2.2439694, 0.9978813, 0.17919108),
    ),
    FLOAT64: (
        (268435456.0, 0.6079271018540267),
        (
            0.11149877173908064, 0.27846167556693197, 0.3099609648254548, 0.198304729664083, 0.07866758408616367,
            0.019387193913246708, 0.0027611486182351802, 0.00017673886560589275,
        ),
        (
            1.0, 3.38146565605869, 5.079729994396967, 4.41747462261082, 2.4341436924227717, 0.8727262815846402,
            0.19973004084627308, 0.026847874734571935, 0.0016375763137321231,
        ),
    ),
}  # fmt: skip
# (pi / sin(pi * r))**2 = 1 / r**2 + _COSECANT(r**2)
_COSECANT = {
    FLOAT32: (3.2898877, 6.4920216, 10.23678, 13.07537, 25.993517, -12.157477, 93.98289),
    FLOAT64: (
        3.2898681336965643, 6.493939402221633, 10.173430626277202, 14.057082523060918, 18.017922227259426,
        22.004860482179634, 26.01215623884879, 29.85758223582864, 35.395330815681774, 28.093213711441212,
        92.92178305890688, -139.94913885981802, 513.0721467168588, -668.2739825857155, 628.3184303018822,
    ),
}  # fmt: skip


def _past_root(x: Node) -> Node:
    high, low, *_ = _ROOT[x.dtype]
    return (x - high) - low


def _rational_term(x: Node) -> Node:
    x = ir.minimum(x, 2.0**60)
    return _past_root(x) * curve(x, _RESIDUE[x.dtype]) / x


@ir.Function
def _reflected_digamma(x: Node) -> Node:
    """`digamma(1 - x) - pi * cot(pi * x)`. The large terms of the two, which may cancel, are double words."""
    r, logarithm = past_whole(x), long_log(*extended.two_sum(2, -x))
    pole = 1 / r
    lows = ir.fma(ir.fma(pole, r, -1), pole, logarithm.low)
    small = (_rational_term(1 - x) - _ROOT[x.dtype][3]) + lows
    value = ir.fma(r, horner(r * r, _COTANGENT[x.dtype]), logarithm.high - pole) + small
    return ir.where(ir.equal(r, 0), math.nan, ir.where(abs(pole) < math.inf, value, -pole))


@ir.Function
def digamma(x: Node) -> Node:
    """A log1p and a rational function that both vanish at the positive zero. Reflected in two words below 0."""
    value = log1p.body(_past_root(x) * _ROOT[x.dtype][2]) + _rational_term(x)
    return ir.rarely(x < 0, _reflected_digamma(x), value)


def _trigamma_past_one(x: Node) -> Node:
    return 1 / (x + curve(x, _TRIGAMMA[x.dtype]))


@ir.Function
def _reflected_trigamma(x: Node) -> Node:
    r = past_whole(x)
    pole = 1 / r
    return ir.fma(pole, pole, horner(r * r, _COSECANT[x.dtype]) - _trigamma_past_one(-x))


@ir.Function
def trigamma(x: Node) -> Node:
    """The derivative of digamma, within 6 ULP of itself. It is infinite at the poles, and NaN at minus infinity."""
    pole = 1 / x
    return ir.rarely(x < 0, _reflected_trigamma(x), ir.fma(pole, pole, _trigamma_past_one(x)))
