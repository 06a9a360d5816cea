"""Unrolls an innermost axis of 2 to 4 (colours, box corners), so that the vector can run along a longer one."""

from lanewise.ir import Node, affine, sizes
from lanewise.ir.stage import Stage, Step
from lanewise.passes.axes import runs_of_axes
from lanewise.passes.cost import TINY_AXIS, is_slight
from lanewise.passes.simplify import fold_terms

MOST_CHANNELS = 8
"""Tiny axes are unrolled one after another while their product is no more."""


def unroll_tiny_axes(steps: list[Step]) -> list[Step]:
    return [_unrolled(step) if isinstance(step, Stage) else step for step in steps]


def _unrolled(stage: Stage, channels: int = 1) -> Stage:
    runs = runs_of_axes(stage)
    if len(runs) < 2 or is_slight(stage.extents) or stage.scatters or (stage.scans and runs[-1][0] in stage.folded):
        return stage
    length = sizes.product(stage.extents[axis] for axis in runs[-1])
    if not isinstance(length, int) or length > TINY_AXIS or channels * length > MOST_CHANNELS:
        return stage
    rank = runs[-1][0]

    # The run's axes coalesce, so its last axis alone can take every position.
    outer = (*affine.identity(rank), *[affine.fixed(0, rank)] * (len(runs[-1]) - 1))
    folded = [axis for axis in stage.folded if axis < rank]
    copies = [stage.reindexed(stage.extents[:rank], (*outer, affine.fixed(k, rank)), folded) for k in range(length)]
    stores: list[Node] = []
    for variants in zip(*(copy.stores for copy in copies), strict=True):
        first = variants[0]
        if first.op == "reduce" and rank in stage.folded:
            value = fold_terms(first.attr.fold, [store.args[0] for store in variants])
            whole = Node("store", (value,), first.dtype, (), first.attr._replace(fold=None))
            stores.append(first.with_args((value, *first.args[1:])) if folded else whole)
        else:
            stores.extend(variants)
    stage = Stage(stage.extents[:rank], tuple(stores), frozenset(folded)).rewritten(lambda node: node)
    return _unrolled(stage, channels * length)
