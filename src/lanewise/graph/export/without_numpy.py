"""Replaces a program's calls of NumPy, such as matrix products, by nodes, since an object has no NumPy."""

import copy

from lanewise import ir
from lanewise.graph.regions.derived import Derived, Formula
from lanewise.graph.variant import Variant
from lanewise.ir import Array, Node, Size, sizes
from lanewise.ir.dtypes import FLOAT64


class _Supplies:
    """Gives those nodes the constant tables and the derived sizes that they need."""

    def __init__(self) -> None:
        self.constants: dict[Node, Array] = {}
        self._nodes: dict[object, Node] = {}

    def constant(self, array: Array) -> Node:
        """An input that stands for the array. Equal arrays are stored once."""
        key = array.dtype, array.shape, array.tobytes()
        node = self._nodes.setdefault(key, ir.placeholder(array.dtype, array.shape))
        self.constants[node] = array
        return node

    def square_root(self, size: Size) -> Size:
        return sizes.named(Derived(Formula("sqrt", FLOAT64, (Formula("size", FLOAT64, (size,)),))))


def without_numpy(variant: Variant) -> Variant:
    """A copy of the variant with no call of NumPy. The tables that it needs are appended to its constants."""
    supplies, result = _Supplies(), copy.copy(variant)
    program = variant.program.rewritten(lambda node: node.attr.in_nodes(node, supplies) if node.op == "call" else node)
    result.program = ir.Program((*program.inputs, *supplies.constants), program.outputs)
    result.constants = (*variant.constants, *supplies.constants.values())
    return result
