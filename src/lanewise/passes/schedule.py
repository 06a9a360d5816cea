"""Writes tiled groups down as a plan: kernels that are free of sizes, and the numbers that fill them in."""

from collections import Counter
from collections.abc import Container, Mapping
from typing import TypeAlias

from lanewise.ir import Node, Precision, Program, Size, dtypes, sizes
from lanewise.ir.kernel import SUM_DEPTH, GridAxis, Kernel, Loop, Nest, Site, Slot, Stream
from lanewise.ir.plan import ALIGNMENT, HostCall, Launch, Plan, Window
from lanewise.ir.rewrite import rewrite
from lanewise.ir.stage import WRITES, Buffer, HostStage, Stage
from lanewise.passes import estimates
from lanewise.passes.allocate import allocate
from lanewise.passes.tile import Tiled
from lanewise.passes.vectorise import Run, lane_step, order_loops

Homes: TypeAlias = Mapping[Buffer | None, tuple[int, Size]]
"""A position in the table and an offset, for each buffer that is not scratch."""

STREAMED_ROWS = 8
"""A fold across the vector loop reads this many rows side by side; more would leave the prefetcher behind."""
BYPASS_BYTES = 24 << 20
"""A launch that moves this much would push its own results out of the cache, so it writes them round it."""


def schedule(program: Program, steps: list[Tiled | HostStage], precision: Precision) -> Plan:
    offsets, size = allocate([_shared_temporaries(step) for step in steps])
    workspace = len(program.inputs) + len(program.outputs) + 1

    def locate(buffer: Buffer) -> tuple[int, Size]:
        return (workspace, offsets[buffer]) if buffer.position is None else (buffer.position, 0)

    planned: list[Launch | HostCall] = []
    for step in steps:
        buffers = (footprint.access.buffer for footprint in step.footprints)
        homes: Homes = {b: locate(b) for b in buffers if b is not None and (b.position is not None or b in offsets)}
        planned.append(_LaunchWriter(step, homes).launch(precision) if isinstance(step, Tiled) else _call(step, homes))
    return Plan(len(program.inputs), tuple((node.dtype, node.shape) for node in program.outputs), size, tuple(planned))


def _shared_temporaries(step: Tiled | HostStage) -> list[Buffer]:
    scratch = step.scratch if isinstance(step, Tiled) else ()
    return [b for f in step.footprints if (b := f.access.buffer) and b.position is None and b not in scratch]


def _call(step: HostStage, homes: Homes) -> HostCall:
    *operands, result = (
        Window(homes[buffer][0], homes[buffer][1] + address.offset, dtype, shape, address.steps)
        for (buffer, address, dtype, *_), shape, _ in step.footprints
    )
    return HostCall(step.function, tuple(operands), result, *_buffer_names(step, homes))


