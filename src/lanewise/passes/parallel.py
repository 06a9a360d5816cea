"""What can be shared among threads. Nothing here knows how many there are, so no result depends on it."""

from collections.abc import Sequence

from lanewise.ir import Size, sizes
from lanewise.ir.stage import Stage
from lanewise.passes.overlap import are_separated
from lanewise.targets import Grain


def parallel_axes(stage: Stage) -> tuple[int, ...]:
    """The axes along which no point of a stage depends on another."""
    if stage.chunks and stage.scatters:
        return (stage.chunks.axis,)
    if stage.chunks:
        return tuple(
            axis for axis in range(len(stage.extents)) if axis not in stage.folded or axis == stage.chunks.axis
        )
    scattered = [footprint for footprint in stage.footprints if footprint.writes and footprint.access.reach]
    return tuple(
        axis
        for axis in range(len(stage.extents))
        if axis not in stage.folded and all(are_separated(write, axis, write, axis) for write in scattered)
    )


def is_small(stage: Stage, grain: Grain) -> bool:
    """Whether a stage has so few elements that it may as well be one task."""
    elements: Size = sizes.product(stage.extents)
    return isinstance(elements, int) and elements <= grain.small


def shares_well(stage: Stage, axes: Sequence[int], grain: Grain) -> bool:
    """Whether cutting a stage along these axes alone gives threads enough tiles, or a few that are small enough."""
    if is_small(stage, grain):
        return True
    tiles = sizes.estimate_count(stage.extents[axis] for axis in axes)
    if len(stage.extents) - 1 in axes:
        last = sizes.estimate(stage.extents[-1])
        is_named = not isinstance(stage.extents[-1], int) and len(axes) == len(stage.extents)
        tiles = tiles if is_named else tiles // last * max(1, last // grain.strip)
    return tiles >= grain.many_tiles or (
        tiles >= 4 and sizes.estimate_count(stage.extents) <= tiles * grain.largest_tile
    )
