"""The rules for pandas's operators, their methods, and ufuncs."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.registry import Method
from lanewise.array.stand_in import type_of
from lanewise.interop.tables.operation import require, require_elementwise
from lanewise.interop.tables.pandas.forms import is_mixed
from lanewise.interop.tables.pandas.operation import OnPandas
from lanewise.interop.tables.pandas.versions import IS_PANDAS_2
from lanewise.interop.tables.table import Rule, Table

_ARITHMETIC = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "floordiv": np.floor_divide,
    "mod": np.remainder, "pow": np.power,
}  # fmt: skip
_LOGIC = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_COMPARISONS = {
    "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal, "eq": np.equal, "ne": np.not_equal,
}  # fmt: skip
_ALIASES = {"div": "truediv", "divide": "truediv", "rdiv": "rtruediv", "multiply": "mul", "subtract": "sub"}


def kind_of(value: Any) -> str:
    """The `dtype.kind` of an array or a number."""
    return str((value.dtype if isinstance(value, LazyArray) else np.dtype(type_of(value))).kind)


def _weak(op: OnPandas, value: Any, other: Any) -> Any:
    """The operand as pandas uses it beside `other`. It computes with a NumPy scalar as with a Python number."""
    if type(value) is LazyArray or kind_of(value) == "b" or type_of(value) in (int, float):
        return value
    if type(value) is LazyScalar:
        dtype = np.result_type(other.dtype, 1.0 if kind_of(value) == "f" else 1)
        if dtype.kind == "f" or np.can_cast(value.dtype, dtype):
            return (value.astype(np.float64) if dtype.kind == "f" else value).astype(dtype)
    return op.trace.call(float if kind_of(value) == "f" else int, value)


def _binary(name: str, op: OnPandas, first: object, second: object, axis: object = "columns") -> Any:
    x, y = op.aligned(first, second, axis=axis, converts=name in _ARITHMETIC)
    if name in _LOGIC:
        require({kind_of(x), kind_of(y)} in ({"b"}, {"i"}, {"u"}), "pandas makes bools of the result")
    if name not in _COMPARISONS:
        dtype = op.dtype
        x, y = (_weak(op, x, y), _weak(op, y, x)) if name in _ARITHMETIC else (x, y)
        if (name == "floordiv" and dtype != np.float64) or (name == "mod" and dtype.kind != "f"):
            has_no_zero = op.holds(np.all(y != 0)) if isinstance(y, LazyArray) else y != 0
            require(has_no_zero, "a zero divisor makes pandas give float64")
    return op.result(op.trace.call(getattr(operator, f"__{name}__"), x, y))


def _in_place(name: str, op: OnPandas, first: Any, second: object) -> Table:
    """`first += second` and the like, which give the object a new array.

    Only pandas 2 writes to the old one, if it is a Series's and keeps its dtype.
    """
    require(type(first) is Table and not first.is_real and first is op.lead, "other code has the table")
    result = _binary(name, op, first, second)
    (old,), (new,) = first.arrays, result.arrays
    if IS_PANDAS_2 and old.ndim == 1 and old.dtype == new.dtype:
        np.copyto(old, new)
        result.arrays = (old,)
    return op.replace(first, result)


def _method(name: str, is_reflected: bool, op: OnPandas, table: Table, other: object, *, axis: object = None) -> Any:
    require(table is op.lead, "a Series meets a frame")
    first, second = (other, table) if is_reflected else (table, other)
    return _binary(name, op, first, second, "columns" if axis is None else axis)


def _operator(name: str, op: OnPandas, first: object, second: object) -> Any:
    return _binary(name, op, first, second)


def _unary(function: Callable[[Any], object], op: OnPandas, table: Table) -> Any:
    (x,) = op.aligned(table)
    return op.result(~x if function is operator.neg and x.dtype.kind == "b" else function(x))


def _ufunc(op: OnPandas, *operands: object) -> Any:
    require_elementwise(op.function, operands)
    values = op.aligned(*operands, converts=True)
    require(op.dtype.kind == "f" or not any(map(is_mixed, op.tables)), "it takes the integers as they are")
    return op.result(op.trace.call(op.function, *values))


RULES: dict[object, Rule] = {np.ufunc: _ufunc, Method("abs"): functools.partial(_unary, abs)}
RULES |= {each: functools.partial(_unary, each) for each in (operator.neg, operator.pos, operator.abs, operator.invert)}
RULES[np.negative] = RULES[operator.neg]
for _name, _ufunc_itself in (_ARITHMETIC | _LOGIC | _COMPARISONS).items():
    RULES[getattr(operator, f"__{_name}__")] = RULES[_ufunc_itself] = functools.partial(_operator, _name)
    if _name not in _COMPARISONS:
        RULES[getattr(operator, f"i{_name}")] = functools.partial(_in_place, _name)
    if _name not in _LOGIC:
        RULES[Method(_name)] = functools.partial(_method, _name, False)
    if _name in _ARITHMETIC:
        RULES[Method(f"r{_name}")] = functools.partial(_method, _name, True)
RULES |= {Method(alias): RULES[Method(name)] for alias, name in _ALIASES.items()}
