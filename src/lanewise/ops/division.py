"""Division with a remainder"""

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import INTEGERS
from lanewise.math import integers
from lanewise.math import remainder as floats
from lanewise.ops.elementwise import elementwise
from lanewise.ops.promotion import NUMBERS
from lanewise.ops.record import Out, Tensor


def _is_integer_by_power_of_two(x: Node, divisor: int) -> bool:
    return x.dtype.kind != "f" and divisor > 0 and divisor.bit_count() == 1


@elementwise(numpy=np.floor_divide, types=NUMBERS, derivative=lambda z, x, y: (0, 0))
def floor_divide(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x // y`. An integer over 0 gives 0, and the least integer over -1 wraps."""
    return floats.floor_divide(x, y) if x.dtype.kind == "f" else integers.quotient(x, y, rounding="floor")


@floor_divide.by_number
def _shift(x: Node, divisor: int) -> Node | None:
    return x >> ir.parameter(divisor.bit_length() - 1, x.dtype) if _is_integer_by_power_of_two(x, divisor) else None


def _ceil_div_reference(x: ir.Array, y: ir.Array) -> ir.Array:
    result: ir.Array = x // y + (x % y != 0) if x.dtype.kind in "iu" else -(-x // y)
    return result


@elementwise(np.floor_divide, types=NUMBERS, reference=_ceil_div_reference, derivative=lambda z, x, y: (0, 0))
def ceil_div(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x / y` rounded up, with no overflow on the way. An integer over 0 gives 0."""
    return -floats.floor_divide(-x, y) if x.dtype.kind == "f" else integers.quotient(x, y, rounding="ceil")


@elementwise(numpy=np.remainder, types=NUMBERS, derivative=lambda z, x, y: (1, -floor_divide(x, y)))
def remainder(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x % y`, with the sign of `y`. An integer by 0 gives 0."""
    return floats.remainder(x, y) if x.dtype.kind == "f" else integers.remainder(x, y, rounding="floor")


@remainder.by_number
def _mask(x: Node, divisor: int) -> Node | None:
    return x & ir.parameter(divisor - 1, x.dtype) if _is_integer_by_power_of_two(x, divisor) else None


@elementwise(numpy=np.fmod, types=NUMBERS, derivative=lambda z, x, y: (1, ir.rint((z - x) / y)))
def fmod(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """The remainder with the sign of `x`. An integer by 0 gives 0."""
    return floats.fmod(x, y) if x.dtype.kind == "f" else integers.remainder(x, y, rounding="trunc")


@elementwise(numpy=np.gcd, types=INTEGERS)
def gcd(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """The greatest common divisor of `|x|` and `|y|`."""
    return ir.bitcast(integers.gcd(integers.magnitude(x), integers.magnitude(y)), x.dtype)


@elementwise(numpy=np.lcm, types=INTEGERS)
def lcm(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """The least common multiple of `|x|` and `|y|`. It wraps."""
    a, b = integers.magnitude(x), integers.magnitude(y)
    return ir.bitcast(integers.quotient(a, integers.gcd(a, b), rounding="floor") * b, x.dtype)
