"""Software pipelining: cuts the body of a vector loop into phases, each a turn behind the one before it.

A core holds only so many instructions that wait for their operands, and a long chain of dependent ones fills that room
while ports stand idle. In a pipelined loop every phase starts from values that the last turn computed.
"""

from collections.abc import Container, Sequence
from itertools import pairwise
from typing import NamedTuple

from lanewise.ir import Node
from lanewise.ir.kernel import Nest
from lanewise.ir.stage import WRITES
from lanewise.math.conversion import narrow_to_float16, widen_float16
from lanewise.targets.cpu.compute import makes_call
from lanewise.targets.cpu.machine import Machine
from lanewise.targets.cpu.widths import UNROLLING

PHASE_CYCLES = 10
"""The latency of a phase. Shorter ones would spend more on their branches than they gain."""
LEAST_PHASES = 3
"""Two phases would take turns just as the two halves of an uncut body do."""
MOST_PHASES = 6
NODES_PER_SPILL = 24
"""A body can afford to pass one value through the stack for so many of its nodes."""

_LATENCIES = {"bitcast": 0, "multiply": 3, "fma": 4, "convert": 4, "lookup": 5, "divide": 10, "sqrt": 15}
"""In cycles, roughly. Anything else takes 2."""
_HALF_CONVERSION = 6


class Phase(NamedTuple):
    nodes: frozenset[Node]
    results: tuple[Node, ...]
    """The values that later phases need, of this phase and of those before it."""
    reloads: frozenset[Node]
    """The loads that an earlier phase has made too, and so need no prefetch."""


def choose_phases(machine: Machine, nest: Nest, body: Sequence[Node], guarded: Container[Node]) -> list[Phase]:
    """As many phases as the registers allow, or none.

    `body` is the vector loop's nodes, in order. The `guarded` ones are behind a branch of the node that needs them.
    """
    # Rows that are folded are often too short to fill a pipeline.
    if nest.block is not None or nest.is_short or nest.loops[-1].folded:
        return []
    # No value stays in a register across the call of a rare path.
    in_registers = 0 if any(map(makes_call, body)) else machine.free_registers // UNROLLING
    room = in_registers + len(body) // NODES_PER_SPILL
    leads = _leads(body, guarded)
    length = max(leads.values())
    needed_until = dict.fromkeys(body, length)
    for node in body:
        for arg in filter(leads.__contains__, node.args):
            needed_until[arg] = min(needed_until[arg], leads[node])
    # How many values would cross a cut at each lead. A narrow one would be packed into fewer registers and back.
    crossing, kept = [0] * length, [node for node in body if not _is_plain_load(node)]
    for node in kept:
        for cut in range(needed_until[node], leads[node]):
            crossing[cut] += 1 if node.dtype.itemsize >= 4 else room + 1

    for count in range(min(length // PHASE_CYCLES, MOST_PHASES), LEAST_PHASES - 1, -1):
        reach = length // (3 * count)
        places = (length * k // count for k in range(count - 1, 0, -1))
        cuts = [min((crossing[at + d], abs(d), at + d) for d in range(-reach, reach + 1))[2] for at in places]
        # The fewest phases gain the most, and are worth leaving no registers for the constants.
        if sum(crossing[cut] for cut in cuts) <= (room if count == LEAST_PHASES else room - 1):
            break
    else:
        return []

    phases: list[Phase] = []
    for top, cut in pairwise([length, *cuts, -1]):
        nodes = {node for node in kept if cut < leads[node] <= top}
        loads = frozenset(arg for node in nodes for arg in node.args if _is_plain_load(arg))
        results = tuple(node for node in kept if needed_until[node] <= cut < leads[node])
        reloads = frozenset(load for load in loads if any(load in earlier.nodes for earlier in phases))
        phases.append(Phase(loads | nodes, results, reloads))
    return phases


def _leads(body: Sequence[Node], guarded: Container[Node]) -> dict[Node, int]:
    """For each node, how many cycles before the end of the body it must start."""
    leads = dict.fromkeys(body, 0)
    for node in reversed(body):
        leads[node] += 0 if node in guarded or node.op in WRITES else _latency(node)
        for arg in filter(leads.__contains__, node.args):
            leads[arg] = max(leads[arg], leads[node])
    return leads


def _latency(node: Node) -> int:
    if node.op == "apply" and node.attr.function in (widen_float16, narrow_to_float16):
        return _HALF_CONVERSION
    return _LATENCIES.get(node.op, 2)


def _is_plain_load(node: Node) -> bool:
    """Such a value is loaded again by each phase that needs it, which spares registers."""
    return node.op == "load" and not node.args and node.attr.stream.lane_step == node.dtype.itemsize
