"""Orders a stage's loops and picks the one that the vector runs along.

An access that is not contiguous along that loop has one of three ways out, best first: it is one of a few interleaved
channels, which shuffles take apart; it is contiguous along the next loop out, and goes through a transposed block; or
it is taken a lane at a time.

The choice decides the order in which a float sum adds. So for such a stage it rests neither on the target nor on the
form that the user's numbers take, which depends on earlier calls.
"""

from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from lanewise.ir import Node, Size, dtypes, sizes
from lanewise.ir.stage import ADDRESSED, WRITES, Stage, jumps_of, mask_of
from lanewise.passes.axes import can_coalesce
from lanewise.passes.cost import TINY_AXIS, cost, is_slight
from lanewise.passes.unroll import MOST_CHANNELS
from lanewise.targets import Grain

NOMINAL_LANES = 16
"""The lanes that the cost model assumes. They are not the target's, since the order of sums is the same everywhere."""
TYPICAL_SHORT_ROW, SHORT_ROW, LONG_ROW = 12, 32, 256
"""Lengths count only as tiny, short or long, so that a new shape seldom needs a new kernel."""
STORE_STALL = 48
"""The cost of each short row that is updated in place, whose load waits for the masked store of the row before."""
NOMINAL_ARITHMETIC = 4
"""The primitives that a float sum is taken to spend on each term."""


class Run(NamedTuple):
    """One loop, with the steps of `axis`. It has `length` turns; with a `grid` axis, for each point of a tile."""

    axis: int
    length: Size
    grid: int | None
    span: Size
    """The length over all tiles."""

    @property
    def is_short(self) -> bool:
        return isinstance(self.span, int) and self.span <= SHORT_ROW

    @property
    def nominal_length(self) -> int:
        """The length that the cost model assumes."""
        if not self.is_short:
            return LONG_ROW
        return TYPICAL_SHORT_ROW if (span := sizes.estimate(self.span)) > TINY_AXIS else span


class Order(NamedTuple):
    runs: list[Run]
    """The loops that are not folded, those that are, and then the vector loop; otherwise in the order of memory."""
    lane_steps: dict[Node, int | None]
    """For each addressed node, its step along the vector loop, if vector code has a short way to take it."""
    transposed: set[Node]
    """The accesses that go through a transposed block of rows."""


def order_loops(stage: Stage, grid_axes: tuple[int, ...], grain: Grain) -> Order:
    """The cheapest order of a stage's loops, given which of its axes are cut into tiles."""
    runs: list[Run] = []
    for axis, extent in enumerate(stage.extents):
        if axis in grid_axes:
            runs.append(Run(axis, 1, grid_axes.index(axis), extent))
        elif runs and can_coalesce(stage, axis - 1, axis):
            runs[-1] = Run(axis, runs[-1].length * extent, runs[-1].grid, runs[-1].span * extent)
        else:
            runs.append(Run(axis, extent, None, extent))
    if not runs:
        return Order([], dict.fromkeys(stage.addressed, 0), set())
    if is_slight(stage.extents):
        runs = [run._replace(span=LONG_ROW) for run in runs]
    if len(runs) == 1 or stage.packs:
        return Order(runs, _lane_steps(stage, runs[-1].axis), set())
    # A scatter keeps the order of the axes along which two points may write one element.
    free = [run for run in runs[:-1] if not stage.scatters or (run.grid is not None and run.length == 1)]
    orders = (_order_for(stage, runs, vector, grain) for vector in reversed([*free, runs[-1]]))
    counted, arithmetic = (_steady_work(stage), NOMINAL_ARITHMETIC) if _rounds(stage) else (set(stage.nodes), 0)
    return min(orders, key=lambda order: _cost(stage, order, counted, arithmetic))


def _rounds(stage: Stage) -> bool:
    """Whether a stage has a float sum or product, whose result depends on the order of its terms."""
    return any(
        x.op == "reduce" and x.attr.fold in ("add", "multiply") and dtypes.is_float(x.dtype) for x in stage.stores
    )


