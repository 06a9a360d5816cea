"""The logarithm of the gamma function's size.

Stirling's formula holds for every `y >= 0` once its remainder is a rational function:

    log gamma(1 + y) = (y + 1/2) * log(1 + y) - y + stirling_remainder(y)

It cancels near the zeros at 1 and 2, so small arguments have those zeros as factors. Negative ones are reflected out of
line, in double words, because the two terms of the reflection cancel near each pole.
"""

import math

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import extended
from lanewise.math.half_turns import past_whole, sine_over_pi
from lanewise.math.logarithm import log
from lanewise.math.long_log import long_log
from lanewise.math.polynomial import horner
from lanewise.math.rational import curve

NEAR = (0.625, 4.0)
"""Between these the zeros are factors. Below, the argument is stepped up by 1."""
# log gamma(x) = (x - 1) * (x - 2) * (slope + (x - 2) * P(x) / Q(x))
_NEAR_ZEROS = {
    FLOAT32: (
        0.42278433,
        (-0.7975306, -4.0656023, -2.9247146, -0.29701486),
        (1.0, 13.854925, 26.327038, 10.429582, 0.74092853),
    ),
    FLOAT64: (
        0.42278433509846713,
        (
            -1.143163466180593, -39.3553652179755, -295.79773760561966, -764.7467774200811, -799.6923032949658,
            -352.09336583314683, -63.08986591562017, -4.025758129115631, -0.06292032822498969,
        ),
        (
            1.0, 63.224734248672824, 776.9320673275071, 3199.66540530737, 5386.558798426828, 4028.3882176205307,
            1358.8821451006017, 197.3642483171431, 10.738961958806732, 0.15081381378504558,
        ),
    ),
}  # fmt: skip
_REMAINDER = {
    FLOAT32: ((1.6777216e+07, 0.0), (0.07721568, 0.09885266, 0.03523668), (1.0, 2.2187178, 1.6663524, 0.43469086)),
    FLOAT64: (
        (1.8014398509481984e+16, 0.0),
        (
            0.07721566490153224, 0.2752242518736418, 0.41765551453026867, 0.35313236642422746, 0.18127048242772018,
            0.057047913473623056, 0.01031575536730891, 0.0008423473851407807,
        ),
        (
            1.0, 4.502859435855404, 8.762627111777883, 9.675543038196231, 6.671591369464209, 2.96301422749994,
            0.8348856166362413, 0.13794113548449657, 0.010391464877728284,
        ),
    ),
}  # fmt: skip


def stirling_remainder(y: Node) -> Node:
    """What Stirling's formula above lacks. It falls from 0 to -0.081."""
    return curve(y, _REMAINDER[y.dtype])


def is_pole(x: Node) -> Node:
    return (x <= 0) & ir.equal(x, ir.rint(x))


@ir.Function
def _reflected_gammaln(x: Node) -> Node:
    """`|gamma(x)| = pi / (|sin(pi * x)| * gamma(1 - x))`."""
    shifted = extended.two_sum(1, -x)
    logarithm = long_log(*shifted)
    first = extended.multiply(x, (logarithm.high - 1, logarithm.low))
    second = long_log(abs(sine_over_pi(past_whole(x))) * ir.sqrt(shifted.high))
    value = (first.high - second.high) + ((first.low - second.low) - stirling_remainder(-x))
    return ir.where(x > -math.inf, ir.where(is_pole(x), math.inf, value), x)


@ir.Function
def gammaln(x: Node) -> Node:
    """(x - 1) (x - 2) times a rational function up to 4, then Stirling's formula. Reflected in two words below 0."""
    logarithm = log.body(x)  # not the fast form, whose error would be multiplied
    is_small, (slope, p, q) = x < NEAR[0], _NEAR_ZEROS[x.dtype]
    stepped, past_one = ir.where(is_small, x + 1, x), ir.where(is_small, x, x - 1)
    factor = ir.fma(stepped - 2, horner(stepped, p) / horner(stepped, q), slope)
    near = ir.fma(ir.fma(past_one, past_one, -past_one), factor, ir.where(is_small, -logarithm, 0))
    far = ir.fma(x - 0.5, logarithm - 1, stirling_remainder(past_one) + 0.5)
    return ir.rarely(x < 0, _reflected_gammaln(x), ir.where(x < NEAR[1], near, far))
