"""Exponents and neighbours of floats"""

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64, FLOATS, INT32
from lanewise.math import bits
from lanewise.ops.elementwise import elementwise
from lanewise.ops.record import Out, Tensor


def _has_exponent(x: Node) -> Node:
    return (abs(x) > 0) & (abs(x) < np.inf)


@elementwise(np.frexp, types=FLOATS, reference=lambda x: np.frexp(x)[0])
def frexp_mantissa(x: Tensor, *, out: Out = None) -> Node:
    """`x` scaled by a power of two to a size in [0.5, 1). Zeros, infinities and NaN stay."""
    return ir.where(_has_exponent(x), ir.copysign(bits.mantissa(abs(x)) * 0.5, x), x)


@elementwise(np.frexp, types=FLOATS, reference=lambda x: np.frexp(x)[1])
def frexp_exponent(x: Tensor, *, out: Out = None) -> Node:
    """The power of two that scales that mantissa back, as int32. It is 0 for zeros, infinities and NaN."""
    return ir.convert(ir.where(_has_exponent(x), bits.exponent(abs(x)) + 1, 0), INT32)


@elementwise(numpy=np.ldexp, types=FLOATS)
def ldexp(x: Tensor, power: Tensor, *, out: Out = None) -> Node:
    """`x * 2**power` for an integer power, rounded once."""
    limit = 1.5 * bits.exponent_bias(x)
    total = ir.minimum(ir.maximum(bits.exponent(abs(x)) + ir.cast(power, x.dtype), -limit), limit)
    return ir.where(_has_exponent(x), ir.copysign(bits.scale(bits.mantissa(abs(x)), total), x), x)


@elementwise(numpy=np.nextafter, types=(FLOAT32, FLOAT64))
def nextafter(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """The float next to `x` in the direction of `y`."""
    pattern = bits.to_bits(x)
    step = ir.bitcast(ir.where((x < y) ^ (x < 0), pattern + 1, pattern - 1), x.dtype)
    step = ir.where(ir.equal(x, 0), ir.copysign(np.finfo(x.dtype).smallest_subnormal, y), step)
    return ir.where((x < y) | (x > y), step, ir.where(ir.isnan(x), x, y))


@elementwise(numpy=np.spacing, types=(FLOAT32, FLOAT64))
def spacing(x: Tensor, *, out: Out = None) -> Node:
    """The step from `x` to the next float away from zero, and upwards from a zero. It is NaN for an infinity."""
    x = ir.where(ir.equal(x, 0), 0, x)
    return ir.bitcast(bits.to_bits(x) + 1, x.dtype) - x
