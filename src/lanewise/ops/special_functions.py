"""Special functions"""

import math

import numpy as np

from lanewise.ir import Array, Node
from lanewise.ir.dtypes import FLOATS
from lanewise.math import special
from lanewise.ops.derivatives import gaussian
from lanewise.ops.elementwise import elementwise
from lanewise.ops.promotion import inexact
from lanewise.ops.record import Bound, Out, Tensor

_erfc = np.vectorize(math.erfc, otypes=[float])  # SciPy's gives 0 for a subnormal result


_ERF_SLOPE = 2 / math.sqrt(math.pi)


def normal_density(x: Node) -> Node:
    return gaussian(x, 0.5) * (1 / math.sqrt(2 * math.pi))


def normal_distribution(x: Array) -> Array:
    return np.asarray(_erfc(-x / math.sqrt(2)) / 2)


@elementwise(
    inexact, scipy="erf", onnx="Erf", types=FLOATS, bound=Bound(2), derivative=lambda y, x: gaussian(x) * _ERF_SLOPE
)
def erf(x: Tensor, *, out: Out = None) -> Node:
    """The error function."""
    return special.erf(x)


@elementwise(
    inexact,
    scipy="erfc",
    types=FLOATS,
    bound=Bound(6),
    reference=_erfc,
    derivative=lambda y, x: gaussian(x) * -_ERF_SLOPE,
)
def erfc(x: Tensor, *, out: Out = None) -> Node:
    """`1 - erf(x)`, accurate in the tail."""
    return special.erfc(x)


@elementwise(
    inexact,
    scipy="ndtr",
    types=FLOATS,
    bound=Bound(6),
    reference=normal_distribution,
    derivative=lambda y, x: normal_density(x),
)
def ndtr(x: Tensor, *, out: Out = None) -> Node:
    """The standard normal distribution function."""
    return special.ndtr(x)
