"""Powers and roots"""

import numpy as np

from lanewise import ir
from lanewise.ir import DType, Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64, FLOATS
from lanewise.math import integers, power
from lanewise.ops.elementwise import elementwise
from lanewise.ops.promotion import NUMBERS
from lanewise.ops.record import ELEMENTARY, Bound, Out, Tensor
from lanewise.ops.requirements import forbid

_NEGATIVE_POWER = "pow: Integers to negative integer powers are not allowed. The exponent is {}."


@elementwise(numpy=np.power, types=NUMBERS, bound=ELEMENTARY, checks_data=True)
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
    """Two roundings keep a cube within 1.5 ULP, which is enough for float32, but a fourth power only within 1.92."""
    if (exponent, x.dtype) in ((3, FLOAT64), (4, FLOAT32), (4, FLOAT64)):
        return power.cube_or_fourth(x, is_cube=exponent == 3)
    if exponent in (2, 3, 4):
        square = x * x
        return square if exponent == 2 else square * (x if exponent == 3 else square)
    if x.dtype.kind == "f":
        return ir.sqrt(x) if exponent == 0.5 else 1 / x if exponent == -1 else None
    if exponent < 0 and 0 not in x.shape:
        raise ValueError(_NEGATIVE_POWER.format(exponent))
    return None


def _is_special(exponent: float, dtype: DType) -> bool:
    return exponent < 0 if dtype.kind in "iu" else float(dtype.type(exponent)) in (2, 3, 4, 0.5, -1)


pow.depends_on = _is_special


@elementwise(numpy=np.float_power, types=FLOATS, bound=ELEMENTARY)
def float_power(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x ** y` in float64."""
    return power.pow(x, y)


@elementwise(np.sqrt, types=FLOATS, bound=Bound(2), reference=lambda x: 1 / np.sqrt(x))
def rsqrt(x: Tensor, *, out: Out = None) -> Node:
    """`1 / sqrt(x)`."""
    return power.rsqrt(x)


@elementwise(numpy=np.cbrt, types=FLOATS, bound=ELEMENTARY)
def cbrt(x: Tensor, *, out: Out = None) -> Node:
    """The cube root, of negative numbers too."""
    return power.cbrt(x)


@elementwise(numpy=np.hypot, types=FLOATS, bound=ELEMENTARY)
def hypot(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`sqrt(x**2 + y**2)`, with no overflow or underflow on the way."""
    return power.hypot(x, y)
