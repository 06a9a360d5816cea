"""Polynomials by fused multiply-adds. Coefficients start with the constant term."""

from collections.abc import Sequence

from lanewise import ir
from lanewise.ir import Node, Operand
from lanewise.ir.node import as_nodes


def horner(x: Node, coefficients: Sequence[Operand]) -> Node:
    """The fewest instructions and the least error. A kernel hides the long chain behind its other vectors."""
    _, *lower, total = as_nodes((x, *coefficients))
    for coefficient in reversed(lower):
        total = ir.fma(total, x, coefficient)
    return total
