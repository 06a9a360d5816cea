"""Taking a float apart and putting it together. AVX-512 has one instruction for each `Function` here.

Each states the operands that it is defined for. Outside them targets differ, so a caller selects such a result away.
"""

import math

import numpy as np

from lanewise import ir
from lanewise.ir import Node, dtypes

HEADROOM = 80
"""A power of two that may be subnormal is made with this much more in its exponent, which is taken off last."""


def fraction_bits(x: Node) -> int:
    return int(np.finfo(x.dtype).nmant)


def exponent_bias(x: Node) -> int:
    return int(np.finfo(x.dtype).maxexp) - 1


def to_bits(x: Node) -> Node:
    """The bits of a float, as a signed integer."""
    return ir.bitcast(x, dtypes.signed_like(x.dtype))


def bits_of(number: float, like: Node) -> int:
    """`to_bits` of a constant."""
    return int(like.dtype.type(number).view(dtypes.signed_like(like.dtype)))


def with_sign(size: Node, x: Node) -> Node:
    """`copysign` in an instruction less, for a size whose own sign is clear."""
    return ir.bitcast(to_bits(size) | to_bits(x) & bits_of(-0.0, x), x.dtype)


def power_of_two(power: Node, headroom: int = 0) -> Node:
    """`2**(power + headroom)` for a whole float, in two instructions. Defined where the result is normal."""
    fraction = fraction_bits(power)
    return ir.bitcast(to_bits(power + (2.0**fraction + exponent_bias(power) + headroom)) << fraction, power.dtype)


def nearest_power(x: Node, step: float, headroom: int = 0) -> tuple[Node, Node]:
    """`k`, which is `x / step` rounded, and `2**(k + headroom)` for one instruction more.

    `k` is defined below 2**22. The power is defined where it is normal; one step past that it is zero or infinity.
    """
    fraction = fraction_bits(x)
    shifter = 1.5 * 2.0**fraction + exponent_bias(x) + headroom
    shifted = ir.fma(x, 1 / step, shifter)
    return shifted - shifter, ir.bitcast(to_bits(shifted) << fraction, x.dtype)


def nearest_exponent(x: Node, step: float, headroom: int = 0) -> tuple[Node, Node]:
    """As `nearest_power`, with the power as an integer for `add_exponent`."""
    power, field = nearest_power(x, step, headroom - exponent_bias(x))
    return power, to_bits(field)


def add_exponent(x: Node, field: Node) -> Node:
    """`x` times a power of two, by an integer sum, which leaves the multipliers free. Defined for normal numbers."""
    return ir.bitcast(to_bits(x) + field, x.dtype)


def rough_quotient(numerator: float, x: Node) -> Node:
    """`numerator / x` within a tenth, in one instruction: enough to scale a rounding error. The numerator is 1/8 to 1.

    Defined for an `x` from the least normal number to a hundredth of the largest. Below that it is some finite number.
    """
    origin = (2 * exponent_bias(x) + math.log2(numerator) - 0.1) * 2 ** fraction_bits(x)
    return ir.bitcast(int(origin) - to_bits(x), x.dtype)


@ir.Function
def scale(x: Node, power: Node, *, near_one: bool = False, shrinks: bool = False) -> Node:
    """`x * 2**power`, rounded once, also where it overflows or is subnormal. `power` is a whole float.

    Defined for `|power| <= 250` (float64: 2040) and an `x` that is zero, infinite or at least `2**-100` (`2**-960`)
    in size, and for any `x` where `|power| <= 1`. A NaN `x` gives NaN whatever the power.

    `near_one` promises an `x` in (0.5, 4), or NaN for both operands. A result of zero then comes without an underflow,
    which many CPUs handle in microcode. `shrinks` promises that and `power <= 0`, however low, and saves four
    instructions.
    """
    fraction, bias = fraction_bits(x), exponent_bias(x)
    if shrinks:
        headroom = fraction + 3  # At the floor, where the result has just vanished, the first factor is zero.
        return x * power_of_two(ir.maximum(power, -(bias + headroom)), headroom) * 2.0**-headroom
    if near_one:
        x = ir.where(power < -(bias + fraction + 2), 0, x)
    # Adding this leaves the sum of two biased exponents in the low bits; shifts drop the rest.
    both = to_bits(power + (2.0**fraction + 2 * bias))
    first = both >> 1
    return x * ir.bitcast(first << fraction, x.dtype) * ir.bitcast((both - first) << fraction, x.dtype)


def _normalised(x: Node) -> tuple[Node, Node]:
    is_subnormal = x < np.finfo(x.dtype).smallest_normal
    return is_subnormal, to_bits(ir.where(is_subnormal, x * 2.0 ** fraction_bits(x), x))


@ir.Function
def exponent(x: Node) -> Node:
    """`floor(log2(x))` as a float, also for subnormals, zeros, infinity and NaN. Not defined for `x < 0`."""
    fraction, bias = fraction_bits(x), exponent_bias(x)
    is_subnormal, bits = _normalised(x)
    field = ir.bitcast(bits, dtypes.unsigned_like(x.dtype)) >> fraction
    # Placed in the low bits of 2**fraction, the field is converted by a subtraction.
    shifted = ir.bitcast(field | (bias + fraction) << fraction, x.dtype)
    offset = 2.0**fraction + bias
    finite = shifted - ir.where(is_subnormal, ir.constant(offset + fraction, x.dtype), offset)
    return ir.where(ir.equal(x, 0), -np.inf, ir.where(x < np.inf, finite, x))


@ir.Function
def mantissa(x: Node) -> Node:
    """`x / 2**exponent(x)`, in [1, 2). It is 1 for zeros and infinity, and NaN for `x < 0`. Not defined for NaN."""
    fraction = fraction_bits(x)
    bits = _normalised(x)[1] & (1 << fraction) - 1 | exponent_bias(x) << fraction
    return ir.where(x < 0, np.nan, ir.bitcast(bits, x.dtype))
