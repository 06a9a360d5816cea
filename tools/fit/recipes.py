"""Ties each generated constant of `lanewise.math` to the function that makes it, and writes it into the source."""

import ast
import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import gmpy2

import lanewise.math
from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from tools.fit import families

Value: TypeAlias = "int | float | tuple[Value, ...]"

FAMILIES = [module.name for module in pkgutil.iter_modules(families.__path__)]
_BITS = 400
_COLUMNS = 120


@dataclass(frozen=True)
class Recipe:
    name: str
    dtypes: tuple[DType, ...]
    make: Callable[[DType], Value]

    def assignment(self) -> list[str]:
        lines = [f"{self.name} = {{"]
        for dtype in self.dtypes:
            with gmpy2.context(precision=_BITS):
                lines += _lines(self.make(dtype), dtype, " " * 4, f"{dtype.name.upper()}: ")
        return [*lines, "}  # fmt: skip"]


def generates(name: str, *dtypes: DType) -> Callable[[Callable[[DType], Value]], Recipe]:
    """Decorates the function that gives `name[dtype]`, a number or nested tuples. No dtypes means both."""
    return lambda make: Recipe(name, dtypes or (FLOAT32, FLOAT64), make)


def source_path(family: str) -> Path:
    return Path(lanewise.math.__file__).with_name(f"{family}.py")


def regenerated(family: str) -> str:
    """The family's source, with each assignment that has a recipe made anew."""
    source = source_path(family).read_text()
    module = importlib.import_module(f"{families.__name__}.{family}")
    for recipe in vars(module).values():
        if isinstance(recipe, Recipe):
            statements = {ast.unparse(s.targets[0]): s for s in ast.parse(source).body if isinstance(s, ast.Assign)}
            if recipe.name not in statements:
                raise LookupError(f"{source_path(family)} needs a line `{recipe.name} = {{}}` to fill in")
            lines, old = source.split("\n"), statements[recipe.name]
            lines[old.lineno - 1 : old.end_lineno] = recipe.assignment()
            source = "\n".join(lines)
    return source


def _literal(value: Value, dtype: DType) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(_literal(item, dtype) for item in value)}{',' * (len(value) == 1)})"
    return str(value if isinstance(value, int) else dtype.type(value))


def _lines(value: Value, dtype: DType, indent: str, label: str = "") -> list[str]:
    whole = f"{indent}{label}{_literal(value, dtype)},"
    if len(whole) <= _COLUMNS or not isinstance(value, tuple):
        return [whole]
    inner: list[str] = []
    for item in value:
        text = f" {_literal(item, dtype)},"
        if inner and not isinstance(item, tuple) and len(inner[-1] + text) <= _COLUMNS:
            inner[-1] += text
        else:
            inner += _lines(item, dtype, indent + " " * 4)
    return [f"{indent}{label}(", *inner, f"{indent}),"]
