"""Writes a graph as an object file and a C header.

The object holds the same plans that `Runtime.run` runs, each as a function that calls its kernels in order. `cases.py`
finds the plans, `entry.py` writes those functions, and `choice.py` writes the public ones, which pick a plan.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from lanewise import passes, runtime, targets
from lanewise.graph.export import choice, entry, header
from lanewise.graph.export.cases import Found, all_cases
from lanewise.graph.export.interface import Interface
from lanewise.graph.export.obstacles import ADVICE, COUNTED, IN_NUMPY, numpy_steps, obstacles
from lanewise.graph.export.without_numpy import without_numpy
from lanewise.graph.files import replacing
from lanewise.graph.refusal import ExportError
from lanewise.graph.segments import Segment
from lanewise.ir.kernel import Kernel
from lanewise.ir.loops import Driver
from lanewise.ir.plan import Launch

_MOST_LISTED = 10


def export(segments: Sequence[Segment], folder: Path, name: str, target_name: str | None) -> tuple[Path, Path]:
    """Writes both files or neither, and gives their paths."""
    if not isinstance(name, str) or not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        raise ExportError(f"the name of an export begins its C functions' names, so it cannot be {name!r}")
    target = targets.for_export(target_name)
    if causes := [cause for segment in segments for cause in obstacles(segment)]:
        raise _refusal(causes)
    variants = segments[0].variants
    cases = all_cases(variants)
    programs = list(dict.fromkeys(case.variant for case in cases if case.variant is not None))
    interface = Interface.of(name, variants.recipe, cases)
    _check_types(interface, cases)

    kernels: dict[Kernel | Driver, str] = {}
    entries = []
    for number, variant in enumerate(programs):
        if calls := numpy_steps(variant.program.outputs):
            raise _refusal(calls)
        variant = without_numpy(variant)
        plan = runtime.prepare(variant.program, variant.precision, target).plan
        steps = [step for step in plan.steps if isinstance(step, Launch)]
        launches = [(kernels.setdefault(step.kernel, f"kernel.{len(kernels)}"), step) for step in steps]
        entries.append(entry.Entry(number, variant, plan.workspace, launches))
    regions = [(case.region, programs.index(case.variant)) for case in cases if case.variant is not None]
    attributes = f"attributes #0 = {{ nounwind {target.attributes} }}"
    modules = [
        "\n".join([entry.render(interface, entries), choice.render(interface, regions), target.support, attributes])
    ]
    modules += [passes.emit(kernel, target, symbol) for kernel, symbol in kernels.items()]
    code = runtime.emit_object(runtime.link(modules, interface.functions), target)

    folder.mkdir(parents=True, exist_ok=True)
    paths = folder / f"{name}.o", folder / f"{name}.h"
    with replacing(paths[0]) as object_file, replacing(paths[1]) as header_file:
        object_file.write(code)
        header_file.write(header.render(interface, target.name).encode())
    return paths


def _check_types(interface: Interface, cases: Sequence[Found]) -> None:
    """Refuses a graph in which an output's type depends on the sizes, since the header declares one type."""
    for _, variant, points in cases:
        for (name, general), own in zip(interface.outputs.items(), variant.results if variant else (), strict=False):
            if own.dtype != general.dtype and 0 not in own.shape:
                where = ", ".join(f"{size} = {value}" for size, value in points.sample(0).items())
                raise ExportError(
                    f"cannot export: output {name!r} is {general.dtype}, but {own.dtype} where {where}; "
                    "give it one type with `astype`"
                )


def _refusal(causes: list[str]) -> ExportError:
    causes = list(dict.fromkeys(causes))
    more = f"; and {len(causes) - _MOST_LISTED} more" if len(causes) > _MOST_LISTED else ""
    advice = f". {ADVICE}" if any(cause.endswith((IN_NUMPY, COUNTED)) for cause in causes) else ""
    return ExportError(f"cannot export a graph that needs Python: {'; '.join(causes[:_MOST_LISTED])}{more}{advice}")
