"""A costly chain of element-wise work on one 8-bit array is done once for each of the 256 values, and looked up."""

from lanewise import ir
from lanewise.ir import Node, Program, sizes
from lanewise.ir.dtypes import INT8, INT64, UINT8
from lanewise.ir.node import ELEMENTWISE
from lanewise.passes.cost import cost

LEAST_ELEMENTS = 1 << 12
LOOKUP_COST = 200
"""The cost of a lookup, which goes a lane at a time, in instructions times the bytes of their elements."""


def tabulate(program: Program) -> Program:
    sources, costs = _chains(program)
    ends = {arg for node in program.nodes if node not in sources for arg in node.args}.union(program.roots)
    wanted = {node for node in ends if costs.get(node, 0) > LOOKUP_COST}
    if not wanted:
        return program

    codes = ir.cast(ir.iota(256), UINT8)
    new: dict[Node, Node] = {}
    tables: dict[Node, Node] = {}
    for node in program.nodes:
        new[node] = node.rebuilt(new)
        if node in sources:
            known = {sources[node]: ir.bitcast(codes, sources[node].dtype)}
            operands = [tables[x] if x in sources else known.get(x, new[_unbroadcast(x)]) for x in node.args]
            tables[node] = Node(node.op, tuple(operands), node.dtype, codes.shape, node.attr)
        if node in wanted:
            new[node] = ir.gather(tables[node], [ir.cast(ir.bitcast(new[sources[node]], UINT8), INT64)])
    return program.with_nodes(new)


def _chains(program: Program) -> tuple[dict[Node, Node], dict[Node, int]]:
    """For each node that is a function of one large 8-bit array: that array, and the cost of the way from it."""
    sources: dict[Node, Node] = {}
    costs: dict[Node, int] = {}
    for node in program.nodes:
        if node.op not in ELEMENTWISE:
            continue
        origins = {sources.get(arg, arg) for arg in node.args if _unbroadcast(arg).shape}
        if len(origins) == 1 and (source := origins.pop()).dtype in (UINT8, INT8) and _is_large(source):
            sources[node] = source
            costs[node] = cost(node) * node.dtype.itemsize + max(costs.get(arg, 0) for arg in node.args)
    return sources, costs


def _is_large(node: Node) -> bool:
    count = sizes.product(node.shape)
    return not isinstance(count, int) or count >= LEAST_ELEMENTS


def _unbroadcast(node: Node) -> Node:
    return node.args[0] if node.op == "view" and not node.args[0].shape else node
