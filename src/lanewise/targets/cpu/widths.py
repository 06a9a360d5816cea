"""How many lanes a nest's vector loop takes at a turn. No result depends on it."""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.ir import Node
from lanewise.ir.kernel import Nest
from lanewise.ir.stage import ADDRESSED
from lanewise.targets.cpu.machine import Machine

UNROLLING = 4
"""Registers for each value: independent work, which hides the latency of each instruction."""
LONG_BODY = 60
"""Past this many instructions, masking every turn costs less than compiling a second loop."""
MOST_INSTRUCTIONS = 1600
"""A loop is unrolled less where it would have more."""


class Widths(NamedTuple):
    main: int
    """The lanes of the loop over whole vectors, or 0 where the tail loop does it all."""
    tail: int


def choose_widths(machine: Machine, nest: Nest, body: Sequence[Node], least: int) -> Widths:
    register = machine.register_bytes // max(node.dtype.itemsize for node in body)
    if nest.conditions:  # it seldom runs, so the time to compile it matters more
        return Widths(0, max(least, register))
    accesses = [node for node in body if node.op in ADDRESSED and node.op != "index"]
    direct = [node for node in accesses if not node.attr.stream.is_transposed]
    is_by_lane = any(n.attr.stream.lane_step is None or (n.op == "scan" and nest.loops[-1].folded) for n in direct)
    is_masked = machine.has_mask_registers and all(n.attr.stream.lane_step in (0, n.dtype.itemsize) for n in direct)
    registers = 1 if is_by_lane or nest.is_short else UNROLLING
    while registers > 1 and registers * len(body) > MOST_INSTRUCTIONS:
        registers //= 2
    main = max(least, registers * register)
    if is_masked and (len(body) > LONG_BODY or nest.is_short or direct != accesses):
        return Widths(0, main)
    return Widths(main, max(least, register))
