"""Finds every step of a graph that needs Python, so that one error can list all the reasons for refusing an export."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from lanewise import ir
from lanewise.graph.lowering import Question
from lanewise.graph.recipe import USER_ERRORS, Recipe, Step
from lanewise.graph.regions.path import Path
from lanewise.graph.scope import NeedsSizes, NeedsValue, Scope, Unusual
from lanewise.graph.segments import Segment
from lanewise.graph.variant import Variant
from lanewise.ir import Node

IN_NUMPY, COUNTED = "runs in NumPy", "has a size that depends on data"
ADVICE = "Cut the model before that with `onnx.utils.extract_model`, and do the rest in your own code"


def numpy_steps(results: Sequence[Node]) -> list[str]:
    """Describes the calls of NumPy that no nodes can replace."""
    calls = [node.attr for node in ir.topological(results) if node.op == "call"]
    return [f"{call.name} {IN_NUMPY}" for call in calls if call.in_nodes is None]


def obstacles(segment: Segment) -> list[str]:
    """Describes each step that needs Python in the segment's general case."""
    variants, finds = segment.variants, [f"{step.label} {COUNTED}" for step in segment.finds.values()]
    if isinstance(general := variants.general.outcome, Variant):
        return numpy_steps(general.program.outputs) + finds
    cause = general.description if isinstance(general, Question) else str(general)
    return _obstacles_after(variants.recipe, variants.general.sample, cause) + finds


def _obstacles_after(recipe: Recipe, sample: Mapping[str, int], first: str) -> list[str]:
    """The obstacles of a graph whose general lowering stopped at the obstacle `first`.

    To look past a step that cannot be lowered, its first operand stands in for its results. That has their type but not
    their shape, so a later step may fail for no fault of its own, and is then passed over too.
    """
    found = [first]

    def tolerant(step: Step) -> Step:
        def build(scope: Scope, operands: list[Any]) -> list[Node]:
            try:
                return step.lower(scope, operands)
            except (NeedsSizes, NeedsValue, Unusual, *USER_ERRORS) as error:
                if isinstance(error, NeedsValue):
                    found.append(str(error))
                return [next(node for node in operands if node is not None)] * len(step.results)

        return step._replace(build=build, label="") if step.operands else step

    shapes = {name: declared.shape or () for name, declared in recipe.required.items()}
    results = dataclasses.replace(recipe, steps=[*map(tolerant, recipe.steps)]).lower(Scope(Path(sample)), shapes)
    return found + numpy_steps(results)
