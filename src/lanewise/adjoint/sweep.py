"""Walks a graph from its results to its inputs, and adds up the cotangent of each node on the way."""

import functools
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from lanewise import ir
from lanewise.adjoint.regions import Addition, transposed, zeros
from lanewise.adjoint.rules import RULES, Cotangents, cotangent_type
from lanewise.ir import Node, Size, sizes
from lanewise.ir.dtypes import is_inexact, part_of

Links: TypeAlias = Mapping[Node, Node]
"""For a node that stands for a value computed earlier, the graph of that value."""

_STEPWISE = frozenset({"floor", "ceil", "trunc", "rint"})
_MOVES = frozenset({"marked", "update", "where", "gather", "pack"})
"""The ops that only move elements, and so may work on the bits of a byte-swapped float."""


class NoDerivative(Exception):
    """An operation on the way to the result has no derivative."""


def unknown(dtype: ir.DType, shape: ir.Shape, reason: str) -> Node:
    """A node that stands, in a link, for a value that depends on the inputs in a way that we cannot follow."""
    return Node("unknown", (), dtype, shape, reason)


def sources(node: Node, links: Links) -> Sequence[Node]:
    """The nodes from which a derivative can come to this one. One that goes through a float's bits is refused later."""
    if node in links:
        return (links[node],)
    if node.op == "marked":
        return node.args[1:]
    if node.op == "loop" or is_inexact(node.dtype):
        return () if node.op in _STEPWISE else node.args[:1] if node.op == "gather" else node.args
    if node.dtype.kind == "b":
        return ()
    takes_floats = node.op in ("bitcast", "reshape")
    return [arg for arg in node.args if arg.op != "loop" and (takes_floats or not is_inexact(arg.dtype))]


def in_order(roots: Iterable[Node], links: Links, known: Container[Node] = ()) -> list[Node]:
    """The nodes that the roots' derivatives pass through, each after its sources, but for those that are `known`."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(root, False) for root in roots]
    while stack:
        node, is_complete = stack.pop()
        if is_complete:
            order.append(node)
        elif node not in seen and node not in known:
            seen.add(node)
            stack += [(node, True), *((source, False) for source in reversed(sources(node, links)))]
    return order


def dependents(order: Iterable[Node], seeds: Collection[Node], links: Links) -> set[Node]:
    """The seeds, and the nodes in `order` that may depend on one."""
    found = set(seeds)
    for node in order:
        if node.op == "unknown" or not found.isdisjoint(sources(node, links)):
            found.add(node)
    return found


@dataclass(slots=True)
class Total:
    """A node's cotangent so far: a value for all of it, and additions to its parts."""

    whole: Node | None = None
    additions: list[Addition] = field(default_factory=list)


class Sweep:
    """One backward pass. The *seeds* are the nodes by which the derivative is taken."""

    def __init__(
        self, seeds: Sequence[Node], links: Links, is_at_most: Callable[[Size, Size], bool] = sizes.provably_le
    ) -> None:
        self.seeds, self.links, self._is_at_most = seeds, links, is_at_most
        self.totals: dict[Node, Total] = {}
        self.active: set[Node] = set()

    def run(self, results: Sequence[tuple[Node, Node]]) -> list[Node | None]:
        """Takes nodes with their cotangents, and gives those of the seeds. None is zero."""
        seeds = set(self.seeds)
        order = in_order([node for node, _ in results], self.links, seeds)
        self.active = dependents(order, seeds, self.links)
        for node, cotangent in results:
            self.add(node, cotangent)
        for node in reversed(order):
            if node in self.totals:
                self.visit(node)
        return [self.take(seed) if seed in self.totals else None for seed in self.seeds]

    def add(self, node: Node, cotangent: Node | list[Addition] | None) -> None:
        if cotangent is None or node not in self.active or any(type(n) is int and not n for n in node.shape):
            return
        total = self.totals.setdefault(node, Total())
        if isinstance(cotangent, list):
            total.additions += cotangent
            return
        if cotangent.shape and not node.shape:
            cotangent = ir.reduce("add", cotangent, range(cotangent.ndim))
        cotangent = ir.broadcast_to(cotangent, node.shape)
        total.whole = cotangent if total.whole is None else total.whole + cotangent

    def take(self, node: Node) -> Node:
        """Removes and gives a node's cotangent, once that is complete."""
        total = self.totals.pop(node)
        whole = zeros(node.shape, cotangent_type(node.dtype)) if total.whole is None else total.whole
        return functools.reduce(lambda so_far, addition: addition(so_far), total.additions, whole)

    def visit(self, node: Node) -> None:
        if node in self.links:
            self.add(self.links[node], self.take(node))
        elif node.op == "reshape" and node.dtype == node.args[0].dtype:
            self._reshape(node)
        else:
            for arg, cotangent in zip(node.args, self.pullback(node, self.take(node)), strict=False):
                self.add(arg, cotangent)

    def _reshape(self, node: Node) -> None:
        """Passes a cotangent through a reshape. Additions to a part stay additions to a part."""
        source, total = node.args[0], self.totals.pop(node)

        def reshaped(addition: Addition, whole: Node) -> Node:
            return ir.reshape(addition(ir.reshape(whole, node.shape)), source.shape)

        self.add(source, None if total.whole is None else ir.reshape(total.whole, source.shape))
        self.add(source, [functools.partial(reshaped, each) for each in total.additions] or None)

    def pullback(self, node: Node, cotangent: Node) -> Cotangents:
        if node.op == "unknown":
            raise NoDerivative(node.attr)
        if node.op == "view":
            return [transposed(cotangent, node.attr, node.args[0].shape, self._is_at_most)]
        is_reinterpreted = node.op in ("bitcast", "reshape") and part_of(node.dtype) != part_of(node.args[0].dtype)
        has_bits = any(x in self.active and not is_inexact(x.dtype) for x in node.args)
        is_moved = node.op in _MOVES or (node.op == "scatter" and node.attr is None)
        if is_reinterpreted or (has_bits and not is_moved):
            raise NoDerivative(_BITS)
        if node.op not in RULES:
            raise NoDerivative(f"`{node.attr or node.op}` has no derivative")
        return RULES[node.op](node, cotangent)


_BITS = "the bits of a value that is being differentiated are used as another type, which has no derivative"
