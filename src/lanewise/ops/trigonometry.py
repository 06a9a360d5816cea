"""Trigonometric and hyperbolic functions"""

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT16, FLOAT32, FLOAT64, FLOATS
from lanewise.math import hyperbolic, inverse_trigonometric, trigonometric
from lanewise.ops.derivatives import logistic_slope, over
from lanewise.ops.elementwise import elementwise
from lanewise.ops.powers import hypot
from lanewise.ops.record import ELEMENTARY, Out, Tensor, later


@elementwise(numpy=np.sin, onnx="Sin", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: later("cos", x))
def sin(x: Tensor, *, out: Out = None) -> Node:
    """The sine of an angle in radians, however large."""
    return trigonometric.sin(x)


@elementwise(numpy=np.cos, onnx="Cos", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: -sin(x))
def cos(x: Tensor, *, out: Out = None) -> Node:
    """The cosine of an angle in radians, however large."""
    return trigonometric.cos(x)


@elementwise(numpy=np.tan, onnx="Tan", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: 1 + y * y)
def tan(x: Tensor, *, out: Out = None) -> Node:
    """The tangent of an angle in radians, however large."""
    return trigonometric.tan(x)


@elementwise(
    numpy=np.arcsin, onnx="Asin", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: 1 / _root(1 - x, 1 + x)
)
def asin(x: Tensor, *, out: Out = None) -> Node:
    """The inverse sine, in [-pi/2, pi/2]."""
    return inverse_trigonometric.asin(x)


@elementwise(
    numpy=np.arccos, onnx="Acos", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: -1 / _root(1 - x, 1 + x)
)
def acos(x: Tensor, *, out: Out = None) -> Node:
    """The inverse cosine, in [0, pi]."""
    return inverse_trigonometric.acos(x)


@elementwise(numpy=np.arctan, onnx="Atan", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: 1 / (1 + x * x))
def atan(x: Tensor, *, out: Out = None) -> Node:
    """The inverse tangent, in [-pi/2, pi/2]."""
    return inverse_trigonometric.atan(x)


@elementwise(numpy=np.arctan2, types=FLOATS, bound=ELEMENTARY, derivative=lambda z, y, x: _angle_slopes(y, x))
def atan2(y: Tensor, x: Tensor, *, out: Out = None) -> Node:
    """The angle of the point `(x, y)`, in [-pi, pi]."""
    return inverse_trigonometric.atan2(y, x)


@elementwise(numpy=np.sinh, onnx="Sinh", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: later("cosh", x))
def sinh(x: Tensor, *, out: Out = None) -> Node:
    """The hyperbolic sine."""
    return hyperbolic.sinh(x)


@elementwise(numpy=np.cosh, onnx="Cosh", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: sinh(x))
def cosh(x: Tensor, *, out: Out = None) -> Node:
    """The hyperbolic cosine."""
    return hyperbolic.cosh(x)


@elementwise(
    numpy=np.tanh, onnx="Tanh", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: 4 * logistic_slope(2 * x)
)
def tanh(x: Tensor, *, out: Out = None) -> Node:
    """The hyperbolic tangent."""
    return hyperbolic.tanh(x)


@elementwise(
    numpy=np.arcsinh,
    onnx="Asinh",
    types=FLOATS,
    bound=ELEMENTARY,
    derivative=lambda y, x: 1 / hypot.build(x, ir.constant(1, x.dtype)),
)
def asinh(x: Tensor, *, out: Out = None) -> Node:
    """The inverse hyperbolic sine."""
    return hyperbolic.asinh(x)


@elementwise(
    numpy=np.arccosh, onnx="Acosh", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: 1 / _root(x - 1, x + 1)
)
def acosh(x: Tensor, *, out: Out = None) -> Node:
    """The inverse hyperbolic cosine."""
    return hyperbolic.acosh(x)


@elementwise(
    numpy=np.arctanh, onnx="Atanh", types=FLOATS, bound=ELEMENTARY, derivative=lambda y, x: 1 / ((1 - x) * (1 + x))
)
def atanh(x: Tensor, *, out: Out = None) -> Node:
    """The inverse hyperbolic tangent."""
    return hyperbolic.atanh(x)


@elementwise(numpy=np.deg2rad, types=FLOATS)
def deg2rad(x: Tensor, *, out: Out = None) -> Node:
    """Degrees to radians."""
    return x * (ir.constant(np.pi, x.dtype) / 180)


@elementwise(numpy=np.rad2deg, types=FLOATS)
def rad2deg(x: Tensor, *, out: Out = None) -> Node:
    """Radians to degrees."""
    return x * (180 / ir.constant(np.pi, x.dtype))


@elementwise(numpy=np.radians, types=(FLOAT16, FLOAT32, FLOAT64))
def radians(x: Tensor, *, out: Out = None) -> Node:
    """`deg2rad`, but bfloat16 gives float32, as in NumPy."""
    return deg2rad.build(x)


@elementwise(numpy=np.degrees, types=(FLOAT16, FLOAT32, FLOAT64))
def degrees(x: Tensor, *, out: Out = None) -> Node:
    """`rad2deg`, but bfloat16 gives float32, as in NumPy."""
    return rad2deg.build(x)


def _root(a: Node, b: Node) -> Node:
    """The square root of `a * b`, which itself may overflow."""
    return ir.sqrt(a) * ir.sqrt(b)


def _angle_slopes(y: Node, x: Node) -> tuple[Node, Node]:
    length = hypot.build(x, y)
    return over(over(x, length), length), -over(over(y, length), length)
