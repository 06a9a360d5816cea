"""Python's arithmetic on numbers that depend on sizes or on data. `jit` has Python do it; a graph needs nodes.

Such a number is a symbol that holds its node: an int64, a float64 or a complex128. It promotes weakly, and raises
where Python does.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise import ir
from lanewise.array import python_complex
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.operands import leaves
from lanewise.array.python_sum import python_sum
from lanewise.array.registry import Method
from lanewise.array.stand_in import Held, Symbol
from lanewise.graph.tracing.formulas import bit_length
from lanewise.ir.dtypes import BOOL, COMPLEX128, FLOAT64, INT64
from lanewise.ir.guarded import is_named
from lanewise.tape import value_of

if TYPE_CHECKING:
    from lanewise.graph.tracing.trace import GraphTrace

_ARITHMETIC: dict[object, np.ufunc] = {
    operator.add: np.add, operator.sub: np.subtract, operator.mul: np.multiply, operator.truediv: np.divide,
    operator.floordiv: np.floor_divide, operator.mod: np.remainder, operator.neg: np.negative,
    operator.pos: np.positive, operator.abs: np.absolute, abs: np.absolute, operator.invert: np.invert,
    operator.and_: np.bitwise_and, operator.or_: np.bitwise_or, operator.xor: np.bitwise_xor,
    operator.lshift: np.left_shift, operator.rshift: np.right_shift,
    operator.lt: np.less, operator.le: np.less_equal, operator.gt: np.greater, operator.ge: np.greater_equal,
    operator.eq: np.equal, operator.ne: np.not_equal,
}  # fmt: skip
_PYTHONS = (bool, int, float, complex)
_DIVISIONS = (np.divide, np.floor_divide, np.remainder)
_GROWING: dict[np.ufunc, Callable[..., Any]] = {each: each for each in (np.add, np.subtract, np.multiply, np.power)}
_GROWING[np.left_shift] = lambda number, count: number * np.exp2(count)
_TOO_LARGE = "in a graph, a Python integer that is computed from data must fit an int64"
_MOST_DIGITS = 22
"""A float holds the powers of ten up to this one exactly."""
_ROUNDINGS: dict[object, np.ufunc] = {math.floor: np.floor, math.ceil: np.ceil, round: np.rint}
_NAMES = """sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh
    atanh hypot fabs copysign fmod degrees radians pow isnan isinf isfinite"""
_MATH: dict[object, np.ufunc] = {getattr(math, name): getattr(np, name) for name in _NAMES.split()}
_ANY_OPERAND = (np.isnan, np.isinf, np.isfinite, np.fabs, np.copysign, np.arctan2, np.hypot, np.degrees, np.radians)


def is_number(value: Any) -> bool:
    """Whether it is one of Python's, or a symbol for one."""
    return value.__class__ in (int, float, bool)


def calculated(trace: GraphTrace, function: Any, args: Sequence[Any]) -> Any:
    """`function(*args)`, or NotImplemented if that is not Python's arithmetic."""
    if (outcome := python_complex.outcome(function, args, trace.read)) is not None:
        if outcome.fails is not None:
            kind = ZeroDivisionError if function is operator.truediv else ValueError
            trace.check(outcome.fails, kind, "Python's complex arithmetic has no finite result")
        return trace.number(outcome.value)
    if function in (min, max, sum, math.prod) and args and all(map(_is_scalar, leaves(list(args)))):
        return _folded(trace, function, args)
    if function is operator.contains and is_number(args[1]) and (members := _numbers_in(args[0])) is not None:
        return any(args[1] == member for member in members)
    if function is sorted and type(args[0]) in (tuple, list) and all(map(is_number, args[0])):
        return sorted(args[0])
    if function == Method("tolist") and (array := args[0]).ndim and not any(map(is_named, array.shape)):
        return [trace.call(function, row) for row in array]
    if not args or not all(map(_is_scalar, args)):
        return NotImplemented
    if (rule := _CONVERSIONS.get(function)) is not None and len(args) == 1:
        return rule(trace, function, args[0])
    if function in _MATH and len(args) == _MATH[function].nin:
        return _math(trace, _MATH[function], args)
    if function is math.log and len(args) == 2:
        return trace.call(math.log, args[0]) / trace.call(math.log, args[1])
    if function is round and isinstance(args[0], np.generic):
        return np.round(args[0], trace.known(args[1]))
    if not all(map(is_number, args)):
        return NotImplemented
    if function is divmod:
        return args[0] // args[1], args[0] % args[1]
    if function is operator.pow:
        return _power(trace, *args)
    if function is round and isinstance(args[0], float) and 0 <= (digits := trace.known(args[1])) <= _MOST_DIGITS:
        return _rounded(trace, args[0], digits)
    return _arithmetic(trace, _ARITHMETIC[function], args) if function in _ARITHMETIC else NotImplemented


