"""Takes the sizes out of a tiled group. What is left is its kernel; what was taken out are its launch's numbers."""

import operator
from collections import Counter
from collections.abc import Mapping
from typing import TypeAlias

from lanewise.ir import Node, Precision, Size, dtypes, sizes
from lanewise.ir.kernel import SUM_DEPTH, GridAxis, Kernel, Loop, Nest, Site, Slot, Stream
from lanewise.ir.plan import ALIGNMENT
from lanewise.ir.rewrite import rewrite
from lanewise.ir.stage import ADDRESSED, Buffer, Stage, mask_of
from lanewise.passes.allocate import allocate
from lanewise.passes.tile import Tiled
from lanewise.passes.vectorise import Order, family, order_loops
from lanewise.targets import Grain

Homes: TypeAlias = Mapping[Buffer | None, tuple[int, Size]]
"""A position in the table and an offset, for each buffer that is not scratch."""

STREAMED_ROWS = 8
"""A fold across the vector loop reads this many rows side by side; more would leave the prefetcher behind."""
BYPASS_BYTES = 32 << 20
"""A launch that moves this much would push its own results out of a typical last cache, so it bypasses it."""


class KernelWriter:
    """Makes a group's kernel, and gathers the launch's `numbers` and `scratch_size` as it does so."""

    def __init__(self, group: Tiled, homes: Homes, grain: Grain, traffic: Size) -> None:
        self._group, self._homes, self._grain, self._traffic = group, homes, grain, traffic
        self._bases: dict[Buffer | None, Slot] = {}
        self._stages_touching = Counter(
            touch for stage in group.stages for touch in {(f.access.buffer, f.writes) for f in stage.footprints}
        )
        self._scratch, self.scratch_size = allocate(
            [[b for f in stage.footprints if (b := f.access.buffer) and b in group.scratch] for stage in group.stages]
        )
        self.numbers: list[Size] = []
        self._counts = [sizes.ceil_div(extent, tile) for extent, tile in zip(group.grid, group.tiles, strict=True)]
        if chunks := group.stages[group.largest].chunks:  # a fold of nothing still has a result
            g = group.axes[group.largest].index(chunks.axis)
            self._counts[g] = sizes.maximum(self._counts[g], 1)
        self.tasks = sizes.product(self._counts)

    def kernel(self, precision: Precision) -> Kernel:
        group = self._group
        axes = zip(group.grid, group.tiles, self._counts, strict=True)
        grid = tuple(GridAxis(*map(self._slot, axis)) for axis in axes)
        return Kernel(grid, tuple(map(self._nest, group.stages, group.axes)), precision)

    def _slot(self, number: Size) -> Slot:
        self.numbers.append(number)
        return len(self.numbers) - 1

    def _step_slot(self, step: Size) -> Slot | None:
        return None if step == 0 else self._slot(step)

    def _nest(self, stage: Stage, axes: tuple[int, ...]) -> Nest:
        order = order_loops(stage, axes, self._grain)
        runs = order.runs
        folds = [run for run in runs if run.axis in stage.folded]
        is_across = bool(folds) and runs[-1] != folds[-1]
        lengths = {run: run.length for run in runs}
        # Across the vector, results are written by the outer folded loops, so those run even with nothing to fold.
        for run in folds[:-1] if is_across else ():
            lengths[folds[-1]] *= sizes.minimum(run.length, 1)
            lengths[run] = sizes.maximum(run.length, 1)
        loops = tuple(Loop(self._slot(lengths[run]), run.grid, run in folds) for run in runs)

        leaders = _leaders(stage, order)
        streams = {leader: self._stream(leader, stage, axes, order) for leader in dict.fromkeys(leaders.values())}
        sites = {}
        for node, leader in leaders.items():
            access, stream = node.attr, streams[leader]
            sites[node.op, access] = Site(
                stream,
                operator.index((access.address.offset - leader.attr.address.offset) // node.dtype.itemsize),
                bool(access.buffer and access.buffer.holds_parameters),
                access.fold,
                self._carry(node, order) if is_across and _needs_carry(node) else None,
                self._slot(self._traffic // BYPASS_BYTES) if self._may_bypass(node, stream) else None,
            )

        def sited(node: Node) -> Node:
            return Node(node.op, node.args, node.dtype, (), sites[node.op, node.attr]) if node.op in ADDRESSED else node

        block = self._slot(self._block_rows(stage, order)) if is_across or order.transposed else None
        is_short = len(runs) > 1 and runs[-1].is_short
        return Nest(loops, rewrite(stage.nodes, stage.stores, sited), block, is_short, stage.scatters)

    def _block_rows(self, stage: Stage, order: Order) -> int:
        """How many rows a nest takes at a time, when it folds across the vector loop or transposes."""
        if order.transposed:
            return self._grain.transposed_rows
        is_streamed = any(
            all(f.access.address.steps[run.axis] != 0 for run in order.runs[-2:]) for f in stage.footprints
        )
        return STREAMED_ROWS if is_streamed else SUM_DEPTH

    def _may_bypass(self, node: Node, stream: Stream) -> bool:
        """Whether a store may be non-temporal: it fills cache lines of a result that the kernel does not revisit."""
        if (
            node.op != "store"
            or node.attr.reach
            or mask_of(node) is not None
            or node.attr.buffer.position is None
            or stream.lane_step not in (node.dtype.itemsize, 2 * node.dtype.itemsize)
        ):
            return False
        return [self._stages_touching[node.attr.buffer, writes] for writes in (False, True)] == [0, 1]

    def _stream(self, node: Node, stage: Stage, axes: tuple[int, ...], order: Order) -> Stream:
        buffer, (offset, steps) = node.attr.buffer, node.attr.address
        loop_steps = tuple(self._step_slot(steps[run.axis]) for run in order.runs)
        lane_step = order.lane_steps[node]
        walk = loop_steps, None if lane_step is None else operator.index(lane_step), node in order.transposed
        if buffer in self._scratch:
            return Stream("scratch", self._slot(self._scratch[buffer] + offset), (None,) * len(axes), *walk)
        tile_steps = [steps[axis] * tile for axis, tile in zip(axes, self._group.tiles, strict=True)]
        if stage.chunks and buffer in stage.chunks.buffers:
            tile_steps[axes.index(stage.chunks.axis)] += stage.chunks.pitch * node.dtype.itemsize
        if buffer is not None:
            position, start = self._homes[buffer]
            offset += start
            if buffer not in self._bases:
                self._bases[buffer] = self._slot(position)
        return Stream(self._bases.get(buffer), self._slot(offset), tuple(map(self._step_slot, tile_steps)), *walk)

    def _carry(self, store: Node, order: Order) -> Stream:
        """A new row of scratch memory, for the state that a fold across the vector loop keeps between blocks."""
        *outer, vector = order.runs
        itemsize, tiles = store.dtype.itemsize, self._group.tiles
        length = vector.length * (1 if vector.grid is None else tiles[vector.grid])
        offset = self._slot(self.scratch_size)
        self.scratch_size += sizes.ceil_div(length * itemsize, ALIGNMENT) * ALIGNMENT
        return Stream("scratch", offset, (None,) * len(tiles), (*[None] * len(outer), self._slot(itemsize)), itemsize)


def _needs_carry(node: Node) -> bool:
    return node.op == "scan" or (node.op == "reduce" and node.attr.fold == "add" and dtypes.is_float(node.dtype))


def _leaders(stage: Stage, order: Order) -> dict[Node, Node]:
    """For each addressed node, the first of the neighbouring channels that it is read or written together with."""
    leaders = {node: node for node in stage.addressed}
    families: dict[object, list[Node]] = {}
    for node, step in order.lane_steps.items():
        if node.op in ("load", "store") and not node.attr.reach and abs(step or 0) > node.dtype.itemsize:
            families.setdefault(family(node), []).append(node)
    for members in families.values():
        members.sort(key=lambda node: sizes.estimate(node.attr.address.offset))
        leader = members[0]
        for node in members[1:]:
            gap = node.attr.address.offset - leader.attr.address.offset
            is_near = isinstance(gap, int) and 0 < gap < abs(order.lane_steps[node] or 0)
            leader = leaders[node] = leader if is_near and gap % node.dtype.itemsize == 0 else node
    return leaders
