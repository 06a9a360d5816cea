"""A kernel's arguments, and what they say about the tile in hand."""

from collections.abc import Sequence

from lanewise.ir.kernel import GridAxis, Loop, Slot, Stream
from lanewise.targets.cpu.machine import Machine
from lanewise.targets.llvm import Builder, Value


class Frame:
    def __init__(self, builder: Builder, machine: Machine) -> None:
        self.builder, self.machine = builder, machine
        self._coordinates: list[Value] = []
        self._counts: list[Value] = []

    def number(self, slot: Slot) -> Value:
        return self.builder.load(self.builder.advance(Value("%numbers", "ptr"), 8 * slot), "i64")

    def enter_tile(self, grid: Sequence[GridAxis], task: Value) -> None:
        builder = self.builder
        for position, axis in reversed(list(enumerate(grid))):
            coordinate = task
            if position:
                tiles = self.number(axis.tiles)
                coordinate, task = builder.binary("urem", task, tiles), builder.binary("udiv", task, tiles)
            tile = self.number(axis.tile)
            left = builder.binary("sub", self.number(axis.extent), builder.binary("mul", coordinate, tile))
            self._coordinates.insert(0, coordinate)
            self._counts.insert(0, builder.overloaded("smin", tile, left))

    def extent(self, loop: Loop) -> Value:
        extent = self.number(loop.extent)
        return extent if loop.grid is None else self.builder.binary("mul", extent, self._counts[loop.grid])

    def start(self, stream: Stream) -> Value:
        """The stream's address at the tile's first point."""
        builder, address = self.builder, self.number(stream.offset)
        for coordinate, slot in zip(self._coordinates, stream.tile_steps, strict=True):
            if slot is not None:
                address = builder.binary("add", address, builder.binary("mul", coordinate, self.number(slot)))
        if isinstance(stream.base, int):
            entry = builder.advance(Value("%table", "ptr"), builder.binary("shl", self.number(stream.base), 3))
            return builder.advance(builder.load(entry, "ptr"), address)
        return address if stream.base is None else builder.advance(Value("%scratch", "ptr"), address)