def _numbers_in(container: Any) -> list[Any] | None:
    container = value_of(container._register) if isinstance(container, Held) else container
    return [*container] if type(container) in (tuple, list, set, frozenset) and all(map(is_number, container)) else None


def _is_scalar(value: Any) -> bool:
    return is_number(value) or isinstance(value, np.number | np.bool_) or (type(value) is LazyArray and not value.ndim)


def _scalar(trace: GraphTrace, value: Any, dtype: ir.DType | None = None) -> Any:
    node = ir.parameter(value, np.result_type(value)) if type(value) in _PYTHONS else trace.read(value)
    return trace.new(ir.cast(node, dtype or node.dtype), scalar=True)


def _arithmetic(trace: GraphTrace, ufunc: np.ufunc, args: Sequence[Any]) -> Any:
    dtype = FLOAT64 if ufunc is np.divide or any(isinstance(each, float) for each in args) else INT64
    if ufunc in _DIVISIONS and (type(args[1]) is Symbol or not args[1]):
        divisor = _scalar(trace, args[1])
        trace.forbid(trace.read(divisor == 0), ZeroDivisionError, "division by zero")
    if dtype == INT64 and ufunc in _GROWING and trace.has_data(args):
        roughly = _GROWING[ufunc](*(_scalar(trace, each, FLOAT64) for each in args))
        trace.check(trace.read(abs(roughly) >= 2.0**63), OverflowError, _TOO_LARGE)
    return trace.number(trace.read(ufunc(*(_scalar(trace, each, dtype) for each in args))))


def _rounded(trace: GraphTrace, value: Any, digits: int) -> Any:
    """Python rounds the exact product, so the error of the float one breaks a tie."""
    number, scale = _scalar(trace, value), 10.0**digits
    product = number * scale
    error = trace.new(ir.fma(trace.read(number), ir.constant(scale, FLOAT64), trace.read(-product)), scalar=True)
    is_tie = (abs(product - np.trunc(product)) == 0.5) & (error != 0)
    whole = np.copysign(np.where(is_tie, product + np.copysign(0.5, error), np.rint(product)), number)
    return trace.number(trace.read(np.where(abs(product) < 2.0**53, whole / scale, number)))


