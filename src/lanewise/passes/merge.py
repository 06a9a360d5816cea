"""Gives stages over the same axes one loop. A value that one stores and another loads then stays in a register."""

from dataclasses import replace

from lanewise.ir.stage import Buffer, Stage, Step
from lanewise.passes.cost import LARGEST_BODY, total_cost
from lanewise.passes.ordering import join_greedily
from lanewise.passes.overlap import conflicts, is_same_element

MOST_STORES = 16


def merge_stages(steps: list[Step]) -> list[Step]:
    return _without_dead_stores(join_greedily(steps, _merged))


def _merged(first: Step, second: Step) -> Step | None:
    if not isinstance(first, Stage) or not isinstance(second, Stage) or not _have_one_shape(first, second):
        return None
    if len({store.attr for store in (*first.stores, *second.stores)}) > MOST_STORES:
        return None
    if max(total_cost(first.nodes), total_cost(second.nodes)) > LARGEST_BODY:
        return None
    if not all(is_same_element(a, b) for a, b in conflicts(first.footprints, second.footprints)):
        return None
    values = {store.attr: store.args[0] for store in first.stores}
    second = second.rewritten(lambda node: values.get(node.attr, node) if node.op == "load" else node)
    stores = {store.attr: store for store in (*first.stores, *second.stores)}
    merged = Stage(first.extents, tuple(stores.values()), first.folded | second.folded).rewritten(lambda node: node)
    return merged if total_cost(merged.nodes) <= LARGEST_BODY else None


def _have_one_shape(first: Stage, second: Stage) -> bool:
    if first.extents != second.extents or first.scatters or second.scatters:
        return False
    return not (_folds(first) and _folds(second)) or (first.folded, first.scans) == (second.folded, second.scans)


def _folds(stage: Stage) -> bool:
    return any(store.op != "store" for store in stage.stores)


def _without_dead_stores(steps: list[Step]) -> list[Step]:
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
