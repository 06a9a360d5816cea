"""Takes a block of rows for each vector of columns: to fold them in registers, or because an operand is transposed."""

from lanewise.ir import Node
from lanewise.ir.kernel import Stream
from lanewise.ir.stage import ADDRESSED
from lanewise.targets.cpu.folds import Fold
from lanewise.targets.cpu.loops import ZERO, Loops
from lanewise.targets.cpu.scope import Block, Scope
from lanewise.targets.cpu.stores import write_stores
from lanewise.targets.cpu.transpose import transpose
from lanewise.targets.llvm import Value, integer


def write_across(loops: Loops, scope: Scope) -> None:
    nest, builder = loops.nest, loops.builder
    assert nest.block is not None
    length, rows = scope.frame.number(nest.block), len(nest.loops) - 2
    outer = [k for k in range(rows) if nest.loops[k].folded]

    def block(around: Scope, start: Value) -> None:
        stop, position = loops.block_end(rows, start, length), start
        for loop in outer:
            position = builder.binary("or", position, loops.indices[loop])
        is_first = builder.binary("icmp eq", position, 0)
        loops.vector(around, lambda inner, _: _columns(loops, inner, start, stop, is_first))

    def blocks(around: Scope, _: list[Value]) -> None:
        at_least_one = builder.overloaded("smax", loops.extents[rows], integer(1))
        builder.repeat(ZERO, at_least_one, length, lambda start: block(around, start))

    loops.scalar(scope, outer, blocks)


def _columns(loops: Loops, scope: Scope, start: Value, stop: Value, is_first: Value) -> None:
    builder, folds, lanes = loops.builder, loops.folds, scope.span.lanes
    staged = [
        _Staged(scope, node, start, stop)
        for node in loops.nest.nodes
        if node.op in ADDRESSED and node.attr.stream.is_transposed
    ]
    for each in staged:
        each.move(to_stack=True)
    in_blocks = scope.in_blocks({each.stream: each.block for each in staged})

    def total(fold: Fold) -> list[Value]:
        return [builder.select(is_first, fold.identity(lanes), scope.read(home, fold.store)) for home in _homes(fold)]

    def row(index: Value, accumulators: list[Value]) -> list[Value]:
        inner = in_blocks.inside(len(loops.extents) - 2, index)
        write_stores(inner)
        results = list(map(Fold.combine, folds, accumulators, (inner.vector(fold.store.args[0]) for fold in folds)))
        for fold, result in zip(folds, results, strict=True):
            if fold.is_scan:
                inner.write(fold.store.attr.stream, fold.store, result)
        return results

    initial = [fold.identity(lanes) if fold.is_compensated else total(fold)[0] for fold in folds]
    for fold, result in zip(folds, builder.loop(start, stop, 1, row, initial), strict=True):
        parts = fold.add_block(total(fold), result) if fold.is_compensated else [result]
        for home, part in zip(_homes(fold), parts, strict=True):
            scope.write(home, fold.store, part)
    for each in staged:
        each.move(to_stack=False)


def _homes(fold: Fold) -> list[Stream]:
    """Where the parts of a fold's total lie between blocks."""
    site = fold.store.attr
    return [site.stream] * (not fold.is_scan) + [site.carry] * (site.carry is not None)


class _Staged:
    """A transposed stream's rows from `start` to `stop`, on the stack."""

    def __init__(self, scope: Scope, node: Node, start: Value, stop: Value) -> None:
        builder, itemsize = scope.builder, node.dtype.itemsize
        self.frame, self.node, self.stream = scope.frame, node, node.attr.stream
        pitch, step = scope.span.lanes * itemsize, scope.lane_step(self.stream)
        assert isinstance(step, Value)
        stack = builder.stack(pitch * scope.frame.machine.grain.transposed_rows)
        self.block = Block(builder.advance(stack, builder.binary("mul", start, -pitch)), integer(pitch), itemsize)
        memory = builder.advance(scope.addresses[self.stream], builder.binary("mul", start, itemsize))
        lanes = scope.span.active or integer(scope.span.lanes)
        self._pitch, self._arguments = pitch, (memory, step, stack, lanes, builder.binary("sub", stop, start))

    def move(self, to_stack: bool) -> None:
        """What is loaded goes to the stack, and what is stored comes from it."""
        if to_stack == (self.node.op == "load"):
            transpose(self.frame, self.node.dtype, self._pitch, to_stack, *self._arguments)