def _power(trace: GraphTrace, base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and exponent >= 0:
        if not trace.has_data(exponent) and (count := trace.known(exponent)) <= 8:
            return functools.reduce(operator.mul, [base] * count, 1)
        if type(base) is int and not trace.has_data(exponent):
            return base ** trace.known(exponent)
        return _arithmetic(trace, np.power, [base, exponent])
    if type(exponent) is Symbol or exponent < 0:
        is_pole = (_scalar(trace, base) == 0) & (_scalar(trace, exponent) < 0)
        trace.forbid(trace.read(is_pole), ZeroDivisionError, "zero cannot be raised to a negative power")
    return trace.number(trace.read(np.power(_scalar(trace, base, FLOAT64), exponent)))


def _math(trace: GraphTrace, ufunc: np.ufunc, args: Sequence[Any]) -> Any:
    operands = [_scalar(trace, each, FLOAT64) for each in args]
    result = ufunc(*operands)
    if ufunc in (np.sqrt, np.log, np.log2, np.log10):
        is_outside = operands[0] < 0 if ufunc is np.sqrt else operands[0] <= 0
        trace.forbid(trace.read(is_outside), ValueError, "math domain error")
    elif ufunc not in _ANY_OPERAND:
        is_lost = functools.reduce(operator.and_, map(np.isfinite, operands), ~np.isfinite(result))
        trace.check(trace.read(is_lost), ValueError, "math domain or range error")
    return trace.number(trace.read(result))


def _folded(trace: GraphTrace, function: Any, args: Sequence[Any]) -> Any:
    if function in (sum, math.prod):
        start = args[1] if len(args) > 1 else int(function is math.prod)
        if function is sum:
            return python_sum(args[0], start, operator.add, lambda x: trace.read(_scalar(trace, x)), trace.number)
        return functools.reduce(operator.mul, args[0], start)
    items = args[0] if len(args) == 1 else args
    return functools.reduce(functools.partial(_extreme, trace, function), items)


def _extreme(trace: GraphTrace, function: Any, best: Any, other: Any) -> Any:
    pair, is_better = [best, other], operator.lt if function is min else operator.gt
    if not any(type(each) in (Symbol, LazyScalar, LazyArray) for each in pair):
        return function(pair)
    if not trace.has_data(pair):
        if best.__class__ is other.__class__ is int and None not in (found := [*map(trace.size_of, pair)]):
            return trace.call(function, *trace.exposed(found)) if any(map(is_named, found)) else function(found)
        if not best.__class__ is other.__class__ is float:  # the result has the type of the one that wins
            return other if is_better(other, best) else best
        ufunc = np.minimum if function is min else np.maximum
        return trace.number(trace.read(ufunc(_scalar(trace, best), _scalar(trace, other))))
    chosen = np.where(is_better(other, _scalar(trace, best) if all(map(is_number, pair)) else best), other, best)
    return trace.number(trace.read(chosen)) if all(map(is_number, pair)) else chosen[()]


def _whole(trace: GraphTrace, function: Any, value: Any) -> Any:
    if (node := trace.read(value)).dtype.kind not in "biu":
        if function is operator.index:
            raise TypeError(f"'{value.__class__.__name__}' object cannot be interpreted as an integer")
        real = _scalar(trace, value, FLOAT64)
        if trace.has_data(value):
            trace.check(trace.read(~(abs(real) < 2.0**63)), ValueError, "cannot convert NaN or a vast float to integer")
        node = trace.read(_ROUNDINGS[function](real) if function in _ROUNDINGS else real)
    elif node.dtype == np.uint64:
        trace.check(ir.cast(node, INT64) < ir.constant(0, INT64), OverflowError, _TOO_LARGE)
    return trace.number(ir.cast(node, INT64))


def _item(trace: GraphTrace, function: Any, value: Any) -> Any:
    if (node := trace.read(value)).dtype.kind in "iu":
        return _whole(trace, int, value)
    return trace.number(ir.cast(node, {"b": BOOL, "c": COMPLEX128}.get(node.dtype.kind, FLOAT64)))


def _bit_length(trace: GraphTrace, function: Any, value: Any) -> Any:
    return NotImplemented if (size := trace.size_of(value)) is None else bit_length(size)


_CONVERSIONS: dict[object, Callable[[GraphTrace, Any, Any], Any]] = {
    **dict.fromkeys((int, operator.index, math.trunc, *_ROUNDINGS), _whole),
    **dict.fromkeys((Method("item"), Method("tolist")), _item),
    float: lambda trace, _, value: trace.number(ir.cast(trace.read(value), FLOAT64)),
    Method("bit_length"): _bit_length,
}
