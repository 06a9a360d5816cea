"""Special functions"""

from lanewise.ir import Node
from lanewise.ir.dtypes import FLOATS
from lanewise.math import special
from lanewise.ops.elementwise import elementwise
from lanewise.ops.promotion import inexact
from lanewise.ops.record import Bound, Out, Tensor


@elementwise(inexact, scipy="erf", onnx="Erf", types=FLOATS, bound=Bound(2))
def erf(x: Tensor, *, out: Out = None) -> Node:
    """The error function."""
    return special.erf(x)


@elementwise(inexact, scipy="erfc", types=FLOATS, bound=Bound(6))
def erfc(x: Tensor, *, out: Out = None) -> Node:
    """`1 - erf(x)`, accurate in the tail."""
    return special.erfc(x)


@elementwise(inexact, scipy="ndtr", types=FLOATS, bound=Bound(6))
def ndtr(x: Tensor, *, out: Out = None) -> Node:
    """The standard normal distribution function."""
    return special.ndtr(x)
