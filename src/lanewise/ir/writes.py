"""Which nodes of a written value are stores to the input's own memory. Nothing else of that memory may be written."""

from lanewise.ir import affine
from lanewise.ir.node import Node
from lanewise.ir.tensors import splitting

STORING = frozenset({"update", "scatter", "after"})


def is_regrouping(node: Node) -> bool:
    """Whether a node is its operand's bytes in the same order: a reshape, or a view that only splits axes."""
    if node.op != "view":
        return node.op == "reshape"
    index = splitting(node.args[0].shape, node.shape)
    return index is not None and affine.canonical(index, node.shape) == node.attr


def chain_of_stores(target: Node, value: Node) -> list[Node]:
    """The stores and regroupings that lead from `target` to `value`. Empty if `value` replaces it whole."""
    chain = []
    while value is not target and (value.op in STORING or is_regrouping(value)):
        chain.append(value)
        value = value.args[0]
    return chain[::-1] if value is target else []
