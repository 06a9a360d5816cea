"""Turns a node that depends on sizes alone back into a size, as for `int(h * 0.875)` in a slice.

Integers pass for ints, floats are formulas, and a comparison is decided on the path.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.graph.regions import derived
from lanewise.graph.regions.derived import Derived, Formula
from lanewise.graph.regions.path import Path
from lanewise.ir import DType, Node, sizes
from lanewise.ir.dtypes import BOOL, FLOAT32, FLOAT64, INT64
from lanewise.ir.guarded import expression_of, is_named
from lanewise.math import integers, logarithm

_MOST_TERMS = 16
"""The most elements that a reduction, a reshape or an update may have."""
_DEEPEST = 100
_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "negative": operator.neg, "abs": abs,
    "maximum": sizes.maximum, "minimum": sizes.minimum,
    "less": operator.lt, "less_equal": operator.le, "equal": operator.eq, "not_equal": operator.ne,
    "shift_left": lambda a, b: a * 2 ** int(b), "shift_right": lambda a, b: a // 2 ** int(b),
}  # fmt: skip
_ON_TRUTHS: dict[str, Callable[..., bool]] = {
    "and": operator.and_, "or": operator.or_, "xor": operator.xor, "not": operator.not_,
    "maximum": operator.or_, "minimum": operator.and_, "equal": operator.eq, "not_equal": operator.ne,
}  # fmt: skip
_KEEP_SIGN = frozenset({"add", "multiply", "divide", "cast", "floor", "ceil", "trunc", "rint", "minimum", "maximum"})


class NoFormula(Exception):
    """The element depends on data, or on an operation that sizes do not have."""


class Elements:
    """Evaluates single elements of nodes in terms of sizes, or raises `NoFormula`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._known: dict[tuple[Node, tuple[int, ...]], Any] = {}
        self._depth = 0

    def __call__(self, node: Node, index: tuple[int, ...] = ()) -> Any:
        """The node's element at the index: a bool, an int, a named size or a formula."""
        if (key := (node, index if node.shape else ())) not in self._known:
            if self._depth > _DEEPEST or (node.dtype.kind not in "biu" and node.dtype not in (FLOAT32, FLOAT64)):
                raise NoFormula
            self._depth += 1
            try:
                self._known[key] = self._in_range(self._element(*key), node.dtype)
            finally:
                self._depth -= 1
        return self._known[key]

    def _in_range(self, element: Any, dtype: DType) -> Any:
        """The element, if its dtype holds it. An expression does not wrap, as a narrow integer would."""
        if dtype.kind in "iu" and dtype != INT64 and not np.iinfo(dtype).min <= element <= np.iinfo(dtype).max:
            raise NoFormula
        return element

    def _element(self, node: Node, index: tuple[int, ...]) -> Any:
        match node.op:
            case "size":
                return node.attr
            case "iota":
                return index[0]
            case "constant" | "parameter" | "bound":
                number = (node.attr.array[index] if node.op == "bound" else node.attr).item()
                return Formula("constant", node.dtype, (number,)) if type(number) is float else number
            case "view":
                return self(node.args[0], _mapped(node, index))
            case "reshape" if node.dtype == node.args[0].dtype:
                position = np.ravel_multi_index(index, _small(node)) if index else 0
                return self(node.args[0], tuple(map(int, np.unravel_index(position, _small(node.args[0])))))
            case "update" if len(node.args) == 2:
                base, value = node.args
                place = next((each for each in np.ndindex(_small(value)) if _mapped(node, each) == index), None)
                return self(base, index) if place is None else self(value, place)
            case "reduce" if not node.shape and len(node.args) == 1:
                total, *others = [self(node.args[0], each) for each in np.ndindex(_small(node.args[0]))] or [None]
                if total is None or (node.dtype.kind == "f" and node.attr[0] in ("add", "multiply") and others[1:]):
                    raise NoFormula  # a kernel has an order of its own
                for term in others:
                    total = self._primitive(node.attr[0], node.dtype, [total, term])
                return total
            case "scan" if len(_small(node)) == 1:  # as in `np.split`
                terms = [self(node.args[0], (k,)) for k in range(index[0] + 1)]
                return functools.reduce(lambda *pair: self._primitive(node.attr[0], node.dtype, [*pair]), terms)
            case "where":
                return self(node.args[1 if self(node.args[0], index) else 2], index)
            case "floor" | "ceil" | "cast" if _is_logarithm(node.args[0]) and (
                node.op != "cast" or node.dtype == INT64
            ):
                return self._logarithm(node, index)
            case "cast":
                return self._cast(self(node.args[0], index), node.dtype)
            case "apply" if node.attr.function in (integers.quotient, integers.remainder):
                a, b = (self(arg, index) for arg in node.args)
                rounding = dict(node.attr.options)["rounding"]
                if rounding == "trunc" and node.attr.function is integers.quotient:
                    return 0 if b == 0 else abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
                if rounding == "floor":
                    return 0 if b == 0 else a // b if node.attr.function is integers.quotient else a % b
            case "and" if node.dtype != BOOL:
                a, b = (self(arg, index) for arg in node.args)
                if type(b) is int and b >= 0 and (b + 1).bit_count() == 1:
                    return a % (b + 1)
            case op if op in derived.OPERATIONS or op in _ON_INTEGERS or op in _ON_TRUTHS:
                return self._primitive(op, node.dtype, [self(arg, index) for arg in node.args])
        raise NoFormula

    def _primitive(self, op: str, dtype: DType, operands: list[Any]) -> Any:
        if type(operands[0]) is Formula:
            formula = Formula(op, dtype, tuple(operands))
            return self._whole(formula) != 0 if dtype == BOOL else formula
        rule = (_ON_TRUTHS if type(operands[0]) is bool else _ON_INTEGERS).get(op)
        if rule is None:
            raise NoFormula
        return rule(*operands)

    def _cast(self, element: Any, dtype: DType) -> Any:
        if type(element) is not Formula:
            element = int(element) if type(element) is bool else element
            if dtype.kind == "f":
                return Formula("size", dtype, (expression_of(element),))
            return element != 0 if dtype == BOOL else element
        zero = Formula("constant", element.dtype, (0.0,))
        if dtype.kind == "f":
            return Formula("cast", dtype, (element,))
        if dtype == BOOL:
            return self._primitive("not_equal", BOOL, [element, zero])
        if element.op == "size" and element.dtype == FLOAT64:
            return self._path.guarded(element.operands[0])
        if _is_never_negative(element) or self._primitive("less_equal", BOOL, [zero, element]):
            return self._whole(element)
        return -self._whole(Formula("negative", element.dtype, (element,)))

    def _whole(self, formula: Formula) -> Any:
        """The whole part of a formula that is not negative, as a size."""
        name = Derived(formula)
        return self._path.guarded(sizes.named(name)) if formula.names() else int(name.value(self._path.value))

    def _logarithm(self, node: Node, index: tuple[int, ...]) -> Any:
        """The whole part of `log2` of a size, which takes a case for each power of two."""
        operand = self(node.args[0].args[0], index)
        if operand.op != "size" or (size := self._path.guarded(operand.operands[0])) < 1:
            raise NoFormula
        exponent = bit_length(size - 1) if node.op == "ceil" else bit_length(size) - 1
        return exponent if node.op == "cast" else Formula("constant", node.dtype, (float(exponent),))


def bit_length(size: Any) -> int:
    magnitude = abs(size)
    return next(length for length in itertools.count() if magnitude < 1 << length)


def _is_logarithm(node: Node) -> bool:
    return node.op == "apply" and node.attr.function is logarithm.log2 and node.dtype == FLOAT64


def _small(node: Node) -> tuple[int, ...]:
    """The node's shape, if that is fixed and small."""
    if any(map(is_named, node.shape)) or math.prod(shape := tuple(map(sizes.hint, node.shape))) > _MOST_TERMS:
        raise NoFormula
    return shape


def _mapped(node: Node, index: tuple[int, ...]) -> tuple[int, ...]:
    mapped = tuple([offset + sum(map(operator.mul, steps, index)) for offset, steps in node.attr])
    if any(map(is_named, mapped)):
        raise NoFormula
    return mapped


def _is_never_negative(formula: Formula) -> bool:
    if formula.op in ("size", "constant"):
        (operand,) = formula.operands
        return operand >= 0 if formula.op == "constant" else sizes.provably_le(0, operand)
    return formula.op in ("abs", "sqrt") or (
        formula.op in _KEEP_SIGN and all(map(_is_never_negative, formula.operands))
    )
