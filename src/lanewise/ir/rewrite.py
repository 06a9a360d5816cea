"""The two tools of every pass: rebuilding a graph by a rule, and merging equal nodes."""

from collections.abc import Callable, Hashable, Iterable, Sequence

from lanewise.ir.node import Node

_UNIQUE = frozenset({"input", "parameter", "empty"})


def rewrite(nodes: Iterable[Node], roots: Iterable[Node], rule: Callable[[Node], Node]) -> tuple[Node, ...]:
    """Rebuilds each of `nodes` on its new operands, replaces it by `rule`, and gives the new roots.

    The nodes must come in topological order.
    """
    new: dict[Node, Node] = {}
    for node in nodes:
        new[node] = rule(node.rebuilt(new))
    return tuple([new[root] for root in roots])


def attribute_key(node: Node) -> Hashable:
    """The part of a node's attribute that compiled code depends on. Constants go by their bits: -0.0 is not 0.0."""
    key: Hashable = node.attr.tobytes() if node.op == "constant" else None if node.op == "parameter" else node.attr
    return key


def structure(nodes: Sequence[Node], roots: Iterable[Node]) -> Hashable:
    """A key that is equal for two graphs that differ only in their parameters' values."""
    number = {node: position for position, node in enumerate(nodes)}
    lines = [(n.op, n.dtype, n.shape, attribute_key(n), *[number[arg] for arg in n.args]) for n in nodes]
    return tuple(lines), tuple([number[root] for root in roots])


class Interner:
    """Gives one node for all that do the same to the same operands."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Node] = {}

    def __call__(self, node: Node) -> Node:
        if node.op in _UNIQUE:
            return node
        return self._known.setdefault((node.op, node.args, node.dtype, node.shape, attribute_key(node)), node)
