"""How many lanes a nest's vector loop takes at a turn. No result depends on it."""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.ir import Node
from lanewise.ir.kernel import Nest
from lanewise.ir.stage import ADDRESSED
from lanewise.targets.cpu.machine import Machine

UNROLLING = ((60, 4), (400, 2))
"""Up to so many instructions, so many registers for each value: independent work that hides the latency of each."""
LONG_BODY = 100
"""Past this, masking every turn costs less than compiling a second loop."""


class Widths(NamedTuple):
    main: int
    """0 where the tail loop does it all."""
    tail: int
    slack: int
    """The elements that the main loop leaves, so that a load of interleaved channels can run past its last one."""


def choose_widths(machine: Machine, nest: Nest, body: Sequence[Node], least: int) -> Widths:
    register = machine.register_bytes // max(node.dtype.itemsize for node in body)
    accesses = [node for node in body if node.op in ADDRESSED and node.op != "index"]
    is_by_lane = any(
        node.attr.stream.lane_step is None or (node.op == "scan" and nest.loops[-1].folded) for node in accesses
    )
    registers = 1 if is_by_lane else next((count for length, count in UNROLLING if len(body) <= length), 1)
    main = max(least, registers * register)
    is_plain = all(node.attr.stream.lane_step in (0, node.dtype.itemsize) for node in accesses)
    if len(body) > LONG_BODY and is_plain and machine.can_mask(1):
        return Widths(0, main, 0)

    loads = [node for node in accesses if node.op == "load" and (node.attr.stream.lane_step or 0) > node.dtype.itemsize]
    complete = {n.attr.stream for n in loads if (n.attr.member + 1) * n.dtype.itemsize == n.attr.stream.lane_step}
    return Widths(main, max(least, register), int(any(node.attr.stream not in complete for node in loads)))
