"""Joins a tile's short rows into one long row, which has one tail and keeps a pipelined loop full.

This serves `f(x * scale + shift)` with channels last. The operands that repeat in every row are copied to the stack,
with a vector's worth of their start after their end, and are read there at the position modulo the row's length.
Whether the rows are short and lie end to end is found out at run time, so one kernel serves all shapes.
"""

from lanewise.ir import Node
from lanewise.ir.kernel import Nest, Stream
from lanewise.ir.stage import ADDRESSED, jumps_of
from lanewise.targets.cpu.loops import ZERO, Loops
from lanewise.targets.cpu.memory import Memory, Span
from lanewise.targets.cpu.scope import Scope
from lanewise.targets.cpu.stores import write_stores
from lanewise.targets.llvm import Value, integer

LONGEST_ROW = 320
MOST_ROWS = 1 << 14
"""A position times a row's length then fits in `_SHIFT` bits, so a product with a reciprocal divides exactly."""
MOST_REPEATED = 8
"""Operands on the stack."""
_SHIFT = 32


def can_join(nest: Nest) -> bool:
    """Whether nothing tells one row from the next but the addresses of plain loads and stores."""

    def is_plain(node: Node) -> bool:
        *_, row_step, step = node.attr.stream.steps
        if node.op == "index" or step is None:
            return row_step is None and step is None
        is_known = node.attr.stream.lane_step == node.dtype.itemsize
        return (
            is_known and not jumps_of(node) and node.attr.fold is None and (node.op == "load" or row_step is not None)
        )

    accesses = [node for node in nest.nodes if node.op in ADDRESSED]
    return len(nest.loops) > 1 and all(map(is_plain, accesses)) and 0 < len(_repeated(nest)) <= MOST_REPEATED


def write_joined_rows(loops: Loops, scope: Scope) -> None:
    """The two innermost loops of an element-wise nest for which `can_join` holds."""
    builder, (*_, rows, length) = loops.builder, loops.extents
    is_joined = _are_joined(loops, scope)
    copies = {stream: _copied(loops, scope, load, is_joined) for stream, load in _repeated(loops.nest).items()}
    divisor = builder.overloaded("smax", length, integer(1))
    reciprocal = builder.select(
        is_joined, builder.advance(builder.binary("udiv", integer(1 << _SHIFT), divisor), 1), ZERO
    )

    def wrapped(position: Value) -> Value:
        row = builder.binary("lshr", builder.binary("mul", position, reciprocal), _SHIFT)
        return builder.binary("sub", position, builder.binary("mul", row, length))

    around, stop = (
        scope.repeating(copies, wrapped),
        builder.select(is_joined, builder.binary("mul", rows, length), length),
    )

    def write_row(row: Value) -> None:
        inner = around.inside(len(loops.extents) - 2, row)
        loops.vector(inner, lambda turn, _: write_stores(turn), bounds=(ZERO, stop))

    builder.repeat(ZERO, builder.select(is_joined, integer(1), rows), 1, write_row)


def _repeated(nest: Nest) -> dict[Stream, Node]:
    """The streams that are the same in every row, each with one of its loads."""
    loads = {node.attr.stream: node for node in nest.nodes if node.op == "load"}
    return {stream: load for stream, load in loads.items() if stream.steps[-2] is None and stream.steps[-1] is not None}


def _are_joined(loops: Loops, scope: Scope) -> Value:
    builder, (*_, rows, length) = loops.builder, loops.extents
    is_joined = builder.binary("and", _is_within(loops, rows, 2, MOST_ROWS), _is_within(loops, length, 1, LONGEST_ROW))
    for stream in scope.addresses:
        if (slot := stream.steps[-2]) is not None:
            row_bytes = builder.binary("mul", length, scope.lane_step(stream))
            is_joined = builder.binary("and", is_joined, builder.binary("icmp eq", scope.frame.number(slot), row_bytes))
    return is_joined


def _is_within(loops: Loops, count: Value, least: int, most: int) -> Value:
    return loops.builder.binary("icmp ule", loops.builder.binary("sub", count, least), most - least)


def _copied(loops: Loops, scope: Scope, load: Node, is_joined: Value) -> Value:
    """Where to read a repeated operand: on the stack if the rows are joined, and otherwise where it is."""
    builder, length, lanes = loops.builder, loops.extents[-1], loops.widths.tail
    main = max(loops.widths)
    source, size = scope.addresses[load.attr.stream], load.dtype.itemsize
    copy = builder.stack((LONGEST_ROW + main + lanes) * size)

    def copy_row(start: Value) -> None:
        def copy_part(column: Value) -> None:
            """A whole vector is stored. The next copy of the row overwrites its spare lanes."""
            count = builder.overloaded("smin", builder.binary("sub", length, column), integer(lanes))
            memory = Memory(builder, scope.frame.machine, load.dtype, Span(lanes, count))
            (part,) = memory.load(builder.advance(source, builder.binary("mul", column, size)), size)
            place = builder.advance(copy, builder.binary("mul", builder.binary("add", start, column), size))
            builder.store(memory.to_memory(part), place)

        builder.repeat(ZERO, builder.overloaded("smin", length, builder.binary("sub", stop, start)), lanes, copy_part)

    stop = builder.select(is_joined, builder.advance(length, main), ZERO)
    builder.repeat(ZERO, stop, length, copy_row)
    return builder.select(is_joined, copy, source)
