"""Finds the loops whose rounds threads can share, whatever goes on within a round.

No thread can leave the loop to Python or hear of an interrupt, so one that would must give up, and the loop is then run
again from its start. That is right only if it reads nothing that it writes. And since rounds after a failed check have
run too, no one else may see those arrays.
"""

from typing import NamedTuple

from lanewise.ir import Size, sizes, topological
from lanewise.ir.driver import is_scalar_work
from lanewise.ir.kernel import Kernel
from lanewise.ir.loops import Assign, Block, Exit, If, Leave, Repeat, Statements, walk
from lanewise.ir.plan import Launch
from lanewise.ir.writes import chain_of_stores
from lanewise.passes.cost import total_cost
from lanewise.passes.loops.context import Context
from lanewise.passes.loops.independence import Region, are_independent, region_of
from lanewise.passes.loops.tidy import read_first

LEAST_WORK = 60_000_000
"""The picoseconds that all rounds must take for threads to pay."""
LONGEST_ROUND = 2_000_000_000
"""In picoseconds. Threads share the kernels within a longer round, and not the rounds."""
_A_LAUNCH, _A_NODE = 10_000, 150
"""The picoseconds of starting a kernel, and of a scalar instruction."""
_SOME_ROUNDS = 16
"""The rounds that a loop of unknown length is taken to have."""


class Sharing(NamedTuple):
    private: set[str]
    """The variables of which each thread has its own."""
    work: Size
    """The picoseconds of one round."""
    may_give_up: bool


def sharing_of(repeat: Repeat, context: Context) -> Sharing | None:
    """How threads can share a loop's rounds, or None if they cannot or it would not pay."""
    inside = list(walk(repeat.body))
    labels = {each.label for each in inside if isinstance(each, Block)}
    if repeat.counter not in context.limits or any(isinstance(x, Leave) and x.label not in labels for x in inside):
        return None
    assigns, count = [each for each in inside if isinstance(each, Assign)], context.limits[repeat.counter] + 1
    written = {name for each in assigns for name in each.writes} | {x.counter for x in inside if isinstance(x, Repeat)}
    arrays = written - context.private_to(repeat) - {each.counter for each in inside if isinstance(each, Repeat)}
    is_rare = any(repeat is each for each in context.rare)
    if not arrays or is_rare or not read_first(repeat.body).isdisjoint(written - arrays):
        return None
    inner, is_repeatable = {name: context.limits.get(name) for name in written - arrays}, True
    for name in sorted(arrays):
        regions = _regions(name, assigns) if context.variables[name].capacity is not None else None
        if regions is None or not are_independent(regions, repeat.counter, count, inner):
            return None
        is_repeatable &= all(region.writes for region in regions)
    has_checks = Exit in map(type, inside)
    may_give_up = has_checks or any(isinstance(x, Repeat) and x.counter not in context.limits for x in inside)
    if (may_give_up and not is_repeatable) or (has_checks and not arrays <= context.body.unseen):
        return None
    work = _work(repeat.body, context)
    if sizes.estimate(work * count) < LEAST_WORK or (sizes.estimate(work) > LONGEST_ROUND and not may_give_up):
        return None
    return Sharing({repeat.counter, *written - arrays}, sizes.minimum(work, LONGEST_ROUND), may_give_up)


def _regions(name: str, assigns: list[Assign]) -> list[Region] | None:
    """The regions of an array that the statements touch, or None if they use it otherwise than through views."""
    regions: list[Region] = []
    for assign in [each for each in assigns if name in each.variables]:
        source = assign.program.inputs[assign.variables.index(name)]
        stores = chain_of_stores(source, assign.writes[name]) if name in assign.writes else []
        versions = {source, *stores}
        users = [node for node in topological(assign.writes.values()) if not versions.isdisjoint(node.args)]
        is_whole = any(value in versions for other, value in assign.writes.items() if other != name)
        if is_whole or source.ndim != 1 or (name in assign.writes and not stores):
            return None
        if any((node.op != "view" and node not in stores) or node.op == "scatter" for node in users):
            return None
        if any(node.op != "update" or not versions.isdisjoint(node.args[1:]) for node in stores):
            return None
        regions += map(region_of, users)
    return regions


def _work(statements: Statements, context: Context) -> Size:
    """A guess at the picoseconds that the statements take."""
    total: Size = 0
    for statement in statements:
        match statement:
            case Assign():
                steps = context.plan(statement).steps
                total += sum(_of_launch(step, context) for step in steps if isinstance(step, Launch))
            case Repeat(counter, _, body):
                rounds = context.limits[counter] + 1 if counter in context.limits else _SOME_ROUNDS
                total += rounds * _work(body, context)
            case If(_, then, otherwise):
                total += _work([*then, *otherwise], context)
            case Block(_, body):
                total += _work(body, context)
    return total


def _of_launch(launch: Launch, context: Context) -> Size:
    if isinstance(kernel := launch.kernel, Kernel) and is_scalar_work(kernel):
        return _A_NODE * sum(map(total_cost, (nest.nodes for nest in kernel.nests)))
    return _A_LAUNCH + context.greatest(launch.work)
