"""Splits `x` into `m * 2**k` with `m` within a factor of sqrt 2 of 1, as the logarithms need it.

Zeros, infinity and NaN travel in `k`, and a negative `x` makes `m` NaN. A positive normal number needs only integer
arithmetic on its bits.
"""

import math

import numpy as np

from lanewise import ir
from lanewise.ir import Node, dtypes
from lanewise.ir.dtypes import FLOAT32
from lanewise.math.bits import bits_of, exponent, exponent_bias, fraction_bits, mantissa, to_bits


def _is_unusual(x: Node) -> Node:
    """Anything but a positive normal number. The sum moves those to the bottom of the integers, for one comparison."""
    least = int(np.iinfo(dtypes.signed_like(x.dtype)).min)
    shift = -least - bits_of(float(np.finfo(x.dtype).smallest_normal), x)
    return to_bits(x) + shift >= 2 * least + bits_of(math.inf, x) + shift


def _least_mantissa(like: Node) -> int:
    return bits_of(math.sqrt(0.5), like) + 1


@ir.Function
def centred_exponent(x: Node) -> Node:
    return ir.where(mantissa(x) > math.sqrt(2), exponent(x) + 1, exponent(x))


@centred_exponent.shortcut
def _normal_exponent(x: Node) -> tuple[Node, Node]:
    fraction, bias = fraction_bits(x), exponent_bias(x)
    if x.dtype == FLOAT32:
        return _is_unusual(x), ir.convert(to_bits(x) - _least_mantissa(x) >> fraction, x.dtype)
    # AVX2 can neither convert 64-bit integers nor shift them with their sign.
    field = ir.bitcast(to_bits(x) + ((bias << fraction) - _least_mantissa(x)), dtypes.UINT64) >> fraction
    return _is_unusual(x), ir.bitcast(field | bits_of(2.0**fraction, x), x.dtype) - (2.0**fraction + bias)


@ir.Function
def centred_mantissa(x: Node) -> Node:
    return ir.where(mantissa(x) > math.sqrt(2), mantissa(x) * 0.5, mantissa(x))


@centred_mantissa.shortcut
def _normal_mantissa(x: Node) -> tuple[Node, Node]:
    rest = to_bits(x) - _least_mantissa(x) & (1 << fraction_bits(x)) - 1
    return _is_unusual(x), ir.bitcast(rest + _least_mantissa(x), x.dtype)
