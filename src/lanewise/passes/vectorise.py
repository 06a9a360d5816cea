"""Orders a stage's loops and picks the one that the vector runs along."""

from typing import NamedTuple

from lanewise.ir import Node, Size, sizes
from lanewise.ir.stage import WRITES, Stage
from lanewise.passes.axes import can_coalesce
from lanewise.passes.cost import cost

NOMINAL_LANES = 16
"""Not the target's: the choice decides the order of sums, which is the same everywhere."""
WIDEST_INTERLEAVE = 4


class Run(NamedTuple):
    """One loop. It takes the steps of `axis`, `length` times for each point of the tile along `grid`, if it has one."""

    axis: int
    length: Size
    grid: int | None


def order_loops(stage: Stage, grid_axes: tuple[int, ...]) -> list[Run]:
    """Those that are not folded, those that are, then the vector loop; otherwise in the order of memory."""
    runs: list[Run] = []
    for axis, extent in enumerate(stage.extents):
        if axis in grid_axes:
            runs.append(Run(axis, 1, grid_axes.index(axis)))
        elif runs and can_coalesce(stage, axis - 1, axis):
            runs[-1] = Run(axis, runs[-1].length * extent, runs[-1].grid)
        else:
            runs.append(Run(axis, extent, None))
    if not runs or stage.scatters:
        return runs

    def length(run: Run) -> int:
        return sizes.estimate(run.length * (1 if run.grid is None else stage.extents[grid_axes[run.grid]]))

    vector = min(reversed(runs), key=lambda run: _cost_along(stage, run.axis, length(run)))
    return [*sorted((run for run in runs if run != vector), key=lambda run: run.axis in stage.folded), vector]


def lane_step(node: Node, axis: int) -> int | None:
    """The step along `axis`, if it is one that vector code has a short way to take."""
    step, itemsize = node.attr.address.steps[axis], node.dtype.itemsize
    if step == 0:
        return 0
    is_short = isinstance(step, int) and step % itemsize == 0 and -1 <= step // itemsize <= WIDEST_INTERLEAVE
    return step if is_short and node.op != "index" else None


def _cost_along(stage: Stage, axis: int, length: int) -> float:
    """Instructions for each element, with the vector along `axis`."""
    across = [] if axis in stage.folded else sorted(stage.folded)[-1:]
    varying: set[Node] = set()
    per_vector, per_row = 0.0, 8.0 + 16 * (axis in stage.folded)
    for node in stage.nodes:
        is_addressed = node.op in WRITES or node.op in ("load", "index")
        if not (any(arg in varying for arg in node.args) or (is_addressed and node.attr.address.steps[axis] != 0)):
            per_row += cost(node) / 2
            continue
        varying.add(node)
        if not is_addressed or node.op == "index":
            per_vector += cost(node)
        elif node.op == "scan" and axis in stage.folded:
            per_vector += 2 * NOMINAL_LANES
        elif node.op != "reduce" and not (across and node.attr.address.steps[across[0]] == 0):
            per_vector += _access_cost(node, axis, varying)
    return (per_vector * -(-length // NOMINAL_LANES) + per_row) / length


def _access_cost(node: Node, axis: int, varying: set[Node]) -> int:
    step = lane_step(node, axis)
    if step is None or (node.op == "load" and any(arg in varying for arg in node.args)):
        return NOMINAL_LANES * (3 if node.op in WRITES else 2)
    return 2 if step == node.dtype.itemsize else 4
