"""Stores of the lanes that a mask selects. The other lanes' memory is not written, not even with what it held."""

import functools
from collections.abc import Callable, Mapping

from lanewise.targets.cpu.memory import Memory, first_lanes, interleaved
from lanewise.targets.llvm import Value, integer

WORD_BITS = 64


def store_masked(
    memory: Memory,
    address: Value,
    step: int | Value,
    masks: Mapping[int, Value],
    values: Callable[[], Mapping[int, Value]],
) -> None:
    """As `Memory.store`, with a mask for each member. `values` computes the members, once some lane is selected."""
    builder = memory.builder
    if memory.active is not None:
        inside = first_lanes(builder, memory.machine, memory.active, memory.lanes)
        masks = {member: builder.binary("and", mask, inside) for member, mask in masks.items()}

    def by_lanes(members: Mapping[int, Value]) -> None:
        for member, vector in members.items():
            store_lanes(memory, builder.advance(address, member * memory.itemsize), step, vector, masks[member])

    def store() -> None:
        members = values()
        if isinstance(step, int) and step and memory.machine.can_mask(memory.itemsize):
            _store_natively(memory, address, step, members, masks)
        elif memory.active is not None:
            by_lanes(members)
        else:
            in_all = functools.reduce(functools.partial(builder.binary, "and"), masks.values())
            has_gaps = builder.any(builder.binary("xor", in_all, -1))
            builder.branch(has_gaps, lambda: by_lanes(members), lambda: memory.store(address, step, members))

    # Also where the CPU has masks: an empty store to a page that is not yet writable takes it hundreds of cycles.
    builder.branch(builder.any(functools.reduce(functools.partial(builder.binary, "or"), masks.values())), store)


def _store_natively(
    memory: Memory, address: Value, step: int, members: Mapping[int, Value], masks: Mapping[int, Value]
) -> None:
    builder, lanes = memory.builder, memory.lanes
    order = range(lanes) if step > 0 else range(lanes - 1, -1, -1)

    def in_memory_order(vectors: Mapping[int, Value]) -> Value:
        gap = next(iter(vectors.values()))._replace(name="zeroinitializer")
        channels = range(abs(step) // memory.itemsize)
        return interleaved(builder, [builder.shuffle(vectors.get(member, gap), order) for member in channels])

    wide = in_memory_order({member: memory.to_memory(vector) for member, vector in members.items()})
    lowest = builder.advance(address, step * order[0])
    builder.effect(f"masked.store.{wide.suffix}.p0", [wide, lowest, in_memory_order(masks)])


def store_lanes(memory: Memory, address: Value, step: int | Value | None, vector: Value, mask: Value) -> None:
    """Stores the selected lanes one at a time, side by side if there is no step.

    The loop has a turn for each set bit of the mask, so that no branch depends on a single lane.
    """
    builder, width = memory.builder, min(memory.lanes, WORD_BITS)
    saved = memory.spilled(memory.to_memory(vector), memory.itemsize)

    def store_lowest(first: int, count: Value, carried: list[Value]) -> list[Value]:
        (bits,) = carried
        lane = builder.advance(builder.overloaded("cttz", bits, integer(1, "i1")), first)
        scalar = builder.load(builder.advance(saved, builder.binary("mul", lane, memory.itemsize)), memory.element)
        distance = builder.binary("mul", count, memory.itemsize) if step is None else builder.binary("mul", lane, step)
        builder.store(scalar, builder.advance(address, distance))
        return [builder.binary("and", bits, builder.binary("sub", bits, 1))]

    stop = integer(0)
    for number, piece in enumerate(builder.pieces(mask, width)):
        bits = builder.convert("zext", builder.convert("bitcast", piece, f"i{width}", 0), "i64")
        start, stop = stop, builder.binary("add", stop, builder.overloaded("ctpop", bits))
        builder.loop(start, stop, 1, functools.partial(store_lowest, number * width), [bits])
