"""Converts between a trace's nodes, whose sizes pass for ints, and a graph's, whose sizes are expressions."""

import operator
from collections.abc import Hashable, Sequence

from lanewise import ir
from lanewise.graph.sameness import digest
from lanewise.graph.scope import Scope
from lanewise.ir import Affine, Array, Node, Shape, affine
from lanewise.ir.guarded import expression_of
from lanewise.ir.interpreter import interpret
from lanewise.ir.marks import unmarked
from lanewise.ir.node import ELEMENTWISE
from lanewise.ir.rewrite import Interner

OPERAND = "operand"
"""The op of a leaf that stands for a node of the graph's, which is its attribute."""


def operand(scope: Scope, node: Node) -> Node:
    """The trace's leaf for a node of the graph's. As in `jit`, a size of 0 or 1 is a plain number."""
    lengths = [scope.path.guarded(size) for size in node.shape]
    return Node(OPERAND, (), node.dtype, tuple([n if n > 1 else int(bool(n)) for n in lengths]), node)


class Dependence:
    """Tells whether a node depends on the data of a run, and remembers the answers."""

    def __init__(self) -> None:
        self._known: dict[Node, bool] = {}

    def __call__(self, root: Node) -> bool:
        stack = [root]
        while stack:
            if pending := [arg for arg in stack[-1].args if arg not in self._known]:
                stack += pending
            else:
                node = stack.pop()
                self._known[node] = node.op in (OPERAND, "marked") or any(self._known[arg] for arg in node.args)
        return self._known[root]


def computed(root: Node) -> Array:
    """The value of a node that depends on no data. The path then holds only for the sizes that it has."""
    leaves = [node for node in ir.topological([root]) if node.op == "bound"]
    inputs = {leaf: ir.placeholder(leaf.dtype, leaf.shape) for leaf in leaves}
    program = ir.Program((), (root,)).rewritten(lambda node: inputs.get(node, node))
    program = ir.Program(tuple(inputs.values()), program.outputs).with_sizes(operator.index)  # type: ignore[arg-type]
    return interpret(program, [leaf.attr.array for leaf in leaves])[0]


class Translation:
    """Turns a trace's nodes into the graph's.

    One serves all traces of a call, so that their common work is done once.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope, self._interned = scope, Interner()
        self._new: dict[Node, Node] = {}
        self._leaves: dict[Hashable, Node] = {}

    def __call__(self, roots: Sequence[Node]) -> list[Node]:
        for node in ir.topological(roots, self._new):
            self._new[node] = self._translated(node)
        self._scope.trust(self._new.values())
        return [self._new[root] for root in roots]

    def _translated(self, node: Node) -> Node:
        shape, attribute = tuple(map(expression_of, node.shape)), node.attr
        args = [self._new[arg] for arg in node.args]
        match node.op:
            case "marked":
                return self._fitted(args[0], shape)
            case "operand":
                return self._fitted(attribute, shape)
            case "bound":
                if (key := digest(attribute.array)) not in self._leaves:
                    self._leaves[key] = self._scope.constant(attribute.array)
                return self._leaves[key]
            case "parameter":
                return self._leaves.setdefault((node.dtype, attribute.tobytes()), node)
            case "empty":
                return self._leaves.setdefault((node.dtype, shape), ir.empty(shape, node.dtype))
            case "size":
                attribute = expression_of(attribute)
            case "loop":
                attribute = unmarked(node).attr.with_sizes(expression_of)
            case "view" | "update":
                attribute = tuple([Affine(expression_of(at), tuple(map(expression_of, by))) for at, by in attribute])
        # Two sizes may be equal only on this path, and the passes want the very same.
        if node.op in ELEMENTWISE or node.op == "gather":
            first = int(node.op == "gather")
            args[first:] = [self._fitted(arg, shape) for arg in args[first:]]
        elif node.op in ("update", "scatter", "reduce"):
            first = 1 + (node.op != "reduce")
            args[first:] = [self._fitted(arg, args[first - 1].shape) for arg in args[first:]]
        return self._interned(Node(node.op, tuple(args), node.dtype, shape, attribute))

    def _fitted(self, node: Node, shape: Shape) -> Node:
        """The node with this very shape, which equals its own on the path."""
        if node.shape in ((), shape):
            return node
        fitted = self._interned(ir.view(node, shape, affine.identity(len(shape))))
        self._scope.trust([fitted])
        return fitted
