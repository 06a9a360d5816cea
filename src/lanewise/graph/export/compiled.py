"""Replaces what NumPy does in a run by nodes that do the same, since an object has no NumPy."""

import copy

from lanewise import ir
from lanewise.graph.regions.derived import Derived, Formula
from lanewise.graph.variant import Variant
from lanewise.ir import Array, Node, Size, sizes
from lanewise.ir.dtypes import FLOAT64


class _Supplies:
    def __init__(self) -> None:
        self.constants: dict[Node, Array] = {}
        self._nodes: dict[object, Node] = {}

    def constant(self, array: Array) -> Node:
        """Equal tables are stored once."""
        key = array.dtype, array.shape, array.tobytes()
        node = self._nodes.setdefault(key, ir.placeholder(array.dtype, array.shape))
        self.constants[node] = array
        return node

    def square_root(self, size: Size) -> Size:
        return sizes.named(Derived(Formula("sqrt", FLOAT64, (Formula("size", FLOAT64, (size,)),))))


def compiled(variant: Variant) -> Variant:
    """Its tables follow the variant's constants."""
    supplies, result = _Supplies(), copy.copy(variant)
    program = variant.program.rewritten(lambda node: node.attr.in_nodes(node, supplies) if node.op == "call" else node)
    result.program = ir.Program((*program.inputs, *supplies.constants), program.outputs)
    result.constants = (*variant.constants, *supplies.constants.values())
    return result
