"""Rough costs, in vector instructions. They are the same for every target, since they decide the order of sums."""

import functools
from collections.abc import Iterable

from lanewise.ir import Node, Shape, sizes
from lanewise.ir.complex_parts import in_parts
from lanewise.ir.elementwise import FOR_DIVISION
from lanewise.ir.function import Application, expansion
from lanewise.ir.node import PARTS

LARGEST_BODY = 600
"""The greatest cost of a stage. A larger one is cut in two, since LLVM's time grows faster than a block's length."""
TINY_AXIS = 4
"""An innermost axis of at most this length is unrolled, so that the vector can run along another."""

_COSTS = {
    **dict.fromkeys(["constant", "parameter", "size", "empty", "view", "reshape", "bitcast", *PARTS], 0),
    **dict.fromkeys(["input", "load", "store", "cast"], 2),
    **dict.fromkeys(["divide", "sqrt"], 6),
    **dict.fromkeys(["quotient", "gather"], 30),
}


def is_slight(shape: Shape) -> bool:
    """Whether a shape has so few elements that it may as well use the kernel of larger ones, and compile no other."""
    return sizes.estimate_count(shape) <= 1024 and all(isinstance(size, int) for size in shape)


def cost(node: Node) -> int:
    if node.attr is FOR_DIVISION:
        return _COSTS["divide"]
    application = node.attr if node.op == "apply" else in_parts(node)
    return _COSTS.get(node.op, 1) if application is None else _function_cost(application)


def total_cost(nodes: Iterable[Node]) -> int:
    return sum(map(cost, nodes))


@functools.lru_cache(maxsize=4096)
def _function_cost(application: Application) -> int:
    return total_cost(expansion(application).nodes)
