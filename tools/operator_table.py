"""Writes the tables of docs/operators.md from the operators' records: `python -m tools.operator_table`."""

import inspect
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

from lanewise.ops import OPERATORS, Operator
from lanewise.ops.record import describe

PAGE = Path(__file__).parent.parent / "docs" / "operators.md"
MARK = "<!-- The rest of this page is written by `python -m tools.operator_table`. -->\n"
FAMILIES = [
    "arithmetic", "division", "powers", "order", "logic", "predicates", "rounding", "representation", "exponentials",
    "trigonometry", "complex_numbers", "special_functions", "rectifiers", "activations", "conversions", "reductions",
    "pooling", "normalisation", "views", "joining", "padding", "resizing",
]  # fmt: skip
"""The page's order. A module that is not listed comes last."""


def updated(page: str) -> str:
    return page.partition(MARK)[0] + MARK + "".join(line + "\n" for line in _tables())


def _position(operator: Operator[...]) -> int:
    family = operator.__module__.rpartition(".")[2]
    return FAMILIES.index(family) if family in FAMILIES else len(FAMILIES)


def families() -> Iterator[tuple[str, list[Operator[...]]]]:
    """Each family's title and operators, in the page's order."""
    for module, operators in itertools.groupby(sorted(OPERATORS.values(), key=_position), lambda op: op.__module__):
        yield inspect.getdoc(sys.modules[module]).rstrip("."), list(operators)


def _tables() -> Iterator[str]:
    for title, operators in families():
        yield f"\n## {title}\n"
        yield "| operator | meaning | computes in | ULP | same as |\n|---|---|---|---|---|"
        for operator in operators:
            meaning = " ".join(inspect.getdoc(operator).split())
            cells = [_call(operator), meaning, describe(operator.types), _bound(operator), _other_names(operator)]
            yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _call(operator: Operator[...]) -> str:
    parameters = [p.replace(annotation=p.empty) for p in operator.signature.parameters.values() if p.name != "out"]
    return f"`{operator.name}{inspect.Signature(parameters)}`"


def _bound(operator: Operator[...]) -> str:
    if operator.bound is None:
        return ""
    ulp, floor, float64 = operator.bound
    return f"{ulp:g}{'' if float64 is None else f', {float64:g}'}{'†' if floor else ''}"


def _other_names(operator: Operator[...]) -> str:
    names = [f"`np.{function.__name__}`" for function in operator.numpy]
    names += [f"{source} `{name}`" for source, name in (("SciPy", operator.scipy), ("ONNX", operator.onnx)) if name]
    return ", ".join(names)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
