"""Chooses the nodes whose values are stored. Every other node is computed inside each stage that needs it.

Storing is the safe choice: where the reader later shares a loop with the writer the value stays in a register, and
where it shares a tile, in cache. So a node is stored whenever computing it again would cost more than a little.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from lanewise.ir import IndexMap, Node, Program, Shape, affine, sizes
from lanewise.passes.cost import LARGEST_BODY, cost

ALWAYS_STORED = frozenset({"input", "reduce", "scan", "update", "scatter", "pack", "reshape", "call", "loop", "after"})
_NEVER_WORTH_STORING = frozenset({"constant", "parameter", "size", "iota", "empty", "view"})

ROUND_TRIP = 10
"""The cost of a store and a load that may miss the cache."""
LONG_ROW = 128
"""Work that is the same along a row this long is done once before the row's loop, and need not be stored."""
MOST_COPIES = 12
"""A node with more uses is stored, unless it costs less than a round trip."""
LEAST_BROADCAST = 12
"""Work that serves so many elements each is stored or done outside their loop, unless it is cheap."""


class Use(NamedTuple):
    """One read of a node: by which stage, with loops of which extents, and at which index."""

    stage: Hashable
    extents: Shape
    at: IndexMap
    is_rare: bool = False
    """Whether the stage is a masked reduce, which seldom runs."""


def choose_stored(program: Program) -> set[Node]:
    stored = {node for node in program.nodes if node.op in ALWAYS_STORED}
    stored.update(node for node in program.roots if node.op not in _NEVER_WORTH_STORING)
    for node in program.nodes:
        stored.update(_memory_behind(operand, node) for operand in _addressed_operands(node))
    costs = _inlined_costs(program, stored)

    uses: defaultdict[Node, set[Use]] = defaultdict(set)
    body_costs: Counter[Hashable] = Counter()
    for position, root in enumerate(program.roots):
        uses[root].add(_whole(position, root.shape))
    for node in reversed(program.nodes):
        wanted = uses.pop(node, set())
        if node.op not in _NEVER_WORTH_STORING and (
            _is_repeated(node, wanted, costs[node]) or any(body_costs[use.stage] > LARGEST_BODY for use in wanted)
        ):
            stored.add(node)
        for use in wanted:
            body_costs[use.stage] += 2 if node in stored else cost(node)
        for arg, arg_uses in _operand_uses(node, {_whole(node, node.shape)} if node in stored else wanted):
            uses[arg] |= arg_uses if arg.shape else {use._replace(at=()) for use in arg_uses}
    return stored


def _whole(stage: Hashable, shape: Shape) -> Use:
    return Use(stage, shape, affine.identity(len(shape)))


def _addressed_operands(node: Node) -> tuple[Node, ...]:
    """The operands that a node needs in memory."""
    if node.op == "loop":
        return tuple([arg for arg in node.args if arg.op != "parameter"])
    return node.args if node.op == "call" else node.args[:1] if node.op in ("gather", "reshape") else ()


def _memory_behind(node: Node, reader: Node) -> Node:
    """The node to store so that `reader` can address `node`, which may be a view.

    A gather reads through a view with more axes than its source, such as a sliding window, which may be far larger.
    """
    if node.op != "view":
        return node
    (source,) = node.args
    return source if source.op in ALWAYS_STORED or (reader.op == "gather" and 0 < source.ndim < node.ndim) else node


def _operand_uses(node: Node, uses: set[Use]) -> list[tuple[Node, set[Use]]]:
    """For each operand that is computed on demand, the uses that follow from those of the node."""
    match node.op:
        case "loop" | "after":
            return []
        case "view":
            moved = {use._replace(at=affine.compose(node.attr, use.at, len(use.extents))) for use in uses}
            return [(node.args[0], moved)]
        case "reduce":
            return [(arg, {_whole(node, arg.shape)._replace(is_rare=len(node.args) > 1)}) for arg in node.args]
        case "pack":
            return [(arg, {_whole(node, arg.shape)}) for arg in node.args]
        case "update" | "scatter":
            region = {_whole((node, "region"), node.args[1].shape)}
            return [(node.args[0], uses), *((arg, region) for arg in node.args[1:])]
    return [(arg, uses) for arg in node.args[len(_addressed_operands(node)) :]]


def _inlined_costs(program: Program, stored: set[Node]) -> dict[Node, int]:
    """What each element costs if nothing more is stored. Scalars are free: they are computed before the loops."""
    costs: dict[Node, int] = {}
    for node in program.nodes:
        operands = (2 if arg in stored else costs[arg] for arg in set(node.args) if arg.shape)
        costs[node] = min(cost(node) + sum(operands), ROUND_TRIP // 2 if _is_broadcast(node) else LARGEST_BODY)
    return costs


def _is_broadcast(node: Node) -> bool:
    count = sizes.estimate_count
    return node.op == "view" and count(node.shape) >= LEAST_BROADCAST * count(node.args[0].shape)


def _is_repeated(node: Node, uses: set[Use], element_cost: int) -> bool:
    """Whether computing a node again at each use costs more than storing it."""
    if len(uses) > MOST_COPIES:
        return element_cost > ROUND_TRIP
    count = sizes.estimate_count(node.shape)
    if count <= 4:
        return False
    evaluations = sum(_evaluations(use) for use in uses if not use.is_rare)
    return (evaluations - count) * element_cost > count * ROUND_TRIP


def _evaluations(use: Use) -> int:
    """How many elements a use computes, given that work is hoisted out of long inner loops."""
    varying = max((axis + 1 for _, steps in use.at for axis, step in enumerate(steps) if step != 0), default=0)
    is_hoisted = sizes.estimate_count(use.extents[varying:]) >= LONG_ROW
    return sizes.estimate_count(use.extents[:varying] if is_hoisted else use.extents)
