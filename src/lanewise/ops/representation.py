"""Exponents and neighbours of floats"""

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import BFLOAT16, FLOAT16, FLOATS, INT32
from lanewise.math import bits
from lanewise.ops.elementwise import elementwise, on_bits
from lanewise.ops.record import Out, Tensor, later


def _has_exponent(x: Node) -> Node:
    return (abs(x) > 0) & (abs(x) < np.inf)


@elementwise(
    np.frexp,
    types=FLOATS,
    reference=lambda x: np.frexp(x)[0],
    derivative=lambda y, x: later("ldexp", ir.constant(1, x.dtype), -later("frexp_exponent", x)),
)
def frexp_mantissa(x: Tensor, *, out: Out = None) -> Node:
    """`x` scaled by a power of two to a size in [0.5, 1). Zeros, infinities and NaN stay."""
    return ir.where(_has_exponent(x), ir.copysign(bits.mantissa(abs(x)) * 0.5, x), x)


@elementwise(np.frexp, types=FLOATS, reference=lambda x: np.frexp(x)[1])
def frexp_exponent(x: Tensor, *, out: Out = None) -> Node:
    """The power of two that scales that mantissa back, as int32. It is 0 for zeros, infinities and NaN."""
    return ir.convert(ir.where(_has_exponent(x), bits.exponent(abs(x)) + 1, 0), INT32)


@elementwise(
    numpy=np.ldexp, types=FLOATS, derivative=lambda y, x, power: (later("ldexp", ir.constant(1, x.dtype), power), 0)
)
def ldexp(x: Tensor, power: Tensor, *, out: Out = None) -> Node:
    """`x * 2**power` for an integer power, rounded once."""
    limit = 1.5 * bits.exponent_bias(x)
    total = ir.minimum(ir.maximum(bits.exponent(abs(x)) + ir.cast(power, x.dtype), -limit), limit)
    return ir.where(_has_exponent(x), ir.copysign(bits.scale(bits.mantissa(abs(x)), total), x), x)


def _next(x: Node, y: Node) -> Node:
    """The float next to `x` in the direction of a `y` that differs from it."""
    pattern = bits.to_bits(x)
    step = ir.where((x < y) ^ (x < 0), pattern + 1, pattern - 1)
    return ir.bitcast(ir.where(ir.equal(x, 0), bits.to_bits(y) & np.iinfo(pattern.dtype).min | 1, step), x.dtype)


@on_bits(numpy=np.nextafter, types=FLOATS, derivative=lambda z, x, y: (1, 0))
def nextafter(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """The float next to `x` in the direction of `y`."""
    # Of two equal operands, older releases of NumPy give the first in float16. That shows in a zero's sign.
    prefers_x = x.dtype == FLOAT16 and np.signbit(np.nextafter(np.float16(-0.0), np.float16(0.0)))
    keeps_x = ~ir.isnan(y) if prefers_x else ir.isnan(x)
    return ir.where((x < y) | (x > y), _next(x, y), ir.where(keeps_x, x, y))


@on_bits(numpy=np.spacing, types=FLOATS, derivative=lambda y, x: 0)
def spacing(x: Tensor, *, out: Out = None) -> Node:
    """The step from `x` to the next float away from zero; in float16, as in NumPy, upwards. NaN for an infinity."""
    if x.dtype == FLOAT16:
        return ir.where(abs(x) < np.inf, _next(x, ir.constant(np.inf, x.dtype)) - x, np.nan)
    if x.dtype != BFLOAT16:  # whose -0.0 steps downwards
        x = ir.where(ir.equal(x, 0), 0, x)
    return ir.where(abs(x) < np.inf, ir.bitcast(bits.to_bits(x) + 1, x.dtype) - x, np.nan)
