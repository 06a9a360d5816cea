"""Cuts a long reduction with few results into chunks, for threads to share, and folds their results afterwards."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TypeGuard

from lanewise.ir import Affine, Node, Shape, sizes
from lanewise.ir.stage import Access, Buffer, Chunks, Stage, Step, readdress
from lanewise.passes.axes import can_coalesce, coalesced, runs_of_axes, select_axes
from lanewise.passes.parallel import parallel_axes, shares_well
from lanewise.targets import Grain

LEAST_ROWS = 64
"""The least rows in a chunk, so that the chunks' results are small beside what they were made from."""
SHARED_ROWS = 8
"""The least rows in a chunk that several stages share. They are fewer, so that it stays in cache."""
LARGEST_CHUNK = 1 << 25
"""The most elements in a chunk, since Ctrl-C waits for the one in hand."""


def split_reductions(steps: list[Step], grain: Grain) -> list[Step]:
    crossed = [step for step in steps if _crosses_rows(step, steps, grain)]
    leads = {step.extents[:-1] for step in crossed}
    parts = [_split(_by_rows(x, leads), number, grain, x in crossed) for number, x in enumerate(steps)]
    return [part for each in parts for part in each]


def _crosses_rows(step: Step, steps: Sequence[Step], grain: Grain) -> TypeGuard[Stage]:
    """Whether a step sums down the columns of an array that others sum along its rows, as a norm's gradient does.

    In chunks of a few rows it can share their pass.
    """
    if not _is_reduction(step) or grain.has_firm_budget or step.folded != set(range(last := len(step.extents) - 1)):
        return False
    arrays = {each.access.buffer for each in step.footprints if each.access.address.steps[0] != 0}
    return any(
        _is_reduction(other)
        and other.folded == {last}
        and other.extents == step.extents
        and not arrays.isdisjoint(each.access.buffer for each in other.footprints)
        and all(can_coalesce(each, k, k + 1) for each in (step, other) for k in range(last - 1))
        and sizes.estimate_count(step.extents[:-1]) >= 8 * SHARED_ROWS
        and sizes.estimate_count(step.extents) >= 8 * grain.least_chunk
        for other in steps
    )


def _by_rows(step: Step, leads: Collection[Shape]) -> Step:
    """The step with its leading axes coalesced, if they are those of a stage that crosses rows."""
    for rank in [len(lead) for lead in leads if isinstance(step, Stage) and step.extents[: len(lead)] == lead]:
        assert isinstance(step, Stage)
        if rank > 1 and all(can_coalesce(step, k, k + 1) for k in range(rank - 1)):
            return coalesced(step, [list(range(rank)), *([k] for k in range(rank, len(step.extents)))])
    return step


def _is_reduction(step: Step) -> TypeGuard[Stage]:
    return isinstance(step, Stage) and bool(step.folded) and not step.scans


def _split(stage: Step, number: int, grain: Grain, crosses_rows: bool) -> Iterator[Step]:
    """A reduction as two stages, one over the chunks and one over their results. Any other step stays as it is."""
    if not _is_reduction(stage) or (not crosses_rows and shares_well(stage, parallel_axes(stage), grain)):
        yield stage
        return
    stage = coalesced(stage, runs_of_axes(stage))
    axis = max(sorted(stage.folded), key=lambda k: min(sizes.estimate(stage.extents[k]), grain.most_chunks))
    extent = stage.extents[axis]
    row = sizes.product(size for k, size in enumerate(stage.extents) if k != axis)
    kept = [k for k in range(len(stage.extents)) if k not in stage.folded]
    results = sizes.product(stage.extents[k] for k in kept)

    rows = SHARED_ROWS if crosses_rows else LEAST_ROWS if len(stage.folded) == 1 else 1
    least = sizes.maximum(grain.least_chunk // sizes.maximum(row, 1), rows)
    length = sizes.maximum(least, sizes.ceil_div(extent, grain.most_chunks))
    if sizes.estimate(length) * sizes.estimate(row) > LARGEST_CHUNK:
        length = sizes.maximum(least, LARGEST_CHUNK // sizes.maximum(row, 1))
    if axis == len(stage.extents) - 1:
        length = sizes.ceil_div(length, 1024) * 1024
    count = sizes.maximum(sizes.ceil_div(extent, length), 1)

    partial_stores: list[Node] = []
    final_stores: list[Node] = []
    for store in stage.stores:
        if store.op != "reduce":
            partial_stores.append(store)
            continue
        itemsize = store.dtype.itemsize
        partials = Buffer(f"partials{number}_{len(final_stores)}", None, count * results * itemsize)
        strides = dict(zip(kept, sizes.dense_strides(tuple(stage.extents[k] for k in kept), itemsize), strict=True))
        steps = [strides.get(k, 0) for k in range(len(stage.extents))]
        partial_stores.append(readdress(store, store.attr._replace(buffer=partials, address=Affine(0, tuple(steps)))))
        steps[axis] = results * itemsize
        partial = Node("load", (), store.dtype, (), Access(partials, Affine(0, tuple(steps)), store.dtype))
        final_stores.append(store.with_args((partial, *store.args[1:])))
    buffers = frozenset(store.attr.buffer for store in partial_stores if store.op == "reduce")
    yield replace(stage, stores=tuple(partial_stores), chunks=Chunks(axis, length, results, buffers))
    extents = (*stage.extents[:axis], count, *stage.extents[axis + 1 :])
    yield select_axes(Stage(extents, tuple(final_stores), stage.folded), [axis, *kept])
