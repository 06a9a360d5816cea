"""A kernel's arguments, and what they say about the tile in hand.

The arguments are the launch's count of tasks, the address of its scratch memory (0 to use shared memory), the size of
one block's scratch, and then its numbers. Two kinds of number are replaced, so that no table has to be copied to the
GPU: a position in the table by the pointer there, and the offset of a parameter by its eight bytes, rotated to begin at
that offset.
"""

from collections.abc import Sequence

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.kernel import GridAxis, Loop, Site, Slot
from lanewise.targets.cuda.simt import BLOCK, SHARED, THREADS, VECTOR_BYTES, Writer, integer

LEADING_ARGUMENTS = 3
EXCHANGE_BYTES = THREADS * VECTOR_BYTES
"""Shared memory begins with room for warps to exchange their results. Scratch follows."""


class Frame:
    def __init__(self, writer: Writer, grid: Sequence[GridAxis]) -> None:
        self.writer, self.grid = writer, grid
        self.tasks, spill, size = map(writer.argument, range(LEADING_ARGUMENTS))
        self._scratch = ir.where(ir.equal(spill, 0), SHARED + EXCHANGE_BYTES, spill + BLOCK * size)
        self._coordinates: Sequence[Node] = ()

    def number(self, slot: Slot) -> Node:
        return self.writer.argument(LEADING_ARGUMENTS + slot)

    def enter_tile(self, task: Node) -> None:
        self._coordinates = unravel(task, [self.number(axis.tiles) for axis in self.grid])
        self.writer.compute(self._coordinates)

    def extent(self, loop: Loop) -> Node:
        if loop.grid is None:
            return self.number(loop.extent)
        extent, tile, _ = map(self.number, self.grid[loop.grid])
        return self.number(loop.extent) * ir.minimum(tile, extent - self._coordinates[loop.grid] * tile)

    def full_extent(self, loop: Loop) -> Node:
        """The loop's extent in a whole tile. The last tile of an axis may be shorter."""
        extent = self.number(loop.extent)
        return extent if loop.grid is None else extent * self.number(self.grid[loop.grid].tile)

    def start(self, site: Site) -> Node:
        """The address of a site's stream at the tile's first point. That of a parameter counts from its offset."""
        stream = site.stream
        address = integer(0) if site.is_parameter else self.number(stream.offset)
        if stream.base is not None and not site.is_parameter:
            address += self._scratch if stream.base == "scratch" else self.number(stream.base)
        for coordinate, slot in zip(self._coordinates, stream.tile_steps, strict=True):
            if slot is not None:
                address += coordinate * self.number(slot)
        return address


def unravel(position: Node, extents: Sequence[Node]) -> list[Node]:
    """The index of the element at this position of an array with these extents, in C order."""
    index = []
    for extent in reversed(extents[1:]):
        outer = ir.primitive("quotient", position, extent)
        index.append(position - outer * extent)
        position = outer
    return [position, *reversed(index)] if extents else []
