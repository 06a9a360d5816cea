"""Sizes that are computed through floats, such as `int(h * 0.875)`.

Each is a further name, so the compiler needs to know nothing of floats. Its formula has only IEEE operations, which
give the same bits in Python, in NumPy and in an exported object.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from lanewise.ir import Array, DType, Size, sizes

GREATEST = 2**62

OPERATIONS: dict[str, np.ufunc] = {
    "add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide, "sqrt": np.sqrt,
    "negative": np.negative, "abs": np.abs, "maximum": np.maximum, "minimum": np.minimum,
    "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "rint": np.rint,
    "less": np.less, "less_equal": np.less_equal, "equal": np.equal, "not_equal": np.not_equal,
}  # fmt: skip
SIGNS = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/",
    "less": "<", "less_equal": "<=", "equal": "==", "not_equal": "!=",
}  # fmt: skip
_FUNCTIONS = {"maximum": "max", "minimum": "min", "rint": "round", "negative": "-"}


class Formula(NamedTuple):
    """An expression that gives a float, or compares two."""

    op: str
    """One of `OPERATIONS`, or "cast", or else "size" or "constant", whose one operand is not a formula."""
    dtype: DType
    operands: tuple[Any, ...]

    def value(self, size_of: Callable[[Size], int | Array]) -> Array:
        if self.op in ("size", "constant"):
            return np.asarray(size_of(self.operands[0]) if self.op == "size" else self.operands[0]).astype(self.dtype)
        values = [operand.value(size_of) for operand in self.operands]
        return np.asarray(values[0] if self.op == "cast" else OPERATIONS[self.op](*values), self.dtype)

    def names(self) -> set[str]:
        if self.op in ("size", "constant"):
            return sizes.names(self.operands[0]) if self.op == "size" else set()
        return set().union(*(operand.names() for operand in self.operands))

    def text(self, show: Callable[[Size], str]) -> str:
        if self.op in ("size", "constant"):
            text = show(self.operands[0]) if self.op == "size" else repr(self.operands[0]).removesuffix(".0")
            return text if self.dtype.itemsize == 8 else f"{self.dtype}({text})"
        parts = [operand.text(show) for operand in self.operands]
        if self.op not in SIGNS:
            return f"{self.dtype if self.op == 'cast' else _FUNCTIONS.get(self.op, self.op)}({', '.join(parts)})"
        is_comparison = self.dtype.kind == "b"
        return f" {SIGNS[self.op]} ".join(part if is_comparison else grouped(part) for part in parts)


class Derived(str):
    """The name of a formula's whole part, which is kept between 0 and `GREATEST`. NaN gives 0."""

    formula: Formula
    needs: list[str]
    """The names in the formula."""
    _last: tuple[list[int] | None, int] = None, 0

    def __new__(cls, formula: Formula) -> Self:
        name = super().__new__(cls, f"int({formula.text(str)})")
        name.formula, name.needs = formula, sorted(formula.names())
        return name

    def value(self, size_of: Callable[[Size], int | Array]) -> Array:
        with np.errstate(all="ignore"):
            whole: Array = np.fmin(np.fmax(self.formula.value(size_of).astype(float), 0), GREATEST).astype(np.int64)
        return whole

    def at(self, named: Mapping[str, int]) -> int:
        """Its value at these sizes.

        The last one is kept, since a run asks once to choose its plan and once to bind it.
        """
        given, (last, value) = [named[name] for name in self.needs], self._last
        if given != last:
            value = int(self.value(lambda size: sizes.evaluate(size, named)))
            self._last = given, value
        return value


def grouped(text: str) -> str:
    """The text in brackets, unless it is one number, name or call."""
    depths = np.cumsum([(letter == "(") - (letter == ")") for letter in text])
    return f"({text})" if any(letter == " " and not depth for letter, depth in zip(text, depths, strict=True)) else text


def completed(named: Mapping[str, int], wanted: Iterable[str]) -> dict[str, int]:
    """The named sizes, together with the values of the derived names among `wanted`."""
    values = dict(named)
    for name in wanted:
        if isinstance(name, Derived) and name not in values:
            values = completed(values, name.needs)
            values[name] = name.at(values)
    return values


def evaluate(size: Size, named: Mapping[str, int]) -> int:
    return size if isinstance(size, int) else sizes.evaluate(size, completed(named, sizes.names(size)))


def given_names(names: Iterable[str]) -> set[str]:
    """The inputs' names that these are, or are computed from."""
    return set().union(*(given_names(name.needs) if isinstance(name, Derived) else {name} for name in names))
