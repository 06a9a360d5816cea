"""Sums of squares that neither overflow nor underflow, for the norms.

The sums are taken as they come, and once more, of scaled elements, for the rows in which that went wrong. Kernels skip
the second round for all other rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lanewise import ir
from lanewise.ir import Node
from lanewise.ops.rows import count, over_rows


class Moments(NamedTuple):
    """The moments of each row of `x * scale`, where the scale is a power of two."""

    scale: Node
    mean: Node
    squares: Node
    """The sum of the squared deviations."""
    length: Node

    def deviations(self, x: Node) -> Node:
        return x * over_rows(self.scale, x) - over_rows(self.mean, x)

    def reciprocal_root(self, eps: Node) -> Node:
        """`1 / sqrt(variance + eps)`, with `eps` scaled too. It still keeps a constant row from 0 / 0."""
        least = ir.minimum(eps, np.finfo(eps.dtype).smallest_normal)
        return 1 / ir.sqrt(self.squares / self.length + ir.maximum(eps * self.scale * self.scale, least))


class Spread:
    """The spread of each row of `x`, about its mean or else about 0.

    An underflow counts only if it would show beside `eps`.
    """

    def __init__(self, x: Node, axes: Sequence[int], eps: Node, is_centred: bool = True) -> None:
        self._x, self._eps, self._length = x, eps, count(x, axes, x.dtype)

        def sums(x: Node, mask: Node | None = None) -> tuple[Node, Node, Node]:
            total = ir.reduce("add", x, axes, True, mask) if is_centred else ir.constant(0, x.dtype)
            deviations = x - over_rows(total / self._length, x) if is_centred else x
            return deviations, total, ir.reduce("add", deviations * deviations, axes, True, mask)

        self._deviations, self._total, self._squares = sums(x)
        is_small = self._squares < (np.finfo(x.dtype).smallest_normal - eps) * self._length
        self._is_extreme = _is_large(self._squares) | is_small
        self._again = sums(x * over_rows(_scale(self._total, self._squares), x), self._is_extreme)[1:]

    def moments(self) -> Moments:
        """The rows' moments. The scale is 1 for all but the extreme rows."""
        plain = ir.constant(1, self._x.dtype), self._total, self._squares
        rescaled = _scale(self._total, self._squares), *self._again
        scale, total, squares = (ir.where(self._is_extreme, a, b) for a, b in zip(rescaled, plain, strict=True))
        return Moments(scale, total / self._length, squares, self._length)

    def standardised(self) -> Node:
        """`(x - mean) / sqrt(variance + eps)`. Its loop does nothing for the sake of extreme rows but one test."""
        x, sums = self._x, (self._total, self._squares, *self._again)
        rescaled = _standardised(x, *(over_rows(each, x) for each in sums), self._length, self._eps)
        plain = self._deviations * over_rows(1 / ir.sqrt(self._squares / self._length + self._eps), x)
        return ir.rarely(over_rows(self._is_extreme, x), rescaled, plain)


def _is_large(squares: Node) -> Node:
    """Whether a sum of squares is near overflow, or is NaN, as it is where sums overflow both ways."""
    return ~(squares < float(np.finfo(squares.dtype).max) / 2)


def _scale(total: Node, squares: Node) -> Node:
    """The factor for an extreme row. One with no deviations and a large total is constant, and must not grow."""
    factor = ir.constant(2.0 ** (np.finfo(squares.dtype).maxexp * 3 // 4), squares.dtype)
    return ir.where(_is_large(squares), 1 / factor, ir.where(abs(total) < 1, factor, 1))


@ir.Function
def _standardised(
    x: Node, first_total: Node, first_squares: Node, total: Node, squares: Node, length: Node, eps: Node
) -> Node:
    moments = Moments(_scale(first_total, first_squares), total / length, squares, length)
    return moments.deviations(x) * moments.reciprocal_root(eps)
