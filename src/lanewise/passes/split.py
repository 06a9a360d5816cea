"""Cuts a long reduction with few results into chunks, for threads to share, and folds their results afterwards."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeGuard

from lanewise.ir import Affine, Node, sizes
from lanewise.ir.stage import Access, Buffer, Chunks, Stage, Step, readdress
from lanewise.passes.axes import coalesced, runs_of_axes, select_axes
from lanewise.passes.parallel import parallel_axes, shares_well
from lanewise.targets import Grain

LEAST_ROWS = 64
"""So that the chunks' results are small beside what they were made from."""
LARGEST_CHUNK = 1 << 25
"""Elements. Ctrl-C waits for the chunk in hand."""


def split_reductions(steps: list[Step], grain: Grain) -> list[Step]:
    return [part for number, step in enumerate(steps) for part in _split(step, number, grain)]


def _is_reduction(step: Step) -> TypeGuard[Stage]:
    return isinstance(step, Stage) and bool(step.folded) and not step.scans


def _split(stage: Step, number: int, grain: Grain) -> Iterator[Step]:
    if not _is_reduction(stage) or shares_well(stage, parallel_axes(stage), grain):
        yield stage
        return
    stage = coalesced(stage, runs_of_axes(stage))
    axis = max(sorted(stage.folded), key=lambda k: min(sizes.estimate(stage.extents[k]), grain.most_chunks))
    extent = stage.extents[axis]
    row = sizes.product(size for k, size in enumerate(stage.extents) if k != axis)
    kept = [k for k in range(len(stage.extents)) if k not in stage.folded]
    results = sizes.product(stage.extents[k] for k in kept)

    least = sizes.maximum(grain.least_chunk // sizes.maximum(row, 1), LEAST_ROWS if len(stage.folded) == 1 else 1)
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
