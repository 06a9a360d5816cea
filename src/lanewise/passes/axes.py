"""Puts each stage's axes in a normal form, so that stages that walk the same memory have the same axes."""

from collections import defaultdict
from collections.abc import Sequence

from lanewise.ir import Affine, Size, affine, sizes
from lanewise.ir.stage import Buffer, Stage, Step


def normalise_axes(steps: list[Step]) -> list[Step]:
    """Drops the empty stages, sorts the others' axes by stride, and splits the axes that a reshape has merged."""
    steps = [step for step in steps if not isinstance(step, Stage) or 0 not in step.extents]
    steps = [_in_memory_order(step) if isinstance(step, Stage) else step for step in steps]
    strides: defaultdict[Buffer | None, dict[Size, None]] = defaultdict(dict)
    written = {footprint.access.buffer for step in steps for footprint in step.footprints if footprint.writes}
    for step in steps:
        for access, _, _ in step.footprints:
            if access.buffer in written:
                strides[access.buffer].update(dict.fromkeys(access.address.steps))
    return [_refined(step, strides) if isinstance(step, Stage) else step for step in steps]


def select_axes(stage: Stage, order: Sequence[int]) -> Stage:
    """The stage over these of its axes, in this order, with the others at index 0."""
    rank = len(order)
    if list(order) == list(range(len(stage.extents))):
        return stage
    index = tuple(
        affine.along(order.index(axis), rank) if axis in order else affine.fixed(0, rank)
        for axis in range(len(stage.extents))
    )
    extents = tuple(stage.extents[axis] for axis in order)
    return stage.reindexed(extents, index, (order.index(axis) for axis in stage.folded if axis in order))


def _in_memory_order(stage: Stage) -> Stage:
    """Drops the axes of length 1, and moves an axis outside another where most accesses take longer steps along it."""
    order: list[int] = []
    for axis, extent in enumerate(stage.extents):
        if extent == 1 and not (stage.scans and axis in stage.folded):
            continue
        position = len(order)
        for earlier in reversed(range(0 if stage.scatters else len(order))):
            votes = _votes_for_outside(stage, axis, order[earlier])
            if votes is not None and votes <= 0:
                break
            position = position if votes is None else earlier
        order.insert(position, axis)
    return select_axes(stage, order)


def _votes_for_outside(stage: Stage, axis: int, other: int) -> int | None:
    """The accesses with longer steps along `axis` than along `other`, less the rest. None if none moves on both."""
    pairs = [(a.address.steps[axis], a.address.steps[other]) for a, _, _ in stage.footprints]
    votes = [1 if abs(sizes.estimate(a)) > abs(sizes.estimate(b)) else -1 for a, b in pairs if a != 0 and b != 0]
    return sum(votes) if votes else None


def _refined(stage: Stage, strides: dict[Buffer | None, dict[Size, None]]) -> Stage:
    """Splits an axis that a reshape has merged, where another stage steps through the same buffer."""
    while not stage.scans and (split := _find_split(stage, strides)):
        axis, outer, inner = split
        rank = len(stage.extents) + 1
        index = [affine.along(k + (k > axis), rank) for k in range(rank - 1)]
        index[axis] = Affine(0, (*[0] * axis, inner, 1, *[0] * (rank - axis - 2)))
        extents = (*stage.extents[:axis], outer, inner, *stage.extents[axis + 1 :])
        stage = stage.reindexed(extents, tuple(index), (k for k in range(rank) if k - (k > axis) in stage.folded))
    return stage


def _find_split(stage: Stage, strides: dict[Buffer | None, dict[Size, None]]) -> tuple[int, Size, Size] | None:
    """An axis that one of the buffers' strides divides, and the lengths of its outer and inner parts."""
    for access, extents, _ in stage.footprints:
        for stride in sorted(strides.get(access.buffer, ()), key=sizes.estimate, reverse=True):
            for axis, step in enumerate(access.address.steps):
                inner = sizes.exact_div(stride, step)
                if inner is not None and sizes.estimate(inner) > 1 and sizes.provably_le(0, inner):
                    outer = sizes.exact_div(extents[axis], inner)
                    if outer is not None and outer != 1:
                        return axis, outer, inner
    return None


def can_coalesce(stage: Stage, outer: int, inner: int) -> bool:
    """Whether one loop can walk both axes."""
    if (outer in stage.folded) != (inner in stage.folded):
        return False
    extent = stage.extents[inner]
    return all(node.attr.address.steps[outer] == node.attr.address.steps[inner] * extent for node in stage.addressed)


def runs_of_axes(stage: Stage) -> list[list[int]]:
    """The axes in order, grouped into those that one loop can walk."""
    runs: list[list[int]] = []
    for axis in range(len(stage.extents)):
        if runs and can_coalesce(stage, axis - 1, axis):
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs


def coalesced(stage: Stage, runs: Sequence[Sequence[int]]) -> Stage:
    """The stage with one axis for each run of axes."""
    innermost = select_axes(stage, [run[-1] for run in runs])
    extents = tuple(sizes.product(stage.extents[axis] for axis in run) for run in runs)
    return Stage(extents, innermost.stores, innermost.folded)
