"""fmod, remainder and floor_divide of floats, with NumPy's bits.

The remainder of two floats is always a float. One division and one fused multiply-add find it while the quotient fits
the type's digits. A larger one takes a cold path, which raises 2 to the gap between the exponents, modulo the divisor.
"""

import math

from lanewise import ir
from lanewise.ir import Node
from lanewise.math.bits import exponent, exponent_bias, fraction_bits, mantissa, power_of_two, scale
from lanewise.math.extended import two_product


@ir.Function
def _distant_remainder(dividend: Node, divisor: Node) -> Node:
    """fmod of finite, positive operands. All the arithmetic is on whole numbers that the type holds exactly."""
    fraction = fraction_bits(dividend)
    whole, modulus = (mantissa(x) * 2.0**fraction for x in (dividend, divisor))

    def residue(x: Node) -> Node:
        """A residue of either sign, and so within about half the modulus: the next quotient then fits, too."""
        return ir.fma(-ir.rint(x / modulus), modulus, x)

    def product(a: Node, b: Node) -> Node:
        high, low = two_product(a, b)
        return residue(high) + low

    # Square and multiply. The gap's leading bits give a first power that is already below the modulus.
    gap = exponent(dividend) - exponent(divisor)
    squarings = ((2 * exponent_bias(dividend) + fraction) // fraction).bit_length()
    done = ir.floor(gap * 2.0**-squarings)
    power = power_of_two(done)
    for left in reversed(range(squarings)):
        doubled, done = done + done, ir.floor(gap * 2.0**-left)
        power = residue(product(power, power) * (done - doubled + 1))
    rest = residue(product(residue(whole), power))
    return scale(ir.where(rest < 0, rest + modulus, rest) * 2.0**-fraction, exponent(divisor))


@ir.Function
def fmod(x: Node, y: Node) -> Node:
    dividend, divisor = abs(x), abs(y)
    quotient = ir.trunc(dividend / divisor)
    # A quotient that was rounded up to a whole number is one too large.
    rest = ir.fma(-quotient, divisor, dividend)
    rest = ir.where(dividend < divisor, dividend, ir.where(rest < 0, rest + divisor, rest))
    is_distant = (quotient >= 2.0 ** (fraction_bits(x) + 1)) & (dividend < math.inf) & (divisor > 0)
    return ir.copysign(ir.rarely(is_distant, _distant_remainder(dividend, divisor), rest), x)


def _has_other_sign(rest: Node, y: Node) -> Node:
    return ir.not_equal(rest, 0) & ((rest < 0) ^ (y < 0))


@ir.Function
def remainder(x: Node, y: Node) -> Node:
    rest = fmod(x, y)
    return ir.copysign(ir.where(_has_other_sign(rest, y), rest + y, rest), y)


@ir.Function
def floor_divide(x: Node, y: Node) -> Node:
    """Python's and NumPy's: the quotient that goes with `remainder`, which `floor(x / y)` is not."""
    rest = fmod(x, y)
    nearly_whole = (x - rest) / y
    nearly_whole = ir.where(_has_other_sign(rest, y), nearly_whole - 1, nearly_whole)
    whole = ir.floor(nearly_whole)
    whole = ir.where(nearly_whole - whole > 0.5, whole + 1, whole)
    plain = x / y
    return ir.where(ir.equal(y, 0), plain, ir.copysign(whole, plain))
