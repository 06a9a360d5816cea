"""Stores the lanes that a mask selects side by side, after those of the turn before. Nothing past them is written."""

from collections.abc import Callable

from lanewise.targets.cpu.masked import store_lanes
from lanewise.targets.cpu.memory import Memory, Span, first_lanes
from lanewise.targets.llvm import Builder, Value, integer


def new_cursor(builder: Builder) -> Value:
    """A slot on the stack for the count of the elements stored so far."""
    cursor = builder.stack(8, 8)
    builder.store(integer(0), cursor)
    return cursor


def store_packed(memory: Memory, address: Value, cursor: Value, mask: Value, values: Callable[[], Value]) -> None:
    """Appends the selected lanes at the cursor. `values` computes the vector, once some lane is selected."""
    builder = memory.builder
    if memory.active is not None:
        mask = builder.binary("and", mask, first_lanes(builder, memory.machine, memory.active, memory.lanes))

    def store() -> None:
        vector, before = values(), builder.load(cursor, "i64")
        target = builder.advance(address, builder.binary("mul", before, memory.itemsize))
        if memory.machine.can_mask(memory.itemsize):
            _by_registers(memory, target, memory.to_memory(vector), mask)
        else:
            builder.branch(
                builder.any(builder.binary("xor", mask, -1)),
                lambda: store_lanes(memory, target, None, vector, mask),
                lambda: builder.store(memory.to_memory(vector), target),
            )
        builder.store(builder.binary("add", before, _count(builder, mask)), cursor)

    builder.branch(builder.any(mask), store)


def _by_registers(memory: Memory, target: Value, vector: Value, mask: Value) -> None:
    builder, machine, size = memory.builder, memory.machine, max(memory.itemsize, 4)
    lanes, bits = machine.register_bytes // size, f"i{8 * memory.itemsize}"
    if mask.lanes < lanes:
        mask = builder.shuffle(mask, (min(k, mask.lanes) for k in range(lanes)), mask._replace(name="zeroinitializer"))
    wide = builder.convert("zext", builder.convert("bitcast", vector, bits), f"i{8 * size}")
    for piece, selected in zip(builder.pieces(wide, lanes), builder.pieces(mask, lanes), strict=True):
        packed, count = (
            builder.convert("trunc", machine.compress(builder, piece, selected), bits),
            _count(builder, selected),
        )
        part = Memory(builder, machine, memory.dtype, Span(lanes, count))
        part.store(target, memory.itemsize, {0: builder.convert("bitcast", packed, memory.element)})
        target = builder.advance(target, builder.binary("mul", count, memory.itemsize))


def _count(builder: Builder, mask: Value) -> Value:
    ones = builder.overloaded("ctpop", builder.convert("bitcast", mask, f"i{mask.lanes}", 0))
    return builder.convert("zext" if mask.lanes < 64 else "trunc", ones, "i64")
