"""Special functions"""

import math

import numpy as np

from lanewise.ir import Array, Node
from lanewise.ir.dtypes import FLOATS
from lanewise.math import special
from lanewise.ops.elementwise import elementwise
from lanewise.ops.promotion import inexact
from lanewise.ops.record import ELEMENTARY, Bound, Out, Tensor

_erfc = np.vectorize(math.erfc, otypes=[float])  # SciPy's gives 0 for a subnormal result


def normal_distribution(x: Array) -> Array:
    return np.asarray(_erfc(-x / math.sqrt(2)) / 2)


@elementwise(inexact, scipy="erf", onnx="Erf", types=FLOATS, bound=ELEMENTARY)
def erf(x: Tensor, *, out: Out = None) -> Node:
    """The error function."""
    return special.erf(x)


@elementwise(inexact, scipy="erfc", types=FLOATS, bound=Bound(6), reference=_erfc)
def erfc(x: Tensor, *, out: Out = None) -> Node:
    """`1 - erf(x)`, accurate in the tail."""
    return special.erfc(x)


@elementwise(inexact, scipy="ndtr", types=FLOATS, bound=Bound(6), reference=normal_distribution)
def ndtr(x: Tensor, *, out: Out = None) -> Node:
    """The standard normal distribution function."""
    return special.ndtr(x)
