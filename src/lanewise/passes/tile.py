"""Cuts a group's grid into tiles that fit the cache, and shrinks each temporary that stays in a tile to fit."""

from collections import Counter
from dataclasses import dataclass, replace

from lanewise.ir import Affine, Shape, Size, sizes
from lanewise.ir.stage import Access, Buffer, Footprint, Opaque, Stage
from lanewise.passes import overlap
from lanewise.passes.axes import can_coalesce, coalesced
from lanewise.passes.group import Group
from lanewise.passes.vectorise import NOMINAL_LANES, Order, Run, order_loops
from lanewise.targets import Grain

CACHE_LINE = 64


@dataclass(frozen=True, eq=False)
class Tiled(Group):
    """A group with the length of a tile along each axis of its grid."""

    tiles: Shape
    scratch: tuple[Buffer, ...]
    """The temporaries that each thread has a tile's worth of."""


def tile_groups(groups: list[Group | Opaque], grain: Grain) -> list[Tiled | Opaque]:
    users = Counter(buffer for group in groups for buffer in {f.access.buffer for f in group.footprints})
    private = {buffer for buffer, count in users.items() if buffer and buffer.position is None and count == 1}
    return [_tiled(_with_fewest_axes(each), private, grain) if isinstance(each, Group) else each for each in groups]


def _with_fewest_axes(group: Group) -> Group:
    """Puts the grid in the largest stage's order, and coalesces neighbouring axes wherever every stage allows it."""
    runs: list[list[int]] = []
    for g in sorted(range(len(group.grid)), key=group.axes[group.largest].__getitem__):
        members = zip(group.stages, group.axes, strict=True)
        if runs and all(can_coalesce(stage, axes[runs[-1][-1]], axes[g]) for stage, axes in members):
            runs[-1].append(g)
        else:
            runs.append([g])
    stages, all_axes = [], []
    for stage, axes in zip(group.stages, group.axes, strict=True):
        grid_runs = [[axes[g] for g in run] for run in runs]
        stage_runs = [*grid_runs, *([axis] for axis in range(len(stage.extents)) if axis not in axes)]
        stage_runs.sort(key=lambda run: run[-1])
        stages.append(stage if len(runs) == len(axes) else coalesced(stage, stage_runs))
        all_axes.append(tuple(map(stage_runs.index, grid_runs)))
    return Group(tuple(stages), tuple(all_axes))


def _tiled(group: Group, private: set[Buffer], grain: Grain) -> Tiled:
    tiles, stages, scratch = _tile_sizes(group, grain), group.stages, []
    for buffer in dict.fromkeys(f.access.buffer for f in group.footprints):
        if buffer in private and (shrunk := _shrunk(group, buffer, tiles)):
            small, addresses = shrunk
            scratch.append(small)
            stages = tuple(_moved(stage, buffer, small, new) for stage, new in zip(stages, addresses, strict=True))
    return Tiled(stages, group.axes, tiles, tuple(scratch))


def _moved(stage: Stage, old: Buffer, new: Buffer, addresses: dict[Affine, Affine]) -> Stage:
    def move(access: Access) -> Access:
        return access._replace(buffer=new, address=addresses[access.address]) if access.buffer is old else access

    return stage.with_accesses(move) if addresses else stage


