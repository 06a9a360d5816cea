"""Double-word arithmetic: a number held as the sum of two floats has twice the digits.

All of it assumes that nothing overflows or underflows. Where the high word is not finite, the low one is NaN.
"""

from typing import NamedTuple

from lanewise import ir
from lanewise.ir import Node, Operand
from lanewise.ir.node import as_nodes


class DoubleWord(NamedTuple):
    high: Node
    low: Node


def fast_two_sum(large: Operand, small: Operand) -> DoubleWord:
    """The exact sum in 3 operations, if `large` is zero or its exponent is at least that of `small`."""
    large, small = as_nodes((large, small))
    high = large + small
    return DoubleWord(high, small - (high - large))


def two_sum(a: Operand, b: Operand) -> DoubleWord:
    """The exact sum in 6 operations."""
    a, b = as_nodes((a, b))
    high = a + b
    from_b = high - a
    return DoubleWord(high, (a - (high - from_b)) + (b - from_b))


def two_product(a: Node, b: Operand) -> DoubleWord:
    """The exact product in 2 operations."""
    high = a * b
    return DoubleWord(high, ir.fma(a, b, -high))


def add_product(large: Operand, a: Node, b: Operand) -> DoubleWord:
    """`large + a * b` in 3 operations, if `large` less the high word is exact, as it is within a factor of 2."""
    high = ir.fma(a, b, large)
    return DoubleWord(high, ir.fma(a, b, large - high))


def multiply(a: Node, b: tuple[Operand, Operand]) -> DoubleWord:
    """A float times a double word, which may be a pair of numbers."""
    high, low = two_product(a, b[0])
    return DoubleWord(high, ir.fma(a, b[1], low))


def divide(a: Node, b: DoubleWord) -> DoubleWord:
    """A float over a double word, with one division. The high word may be 2 ULP from the quotient."""
    reciprocal = 1 / b.high
    high = a * reciprocal
    return DoubleWord(high, ir.fma(-high, b.low, ir.fma(-high, b.high, a)) * reciprocal)
