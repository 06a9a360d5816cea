"""Integer division and powers as vector code. No CPU divides a vector of integers, so division goes through floats."""

from typing import Literal, TypeAlias

from lanewise import ir
from lanewise.ir import Node, dtypes
from lanewise.ir.dtypes import FLOAT32, FLOAT64, UINT64
from lanewise.math.bits import fraction_bits, to_bits

Rounding: TypeAlias = Literal["floor", "ceil", "trunc"]
_COMMON_EXPONENT_BITS = 5
_COMMON_GCD_BITS = 16


def magnitude(x: Node) -> Node:
    """`|x|` in the unsigned type, which holds that of the least integer too."""
    return x if x.dtype.kind == "u" else ir.bitcast(abs(x), dtypes.unsigned_like(x.dtype))


def _whole(x: Node, like: Node) -> Node:
    """A whole float, well below the first float with no fraction, as an integer that wraps."""
    offset = ir.constant(1.5 * 2.0 ** fraction_bits(x), x.dtype)
    bits = to_bits(x + offset)
    # A narrower integer drops the offset's bits by itself.
    return ir.convert(bits if like.dtype.itemsize < x.dtype.itemsize else bits - to_bits(offset), like.dtype)


def _narrow_quotient(a: Node, b: Node, rounding: Rounding) -> Node:
    """The quotient of integers of up to 32 bits, computed in a float of at least twice their width.

    Moved by a half, `a / b` is at least `1 / 2b` from any integer, which is far more than the error of multiplying by a
    reciprocal. A divisor that does not change in a loop therefore costs no division there.
    """
    wide = FLOAT64 if a.dtype.itemsize == 4 else FLOAT32
    x, y = ir.convert(a, wide), ir.convert(b, wide)
    half = 0.5 if a.dtype.kind == "u" else ir.copysign(0.5, x if rounding == "trunc" else y)
    inverse = ir.where(ir.equal(y, 0), 0, 1 / y)
    return _whole(ir.primitive(rounding, (x - half if rounding == "ceil" else x + half) * inverse), a)


def _long_division(a: Node, b: Node) -> tuple[Node, Node]:
    """The quotient and remainder of uint64, with a quotient of 0 for a divisor of 0.

    The reciprocal is made too small by more than all the roundings, so no remainder is ever negative. The first
    estimate is short by at most 2**15, and the second by at most 1.
    """
    inverse = ir.where(ir.equal(b, 0), 0, (1 - 2.0**-50) / ir.convert(b, FLOAT64))
    first = ir.convert(ir.convert(a, FLOAT64) * inverse, UINT64)
    rest = a - first * b
    second = _whole(ir.floor(ir.convert(rest, FLOAT64) * inverse), a)
    rest = rest - second * b
    is_short = b - 1 < rest
    return first + second + ir.convert(is_short, UINT64), ir.where(is_short, rest - b, rest)


@ir.Function
def quotient(a: Node, b: Node, *, rounding: Rounding) -> Node:
    """`a / b`, rounded. It is 0 for a divisor of 0, and the least integer over -1 wraps."""
    if a.dtype.itemsize < 8:
        return _narrow_quotient(a, b, rounding)
    size, rest = _long_division(magnitude(a), magnitude(b))
    is_negative = (a ^ b) < 0
    if rounding != "trunc":
        rounds_away = is_negative if rounding == "floor" else ~is_negative
        size = size + ir.convert(rounds_away & ir.not_equal(rest, 0) & ir.not_equal(b, 0), UINT64)
    return ir.bitcast(ir.where(is_negative, -size, size), a.dtype)


@ir.Function
def remainder(a: Node, b: Node, *, rounding: Rounding) -> Node:
    """What `quotient` leaves of `a`. It is 0 for a divisor of 0."""
    return ir.where(ir.equal(b, 0), 0, a - quotient(a, b, rounding=rounding) * b)


def _square_and_multiply(x: Node, exponent: Node, bits: int) -> Node:
    result = ir.where(ir.not_equal(exponent & 1, 0), x, 1)
    for bit in range(1, bits):
        x = x * x
        result = ir.where(ir.not_equal(exponent & 1 << bit, 0), result * x, result)
    return result


@ir.Function
def _any_power(x: Node, exponent: Node) -> Node:
    is_signed = x.dtype.kind == "i"
    result = _square_and_multiply(x, exponent, dtypes.bits(x.dtype) - is_signed)
    return ir.where((exponent < 0) & ir.not_equal(magnitude(x), 1), 0, result) if is_signed else result


@ir.Function
def power(x: Node, exponent: Node) -> Node:
    """`x ** exponent`, which wraps. A negative exponent gives the truncated value, and 0 for a base of 0."""
    is_large = ir.bitcast(exponent, dtypes.unsigned_like(x.dtype)) >= 1 << _COMMON_EXPONENT_BITS
    return ir.rarely(is_large, _any_power(x, exponent), _square_and_multiply(x, exponent, _COMMON_EXPONENT_BITS))


def _trailing_zeros(x: Node) -> Node:
    """The count of trailing zeros. It is 0 for 0, and so always a valid shift."""
    return ir.primitive("count_ones", (x - 1) & ~x) & dtypes.bits(x.dtype) - 1


def _binary_gcd(a: Node, b: Node, bits: int) -> Node:
    """Stein's algorithm. A step at least halves the sum of two odd numbers, until they are equal or one is 0."""
    twos = _trailing_zeros(a | b)
    a, b = a >> _trailing_zeros(a), b >> _trailing_zeros(b)
    for _ in range(bits):
        a, difference = ir.minimum(a, b), ir.maximum(a, b) - ir.minimum(a, b)
        b = difference >> _trailing_zeros(difference)
    return (a | b) << twos


@ir.Function
def _any_gcd(a: Node, b: Node) -> Node:
    return _binary_gcd(a, b, dtypes.bits(a.dtype))


@ir.Function
def gcd(a: Node, b: Node) -> Node:
    """The greatest common divisor of unsigned integers."""
    if dtypes.bits(a.dtype) <= _COMMON_GCD_BITS:
        return _any_gcd(a, b)
    return ir.rarely((a | b) >= 1 << _COMMON_GCD_BITS, _any_gcd(a, b), _binary_gcd(a, b, _COMMON_GCD_BITS))
