"""pow, cbrt, rsqrt and hypot.

Before their last rounding pow, cbrt and hypot are less than half an ULP off, so a result that the type holds is exact.
"""

import math

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math import extended
from lanewise.math.bits import exponent, exponent_bias, fraction_bits, mantissa, power_of_two, scale, to_bits
from lanewise.math.exponential import is_extreme, precise_exp_parts, saturation
from lanewise.math.extended import DoubleWord
from lanewise.math.polynomial import horner

STEPS = 32
"""pow multiplies the mantissa by the nearest `j / STEPS` to its reciprocal, for `STEPS / 2 <= j <= STEPS`."""

# Here the high words of logarithms are so short that any exponent times ln 2, plus an entry of the table, is exact.
_LN2 = {
    FLOAT32: (0.69314575, 1.4286068e-06),
    FLOAT64: (0.6931471805598903, 5.497923018708371e-14),
}  # fmt: skip
# The high words and the low words of log(STEPS / j), at j modulo 16. The first and the last j share a zero.
_LOGARITHMS = {
    FLOAT32: (
        (
            0.0, 0.6325226, 0.57536316, 0.52129364, 0.47000122, 0.42121124, 0.37469482, 0.33023834, 0.28768158,
            0.24685669, 0.2076416, 0.16989899, 0.13352966, 0.09844208, 0.06453705, 0.03174591,
        ),
        (
            0.0, -2.4264303e-08, 9.857239e-07, 3.2834967e-06, 2.4085425e-06, 2.2224006e-06, -1.3747773e-06,
            3.3445854e-06, 4.9286194e-07, 3.3884785e-06, -2.2367842e-06, 4.997899e-08, 1.7295386e-06, -2.0048235e-06,
            1.4727977e-06, 2.7876702e-06,
        ),
    ),
    FLOAT64: (
        (
            0.0, 0.632522558743517, 0.575364144903574, 0.5212969236332583, 0.47000362924575256, 0.4212134650763346,
            0.3746934494414518, 0.33024168687052224, 0.28768207245173016, 0.2468600779315011, 0.20763936477828793,
            0.16989903679541385, 0.13353139262449076, 0.09844007281321865, 0.0645385211375924, 0.03174869831457272,
        ),
        (
            0.0, -6.5714011431672766e-15, -1.2160310058547871e-14, 2.7784788537588388e-14, -1.7009641689260365e-14,
            -3.1063837541003616e-14, -4.1082176222359656e-14, 5.4612144489920215e-14, 5.076326383153408e-14,
            2.4688324156011588e-14, -4.3425422595242564e-14, -1.6376276414097503e-14, 3.1859736349078334e-14,
            3.3871241029241416e-14, -2.1225608044809997e-14, 7.580310369375161e-15,
        ),
    ),
}  # fmt: skip
# log(1 + r) = r - r**2 / 2 + r**3 * _SERIES(r)
_SERIES = {
    FLOAT32: (0.33333328, -0.2499999, 0.20018373, -0.16690493),
    FLOAT64: (
        0.3333333333333333, -0.2499999999999918, 0.20000000000013823, -0.16666666673476202, 0.1428571425337045,
        -0.12499981232269712, 0.1111113591852508, -0.10021091005357033, 0.09094103912569053,
    ),
}  # fmt: skip
# cbrt(m), for 1 <= m <= 2, to a third of the digits.
_CUBE_ROOT = {
    FLOAT32: (0.62151563, 0.43943968, -0.060318887),
    FLOAT64: (
        0.47333175333849226, 0.8381564123030788, -0.4692239194224941, 0.20277410037543137, -0.05038553550492297,
        0.005348420826900448,
    ),
}  # fmt: skip
# The parabola through 2**(n / 3) at n = 0, 1, 2.
_CUBE_ROOT_OF_POWER = {
    FLOAT32: (1.0, 0.22614157, 0.033779476),
    FLOAT64: (1.0, 0.2261415738056466, 0.03377947608922657),
}  # fmt: skip


def _log_in_two_words(x: Node) -> DoubleWord:
    """`log(x)` with the 10 more bits that exp loses at the end of its range. NaN where it is not finite."""
    significand, shifter = mantissa(x), 2.0 ** fraction_bits(x) / STEPS
    shifted = 1 / significand + shifter
    reciprocal = shifted - shifter
    r = ir.fma(significand, reciprocal, -1)  # It is exact: the reciprocal has 5 bits, and as many cancel.
    power = ir.where(ir.equal(reciprocal, 0.5), exponent(x) + 1, exponent(x))
    known, known_low = (
        ir.fma(power, ln2, ir.lookup(table, to_bits(shifted), x.dtype))
        for ln2, table in zip(_LN2[x.dtype], _LOGARITHMS[x.dtype], strict=True)
    )

    minus_half = r * -0.5
    head = ir.fma(minus_half, r, r)
    total = extended.fast_two_sum(known, head)
    low = ir.fma(minus_half, r, r - head) + known_low
    low = ir.fma(r * r * r, horner(r, _SERIES[x.dtype]), low) + total.low
    return extended.fast_two_sum(total.high, low)


