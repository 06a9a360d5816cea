"""Rational functions, used as the small part of a sum so that their rounding errors are small too."""

from typing import TypeAlias

from lanewise import ir
from lanewise.ir import Node
from lanewise.math.polynomial import horner

Curve: TypeAlias = tuple[tuple[float, float], tuple[float, ...], tuple[float, ...]]
"""The limit past which the curve keeps its value, and its value at 0; then P; then Q."""


def curve(size: Node, table: Curve) -> Node:
    """`start - size * P(size) / Q(size)` for a `size >= 0`, infinity included. It is exactly `start` at 0."""
    (limit, start), p, q = table
    size = ir.minimum(size, limit)
    return ir.fma(-size, horner(size, p) / horner(size, q), start)