def _steady_work(stage: Stage) -> set[Node]:
    """The accesses to arrays and the float functions of them, one of each kind. Earlier calls change none of these.

    They do change the rest. A number is a load, or a cast of a size. `x / 2` is a multiplication until the divisor has
    been seen to change. And `exp(x * t)`, written twice, is computed once when `t` has become a symbol.
    """
    axes: dict[Node, frozenset[int]] = {}
    kinds: dict[object, Node] = {}
    for node in stage.nodes:
        steps = node.attr.address.steps if node.op in ADDRESSED else ()
        axes[node] = frozenset(k for k, step in enumerate(steps) if step != 0).union(*[axes[x] for x in node.args])
        if node.op in WRITES or (axes[node] and (node.op == "load" or _is_float_function(node))):
            kinds[node.op, node.attr, axes[node]] = node
    return set(kinds.values())


def _is_float_function(node: Node) -> bool:
    return node.op == "apply" and dtypes.is_float(node.dtype)


def _order_for(stage: Stage, runs: list[Run], vector: Run, grain: Grain) -> Order:
    """The order in which this loop is the vector's."""
    outer = sorted((run for run in runs if run != vector), key=lambda run: run.axis in stage.folded)
    steps = _lane_steps(stage, vector.axis)
    strided = [node for node, step in steps.items() if step is None and node.op != "index" and not node.attr.reach]
    strided = [node for node in strided if mask_of(node) is None]  # a transposed block is written back whole
    if grain.transposed_rows and vector.axis not in stage.folded and not stage.scatters:
        for rows in reversed(outer[-1:] if stage.folded else outer):
            if transposed := {node for node in strided if node.attr.address.steps[rows.axis] == node.dtype.itemsize}:
                return Order([*(run for run in outer if run != rows), rows, vector], steps, transposed)
    return Order([*outer, vector], steps, set())


def family(node: Node) -> object:
    """A key that is equal for accesses that differ only in their offset, and so may be neighbouring channels."""
    return node.op, node.attr.buffer, node.dtype, node.attr.address.steps, node.attr.reach


def _lane_steps(stage: Stage, axis: int) -> dict[Node, int | None]:
    members = Counter(map(family, stage.addressed))

    def lane_step(node: Node) -> int | None:
        step, itemsize = node.attr.address.steps[axis], node.dtype.itemsize
        if step == 0:
            return 0
        if not isinstance(step, int) or step % itemsize or node.op == "index":
            return None
        return step if abs(step) <= itemsize * (MOST_CHANNELS if members[family(node)] > 1 else TINY_AXIS) else None

    return {node: lane_step(node) for node in stage.addressed}


def _cost(stage: Stage, order: Order, counted: Container[Node], arithmetic: float) -> float:
    """Instructions for each element: those of the `counted` nodes, and `arithmetic` more for each vector."""
    *_, rows, vector = order.runs
    is_along = vector.axis in stage.folded
    varying: set[Node] = set()
    per_vector, per_row = arithmetic, 8.0 + 24 * is_along
    written = {store.attr for store in stage.stores}
    if vector.is_short and any(node.op == "load" and node.attr in written for node in stage.addressed):
        per_row += STORE_STALL
    for node in stage.nodes:
        if not varying.isdisjoint(node.args) or order.lane_steps.get(node, 0) != 0 or node.op in WRITES:
            varying.add(node)
        if node not in counted:
            continue
        if node not in varying:
            per_row += cost(node) / 2
        elif node.op not in ADDRESSED or node.op == "index":
            per_vector += cost(node)
        elif node.op == "scan" and is_along:
            per_vector += 2 * NOMINAL_LANES
        elif node.op == "reduce" or (stage.folded and not is_along and node.attr.address.steps[rows.axis] == 0):
            per_vector += 1
        elif node in order.transposed:
            per_vector += 9 * NOMINAL_LANES / min(max(rows.nominal_length, 1), NOMINAL_LANES)
        elif not order.lane_steps[node] or not varying.isdisjoint(jumps_of(node)):
            # Rather than the same gathered element of many rows, a vector takes many elements of one row.
            is_across_rows = order.lane_steps[node] is None and bool(jumps_of(node)) and varying.isdisjoint(node.args)
            per_vector += NOMINAL_LANES * (3 if node.op in WRITES or is_across_rows else 2)
        else:
            per_vector += 2 if order.lane_steps[node] == node.dtype.itemsize else 4
    length = max(vector.nominal_length, 1)
    return (per_vector * -(-length // NOMINAL_LANES) + per_row) / length
