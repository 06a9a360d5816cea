"""Estimates a launch's time and memory traffic for the thread pool, and names its operations for reports."""

from lanewise.ir import Node, Size, sizes, topological
from lanewise.ir.stage import ADDRESSED, PACK, Stage, jumps_of
from lanewise.passes.cost import total_cost
from lanewise.passes.tile import Tiled

PICOSECONDS_AN_INSTRUCTION_BYTE = 3
PICOSECONDS_A_BYTE_MOVED = 12
_FOLD_NAMES = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min", "or": "any", "and": "all"}
_UNNAMED = ADDRESSED | {"constant", "bitcast"}


def traffic(group: Tiled) -> Size:
    """Bytes to and from memory, if the cache serves every access to a buffer after a tile's first."""
    moved: dict[object, Size] = {}
    for stage in group.stages:
        for key, count in _bytes_by_buffer(stage).items():
            is_own = not key[1] and (key[0], True) in moved
            if key[0] not in group.scratch and not is_own:
                moved[key] = max(moved.get(key, 0), count, key=sizes.hint)
    return sum(moved.values())


def _bytes_by_buffer(stage: Stage) -> dict[tuple[object, bool], Size]:
    counts: dict[tuple[object, bool], Size] = {}
    for access, extents, writes in stage.footprints:
        moving = (n for n, step in zip(extents, access.address.steps, strict=True) if step != 0 or access.reach)
        key = access.buffer, writes
        counts[key] = counts.get(key, 0) + sizes.product(moving) * access.dtype.itemsize
    return counts


def work(group: Tiled, traffic: Size) -> Size:
    """A guess at a launch's time on one thread, in picoseconds."""
    computing: Size = 0
    for stage in group.stages:
        width = max(node.dtype.itemsize for node in stage.nodes)
        computing += sizes.product(stage.extents) * total_cost(stage.nodes) * width
    return computing * PICOSECONDS_AN_INSTRUCTION_BYTE + traffic * PICOSECONDS_A_BYTE_MOVED


def _computing(stage: Stage) -> list[Node]:
    """The nodes, but for those that only find addresses."""
    jumps = [jump for node in stage.addressed for jump in jumps_of(node)]
    return topological(stage.stores, known=jumps)


def operators(group: Tiled) -> tuple[str, ...]:
    """The names of the operations in a launch, for reports."""
    names: dict[str, None] = {}
    for node in (node for stage in group.stages for node in _computing(stage)):
        if node.op in ("reduce", "scan"):
            name = _FOLD_NAMES.get(node.attr.fold, node.attr.fold)
            names[name if node.op == "reduce" else f"running {name}"] = None
        elif node.op in ("load", "store") and node.attr.reach:
            names["gather" if node.op == "load" else PACK if node.attr.fold == PACK else "scatter"] = None
        elif node.op not in _UNNAMED:
            names[node.attr.function.name if node.op == "apply" else node.op] = None
    return tuple(names) or ("copy",)
