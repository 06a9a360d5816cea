"""A function of `[0, limit]` as eight polynomials, whose coefficients each lane looks up.

Eight, because a table of eight float32 is one register, and so one instruction, even with AVX2.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise import ir
from lanewise.ir import Node
from lanewise.math.bits import fraction_bits, to_bits

PIECES = 8


class Piece(NamedTuple):
    """The function at `offset` from the piece's anchor is `horner(offset, coefficients)`."""

    offset: Node
    coefficients: list[Node]


def pieces_per_unit(limit: float) -> float:
    """Piece `i` is centred on `i / pieces_per_unit`. The first starts at its centre, and the last ends at `limit`."""
    return (PIECES - 0.51) / limit


def find_piece(size: Node, table: Sequence[Sequence[float]]) -> Piece:
    """The piece for a `size >= 0`. Each row of the table is an anchor, then coefficients in the offset from it.

    The last anchor is the limit, past which the function keeps its value. NaN gives a NaN offset.
    """
    limit = table[-1][0]
    size = ir.minimum(size, limit)
    index = to_bits(ir.fma(size, pieces_per_unit(limit), 2.0 ** fraction_bits(size)))
    anchor, *coefficients = (ir.lookup(column, index, size.dtype) for column in zip(*table, strict=True))
    return Piece(size - anchor, coefficients)
