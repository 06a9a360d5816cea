"""Writes a graph as an object file and a C header. The object holds the plan that `Runtime.run` runs, unrolled."""

import re
from pathlib import Path

from lanewise import passes, runtime, targets
from lanewise.graph.export import entry, header
from lanewise.graph.export.interface import Interface
from lanewise.graph.export.obstacles import numpy_steps, obstacles
from lanewise.graph.files import replacing
from lanewise.graph.recipe import Recipe
from lanewise.graph.variants import Variant
from lanewise.ir.plan import Launch

_MOST_LISTED = 10


class ExportError(ValueError):
    """The graph needs Python to run."""


def export(
    recipe: Recipe, variant: Variant | str, folder: Path, name: str, target_name: str | None
) -> tuple[Path, Path]:
    """`variant` is the general one, or why there is none."""
    if not isinstance(name, str) or not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        raise ExportError(f"the name of an export begins its C functions' names, so it cannot be {name!r}")
    target = targets.host() if target_name is None else targets.named(target_name)
    if isinstance(variant, str):
        raise _refusal(obstacles(recipe, variant))
    if calls := numpy_steps(variant.program.outputs):
        raise _refusal(calls)
    plan = runtime.prepare(variant.program, variant.precision, target).plan
    launches = [step for step in plan.steps if isinstance(step, Launch)]
    kernels = {kernel: f"kernel.{k}" for k, kernel in enumerate(dict.fromkeys(step.kernel for step in launches))}

    interface = Interface.of(name, recipe, variant)
    modules = [entry.render(interface, variant, plan.workspace, [(kernels[step.kernel], step) for step in launches])]
    modules += [passes.emit(kernel, target, symbol) for kernel, symbol in kernels.items()]
    code = runtime.emit_object(runtime.link(modules, interface.functions), target)

    folder.mkdir(parents=True, exist_ok=True)
    paths = folder / f"{name}.o", folder / f"{name}.h"
    with replacing(paths[0]) as object_file, replacing(paths[1]) as header_file:
        object_file.write(code)
        header_file.write(header.render(interface, variant, target.name).encode())
    return paths


def _refusal(causes: list[str]) -> ExportError:
    causes = list(dict.fromkeys(causes))
    more = f"; and {len(causes) - _MOST_LISTED} more" if len(causes) > _MOST_LISTED else ""
    return ExportError(f"cannot export a graph that needs Python: {'; '.join(causes[:_MOST_LISTED])}{more}")
