"""Sizes that depend on data. A graph is cut wherever the host finds positions, such as those that a mask selects.

Each segment is a recipe of its own. To it, the positions found so far are further inputs and their counts further named
sizes, so one plan serves all counts. It lowers the earlier steps again, but only for their shapes: the values are
carried over.
"""

import time
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from lanewise import ir
from lanewise.graph.profile import StepProfile
from lanewise.graph.recipe import Input, Recipe, Step, needed_steps
from lanewise.graph.regions.search import names_in
from lanewise.graph.scope import Scope
from lanewise.graph.variant import Named, Variant
from lanewise.graph.variants import Variants
from lanewise.ir import Array, Node, Precision, sizes
from lanewise.ir.dtypes import INT64


class Segment(NamedTuple):
    """A part of a graph that runs as one plan."""

    variants: Variants
    carried: Sequence[Hashable]
    """The keys of the earlier values that it takes, after its declared inputs."""
    finds: Mapping[str, Step]
    """The steps that the host runs after it. Each key names both the positions that are found and their count."""


class Run(NamedTuple):
    """A segment, with the program and the arrays of one run."""

    segment: Segment
    variant: Variant
    arrays: list[Array]
    named: Named
    finds: list[StepProfile]
    """The times of the host's steps after it."""


def last_run(
    segments: Sequence[Segment], arrays: dict[str, Array], named: Named, earlier: list[Run] | None = None
) -> Run:
    """Runs all segments but the last, and gives that one ready to run. The others are added to `earlier`."""
    values: dict[Hashable, Array] = {}
    for segment in segments:
        carried = [values[key] for key in segment.carried]
        run = Run(segment, segment.variants.select(arrays, named, carried), [*arrays.values(), *carried], named, [])
        if not segment.finds:
            break
        keys = segment.variants.recipe.outputs.values()
        values.update(zip(keys, run.variant.run(run.arrays, named, {}), strict=True))
        for name, step in segment.finds.items():
            assert step.find is not None
            start = time.perf_counter()
            positions = step.find(*[values[key] for key in step.operands])
            run.finds.append(StepProfile((step.label,), time.perf_counter() - start, 0, False))
            arrays, named = arrays | {name: positions}, (*named, (name, len(positions)))
        if earlier is not None:
            earlier.append(run)
    return run


def segments_of(recipe: Recipe, precision: Precision) -> list[Segment]:
    """The graph's segments, in the order that they run. Raises if the graph is bad."""
    finds = _named_finds(recipe)
    if not finds:
        return [Segment(Variants(recipe, precision), (), {})]
    depths = _depths(recipe)
    taking = [Step(lambda _, nodes: nodes, (name,), step.results) for name, step in finds.items()]
    steps = [*taking, *(step for step in recipe.steps if step.find is None)]
    computed = {key: depths[key] for step in steps[len(taking) :] for key in step.results if key in depths}
    deepest = max(depths[step.results[0]] for step in finds.values())

    found: list[tuple[Recipe, list[Hashable], dict[str, Step]]] = []
    owed: list[Hashable] = []
    for depth in reversed(range(deepest + 1)):
        after = {name: step for name, step in finds.items() if depths[step.results[0]] == depth + 1}
        wanted = [key for step in after.values() for key in step.operands]
        wanted += [key for key in owed if computed[key] == depth]
        outputs = {str(k): key for k, key in enumerate(dict.fromkeys(wanted))} if after else recipe.outputs
        earlier = {key for key in computed if computed[key] < depth}
        own = needed_steps([step for step in steps if earlier.isdisjoint(step.results)], outputs.values())
        used = [*(key for step in own for key in step.operands), *outputs.values()]
        carried = [key for key in dict.fromkeys(used) if key in earlier]
        owed += carried
        before = needed_steps(steps, carried)
        lowered = set(map(id, before))
        listed = [*before, _carrying(carried), *(step for step in own if id(step) not in lowered)]
        counted = [name for name, step in finds.items() if depths[step.results[0]] <= depth]
        inputs = {**recipe.inputs, **{name: Input(INT64, (sizes.named(name),)) for name in counted}}
        found.append((Recipe(inputs, listed, outputs), carried, after))
    return [Segment(Variants(each, precision), carried, after) for each, carried, after in reversed(found)]


def _depths(recipe: Recipe) -> dict[Hashable, int]:
    """For each value that is no constant, how many times the host must take a turn before it."""
    depths: dict[Hashable, int] = dict.fromkeys(recipe.inputs, 0)
    for step in recipe.steps:
        known = [depths[key] for key in step.operands if key in depths]
        if known or step.find is not None:
            depth = max(known, default=0) + (step.find is not None)
            depths.update((key, depth) for key in step.results if key is not None)
    return depths


def _named_finds(recipe: Recipe) -> dict[str, Step]:
    """The host's steps in the order that they run, under names that nothing else has."""
    steps = [step for step in recipe.steps if step.find is not None]
    if not steps:
        return {}
    depths, finds = _depths(recipe), dict[str, Step]()
    declared = names_in([each.shape or () for each in recipe.inputs.values()])
    taken = {*recipe.inputs, *declared, *(key for step in recipe.steps for key in step.results)}
    for step in sorted(steps, key=lambda step: depths[step.results[0]]):
        name = f"count of {step.label}"
        while name in taken or name in finds:
            name += f" {len(finds)}"
        finds[name] = step
    return finds


def _carrying(keys: Sequence[Hashable]) -> Step:
    """Puts inputs in place of the values that earlier segments have computed and checked."""

    def build(scope: Scope, nodes: list[Any]) -> list[Node]:
        scope.checks.clear()
        inputs = [scope.input(str(key), node.dtype, node.shape) for key, node in zip(keys, nodes, strict=True)]
        return [given if _has_data(scope, node) else node for node, given in zip(nodes, inputs, strict=True)]

    return Step(build, tuple(keys), keys)


def _has_data(scope: Scope, node: Node) -> bool:
    """Whether the node depends on an input's data.

    Arithmetic on sizes does not, and later shapes may follow from it.
    """
    return scope.known(node) is None and not scope.inputs.keys().isdisjoint(ir.topological([node]))
