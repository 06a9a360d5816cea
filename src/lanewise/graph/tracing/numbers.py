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
from lanewise.body import arithmetic
from lanewise.body.arithmetic import BINARY, DIVISIONS, MATH, ROUNDINGS, SHIFTS, UNARY, is_number
from lanewise.graph.tracing.formulas import bit_length
from lanewise.ir.dtypes import BOOL, COMPLEX128, FLOAT64, INT64
from lanewise.ir.guarded import is_named
from lanewise.tape import value_of

if TYPE_CHECKING:
    from lanewise.graph.tracing.trace import GraphTrace


_TOO_LARGE = "in a graph, a Python integer that is computed from data must fit an int64"
_MOST_DIGITS = 22
"""A float holds the powers of ten up to this one exactly."""
_ROOTS_AND_LOGARITHMS = (math.sqrt, math.log, math.log2, math.log10)
_OF_TWO = (math.atan2, math.copysign, math.fmod, math.hypot, math.pow)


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
    if function in MATH and len(args) == 1 + (function in _OF_TWO):
        return _math(trace, function, args)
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
    function = operator.abs if function is abs else function
    return _arithmetic(trace, function, args) if function in (*UNARY, *BINARY) else NotImplemented


def _numbers_in(container: Any) -> list[Any] | None:
    container = value_of(container._register) if isinstance(container, Held) else container
    return [*container] if type(container) in (tuple, list, set, frozenset) and all(map(is_number, container)) else None


def _is_scalar(value: Any) -> bool:
    return is_number(value) or isinstance(value, np.number | np.bool_) or (type(value) is LazyArray and not value.ndim)


def _node(trace: GraphTrace, value: Any, dtype: ir.DType | None = None) -> ir.Node:
    node = ir.parameter(value, np.result_type(value)) if type(value) in (int, float, bool) else trace.read(value)
    return ir.cast(node, dtype or node.dtype)


def _scalar(trace: GraphTrace, value: Any, dtype: ir.DType | None = None) -> Any:
    """A number as a lazy scalar, on which NumPy's functions work."""
    return trace.new(_node(trace, value, dtype), scalar=True)


def _arithmetic(trace: GraphTrace, function: Any, args: Sequence[Any]) -> Any:
    is_float = function is operator.truediv or any(isinstance(each, float) for each in args)
    nodes = [_node(trace, each, FLOAT64 if is_float else INT64) for each in args]
    if function in DIVISIONS and (type(args[1]) is Symbol or not args[1]):
        trace.forbid(ir.equal(_node(trace, args[1]), 0), ZeroDivisionError, "division by zero")
    if is_float:
        return trace.number(arithmetic.of_floats(function, nodes))
    if function in SHIFTS and (type(args[1]) is Symbol or args[1] < 0):
        trace.forbid(nodes[1] < 0, ValueError, "negative shift count")
    node, overflows = arithmetic.of_integers(function, nodes)
    if overflows is not None and trace.has_data(args):
        trace.check(overflows, OverflowError, _TOO_LARGE)
    return trace.number(node)


def _rounded(trace: GraphTrace, value: Any, digits: int) -> Any:
    """`round(value, digits)`. Python rounds the exact product, so the error of the float one breaks a tie."""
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
        return _arithmetic(trace, operator.pow, [base, exponent])
    if type(exponent) is Symbol or exponent < 0:
        is_pole = (_scalar(trace, base) == 0) & (_scalar(trace, exponent) < 0)
        trace.forbid(trace.read(is_pole), ZeroDivisionError, "zero cannot be raised to a negative power")
    nodes = [_node(trace, each, FLOAT64) for each in (base, exponent)]
    node, fails = arithmetic.of_math(math.pow, nodes, None if type(exponent) is Symbol else exponent)
    if fails is not None and trace.has_data((base, exponent)):
        trace.check(fails, ValueError, "a power of Python's floats is complex or too large")
    return trace.number(node)


def _math(trace: GraphTrace, function: Any, args: Sequence[Any]) -> Any:
    """A function in `MATH`. Where its domain is a plain comparison, sizes outside that are known not to fit."""
    nodes = [_node(trace, each, FLOAT64) for each in args]
    node, fails = arithmetic.of_math(function, nodes)
    if function in _ROOTS_AND_LOGARITHMS:
        trace.forbid(nodes[0] < 0 if function is math.sqrt else nodes[0] <= 0, ValueError, "math domain error")
    elif fails is not None:
        trace.check(fails, ValueError, "math domain or range error")
    return trace.number(node)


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
    """`operator.index(value)`, or one of the roundings to an int."""
    if (node := trace.read(value)).dtype.kind not in "biu":
        if function is operator.index:
            raise TypeError(f"'{value.__class__.__name__}' object cannot be interpreted as an integer")
        real = _node(trace, value, FLOAT64)
        if trace.has_data(value):
            trace.check(~(abs(real) < 2.0**63), ValueError, "cannot convert NaN or a vast float to integer")
        node = real if function in (int, math.trunc) else ROUNDINGS[function](real)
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
    **dict.fromkeys((operator.index, *ROUNDINGS), _whole),
    **dict.fromkeys((Method("item"), Method("tolist")), _item),
    float: lambda trace, _, value: trace.number(ir.cast(trace.read(value), FLOAT64)),
    Method("bit_length"): _bit_length,
}