@ir.Function
def pow(x: Node, y: Node) -> Node:
    """exp(y log|x|), with the log, from a table and a polynomial, and the product in two words."""
    product = extended.multiply(y, _log_in_two_words(abs(x)))
    parts = precise_exp_parts(*product)
    usual = parts.mantissa * power_of_two(parts.power)
    return ir.rarely(is_extreme(product.high) | (x < 0), _unusual_power(x, y, product.high, *parts), usual)


@ir.Function
def _unusual_power(x: Node, y: Node, product: Node, significand: Node, power: Node) -> Node:
    """pow of a negative base or at the ends of the range, from the parts of `exp(product)`.

    Those mean nothing once it has overflowed or vanished.
    """
    trend = ir.copysign(1, y) * (abs(x) - 1)
    limit = ir.where(ir.isnan(y), y, ir.maximum(trend * math.inf, 0))
    size = ir.where(abs(product) < saturation(x), scale(significand, power), abs(limit))
    size = ir.where(ir.equal(abs(x), 1) | ir.equal(y, 0), 1, size)
    # A negative base keeps its sign under an odd power. Under a fraction it gives NaN, unless it is infinite.
    is_whole, half = ir.equal(ir.trunc(y), y), y * 0.5
    signed = ir.where(ir.not_equal(ir.trunc(half), half), ir.copysign(size, x), size)
    return ir.where(is_whole, signed, ir.where((x < 0) & (x > -math.inf), math.nan, size))


@ir.Function
def cube_or_fourth(x: Node, *, is_cube: bool) -> Node:
    """The square times x or itself, with the square's rounding error made up for."""
    square = extended.two_product(x, x)
    factor = x if is_cube else square.high
    low = square.low * (x if is_cube else factor + factor)
    return ir.fma(square.high, factor, ir.where(abs(low) < math.inf, low, 0))


@cube_or_fourth.fast
def _fast_cube_or_fourth(x: Node, *, is_cube: bool) -> Node:
    return x * x * (x if is_cube else x * x)


@ir.Function
def cbrt(x: Node) -> Node:
    """A polynomial guess and one step of Halley's method, which triples its digits."""
    size = abs(x)
    power, significand = exponent(size), mantissa(size)
    third = ir.floor(ir.fma(power, 1 / 3, 1 / 6))  # The sixth keeps a multiple of 3 from being rounded below its third.
    rest = ir.fma(third, -3, power)
    cube = significand * power_of_two(rest)
    guess = horner(significand, _CUBE_ROOT[x.dtype]) * horner(rest, _CUBE_ROOT_OF_POWER[x.dtype])
    residual = ir.fma(guess * guess, -guess, cube)
    root = ir.fma(guess, residual / ir.fma(residual, -2, cube * 3), guess)
    return ir.where(abs(power) < math.inf, ir.copysign(root * power_of_two(third), x), x)


@ir.Function
def rsqrt(x: Node) -> Node:
    """A square root and a division, each correctly rounded."""
    return 1 / ir.sqrt(x)


@ir.Function
def hypot(x: Node, y: Node) -> Node:
    """The root of the sum of squares, scaled into range, and one step of Newton's method on the exact residual."""
    # Unlike maximum, a select keeps an infinity beside a NaN, and there C wants the infinity.
    is_ordered = abs(x) > abs(y)
    large, small = ir.where(is_ordered, abs(x), abs(y)), ir.where(is_ordered, abs(y), abs(x))
    # Scaled by the step, numbers past the bound and subnormals both have squares well inside the normal range.
    bound, step = 2.0 ** (exponent_bias(x) * 5 // 16), 2.0 ** (exponent_bias(x) * 3 // 4)

    def factor(step: float) -> Node:
        return ir.where(large > bound, 1 / step, ir.where(large < 1 / bound, step, ir.constant(1, x.dtype)))

    a, b = large * factor(step), small * factor(step)
    root = ir.sqrt(ir.fma(a, a, b * b))
    square = extended.two_product(root, root)
    residual = ir.fma(b, b, ir.fma(a, a, -square.high)) - square.low
    root = ir.fma(residual, 0.5 / ir.maximum(root, np.finfo(x.dtype).smallest_normal), root)
    return ir.where(ir.equal(large, math.inf) | ir.equal(small, math.inf), math.inf, root * factor(1 / step))
