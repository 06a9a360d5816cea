"""The backward pass as a function of its own. Its graph is a constant, and what that reads are its arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from lanewise import ir
from lanewise.adjoint.rules import cotangent_type
from lanewise.adjoint.sweep import dependents, in_order
from lanewise.array.dispatch import is_inert
from lanewise.array.lazy import LazyArray
from lanewise.array.storage import Storage
from lanewise.capture.world import Traced, World
from lanewise.gradient.arguments import Form, Seeds, as_numbers, described, following, gradients, node_of
from lanewise.gradient.backward import pull_back
from lanewise.gradient.steps import Follower
from lanewise.gradient.transformed import Transformed
from lanewise.gradient.trees import Tree, taken_apart
from lanewise.ir import Node, Program, Size, sizes
from lanewise.ir.guarded import expression_of

_RESIDUALS = frozenset({"bound", "symbol", "object", "operand"})


@dataclass(frozen=True, eq=False)
class Detached:
    """A graph that has been cut from its trace, with a `residual` node in place of each leaf."""

    program: Program
    """Its outputs are the seeds, the results that have a derivative, and then each link's two ends."""
    names: tuple[str, ...]
    """The names in its sizes."""
    arguments: Tree
    forms: list[Form]
    results: Tree
    are_floats: list[bool]


def detached(
    world: World, seeds: Seeds, result: object, borrowed: Collection[Storage] = ()
) -> tuple[Transformed, tuple[object, ...]]:
    """A function of residuals and a cotangent, and those residuals: the values of the graph's leaves, and its sizes.

    Memory that someone may yet change is copied, unless it is `borrowed`.
    """
    tree, parts = taken_apart(world, result, "the result")
    nodes = [node_of(seeds.follower, value) for _, value in parts]
    for (path, value), node in zip(parts, nodes, strict=True):
        if node is None and _may_hide_a_derivative(world, seeds.follower, value):
            raise TypeError(
                f"{path} is {described(value)}, whose contents would have no derivative; "
                "return arrays, or tuples, lists and dicts of them"
            )
    program, names, residuals = _cut(seeds.follower, seeds.nodes, [x for x in nodes if x is not None], borrowed)
    graph = Detached(program, names, seeds.tree, seeds.forms, tree, [node is not None for node in nodes])
    return Transformed(Traced(functools.partial(pull, graph), name="pullback"), world.trace.memory.precision), residuals


def _may_hide_a_derivative(world: World, follower: Follower, value: object) -> bool:
    if isinstance(value, LazyArray):
        return value.dtype.kind not in "biu" and follower.is_active(value)
    if follower.is_active(value) or any(map(follower.is_active, world.boundary.lazies_in([value]))):
        return True
    return not is_inert(value) and follower.is_exposed()


def _cut(
    follower: Follower, seeds: Sequence[Node], results: Sequence[Node], borrowed: Collection[Storage]
) -> tuple[Program, tuple[str, ...], tuple[object, ...]]:
    """The graph of the results as a program, the names in its sizes, and the values of its leaves and names."""
    trace, links = follower.trace, follower.links
    active = dependents(order := in_order(results, links, set(seeds)), seeds, links)
    ends = [end for node in order if node in links and node in active for end in (node, links[node])]
    roots, own = (*seeds, *results, *ends), set(active)
    for node in ir.topological(roots):
        if not own.isdisjoint(node.args):
            own.add(node)
    # What an outer differentiation follows must stay the very node.
    outer = [node for node in ir.topological(roots) if node not in own and follower.is_active(node)]
    nodes = ir.topological(roots, outer)
    used = dict.fromkeys([*(arg for node in nodes for arg in node.args), *roots])
    leaves = [node for node in used if node.op in _RESIDUALS or (node not in own and follower.is_active(node))]
    new = {x: Node("residual", (), x.dtype, x.shape, (k, x.op)) for k, x in enumerate(leaves)}
    for node in nodes:
        new.setdefault(node, node.with_args(tuple([new[arg] for arg in node.args])))
    program = Program((), tuple([new[root] for root in roots])).with_sizes(expression_of)
    names = tuple(sorted({name for size in program.sizes() for name in sizes.names(size)}))

    def residual(leaf: Node) -> object:
        if leaf.op == "object":
            return leaf.attr
        is_safe = leaf.op == "bound" and (leaf.attr.owner() in borrowed or trace.memory.is_spare(leaf.attr))
        return follower.array_of(leaf) if follower.depth == 1 and is_safe and leaf.shape else trace.new(leaf)

    lengths = [trace.guards.size(sizes.named(name), trace.guards.values[name]) for name in names]
    trace.is_derived = True
    return program, names, (*map(residual, leaves), *trace.exposed(lengths))


def pull(graph: Detached, world: World, residuals: object, cotangent: object) -> object:
    """A gradient for each argument of the call that `lw.vjp` made, for this cotangent of its result."""
    with following(world) as follower:
        trace, values = world.trace, list(world.iterate(residuals))
        lengths = dict(zip(graph.names, trace.sized(values[len(values) - len(graph.names) :]), strict=True))
        nodes = _attached(graph.program, lambda size: sizes.substitute(size, lengths), values, trace.read)
        count, total = len(graph.forms), len(graph.forms) + sum(graph.are_floats)
        given = graph.results.leaves_of(world, cotangent, "the cotangent")
        pairs = zip(
            nodes[count:total],
            [x for x, is_float in zip(given, graph.are_floats, strict=True) if is_float],
            strict=True,
        )
        results = [(node, _cotangent(world, node, *each)) for node, each in pairs if each[1] is not None]
        links = dict(zip(nodes[total::2], nodes[total + 1 :: 2], strict=True))
        found = gradients(follower, nodes[:count], graph.forms, pull_back(follower, nodes[:count], results, links))
    return graph.arguments.filled(world, iter(as_numbers(world, found, graph.forms, ())))


def _attached(
    program: Program, change: Callable[[Size], Size], values: Sequence[object], read: Callable[[object], Node]
) -> list[Node]:
    """The program's outputs, with new leaves for these values in place of its residuals."""

    def leaf(node: Node) -> Node:
        if node.op != "residual":
            return node
        position, op = node.attr
        return Node(op, (), node.dtype, (), values[position]) if op == "object" else read(values[position])

    return list(program.with_sizes(change).rewritten(leaf).outputs)


def _cotangent(world: World, result: Node, path: str, value: object) -> Node:
    array = world.call(np.asarray, value)
    if not isinstance(array, LazyArray) or array.shape != result.shape or array.dtype.kind == "c" != result.dtype.kind:
        raise (ValueError if isinstance(array, LazyArray) and array.shape != result.shape else TypeError)(
            f"pullback: {path} is {described(array)}, but the result has {result.dtype} and shape {result.shape}"
        )
    return ir.cast(world.trace.read(array), cotangent_type(result.dtype))