def _tile_sizes(group: Group, grain: Grain) -> Shape:
    """The tile's shape. Each axis starts at the least that is efficient, and grows into the budget, innermost first."""
    stage, axes = group.stages[group.largest], group.axes[group.largest]
    order, point_bytes = order_loops(stage, axes, grain), sizes.maximum(_bytes_per_point(group), 1)
    least: list[Size] = [1] * len(axes)
    for run in order.runs:
        if run.grid is not None and run.length == 1:
            least[run.grid] = _least_tile(stage, order, run, grain)
    for other, its_axes in zip(group.stages, group.axes, strict=True):
        # A lesser stage that transposes needs whole blocks too.
        if other is not stage and (own := order_loops(other, its_axes, grain)).transposed:
            for g in (run.grid for run in own.runs[-2:] if run.grid is not None and run.length == 1):
                least[g] = sizes.maximum(least[g], grain.transposed_rows)
    if axes and any(len(other.extents) == len(axes) for other in group.stages):
        # Work that is done once for each row wants a vector's worth of rows, if the next cache holds them.
        least[-1] = sizes.maximum(least[-1], sizes.minimum(NOMINAL_LANES, 8 * grain.reused_bytes // point_bytes))

    tiles = [sizes.maximum(sizes.minimum(size, extent), 1) for size, extent in zip(least, group.grid, strict=True)]
    points = (grain.reused_bytes if len(group.stages) > 1 else grain.streamed_bytes) // point_bytes
    free = [g for g, axis in enumerate(axes) if not stage.chunks or axis != stage.chunks.axis]
    if stage.chunks:
        tiles[axes.index(stage.chunks.axis)] = stage.chunks.length

    def room(g: int) -> Size:
        return points // sizes.product(tiles[:g] + tiles[g + 1 :])

    for g in reversed(free):
        whole_vectors = sizes.maximum(room(g) // 64 * 64, sizes.minimum(room(g), 64))
        tiles[g] = sizes.maximum(sizes.minimum(whole_vectors, group.grid[g]), tiles[g])
    for g in free if grain.has_firm_budget else ():
        unit = grain.strip if order.runs[-1].grid == g and order.runs[-1].length == 1 else 1
        tiles[g] = sizes.minimum(tiles[g], sizes.maximum(room(g) // unit, 1) * unit)
    return tuple(tiles)


def _least_tile(stage: Stage, order: Order, run: Run, grain: Grain) -> int:
    """The shortest tile along a loop that uses vectors and cache lines well."""
    vector = order.runs[-1]
    if run == vector and stage.folded and not stage.chunks and len(stage.extents) == len(stage.folded) + 1:
        return grain.strip // 4  # the only axis that threads can share
    if run == vector:
        return grain.strip // 2 if order.transposed else grain.strip
    # An operand that is dense along this axis, and not along the vector, must use up the cache lines that it fetches.
    steps = (steps[run.axis] for (_, (_, steps), *_), _, _ in stage.footprints if steps[vector.axis] != 0)
    densest = min((abs(step) for step in steps if isinstance(step, int) and step), default=CACHE_LINE)
    return 1 if densest >= CACHE_LINE else max(8 * CACHE_LINE // densest // 16 * 16, 16)


def _bytes_per_point(group: Group) -> Size:
    """The bytes that the stages touch at one point of the grid, and one for each element, so that work counts too."""
    touched: dict[Buffer | None, Size] = {}
    for stage, axes in zip(group.stages, group.axes, strict=True):
        inner = [axis for axis in range(len(stage.extents)) if axis not in axes]
        counts = [(None, sizes.product(stage.extents[axis] for axis in inner))]
        per_stage: dict[Buffer | None, Size] = {}
        for access, extents, _ in stage.footprints:
            steps = access.address.steps
            if any(steps[axis] != 0 for axis in axes):
                elements = sizes.product(extents[axis] for axis in inner if steps[axis] != 0)
                per_stage[access.buffer] = per_stage.get(access.buffer, 0) + elements * access.dtype.itemsize
        for buffer, count in (*counts, *per_stage.items()):
            touched[buffer] = max(touched.get(buffer, 0), count, key=sizes.hint)
    return sum(touched.values())


def _shrunk(group: Group, buffer: Buffer, tiles: Shape) -> tuple[Buffer, list[dict[Affine, Affine]]] | None:
    """The buffer with each grid axis cut to a tile, and each stage's new addresses. None unless all stages agree."""
    users = [
        (position, footprint, axes)
        for position, (stage, axes) in enumerate(zip(group.stages, group.axes, strict=True))
        for footprint in stage.footprints
        if footprint.access.buffer is buffer
    ]
    strides = {tuple(footprint.access.address.steps[axis] for axis in axes) for _, footprint, axes in users}
    if len(strides) > 1:
        return None
    cuts = sorted(zip(*strides, group.grid, tiles, range(len(tiles)), strict=True), key=lambda c: -sizes.estimate(c[0]))
    size, current = buffer.size, [footprint for _, footprint, _ in users]
    for stride, extent, tile, g in cuts:
        periods = sizes.exact_div(size, stride * extent)
        current = [
            cut
            for footprint, (_, _, axes) in zip(current, users, strict=True)
            if (cut := _cut(footprint, axes[g], stride, extent, tile))
        ]
        if periods is None or len(current) < len(users):
            return None
        size = periods * stride * tile
    addresses: list[dict[Affine, Affine]] = [{} for _ in group.stages]
    for (position, old, _), new in zip(users, current, strict=True):
        addresses[position][old.access.address] = new.access.address
    return replace(buffer, size=size), addresses


def _cut(footprint: Footprint, axis: int, stride: Size, extent: Size, tile: Size) -> Footprint | None:
    """The footprint in a buffer of `tile` rows of `stride` bytes, not `extent`. None unless it keeps to its own row."""
    period, (offset, steps) = stride * extent, footprint.access.address
    whole = offset // period if isinstance(offset, int) and isinstance(period, int) and period else 0
    bounds = overlap.window(footprint, period, axis)
    if bounds is None or overlap.magnitude(stride, footprint) != stride:
        return None
    if not (sizes.provably_le(whole * period, bounds[0]) and sizes.provably_le(bounds[1], whole * period + stride)):
        return None
    counts = [None if k == axis else sizes.exact_div(step, period) for k, step in enumerate(steps)]
    steps = tuple(step if count is None else count * stride * tile for step, count in zip(steps, counts, strict=True))
    address = Affine(offset - whole * stride * (extent - tile), steps)
    return footprint._replace(access=footprint.access._replace(address=address))
