"""Finds the selects with a side so costly that it pays to skip it for a vector in which no lane takes it.

A masked store counts as a select, of which its value is the one side.
They are what `y[mask] = costly(x[mask])` becomes, and NumPy's time for it falls with the number of elements selected.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.ir import Node
from lanewise.ir.kernel import MAY_SKIP
from lanewise.ir.stage import mask_of

LEAST_SKIPPED = 40
"""In instructions."""


class Guard(NamedTuple):
    side: int
    """Which operand of the select."""
    nodes: list[Node]
    """Those that nothing but that side needs, in order."""


def find_guards(body: Sequence[Node]) -> dict[Node, Guard]:
    """`body` is a vector loop's nodes, in order. Of two selects one within the other, the outer is guarded."""
    position = {node: k for k, node in enumerate(body)}
    users = Counter(arg for node in body for arg in node.args)
    guards: dict[Node, Guard] = {}
    taken: set[Node] = set()
    for select in reversed(body):
        is_masked = select.op == "store" and mask_of(select) is not None
        if is_masked or (select.op == "where" and select.attr == MAY_SKIP and select not in taken):
            optional = (0,) if is_masked else (1, 2)
            sides = (Guard(side, _needed_only_by(select.args[side], users, position)) for side in optional)
            guard = max(sides, key=lambda guard: len(guard.nodes))
            if len(guard.nodes) >= LEAST_SKIPPED:
                guards[select] = guard
                taken.update(guard.nodes)
    return guards


def _needed_only_by(root: Node, users: Counter[Node], position: dict[Node, int]) -> list[Node]:
    """Loads stay outside: neighbouring channels are loaded together."""
    seen: Counter[Node] = Counter()
    found, stack = [], [root]
    while stack:
        node = stack.pop()
        seen[node] += 1
        if seen[node] == users[node] and node in position and node.op != "load":
            found.append(node)
            stack.extend(node.args)
    return sorted(found, key=position.__getitem__)
