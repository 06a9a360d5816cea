"""Arithmetic"""

import math

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import BOOL, COMPLEX, FLOATS
from lanewise.ir.marks import marked
from lanewise.ops.elementwise import elementwise
from lanewise.ops.promotion import NUMBERS
from lanewise.ops.record import Out, Tensor


@elementwise(numpy=np.add, onnx="Add")
def add(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x + y`. Integers wrap; for bool it is `or`."""
    return x | y if x.dtype == BOOL else x + y


@elementwise(numpy=np.subtract, onnx="Sub", types=NUMBERS)
def subtract(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x - y`."""
    return x - y


@elementwise(numpy=np.multiply, onnx="Mul")
def multiply(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x * y`. Integers wrap; for bool it is `and`."""
    return x & y if x.dtype == BOOL else x * y


@elementwise(numpy=np.divide, types=FLOATS)
def divide(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`x / y`. Integers are divided as floats."""
    return x / y


@divide.by_number
def _divide_by_power_of_two(x: Node, divisor: float | complex) -> Node | None:
    if isinstance(divisor, complex):
        return None
    fraction, exponent = math.frexp(divisor)
    has_exact_reciprocal = math.fabs(fraction) == 0.5 and -126 < exponent < 126
    return ir.times_reciprocal(x, ir.parameter(1 / divisor, x.dtype)) if has_exact_reciprocal else None


@elementwise(numpy=np.negative, onnx="Neg", types=NUMBERS)
def negative(x: Tensor, *, out: Out = None) -> Node:
    """`-x`."""
    return -x


@elementwise(numpy=np.positive, types=NUMBERS)
def positive(x: Tensor, *, out: Out = None) -> Node:
    """`+x`: a copy."""
    return x


@elementwise(numpy=np.conjugate, types=NUMBERS)
def conj(x: Tensor, *, out: Out = None) -> Node:
    """The complex conjugate, which for a real type is a copy."""
    return x


@elementwise(numpy=np.absolute, onnx="Abs")
def abs(x: Tensor, *, out: Out = None) -> Node:
    """`|x|`. The least integer stays as it is."""
    return x if x.dtype.kind in "bu" else ir.primitive("abs", x)


@elementwise(numpy=np.fabs, types=FLOATS)
def fabs(x: Tensor, *, out: Out = None) -> Node:
    """`|x|` as a float."""
    return ir.primitive("abs", x)


@elementwise(numpy=np.sign, onnx="Sign", types=NUMBERS)
def sign(x: Tensor, *, out: Out = None) -> Node:
    """-1, 0 or 1, and NaN for NaN. Of a complex number it is `x / |x|`."""
    if x.dtype.kind == "f":
        return ir.where(ir.primitive("abs", x) > 0, ir.copysign(1, x), ir.primitive("abs", x))
    return ir.minimum(x if x.dtype.kind == "u" else ir.maximum(x, -1), 1)


@elementwise(numpy=np.square, types=NUMBERS)
def square(x: Tensor, *, out: Out = None) -> Node:
    """`x * x`."""
    return x * x


@elementwise(np.subtract, types=NUMBERS, reference=lambda x, y: np.square(x - y))
def squared_difference(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """`(x - y) ** 2`."""
    difference = x - y
    return difference * difference


@elementwise(numpy=np.reciprocal, onnx="Reciprocal", types=NUMBERS)
def reciprocal(x: Tensor, *, out: Out = None) -> Node:
    """`1 / x`. For integers it is truncated, and 0 for 0."""
    if x.dtype.kind == "f":
        return 1 / x
    return ir.where(ir.equal(abs.build(x), 1), x, 0)


@elementwise(numpy=np.sqrt, onnx="Sqrt", types=FLOATS)
def sqrt(x: Tensor, *, out: Out = None) -> Node:
    """The square root, correctly rounded."""
    return ir.sqrt(x)


@elementwise(numpy=np.copysign, types=FLOATS)
def copysign(x: Tensor, y: Tensor, *, out: Out = None) -> Node:
    """The size of `x` with the sign of `y`."""
    return ir.copysign(x, y)


@elementwise(numpy=np.heaviside, types=FLOATS)
def heaviside(x: Tensor, at_zero: Tensor, *, out: Out = None) -> Node:
    """0 below zero, `at_zero` at zero, and 1 above."""
    return ir.where(ir.equal(x, 0), at_zero, ir.where(x > 0, 1, ir.maximum(x, 0)))


@elementwise(np.positive, types=NUMBERS + COMPLEX, reference=np.positive)
def stop_gradient(x: Tensor, *, out: Out = None) -> Node:
    """A copy of `x` that counts as a constant when a derivative is taken."""
    return marked(x, [], lambda *_: ())
