"""erfcx and log_ndtr, which take a Gaussian tail past the point where it underflows.

The Gaussian over its tail is `x` plus a curve that decays, so its reciprocal holds up to the largest float.
"""

import math

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import extended
from lanewise.math.exponential import exp
from lanewise.math.extended import two_product, two_sum
from lanewise.math.logarithm import log
from lanewise.math.rational import curve

# erfcx(x) = 1 / (sqrt(pi) * (x + _ERFCX(x)))
_ERFCX = {
    FLOAT32: (
        (8192.0, 0.5641896),
        (0.36338028, 0.41063106, 0.21951988, 0.06313932, 0.008518875),
        (1.0, 1.5542703, 1.1581806, 0.5000944, 0.12529396, 0.015099302),
    ),
    FLOAT64: (
        (268435456.0, 0.5641895835477563),
        (
            0.36338022763241773, 0.7268046700625133, 0.7197135684014954, 0.45478546862523656, 0.20036202245903242,
            0.06359421461595428, 0.01454331982072844, 0.002319297069831571, 0.00023596353844094356,
            1.1859222504160451e-05,
        ),
        (
            1.0, 2.4243574856981955, 2.903826045982718, 2.22677150959945, 1.2008579247504436, 0.4741048580443715,
            0.13869146159964338, 0.029744989436663254, 0.004498006692470891, 0.0004368629055308496,
            2.101992459624517e-05,
        ),
    ),
}  # fmt: skip
# ndtr(-x) = exp(-x**2 / 2) / (sqrt(2 * pi) * (x + _HAZARD(x)))
_HAZARD = {
    FLOAT32: (
        (8192.0, 0.7978846),
        (0.36338028, 0.29002407, 0.109532945, 0.022254318, 0.0021202166),
        (1.0, 1.0981106, 0.5781884, 0.17639849, 0.031222342, 0.0026572954),
    ),
    FLOAT64: (
        (268435456.0, 0.7978845608028654),
        (
            0.3633802276324178, 0.5135686712613039, 0.3593778452934617, 0.1604768395146376, 0.049960444018223964,
            0.011205076937184567, 0.0018105827391725576, 0.00020399845134882216, 1.4661154991450183e-05,
            5.203835635312286e-07,
        ),
        (
            1.0, 1.7132893619174454, 1.4502979555396673, 0.7859858593641197, 0.2995530797503595, 0.08357635812437589,
            0.017276776977027414, 0.0026181815574068193, 0.00027972831124422964, 1.919244941026491e-05,
            6.522040770003281e-07,
        ),
    ),
}  # fmt: skip
_LOG_ROOT_TAU = {
    FLOAT32: (0.9189385, 1.5634177e-08),
    FLOAT64: (0.9189385332046728, -3.8782941580672414e-17),
}  # fmt: skip


@ir.Function
def erfcx(x: Node) -> Node:
    """A constant over |x| plus a rational function. Below 0, twice the exp of an exact square, less that."""
    tail = 1 / math.sqrt(math.pi) / (abs(x) + curve(abs(x), _ERFCX[x.dtype]))
    size = ir.minimum(abs(x), 32)
    square = two_product(size, size)
    growth = exp.body(square.high)
    rest = ir.fma(ir.minimum(growth, np.finfo(x.dtype).max), 2 * square.low, -tail)
    return ir.where(x < 0, ir.fma(growth, 2, rest), tail)


@ir.Function
def log_ndtr(x: Node) -> Node:
    """Below 0, -x² / 2 less the log of |x| plus a rational function. Above, log(1 - tail), the tail in two words."""
    size, (constant, constant_low) = ir.minimum(abs(x), 2.0**30), _LOG_ROOT_TAU[x.dtype]
    hazard = two_sum(size, curve(size, _HAZARD[x.dtype]))
    half_square = two_product(size, size * 0.5)
    decay = two_sum(half_square.high, constant)
    tail = extended.divide(exp.body(-decay.high), hazard)
    tail_low = ir.fma(-tail.high, decay.low + (half_square.low + constant_low), tail.low)
    body = extended.fast_two_sum(1, -tail.high)
    logarithm = log.body(ir.where(x > 0, body.high, hazard.high))
    above = abs(logarithm + (body.low - tail_low) / body.high)
    below = ir.where(ir.equal(x, 0), math.log(2), ir.fma(x, x * 0.5, logarithm + constant))
    return -ir.where(x > 0, above, below)
