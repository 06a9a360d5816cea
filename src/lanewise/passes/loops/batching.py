"""Gives the graph of one round an axis for all rounds."""

import functools
import operator
from collections.abc import Collection, Mapping

from lanewise import ir
from lanewise.ir import Affine, IndexMap, Node, Size, affine, sizes
from lanewise.ir.dtypes import INT64
from lanewise.ir.node import ELEMENTWISE
from lanewise.ir.program import sizes_of
from lanewise.math import integers
from lanewise.passes.loops.independence import linear


class Declined(Exception):
    """The rounds cannot become one statement, and stay a loop."""


def size_node(size: Size, values: Mapping[str, Node]) -> Node:
    """A size as a node. It is computed from the nodes in `values`, which stand for some of its names."""

    def of_atom(atom: sizes.Atom) -> Node:
        if isinstance(atom, str):
            return values[atom] if atom in values else ir.size_value(sizes.named(atom))
        left, right = size_node(atom.left, values), size_node(atom.right, values)
        if atom.op == "div":
            return integers.quotient(left, right, rounding="floor")
        return ir.minimum(left, right) if atom.op == "min" else ir.maximum(left, right)

    if sizes.names(size).isdisjoint(values):
        return ir.constant(size, INT64) if type(size) is int else ir.size_value(size)
    terms = (
        functools.reduce(operator.mul, [*map(of_atom, atoms), *[size_node(factor, {})] * (factor != 1 or not atoms)])
        for atoms, factor in sizes.terms_of(size).items()
    )
    return functools.reduce(operator.add, terms)


def batched(roots: Collection[Node], counter: str, count: Size, shared: Collection[Node]) -> dict[Node, Node]:
    """The new node for each that the roots need. One that differs between rounds gains a first axis.

    The `shared` updates gain none: all rounds write to one array.
    """
    new: dict[Node, Node] = {}

    def is_batched(node: Node) -> bool:
        return new[node].ndim > node.ndim

    def spread(node: Node, shape: ir.Shape) -> Node:
        """The node for all rounds, broadcast to this shape. It has the shape already, or is a scalar."""
        if not is_batched(node):
            return ir.broadcast_to(new[node], (count, *shape))
        return ir.view(new[node], (count, *shape), affine.identity(len(shape) + 1)[: node.ndim + 1])

    def moving(index: IndexMap) -> IndexMap:
        """The map with a first axis for the counter, in which its offsets must be linear."""
        parts = [linear(offset, counter) for offset, _ in index]
        if None in parts or any(counter in sizes.names(step) for _, steps in index for step in steps):
            raise Declined
        return tuple(
            [Affine(part[0], (part[1], *steps)) for part, (_, steps) in zip(parts, index, strict=True) if part]
        )

    for node in ir.topological(roots):
        args, shape = node.args, (count, *node.shape)
        if any(counter in sizes.names(size) for size in node.shape):
            raise Declined
        if not (node in shared or any(map(is_batched, args)) or _names(node, counter)):
            new[node] = node.rebuilt(new)
        elif node.op == "size":
            new[node] = size_node(node.attr, {counter: ir.iota(count)})
        elif node.op in ELEMENTWISE:
            operands = [spread(x, node.shape) if x.shape or is_batched(x) else new[x] for x in args]
            new[node] = Node(node.op, tuple(operands), node.dtype, shape, node.attr)
        elif node.op == "view":
            first = [affine.along(0, node.ndim + 1)] * is_batched(args[0])
            new[node] = ir.view(new[args[0]], shape, (*first, *moving(node.attr)))
        elif node.op == "update":
            value, *mask = (spread(x, args[1].shape) for x in args[1:])
            first = [affine.along(0, value.ndim)] * (node not in shared)
            base = new[args[0]] if node in shared else spread(args[0], node.shape)
            new[node] = ir.update(base, value, (*first, *moving(node.attr)), *mask)
        elif node.op == "gather":
            first_index = [ir.coordinate(shape, 0)] * is_batched(args[0])
            new[node] = ir.gather(new[args[0]], [*first_index, *(spread(x, node.shape) for x in args[1:])])
        elif node.op in ("reduce", "scan", "reshape"):
            new[node] = Node(node.op, tuple([spread(x, x.shape) for x in args]), node.dtype, shape, _shifted(node))
        else:
            raise Declined
    return new


def _names(node: Node, counter: str) -> bool:
    return any(counter in sizes.names(size) for size in sizes_of(node))


def _shifted(node: Node) -> object:
    """The attribute of a reduce, a scan or a reshape, once its operand has gained a first axis."""
    if node.op == "reshape":
        return None
    fold, along = node.attr
    return fold, tuple([axis + 1 for axis in along]) if node.op == "reduce" else along + 1
