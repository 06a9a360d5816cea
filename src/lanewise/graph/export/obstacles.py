"""Why a graph cannot be exported: all that needs Python in it, so that one error lists it."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from lanewise import ir
from lanewise.graph.path import Path
from lanewise.graph.recipe import USER_ERRORS, Recipe, Step
from lanewise.graph.scope import NeedsSizes, NeedsValue, Scope, Unusual
from lanewise.ir import Node


def numpy_steps(results: Sequence[Node]) -> list[str]:
    calls = [node.attr for node in ir.topological(results) if node.op == "call"]
    advice = "only a product with a side of at most 4 is compiled: multiply outside, or as `(a[..., None] * b).sum(-2)`"
    return [f"{c.line}: {c.name} runs in NumPy, since {advice}" if c.line else f"{c.name} runs in NumPy" for c in calls]


def obstacles(recipe: Recipe, sample: Mapping[str, int], first: str) -> list[str]:
    """For a graph whose general lowering stopped at `first`.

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
