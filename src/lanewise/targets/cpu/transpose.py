"""Transposes a block of an operand onto the stack, or back, a square of registers at a time.

In memory each lane of the vector loop has a line of contiguous rows. On the stack each row has a line of lanes.
"""

from lanewise.ir import DType, dtypes
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.cpu.machine import Machine
from lanewise.targets.cpu.memory import CACHE_LINE, Memory, Span
from lanewise.targets.llvm import Builder, Value, integer

_PARAMETERS = (
    Value("%memory", "ptr"),
    Value("%lane_step", "i64"),
    Value("%stack", "ptr"),
    Value("%lanes", "i64"),
    Value("%rows", "i64"),
)


def transpose(frame: Frame, dtype: DType, pitch: int, to_stack: bool, *args: Value) -> None:
    """Calls the routine with `_PARAMETERS`. `pitch` is the bytes between rows on the stack."""
    module, key = frame.builder.module, (dtype.itemsize, pitch, to_stack)
    if key not in module.routines:
        module.routines[key] = f"@{module.prefix}.transpose{len(module.routines)}"
        builder = Builder(module)
        _write(builder, frame.machine, dtypes.unsigned_like(dtype), pitch, to_stack)
        builder.do("ret void")
        builder.finish(f"internal void {module.routines[key]}({', '.join(map(str, _PARAMETERS))}) noinline #0")
    frame.builder.do(f"call void {module.routines[key]}({', '.join(map(str, args))})")


def _write(builder: Builder, machine: Machine, dtype: DType, pitch: int, to_stack: bool) -> None:
    memory, lane_step, stack, lanes, rows = _PARAMETERS
    size = dtype.itemsize
    side = min(machine.register_bytes // size, machine.grain.transposed_rows, pitch // size)
    whole = Memory(builder, machine, dtype, Span(side))

    def at(address: Value, index: Value, step: Value | int) -> Value:
        return builder.advance(address, builder.binary("mul", index, step))

    def square(lane: Value, row: Value) -> None:
        width, height = (
            builder.overloaded("smin", builder.binary("sub", end, start), integer(side))
            for start, end in ((lane, lanes), (row, rows))
        )
        in_memory, on_stack = at(at(memory, lane, lane_step), row, size), at(at(stack, row, pitch), lane, size)

        def in_registers() -> None:
            part = Memory(builder, machine, dtype, Span(side, height)) if machine.can_mask(size) else whole
            lines = [
                (part, whole.addresses(in_memory, lane_step, side)),
                (whole, whole.addresses(on_stack, pitch, side)),
            ]
            (reader, sources), (writer, targets) = lines if to_stack else lines[::-1]
            for line in lines[0][1]:  # no hardware prefetcher follows so many streams
                whole.prefetch_line(builder.advance(line, 2 * CACHE_LINE))
            vectors = _transposed(builder, [reader.load(line, size)[0] for line in sources])
            for line, vector in zip(targets, vectors, strict=True):
                writer.store(line, size, {0: vector})

        def by_element(k: Value) -> None:
            ends = [(at(in_memory, k, lane_step), size), (at(on_stack, k, size), pitch)]
            (source, source_step), (target, target_step) = ends if to_stack else ends[::-1]
            whole.copy(source, source_step, target, target_step, height)

        least = width if machine.can_mask(size) else builder.overloaded("smin", width, height)
        is_whole = builder.binary("icmp eq", least, side)
        builder.branch(is_whole, in_registers, lambda: builder.repeat(integer(0), width, 1, by_element))

    zero = integer(0)
    builder.repeat(zero, lanes, side, lambda lane: builder.repeat(zero, rows, side, lambda row: square(lane, row)))


def _transposed(builder: Builder, vectors: list[Value]) -> list[Value]:
    """Each round of the transpose swaps the off-diagonal quarters of every square of twice `distance`."""
    side, vectors = len(vectors), list(vectors)
    for distance in (1 << power for power in range(side.bit_length() - 1)):
        upper = [side + k - distance if k & distance else k for k in range(side)]
        lower = [side + k if k & distance else k + distance for k in range(side)]
        for row in (row for row in range(side) if not row & distance):
            first, second = vectors[row], vectors[row + distance]
            vectors[row], vectors[row + distance] = (builder.shuffle(first, order, second) for order in (upper, lower))
    return vectors
