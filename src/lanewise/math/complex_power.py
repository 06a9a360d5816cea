"""The modulus, the sign, the reciprocal and the powers of a complex number, with NumPy's special cases."""

import math

from lanewise import ir
from lanewise.ir import Node, dtypes
from lanewise.ir.complex_parts import without_complex
from lanewise.math.complex_exponential import exp, is_infinite
from lanewise.math.complex_logarithm import log, scale_into_range
from lanewise.math.power import hypot

MOST_FACTORS = 100
"""NumPy takes a whole power below this by products, which is exact for small whole parts: `1j ** 4` is 1."""


def modulus(z: Node) -> Node:
    return hypot(ir.real(z), ir.imag(z))


@ir.Function
def plain_product(z: Node, w: Node) -> Node:
    """`z * w` with each of its four products rounded, as Python and NumPy's scalars have it."""
    a, b, c, d = ir.real(z), ir.imag(z), ir.real(w), ir.imag(w)
    return ir.make_complex(a * c - b * d, a * d + b * c)


@ir.Function
def sign(z: Node) -> Node:
    x, y = ir.real(z), ir.imag(z)
    scale = scale_into_range(x, y)
    size = hypot(x * scale, y * scale)

    def part(own: Node, other: Node) -> Node:
        limit = ir.where(is_infinite(own), ir.where(is_infinite(other), math.nan, ir.copysign(1, own)), 0)
        return ir.where(ir.equal(size, 0) | is_infinite(size), limit, own * scale / size)

    return ir.make_complex(part(x, y), part(y, x))


@ir.Function
def reciprocal(z: Node) -> Node:
    x, y = ir.real(z), ir.imag(z)
    is_flat, shrink = abs(y) <= abs(x), ir.where((abs(x) > 1) & (abs(y) > 1), 0.5, ir.constant(1, x.dtype))
    large, small = ir.where(is_flat, x, y) * shrink, ir.where(is_flat, y, x) * shrink
    ratio = small / large
    size = large + small * ratio
    first, second = shrink / size, ratio * shrink / size
    return ir.make_complex(ir.where(is_flat, first, second), -ir.where(is_flat, second, first))


def _of_zero(z: Node, is_positive: Node, otherwise: Node) -> Node:
    """A power with the case of a zero base: 0 for a positive exponent, and NaN for any other."""
    limit = ir.where(is_positive, ir.constant(0, z.dtype), complex(math.nan, math.nan))
    return ir.where(ir.equal(z, 0), limit, otherwise)


@ir.Function
def whole_power(z: Node, *, exponent: int) -> Node:
    """The bits of `pow`, with only the products that this exponent needs."""
    one = ir.constant(1, z.dtype)
    if exponent == 0:
        return one
    result, square = z if exponent in (1, 2, 3) else one, z
    for _ in range(exponent - 1) if exponent in (2, 3) else ():
        result = plain_product(z, result)
    for bit in () if exponent in (1, 2, 3) else reversed(f"{abs(exponent):b}"):
        result, square = plain_product(result, square) if bit == "1" else result, plain_product(square, square)
    return _of_zero(z, ir.constant(exponent > 0, dtypes.BOOL), result if exponent > 0 else one / result)


@ir.Function
def _by_products(z: Node, exponent: Node) -> Node:
    count = ir.convert(ir.where(abs(exponent) < MOST_FACTORS, abs(exponent), 0), dtypes.signed_like(exponent.dtype))
    result, square = ir.constant(1, z.dtype), z
    for bit in range(MOST_FACTORS.bit_length()):
        result = ir.where(ir.not_equal(count & 1 << bit, 0), plain_product(result, square), result)
        square = plain_product(square, square)
    for few, product in enumerate([z, plain_product(z, z), plain_product(z, plain_product(z, z))], 1):
        result = ir.where(ir.equal(exponent, few), product, result)  # they differ in their infinities and zeros
    return ir.where(exponent < 0, 1 / result, result)


@ir.Function
def by_logarithm(z: Node, w: Node) -> Node:
    """`pow`, for an exponent that is no small whole number."""
    return _of_zero(z, ir.real(w) > 0, exp(w * log(z)))


@ir.Function
def _part_by_logarithm(x: Node, y: Node, exponent: Node, *, is_imag: bool) -> Node:
    power = by_logarithm(ir.make_complex(x, y), ir.make_complex(exponent, 0))
    return without_complex(ir.imag(power) if is_imag else ir.real(power))


@ir.Function
def integer_power(z: Node, exponent: Node) -> Node:
    """`pow`, for a float exponent that is known to be whole."""
    power = ir.where(ir.equal(exponent, 0), 1, _of_zero(z, exponent > 0, _by_products(z, exponent)))
    is_large = abs(exponent) >= MOST_FACTORS
    parts = (
        ir.rarely(is_large, _part_by_logarithm(ir.real(z), ir.imag(z), exponent, is_imag=part is ir.imag), part(power))
        for part in (ir.real, ir.imag)
    )
    return ir.make_complex(*parts)


@ir.Function
def pow(z: Node, w: Node) -> Node:
    """`exp(w log z)`, but for small whole exponents."""
    n = ir.real(w)
    is_whole = ir.equal(ir.imag(w), 0) & (abs(n) < MOST_FACTORS) & ir.equal(ir.trunc(n), n)
    result = ir.where(is_whole, _by_products(z, n), exp(w * log(z)))
    return ir.where(ir.equal(w, 0), 1, _of_zero(z, n > 0, result))
