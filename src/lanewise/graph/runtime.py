"""A graph that is ready to run."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, get_args

from lanewise.graph import arguments
from lanewise.graph.export import export
from lanewise.graph.profile import Profile, StepProfile
from lanewise.graph.readable import Words, described
from lanewise.graph.recipe import Input, Recipe
from lanewise.graph.search import Search
from lanewise.graph.variants import Question, Variant, Variants
from lanewise.ir import Array, Precision
from lanewise.ir.plan import HostCall
from lanewise.report import Report

PROFILED_RUNS = 3


def check_precision(precision: Precision) -> None:
    if precision not in get_args(Precision):
        raise ValueError(f"precision must be 'accurate' or 'fast', not {precision!r}")


class Runtime:
    """Runs a graph at any sizes that fit it. Threads may share one."""

    def __init__(self, recipe: Recipe, precision: Precision = "accurate") -> None:
        check_precision(precision)
        self._recipe = recipe
        self._signature = arguments.Signature(recipe)
        self._variants = Variants(recipe, precision)

    @property
    def inputs(self) -> Mapping[str, Input]:
        """Each input's `dtype`, `shape` and `default`, by name."""
        return MappingProxyType(self._recipe.inputs)

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self._recipe.outputs)

    def run(self, inputs: Mapping[str, Any], out: Mapping[str, Array] | None = None) -> dict[str, Array]:
        """The outputs by name. Those in `out` are written there, as if the inputs had been copied first.

        Nothing is written if the run raises.
        """
        arrays, named = self._signature.bind(inputs)
        variant = self._variants.select(arrays, named)
        given, names = list(arrays.values()), self._recipe.outputs
        if out is None:
            return dict(zip(names, variant.run(given, named, {}), strict=True))
        arguments.checked_out(out, dict(zip(names, variant.results, strict=True)), variant.sizes(named))
        direct = {
            position: out[name]
            for position, name in enumerate(names)
            if name in out
            and not variant.faults
            and arguments.is_direct(out[name], [*given, *(out[other] for other in out if other != name)])
        }
        results = dict(zip(names, variant.run(given, named, direct), strict=True))
        for name, target in out.items():
            if results[name] is not target:
                target[...] = results[name]
        return results | dict(out)

    def profile(self, inputs: Mapping[str, Any]) -> Profile:
        """Each kernel's operators, time and GB/s, in the fastest of a few runs."""
        arrays, named = self._signature.bind(inputs)
        variant = self._variants.select(arrays, named)
        variant.run(list(arrays.values()), named, {})  # compiles, and raises what a run would
        executable, parameters = variant.prepared()
        given = (*arrays.values(), *variant.constants)
        runs = [executable.profile(given, parameters, variant.sizes(named)) for _ in range(PROFILED_RUNS)]
        return min((Profile(map(StepProfile.of, timings)) for timings in runs), key=lambda run: run.seconds)

    def explain(self, inputs: Mapping[str, Any]) -> Report:
        """The kernels and the NumPy steps that a run on these inputs takes."""
        arrays, named = self._signature.bind(inputs)
        variant = self._variants.select(arrays, named)
        executable, _ = variant.prepared()
        calls = [
            f"{step.function.name}: runs in NumPy, between kernels"
            for step in executable.plan.steps
            if isinstance(step, HostCall)
        ]
        return Report("graph", [executable], calls, True, self._reach(variant, dict(named)))

    def _reach(self, variant: Variant, named: Mapping[str, int]) -> str:
        """Which sizes the plan serves, in words."""
        general = self._variants.general
        if not isinstance(outcome := general.outcome, Variant):
            cause = outcome.description if isinstance(outcome, Question) else outcome
            return f"This plan is for inputs like these alone: {cause}."
        if variant is not outcome:
            return "This plan is for inputs like these alone, which the general one does not cover."
        search = Search(self._recipe.shapes, general.sample)
        search.note(general.region, general.sample)
        inside, outside = search.points()
        conditions = ", ".join(Words().lines(described(inside, [outside], [general.region])))
        others = "" if general.covers(named) else ", and these too"
        return f"This plan serves all sizes{f' with {conditions}' if conditions else ''}{others}."

    def export(self, folder: str | os.PathLike[str], name: str, target: str | None = None) -> tuple[Path, Path]:
        """Writes `name.o` and `name.h`, which need neither Python nor LLVM, and returns their paths.

        `target` is "aarch64" or a level of x86-64 such as "x86-64-v3"; by default it is this machine's.
        """
        return export(self._variants, Path(folder), name, target)

    def __repr__(self) -> str:
        inputs = (f"{name}: {declared}" for name, declared in self.inputs.items())
        return f"<Runtime ({', '.join(inputs)}) -> ({', '.join(self.outputs)})>"
