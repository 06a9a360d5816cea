"""Rough costs, in vector instructions. They are the same for every target, since they decide the order of sums."""

import functools
from collections.abc import Iterable

from lanewise.ir.function import Application, expansion
from lanewise.ir.node import Node

LARGEST_BODY = 600
"""Past this a stage is cut in two: LLVM's time grows faster than the length of a block."""

_COSTS = {
    **dict.fromkeys(["constant", "parameter", "size", "empty", "view", "reshape", "bitcast"], 0),
    **dict.fromkeys(["input", "load", "store", "cast"], 2),
    **dict.fromkeys(["divide", "sqrt"], 6),
    **dict.fromkeys(["quotient", "gather"], 30),
}


def cost(node: Node) -> int:
    return _function_cost(node.attr) if node.op == "apply" else _COSTS.get(node.op, 1)


def total_cost(nodes: Iterable[Node]) -> int:
    return sum(map(cost, nodes))


@functools.lru_cache(maxsize=4096)
def _function_cost(application: Application) -> int:
    return total_cost(expansion(application).nodes)
