"""Gathers stages into kernels. A kernel's stages take turns on one tile of their common axes, which stays in cache.

That is all it takes to make one kernel of a softmax or a layer norm: each row's reduction needs only that row.
"""

from __future__ import annotations

from dataclasses import dataclass

from lanewise.ir import Shape, sizes
from lanewise.ir.caching import cached_property
from lanewise.ir.stage import Buffer, Footprint, Opaque, Stage, Step
from lanewise.passes.cost import LARGEST_BODY, total_cost
from lanewise.passes.ordering import join_greedily
from lanewise.passes.overlap import are_separated, conflicts
from lanewise.passes.parallel import is_small, parallel_axes, shares_well
from lanewise.passes.pressure import phases
from lanewise.targets import Grain

MOST_STAGES = 12
MOST_WRITES = 24


@dataclass(frozen=True, eq=False)
class Group:
    """The stages of one kernel. Their common parallel axes are its grid."""

    stages: tuple[Stage, ...]
    axes: tuple[tuple[int, ...], ...]
    """For each stage, its axis for each axis of the grid."""

    @property
    def grid(self) -> Shape:
        return tuple(self.stages[0].extents[axis] for axis in self.axes[0])

    @cached_property
    def footprints(self) -> list[Footprint]:
        return [footprint for stage in self.stages for footprint in stage.footprints]

    @cached_property
    def largest(self) -> int:
        """The position of the stage that is cut into chunks, or else of the one with the most elements."""
        ranks = [(bool(stage.chunks), sizes.estimate_count(stage.extents)) for stage in self.stages]
        return ranks.index(max(ranks))

    @property
    def elements(self) -> int:
        return sizes.estimate_count(self.stages[self.largest].extents)


def group_stages(steps: list[Step], grain: Grain) -> list[Group | Opaque]:
    return [group for phase in phases(steps) for group in _grouped(phase, grain)]


def _grouped(steps: list[Step], grain: Grain) -> list[Group | Opaque]:
    alone = (Group((step,), (parallel_axes(step),)) if isinstance(step, Stage) else step for step in steps)
    return join_greedily(alone, lambda first, second: _joined(first, second, grain))


def _joined(first: Group | Opaque, second: Group | Opaque, grain: Grain) -> Group | None:
    """One group for both, or None if that would be wrong or slower."""
    if not isinstance(first, Group) or not isinstance(second, Group):
        return None
    stages = first.stages + second.stages
    if len(stages) > MOST_STAGES:
        return None
    if sum(len(stage.stores) for stage in stages) > MOST_WRITES:
        return None
    all_small = all(is_small(stage, grain) for stage in stages)
    shared = _arrays(first) & _arrays(second)
    # A launch costs next to nothing, so small stages gain only where an array of ours passes between them.
    if not any(buffer.size != 0 or not all_small for buffer in shared):
        return None
    if sum(total_cost(stage.nodes) for stage in stages) > 2 * LARGEST_BODY:
        return None

    common = _common_axes(first, second)
    axes = (
        *(tuple(each[g] for g in common) for each in first.axes),
        *(tuple(each[h] for h in common.values()) for each in second.axes),
    )
    joined = Group(stages, axes)
    if any(stage.chunks for stage in stages):
        return joined if _shares_chunks(joined, grain) else None
    if all_small:
        return joined
    if _gathers_from(second, first) and joined.elements > grain.small * sizes.estimate_count(joined.grid):
        return None  # no cache holds such a tile, and the gather would give up the axes that its readers can share
    for part, other, kept in ((first, second, list(common)), (second, first, list(common.values()))):
        # A large stage does not give up its outer axes, and with them its order in memory, for a small one.
        if part.elements > 8 * other.elements and sorted(kept) != list(range(len(kept))):
            return None
    return joined if common and all(shares_well(*each, grain) for each in zip(stages, axes, strict=True)) else None


def _shares_chunks(group: Group, grain: Grain) -> bool:
    """Whether a group sums a matrix along its rows and down its columns, so that a chunk of rows is fetched once."""
    downs = [(stage, axes) for stage, axes in zip(group.stages, group.axes, strict=True) if stage.chunks]
    (down, _), lengths = downs[0], {stage.chunks.length for stage, _ in downs if stage.chunks}
    if grain.has_firm_budget or set(group.axes) != {(0,)} or len(lengths) > 1 or any(x.scatters for x in group.stages):
        return False
    is_crosswise = all(len(stage.extents) == 2 and stage.folded == {0} for stage, _ in downs)
    is_crosswise &= any(stage.extents == down.extents and stage.folded == {1} for stage in group.stages)
    return is_crosswise and sizes.estimate(down.extents[0]) >= 8 * sizes.estimate(lengths.pop())


def _gathers_from(reader: Group, writer: Group) -> bool:
    written = {each.access.buffer for each in writer.footprints if each.writes}
    return any(not writes and access.reach and access.buffer in written for access, _, writes in reader.footprints)


def _arrays(group: Group) -> set[Buffer]:
    return {buffer for (buffer, *_), _, _ in group.footprints if buffer and not buffer.holds_parameters}


def _common_axes(first: Group, second: Group) -> dict[int, int]:
    """Pairs of grid axes along which the two groups' tiles need nothing from each other."""
    pairs = [
        (a, a_axes, b, b_axes)
        for a_stage, a_axes in zip(first.stages, first.axes, strict=True)
        for b_stage, b_axes in zip(second.stages, second.axes, strict=True)
        for a, b in conflicts(a_stage.footprints, b_stage.footprints)
    ]
    common: dict[int, int] = {}
    for g, extent in enumerate(first.grid):
        for h, other_extent in enumerate(second.grid):
            if extent != other_extent or h in common.values():
                continue
            if all(are_separated(a, a_axes[g], b, b_axes[h]) for a, a_axes, b, b_axes in pairs):
                common[g] = h
                break
    return common
