"""The Bessel functions of the first kind, of orders 0 and 1.

Near 0 each is a polynomial in `x**2`. Farther out it is a modulus times the sine of `x` plus a phase, both polynomials
in `1 / x**2`. That angle is counted in half turns, with two words of `1 / pi`; a huge one is left to `sin` and `cos`.
"""

import math

from lanewise import ir
from lanewise.ir import Node, dtypes
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.ir.kernel import MAY_SKIP
from lanewise.math.bits import fraction_bits, to_bits
from lanewise.math.half_turns import sine_over_pi
from lanewise.math.polynomial import horner
from lanewise.math.trigonometric import cos, sin

NEAR = 7.0
ORIGIN = 28.0
"""The polynomials near 0 are in `x**2 - ORIGIN`. In `x**2` itself their terms would be large and cancel."""
_ONE_OVER_PI = {
    FLOAT32: (0.31830987, 1.28412765e-08),
    FLOAT64: (0.3183098861837907, -1.9678676675182486e-17),
}  # fmt: skip
# For each order: (j0(x) - 1) / x**2 or (j1(x) - x / 2) / x**3; pi * sqrt(x) * modulus; x * phase / pi.
_ORDER_0 = {
    FLOAT32: (
        (
            -0.038526516, 0.0025431123, -9.911307e-05, 2.000226e-06, -2.4032866e-08, 1.9119578e-10, -1.0826646e-12,
            4.63836e-15, -1.5623025e-17,
        ),
        (2.5066283, -0.15665157, 0.2554285, -0.9695731),
        (-0.039788716, 0.020709533, -0.064062126, 0.3146305),
    ),
    FLOAT64: (
        (
            -0.03852651632557954, 0.0025431122911559793, -9.911307516101128e-05, 2.0002242610038787e-06,
            -2.4032816292849613e-08, 1.9121107208905615e-10, -1.0829504632688945e-12, 4.594624185329956e-15,
            -1.5163474672666342e-17, 4.006891260019732e-20, -8.673745790031366e-23, 1.5668683901811626e-25,
            -2.4024764261746273e-28, 3.207617643610998e-31, -1.6657719801261243e-34,
        ),
        (
            2.5066282746310002, -0.15666426715940823, 0.2594751791609072, -1.3607011941203073, 14.65323495570587,
            -265.5745520605632, 6936.333074259714, -215158.84076629218, 6369522.131987513, -147988495.83530775,
            2229667570.3206267, -15778584173.943188,
        ),
        (
            -0.03978873577297021, 0.020723299861634303, -0.0667082690636512, 0.5213867683508526, -7.460928121725585,
            167.25801639422022, -5043.278916983846, 168236.151355553, -5080014.972160612, 116954634.68610634,
            -1723679384.8938398, 11875865471.877527,
        ),
    ),
}  # fmt: skip
_ORDER_1 = {
    FLOAT32: (
        (
            -0.020191474, 0.0007542746, -1.7701195e-05, 2.5295572e-07, -2.3631892e-09, 1.5444843e-11, -7.419904e-14,
            2.7560954e-16, -1.0125515e-18,
        ),
        (2.5066283, 0.46997514, -0.479136, 1.4889678),
        (0.119366184, -0.052205224, 0.11458508, -0.48007777),
    ),
    FLOAT64: (
        (
            -0.020191473416199132, 0.0007542745953431606, -1.7701207865205346e-05, 2.529558795275672e-07,
            -2.3631005994247898e-09, 1.5444253215188277e-11, -7.442997896725652e-14, 2.753295921369907e-16,
            -8.06491985483292e-19, 1.9173926177253118e-21, -3.77489820965426e-24, 6.2602363444138686e-27,
            -8.497362554350738e-30, 7.695606091774452e-33, -1.985967101091192e-34,
        ),
        (
            2.5066282746310007, 0.4699928014880881, -0.4846800620271488, 2.01856724946929, -19.393051146487885,
            330.1454952322795, -8315.186170344463, 252829.21151846548, -7409495.702203254, 171303161.48985457,
            -2574651875.3385167, 18197568115.152733,
        ),
        (
            0.11936620731891737, -0.05222271567910895, 0.11806060158473358, -0.7541734331457495, 9.734939278463798,
            -206.14993235719345, 6016.415980369035, -197130.61288392224, 5895770.002491788, -135022781.05585518,
            1983831671.1119463, -13641662448.490845,
        ),
    ),
}  # fmt: skip


@ir.Function
def _huge_bessel(size: Node, *, order: int) -> Node:
    """j0 or j1 of a huge size, whose phase is so close to an eighth of a turn that the wave is linear in the rest."""
    sine, cosine = sin.body(size), cos.body(size)
    wave, slope = (sine - cosine, sine + cosine) if order else (sine + cosine, cosine - sine)
    phase = (4 * order - 1) / 8 / ir.minimum(size, 2.0**60)
    return ir.fma(slope, phase, wave) * (1 / math.sqrt(math.pi)) / ir.sqrt(size)


def _bessel(size: Node, order: int) -> Node:
    series, modulus, phase = (_ORDER_1 if order else _ORDER_0)[size.dtype]
    near = ir.fma(size * size, horner(ir.fma(size, size, -ORIGIN), series), 0.5 if order else 1)

    reciprocal, (high, low) = 1 / size, _ONE_OVER_PI[size.dtype]
    square, shifter = reciprocal * reciprocal, 1.5 * 2.0 ** fraction_bits(size)
    offset = ir.fma(reciprocal, horner(square, phase), ir.fma(size, low, -0.25 if order else 0.25))
    shifted = ir.fma(size, high, offset) + shifter
    angle = ir.fma(size, high, shifter - shifted) + offset
    wave = ir.sqrt(reciprocal) * horner(square, modulus) * sine_over_pi(angle)
    far = ir.bitcast(to_bits(wave) ^ to_bits(shifted) << dtypes.bits(size.dtype) - 1, size.dtype)
    value = Node("where", (size < NEAR, size * near if order else near, far), size.dtype, (), MAY_SKIP)

    # Up to here rounding moves the count of half turns so little that the sine's polynomial holds.
    is_huge = size > 2.0 ** (fraction_bits(size) - 5)
    return ir.rarely(is_huge, _huge_bessel(size, order=order), value)


@ir.Function
def j0(x: Node) -> Node:
    """A polynomial in x² up to 7, and past that a modulus times the sine of x plus a phase."""
    return _bessel(abs(x), 0)


@ir.Function
def j1(x: Node) -> Node:
    """As j0, with coefficients of its own."""
    return _bessel(abs(x), 1) * ir.copysign(1, x)
