"""Picks elements of a graph that is still to be computed, so that only their work is done."""

from collections.abc import Callable

from lanewise.ir.node import ELEMENTWISE, Node, topological
from lanewise.ir.sizes import Shape
from lanewise.ir.tensors import broadcast_to


def picked(root: Node, shape: Shape, pick: Callable[[Node], Node]) -> Node:
    """`pick(root)`, which has this shape. The element-wise work that ends in `root` is done after the picking."""
    stops = [node for node in topological([root]) if node.op not in ELEMENTWISE or not node.shape]
    new: dict[Node, Node] = {}

    def moved(node: Node) -> Node:
        if node not in new:
            is_uniform = node.op == "view" and not node.args[0].shape
            new[node] = broadcast_to(node.args[0], shape) if is_uniform else pick(node) if node.shape else node
        return new[node]

    for node in topological([root], stops):
        new[node] = Node(node.op, tuple(map(moved, node.args)), node.dtype, shape, node.attr)
    return moved(root)
