"""Gives stages over the same axes one loop. A value that one stores and another loads then stays in a register."""

from dataclasses import replace

from lanewise import ir
from lanewise.ir import Node
from lanewise.ir.stage import Buffer, Stage, Step, mask_of
from lanewise.passes.cost import LARGEST_BODY, total_cost
from lanewise.passes.ordering import join_greedily
from lanewise.passes.overlap import conflicts, is_same_element
from lanewise.passes.pressure import phases
from lanewise.passes.scatters import has_small_tables

MOST_STORES = 16


def merge_stages(steps: list[Step]) -> list[Step]:
    return _without_dead_stores([step for phase in phases(steps) for step in join_greedily(phase, _merged)])


def _merged(first: Step, second: Step) -> Step | None:
    """One stage that does the work of both, or None if they cannot share a loop."""
    if not isinstance(first, Stage) or not isinstance(second, Stage) or not _have_one_shape(first, second):
        return None
    if len({store.attr for store in (*first.stores, *second.stores)}) > MOST_STORES:
        return None
    if max(total_cost(first.nodes), total_cost(second.nodes)) > LARGEST_BODY:
        return None
    if not all(is_same_element(a, b) for a, b in conflicts(first.footprints, second.footprints)):
        return None
    loaded = {node.attr for node in second.addressed if node.op == "load"}
    stores = {store.attr: _with_every_value(store) if store.attr in loaded else store for store in first.stores}
    second = second.rewritten(lambda n: stores[n.attr].args[0] if n.op == "load" and n.attr in stores else n)
    for store in second.stores:
        stores[store.attr] = _combined(stores[store.attr], store) if store.attr in stores else store
    merged = Stage(first.extents, tuple(stores.values()), first.folded | second.folded).rewritten(lambda node: node)
    return merged if total_cost(merged.nodes) <= LARGEST_BODY else None


def _with_every_value(store: Node) -> Node:
    """The store, with a value that is what the memory will hold also where the mask is false."""
    mask = mask_of(store)
    if mask is None:
        return store
    old = Node("load", (), store.dtype, (), store.attr)
    return store.with_args((ir.where(mask, store.args[0], old), mask))


def _combined(earlier: Node, later: Node) -> Node:
    """One store that does what two do to one element."""
    earlier_mask, later_mask = mask_of(earlier), mask_of(later)
    if later_mask is None:
        return later
    value = ir.where(later_mask, later.args[0], earlier.args[0])
    return later.with_args((value,) if earlier_mask is None else (value, earlier_mask | later_mask))


def _have_one_shape(first: Stage, second: Stage) -> bool:
    if first.extents != second.extents:
        return False
    if first.scatters or second.scatters:
        return _can_scatter_together(first, second)
    if _is_skippable(first) != _is_skippable(second):
        return False
    return not (_folds(first) and _folds(second)) or (first.folded, first.scans) == (second.folded, second.scans)


def _can_scatter_together(first: Stage, second: Stage) -> bool:
    """Whether two stages have an array in common, and threads could still share the work of both."""
    ours, theirs = ({footprint.access.buffer for footprint in each.footprints} for each in (first, second))
    are_related = any(buffer and not buffer.holds_parameters for buffer in ours & theirs)
    return are_related and all(not _folds(each) and has_small_tables(each) for each in (first, second))


def _is_skippable(stage: Stage) -> bool:
    """Whether a stage has only masked reduces, which a kernel can skip."""
    return all(store.op == "reduce" and mask_of(store) is not None for store in stage.stores)


def _folds(stage: Stage) -> bool:
    return any(store.op != "store" for store in stage.stores)


def _without_dead_stores(steps: list[Step]) -> list[Step]:
    """Drops the stores to temporaries that no later step reads, and the stages that are left with none."""
    read: set[Buffer | None] = set()
    live: list[Step] = []
    for step in reversed(steps):
        if isinstance(step, Stage):
            stores = tuple(s for s in step.stores if s.attr.buffer.position is not None or s.attr.buffer in read)
            if not stores:
                continue
            if stores != step.stores:
                step = replace(step, stores=stores)
                step = step if _folds(step) else replace(step, folded=frozenset())
        read.update(footprint.access.buffer for footprint in step.footprints if not footprint.writes)
        live.append(step)
    return live[::-1]
