"""Stores in which two lanes may write one element. The lanes go one after another, in order."""

from collections.abc import Callable

from lanewise.targets.cpu.memory import Memory
from lanewise.targets.cpu.scalars import Address
from lanewise.targets.llvm import Value, integer

UNROLLING = 8


def scatter(
    memory: Memory, address: Value, step: int | Value, jumps: Value | None, values: Value, fold: str | None
) -> None:
    """Stores each lane at its address plus its jump, or folds it in there. One lane of `values` serves all."""
    builder, dtype = memory.builder, memory.dtype
    value_at = _by_lane(memory, memory.to_memory(values), memory.itemsize)
    jump_at = None if jumps is None else _by_lane(memory, jumps, 8)

    def store(first: Value, distance: int = 0) -> None:
        pointer, value = address, value_at(first, distance)
        if step != 0:
            pointer = builder.advance(pointer, builder.binary("mul", builder.advance(first, distance), step))
        place = Address(pointer if jump_at is None else builder.advance(pointer, jump_at(first, distance)))
        if fold is not None:
            value = builder.convert("trunc", value, values.element)
            value = memory.machine.primitive(builder, fold, dtype, place.load(builder, dtype), value)
        place.store(builder, value)

    def store_several(first: Value) -> None:
        for distance in range(UNROLLING):
            store(first, distance)

    start, stop = integer(0), memory.active or integer(memory.lanes)
    if memory.is_main and memory.lanes >= UNROLLING:
        start = builder.binary("and", stop, -UNROLLING)
        builder.repeat(integer(0), start, UNROLLING, store_several)
    builder.repeat(start, stop, 1, store)


def _by_lane(memory: Memory, vector: Value, itemsize: int) -> Callable[[Value, int], Value]:
    """A function that reads the lane `distance` after the lane `first`, which is known only at run time."""
    builder = memory.builder
    if vector.lanes == 1:
        only = builder.lane(vector, 0)
        return lambda first, distance: only
    saved = memory.spilled(vector, itemsize)

    def lane(first: Value, distance: int) -> Value:
        place = builder.advance(saved, builder.binary("mul", first, itemsize))
        return builder.load(builder.advance(place, distance * itemsize), vector.element)

    return lane
