"""A graph that is ready to run."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, get_args

from lanewise.graph import arguments
from lanewise.graph.export import export
from lanewise.graph.lowering import Question
from lanewise.graph.profile import Profile, StepProfile
from lanewise.graph.recipe import Input, Recipe
from lanewise.graph.regions.description import described
from lanewise.graph.regions.search import Search
from lanewise.graph.regions.words import Words
from lanewise.graph.segments import Run, last_run, segments_of
from lanewise.graph.variant import Variant
from lanewise.ir import Array, Precision
from lanewise.ir.plan import HostCall
from lanewise.report import Report

PROFILED_RUNS = 3


def check_precision(precision: Precision) -> None:
    if precision not in get_args(Precision):
        raise ValueError(f"precision must be 'accurate' or 'fast', not {precision!r}")


class Runtime:
    """Runs a graph at any sizes that fit it. `Graph.compile` and `lanewise.onnx.load` give one.

    Threads may share it.
    """

    def __init__(self, recipe: Recipe, precision: Precision = "accurate") -> None:
        check_precision(precision)
        self._recipe = recipe
        self._signature = arguments.Signature(recipe)
        self._segments = segments_of(recipe, precision)

    @property
    def inputs(self) -> Mapping[str, Input]:
        """Each input's `dtype`, `shape` and `default`, by name."""
        return MappingProxyType(self._recipe.inputs)

    @property
    def outputs(self) -> tuple[str, ...]:
        """The outputs' names, in order."""
        return tuple(self._recipe.outputs)

    def run(self, inputs: Mapping[str, Any], out: Mapping[str, Array] | None = None) -> dict[str, Array]:
        """The outputs by name. Those in `out` are written there, as if the inputs had been copied first.

        Nothing is written if the run raises.
        """
        _, variant, given, named, _ = last_run(self._segments, *self._signature.bind(inputs))
        names = self._recipe.outputs
        if out is None:
            return dict(zip(names, variant.run(given, named, {}), strict=True))
        arguments.check_out(out, dict(zip(names, variant.results, strict=True)), variant.sizes(named))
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
        self.run(inputs)  # compiles, and raises what a run would
        return min((self._profile(inputs) for _ in range(PROFILED_RUNS)), key=lambda run: run.seconds)

    def _profile(self, inputs: Mapping[str, Any]) -> Profile:
        steps = []
        for _, variant, arrays, named, finds in self._runs(inputs):
            executable, parameters = variant.prepared()
            timings = executable.profile((*arrays, *variant.constants), parameters, variant.sizes(named))
            steps += [*map(StepProfile.of, timings), *finds]
        return Profile(steps)

    def _runs(self, inputs: Mapping[str, Any]) -> list[Run]:
        runs: list[Run] = []
        last = last_run(self._segments, *self._signature.bind(inputs), runs)
        return [*runs, last]

    def explain(self, inputs: Mapping[str, Any]) -> Report:
        """The kernels and the NumPy steps that a run on these inputs takes."""
        runs, names = self._runs(inputs), list[str]()
        executables = [run.variant.prepared()[0] for run in runs]
        for run, executable in zip(runs, executables, strict=True):
            names += [step.function.name for step in executable.plan.steps if isinstance(step, HostCall)]
            names += [name for find in run.finds for name in find.operators]
        calls = [f"{name}: runs in NumPy, between kernels" for name in names]
        return Report("graph", executables, calls, True, " ".join(dict.fromkeys(map(self._reach, runs))))

    def _reach(self, run: Run) -> str:
        """Which sizes the plan serves, in words."""
        variants, variant, named = run.segment.variants, run.variant, dict(run.named)
        general = variants.general
        if not isinstance(outcome := general.outcome, Variant):
            cause = outcome.description if isinstance(outcome, Question) else outcome
            return f"This plan is for inputs like these alone: {cause}."
        if variant is not outcome:
            return "This plan is for inputs like these alone, which the general one does not cover."
        search = Search(variants.recipe.shapes, general.sample)
        search.note(general.region, general.sample)
        inside, outside = search.points()
        conditions = ", ".join(described(inside, [outside], [general.region]).lines(Words()))
        others = "" if general.covers(named) else ", and these too"
        return f"This plan serves all sizes{f' with {conditions}' if conditions else ''}{others}."

    def export(self, folder: str | os.PathLike[str], name: str, target: str | None = None) -> tuple[Path, Path]:
        """Writes `name.o` and `name.h`, which need neither Python nor LLVM, and returns their paths.

        `target` is a CPU and a system, such as "x86-64-v3-windows" or "aarch64-android". A CPU alone, such as
        "x86-64-v3", means this machine's system. By default the CPU is this machine's too.
        """
        return export(self._segments, Path(folder), name, target)

    def __repr__(self) -> str:
        inputs = (f"{name}: {declared}" for name, declared in self.inputs.items())
        return f"<Runtime ({', '.join(inputs)}) -> ({', '.join(self.outputs)})>"