def _buffer_names(step: Tiled | HostStage, shared: Container[Buffer | None]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Of the arrays that are read, and of those that are written."""
    names: tuple[dict[str, None], dict[str, None]] = {}, {}
    for access, _, writes in step.footprints:
        if access.buffer and access.buffer in shared and not access.buffer.holds_parameters:
            names[writes][access.buffer.name] = None
    return tuple(name for name in names[False] if name not in names[True] or name.startswith("input")), (*names[True],)


class _LaunchWriter:
    def __init__(self, group: Tiled, homes: Homes) -> None:
        self.group, self.homes = group, homes
        self.numbers: list[Size] = []
        self.bases: dict[Buffer | None, Slot] = {}
        self.traffic = estimates.traffic(group)
        self.touches = Counter(
            buffer for stage in group.stages for buffer in {(f.access.buffer, f.writes) for f in stage.footprints}
        )
        self.scratch, self.scratch_size = allocate(
            [[b for f in stage.footprints if (b := f.access.buffer) in group.scratch and b] for stage in group.stages]
        )

    def slot(self, number: Size) -> Slot:
        self.numbers.append(number)
        return len(self.numbers) - 1

    def step_slot(self, step: Size) -> Slot | None:
        return None if step == 0 else self.slot(step)

    def launch(self, precision: Precision) -> Launch:
        group = self.group
        counts = [sizes.ceil_div(extent, tile) for extent, tile in zip(group.grid, group.tiles, strict=True)]
        if chunks := group.stages[0].chunks:  # a fold of nothing still has a result
            g = group.axes[0].index(chunks.axis)
            counts[g] = sizes.maximum(counts[g], 1)
        grid = tuple(GridAxis(*map(self.slot, axis)) for axis in zip(group.grid, group.tiles, counts, strict=True))
        nests = tuple(map(self.nest, group.stages, group.axes))
        return Launch(
            Kernel(grid, nests, precision),
            tuple(self.numbers),
            sizes.product(counts),
            self.scratch_size,
            estimates.work(group),
            self.traffic,
            estimates.operators(group),
            *_buffer_names(group, self.homes),
        )

    def nest(self, stage: Stage, axes: tuple[int, ...]) -> Nest:
        runs = order_loops(stage, axes)
        folds = [run for run in runs if run.axis in stage.folded]
        is_across = bool(folds) and runs[-1] != folds[-1]
        lengths = {run: run.length for run in runs}
        if is_across:  # results are written by the outer folded loops, so those run even when there is nothing to fold
            for run in folds[:-1]:
                lengths[folds[-1]] *= sizes.minimum(run.length, 1)
                lengths[run] = sizes.maximum(run.length, 1)
        loops = tuple(Loop(self.slot(lengths[run]), run.grid, run in folds) for run in runs)

        sites = self.sites(stage, axes, runs)
        block = None
        if is_across:
            both = (runs[-1].axis, folds[-1].axis)
            streams = any(all(f.access.address.steps[axis] != 0 for axis in both) for f in stage.footprints)
            block = self.slot(STREAMED_ROWS if streams else SUM_DEPTH)
            for store in stage.stores:
                if store.op == "scan" or (store.attr.fold == "add" and dtypes.is_float(store.dtype)):
                    sites[store] = sites[store]._replace(carry=self.carry(store, runs))
        by_access = {(node.op, node.attr): site for node, site in sites.items()}

        def sited(node: Node) -> Node:
            is_addressed = node.op in WRITES or node.op in ("load", "index")
            return Node(node.op, node.args, node.dtype, (), by_access[node.op, node.attr]) if is_addressed else node

        return Nest(loops, rewrite(stage.nodes, stage.stores, sited), block, stage.scatters)

    def sites(self, stage: Stage, axes: tuple[int, ...], runs: list[Run]) -> dict[Node, Site]:
        leaders = _interleave_leaders(stage, runs)
        streams = {leader: self.stream(leader, stage, axes, runs) for leader in dict.fromkeys(leaders.values())}
        sites = {}
        for node, leader in leaders.items():
            buffer = node.attr.buffer
            member = (node.attr.address.offset - leader.attr.address.offset) // node.dtype.itemsize
            is_final = node.op == "store" and buffer.position is not None and (buffer, False) not in self.touches
            may_bypass = (
                is_final and self.touches[buffer, True] == 1 and streams[leader].lane_step == node.dtype.itemsize
            )
            bypass = self.slot(self.traffic // BYPASS_BYTES) if may_bypass and not node.attr.reach else None
            sites[node] = Site(streams[leader], member, bool(buffer and buffer.holds_parameters), node.attr.fold, None, bypass)
            if node.op == "store" and node.attr.reach:
                sites[node] = sites[node]._replace(stream=streams[leader]._replace(lane_step=None))
        return sites

    def stream(self, node: Node, stage: Stage, axes: tuple[int, ...], runs: list[Run]) -> Stream:
        buffer, (offset, steps) = node.attr.buffer, node.attr.address
        tile_steps = [steps[axis] * tile for axis, tile in zip(axes, self.group.tiles, strict=True)]
        if stage.chunks and node.op == "reduce":
            tile_steps[axes.index(stage.chunks.axis)] = stage.chunks.pitch * node.dtype.itemsize
        loop_steps = tuple(self.step_slot(steps[run.axis]) for run in runs)
        lane = lane_step(node, runs[-1].axis) if runs else 0
        if buffer in self.scratch:
            return Stream("scratch", self.slot(self.scratch[buffer] + offset), (None,) * len(axes), loop_steps, lane)
        if buffer is not None:
            position, start = self.homes[buffer]
            offset += start
            if buffer not in self.bases:
                self.bases[buffer] = self.slot(position)
        return Stream(
            self.bases.get(buffer), self.slot(offset), tuple(map(self.step_slot, tile_steps)), loop_steps, lane
        )

    def carry(self, store: Node, runs: list[Run]) -> Stream:
        vector, itemsize = runs[-1], store.dtype.itemsize
        length = vector.length * (1 if vector.grid is None else self.group.tiles[vector.grid])
        offset = self.slot(self.scratch_size)
        self.scratch_size += sizes.ceil_div(length * itemsize, ALIGNMENT) * ALIGNMENT
        steps = (*[None] * (len(runs) - 1), self.slot(itemsize))
        return Stream("scratch", offset, (None,) * len(self.group.tiles), steps, itemsize)


def _interleave_leaders(stage: Stage, runs: list[Run]) -> dict[Node, Node]:
    """For each addressed node, the first of the neighbouring channels that it is read or written together with."""
    leaders = {node: node for node in stage.addressed}
    families: dict[object, list[Node]] = {}
    for node in stage.addressed:
        step = lane_step(node, runs[-1].axis) if runs and node.op in ("load", "store") and not node.attr.reach else None
        if step is not None and step > node.dtype.itemsize:
            access = node.attr
            families.setdefault((node.op, access.buffer, access.dtype, access.address.steps), []).append(node)
    for family in families.values():
        family.sort(key=lambda node: sizes.estimate(node.attr.address.offset))
        leader = family[0]
        for node in family[1:]:
            gap = node.attr.address.offset - leader.attr.address.offset
            is_near = isinstance(gap, int) and 0 < gap < node.attr.address.steps[runs[-1].axis]
            leader = leaders[node] = leader if is_near and gap % node.dtype.itemsize == 0 else node
    return leaders
