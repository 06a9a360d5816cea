"""Powers and roots"""

import numpy as np

from lanewise import ir
from lanewise.ir import DType, Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64, FLOATS, is_complex
from lanewise.math import complex_logarithm, complex_power, integers, power
from lanewise.ops.derivatives import over, times, with_partials
from lanewise.ops.elementwise import elementwise
from lanewise.ops.exponentials import log
from lanewise.ops.promotion import NUMBERS
from lanewise.ops.record import ELEMENTARY, Bound, Out, Tensor
from lanewise.ops.requirements import forbid

_NEGATIVE_POWER = "pow: Integers to negative integer powers are not allowed. The exponent is {}."


@elementwise(
    numpy=np.power, types=NUMBERS, bound=ELEMENTARY, checks_data=True, derivative=lambda z, x, y: _power_slopes(z, x, y)
)
def pow(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x ** y`. The numbers 2, 0.5 and -1 mean `square`, `sqrt` and `reciprocal`, as in NumPy.

    Integers wrap, and a negative power of one raises ValueError.
    """
    if x.dtype.kind == "f":
        return power.pow(x, y)
    if x.dtype.kind == "i" and 0 not in x.shape and (y.op != "parameter" or y.attr < 0):
        forbid(y < 0, y, ValueError, _NEGATIVE_POWER)
    return integers.power(x, y)


@pow.by_number
def _small_power(x: Node, exponent: float) -> Node | None:
    """The shortcuts for common exponents.

    Two roundings keep a cube within 1.5 ULP, which is enough for float32, but a fourth power only within 1.92.
    """
    if is_complex(x.dtype):
        return _complex_power(x, exponent)
    if (exponent, x.dtype) in ((3, FLOAT64), (4, FLOAT32), (4, FLOAT64)):
        value = power.cube_or_fourth(x, is_cube=exponent == 3)
        return with_partials(value, [x], lambda y, x: exponent * (x * x if exponent == 3 else x * x * x))
    if exponent in (2, 3, 4):
        square = x * x
        return square if exponent == 2 else square * (x if exponent == 3 else square)
    if x.dtype.kind == "f":
        return ir.sqrt(x) if exponent == 0.5 else 1 / x if exponent == -1 else None
    if exponent < 0 and 0 not in x.shape:
        raise ValueError(_NEGATIVE_POWER.format(exponent))
    return None


def _complex_power(z: Node, exponent: complex) -> Node:
    if exponent in (2, 0.5, -1):
        return z * z if exponent == 2 else (complex_power.reciprocal if exponent == -1 else complex_logarithm.sqrt)(z)
    if exponent in range(1 - complex_power.MOST_FACTORS, complex_power.MOST_FACTORS):
        return complex_power.whole_power(z, exponent=int(exponent.real))
    return complex_power.by_logarithm(z, ir.parameter(exponent, z.dtype))


def _is_special(exponent: float, dtype: DType) -> bool:
    if is_complex(dtype):
        return dtype.type(exponent) in (2, 0.5, -1)
    return exponent < 0 if dtype.kind in "iu" else float(dtype.type(exponent)) in (2, 3, 4, 0.5, -1)


pow.depends_on = _is_special


@elementwise(numpy=np.float_power, types=FLOATS, bound=ELEMENTARY, derivative=lambda z, x, y: _power_slopes(z, x, y))
def float_power(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x ** y` in float64."""
    return power.pow(x, y)


@elementwise(
    np.sqrt, types=FLOATS, bound=Bound(2), reference=lambda x: 1 / np.sqrt(x), derivative=lambda y, x: -0.5 * y / x
)
def rsqrt(x: Tensor, *, out: Out = None) -> Node:
    """`1 / sqrt(x)`."""
    return power.rsqrt(x)


@elementwise(numpy=np.cbrt, types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: (1 / 3) / (y * y))
def cbrt(x: Tensor, *, out: Out = None) -> Node:
    """The cube root, of negative numbers too."""
    return power.cbrt(x)


@elementwise(numpy=np.hypot, types=FLOATS, bound=ELEMENTARY, derivative=lambda z, x, y: (over(x, z), over(y, z)))
def hypot(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`sqrt(x**2 + y**2)`, with no overflow or underflow on the way."""
    return power.hypot(x, y)


def _power_slopes(result: Node, x: Node, y: Node) -> tuple[Node, Node]:
    """The derivatives of `x ** y`.

    `y - 1` may be rounded, so the result over `x` is more accurate than `x ** (y - 1)`, unless it has left the range.
    """
    size, limits = abs(result), np.finfo(result.dtype)
    is_tame = (size >= limits.smallest_normal) & (size <= limits.max)
    return times(y, ir.where(is_tame, result / x, pow(x, y - 1))), times(result, log(x))
