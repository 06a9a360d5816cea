"""Finds the selects with a side so costly that it pays to skip it for a vector in which no lane takes it.

A masked store counts as a select, of which its value is the one side.
They are what `y[mask] = costly(x[mask])` becomes, and NumPy's time for it falls with the number of elements selected.
"""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from lanewise.ir import Node
from lanewise.ir.kernel import MAY_SKIP
from lanewise.ir.stage import mask_of

LEAST_SKIPPED = 40
"""The fewest instructions that are worth a branch."""


class Guard(NamedTuple):
    side: int
    """Which operand of the select."""
    nodes: list[Node]
    """Those that nothing but that side needs, in order."""


def find_guards(body: Sequence[Node], rare: Container[Node]) -> dict[Node, Guard]:
    """The guard of each such select among a vector loop's nodes, which are in order.

    Of two selects one within the other, the outer is guarded. The `rare` nodes are left to the calls that need them.
    """
    # Loads stay outside: neighbouring channels are loaded together.
    position = {node: k for k, node in enumerate(body) if node.op != "load"}
    users = Counter(arg for node in body for arg in node.args)
    guards: dict[Node, Guard] = {}
    taken: set[Node] = set()
    for select in reversed(body):
        is_masked = select.op == "store" and mask_of(select) is not None
        if is_masked or (select.op == "where" and select.attr == MAY_SKIP and select not in taken):
            optional = (0,) if is_masked else (1, 2)
            sides = (Guard(side, _needed_only_by([select.args[side]], users, position)) for side in optional)
            guard = max(sides, key=lambda guard: len(guard.nodes))
            if len(guard.nodes) >= LEAST_SKIPPED:
                guards[select] = guard._replace(nodes=[node for node in guard.nodes if node not in rare])
                taken.update(guard.nodes)
    return guards


def find_rare_rows(nodes: Sequence[Node], is_vector: Callable[[Node], bool]) -> dict[Node, list[Node]]:
    """Each `rarely` whose condition holds for a whole row, with the nodes that nothing but its call needs, in order."""
    position = {node: k for k, node in enumerate(nodes)}
    users = Counter(arg for node in nodes for arg in node.args)
    rare = (node for node in nodes if node.op == "rarely" and is_vector(node) and not is_vector(node.args[0]))
    return {node: _needed_only_by(node.args[2:], users, position) for node in rare}


def _needed_only_by(roots: Sequence[Node], users: Counter[Node], position: dict[Node, int]) -> list[Node]:
    """The nodes that have no use but for these roots, in order. Only those that have a position count."""
    seen: Counter[Node] = Counter()
    found, stack = [], list(roots)
    while stack:
        node = stack.pop()
        seen[node] += 1
        if seen[node] == users[node] and node in position:
            found.append(node)
            stack.extend(node.args)
    return sorted(found, key=position.__getitem__)
