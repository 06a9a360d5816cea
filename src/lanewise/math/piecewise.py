"""A function of `[0, limit]` as several polynomials, whose coefficients each lane looks up.

Eight float32 are one register, and so one instruction, even with AVX2. Sixteen float64 are one instruction with
AVX-512, and other CPUs load them, at a cost that does not grow with their number.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.math.bits import fraction_bits, to_bits

PIECES = {FLOAT32: 8, FLOAT64: 16}


class Piece(NamedTuple):
    """The function at `offset` from the piece's anchor is `horner(offset, coefficients)`."""

    offset: Node
    coefficients: list[Node]


def pieces_per_unit(limit: float, count: int, lead: float = 0) -> float:
    """Piece `i` is centred on `lead + i / pieces_per_unit`. The first starts at 0, and the last ends at `limit`."""
    return (count - 0.51) / (limit - lead)


def find_piece(size: Node, table: Sequence[Sequence[float]], lead: float = 0) -> Piece:
    """The piece for a `size >= 0`. Each row of the table is an anchor, then coefficients in the offset from it.

    The last anchor is the limit, past which the function keeps its value. NaN gives a NaN offset. A `lead` of less
    than half a piece widens the first.
    """
    limit = table[-1][0]
    size, density = ir.minimum(size, limit), pieces_per_unit(limit, len(table), lead)
    index = to_bits(ir.fma(size - lead if lead else size, density, 1.5 * 2.0 ** fraction_bits(size)))
    anchor, *coefficients = (ir.lookup(column, index, size.dtype) for column in zip(*table, strict=True))
    return Piece(size - anchor, coefficients)
