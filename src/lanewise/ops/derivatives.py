"""The chain rule, and the functions that the operators' derivatives are written with.

In the chain rule, zero times anything is zero. So a value that does not reach the result adds nothing to a gradient,
even where its own derivative is NaN, and a norm has the derivative 0 at the origin.
"""

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

from lanewise import ir
from lanewise.ir import Node, Operand
from lanewise.ir.dtypes import BOOL, is_complex
from lanewise.ir.guarded import are_same
from lanewise.ir.marks import marked
from lanewise.ir.node import as_nodes
from lanewise.math import activation, exponential

Partials: TypeAlias = Callable[..., Operand | Sequence[Operand]]
"""Takes an element-wise result and its operands. Gives the derivative by each operand: a number, a node, or a node of
bool for one that is 0 or 1."""


def with_partials(value: Node, operands: Sequence[Node], partials: Partials) -> Node:
    """Marks an element-wise value with its derivatives by these operands."""
    return marked(value, operands, functools.partial(chain_rule, partials))


def chain_rule(partials: Partials, cotangent: Node, result: Node, *operands: Node) -> list[Node | None]:
    """The cotangent of each operand of an element-wise result."""
    found = partials(result, *operands)
    return [scaled(cotangent, each) for each in (found if isinstance(found, Sequence) else [found])]


def scaled(cotangent: Node, factor: Operand) -> Node | None:
    """The cotangent times a partial derivative, or None for zero.

    The cotangent of `x + iy` is that of `x` plus i times that of `y`, so it is multiplied by the conjugate.
    """
    if not isinstance(factor, Node):
        return None if factor == 0 else cotangent if factor == 1 else cotangent * factor
    if factor.dtype == BOOL:
        return ir.where(factor, cotangent, 0)
    if is_complex(factor.dtype):
        is_reciprocal = factor.op == "divide" and factor.args[0].op == "constant" and factor.args[0].attr == 1
        return over(cotangent, conjugate(factor.args[1])) if is_reciprocal else times(cotangent, conjugate(factor))
    if factor.op == "divide" and (numerator := factor.args[0]).op == "constant" and not _is_shared(factor.args[1]):
        return over(cotangent if numerator.attr == 1 else cotangent * numerator, factor.args[1])
    return times(cotangent, factor)


def conjugate(x: Node) -> Node:
    return ir.make_complex(ir.real(x), -ir.imag(x)) if is_complex(x.dtype) else x


def _is_shared(x: Node) -> bool:
    """Whether many elements have one value, whose reciprocal is then computed once."""
    return not x.shape or (x.op == "view" and x.args[0].ndim < x.ndim)


def _uniform(x: Node) -> Node:
    return x.args[0] if x.op == "view" and not x.args[0].shape else x


def times(a: Operand, b: Operand) -> Node:
    """`a * b`, and 0 if either is."""
    a, b = as_nodes((a, b))
    for first, second in ((a, b), (b, a)):
        if (number := _uniform(first)).op == "constant" and 0 < abs(number.attr) < float("inf"):
            return ir.broadcast_to(second if number.attr == 1 else second * number, first.shape or second.shape)
    return with_partials(_times(a, b), (a, b), lambda _, a, b: (b, a))


def over(a: Operand, b: Operand) -> Node:
    """`a / b`, and 0 if `a` is."""
    a, b = as_nodes((a, b))
    return with_partials(_over(a, b), (a, b), lambda y, a, b: (1 / b, -over(y, b)))


@ir.Function
def _times(a: Node, b: Node) -> Node:
    return ir.where(ir.not_equal(a, 0) & ir.not_equal(b, 0), a * b, 0)


@ir.Function
def _over(a: Node, b: Node) -> Node:
    return ir.where(ir.not_equal(a, 0), a / b, 0)


def summed_to(cotangent: Node, shape: ir.Shape) -> Node:
    """The cotangent, summed along the axes over which an operand of this shape was broadcast."""
    if (extra := cotangent.ndim - len(shape)) > 0:
        cotangent = ir.reduce("add", cotangent, range(extra))
    axes = [k for k, n in enumerate(cotangent.shape) if are_same(shape[k - cotangent.ndim], 1) and n != 1]
    return ir.reduce("add", cotangent, axes, keepdims=True) if axes else cotangent


def shares(is_first: Node, is_second: Node, like: Node) -> tuple[Node, Node]:
    """The derivatives of a choice between two values. If both are chosen, each has a half."""
    share = ir.where(is_first & is_second, ir.constant(0.5, like.dtype), 1)
    return ir.where(is_first, share, 0), ir.where(is_second, share, 0)


def gaussian(x: Node, decay: float = 1.0) -> Node:
    """`exp(-decay * x**2)`, where `decay` is a power of two.

    The rounding of the square, which would show in the tail, is undone.
    """
    size = ir.minimum(abs(x), 100)
    square = size * size
    rough = exponential.exp(square * -decay)
    value = ir.fma(rough, ir.fma(size, size, -square) * -decay, rough)
    return with_partials(value, [x], lambda y, x: times(x, y) * (-2 * decay))


def logistic(x: Node) -> Node:
    return with_partials(activation.sigmoid(x), [x], lambda y, x: logistic_slope(x))


def logistic_slope(x: Node) -> Node:
    """The derivative of the sigmoid, which keeps its digits in both tails."""
    return with_partials(activation.sigmoid_slope(x), [x], lambda y, x: -y * _half_tanh(x))


def _half_tanh(x: Node) -> Node:
    """`tanh(x / 2)`"""
    rise = exponential.expm1(-abs(x))
    return with_partials(ir.copysign(rise / (2 + rise), x), [x], lambda _, x: 2 * logistic_slope(x))
