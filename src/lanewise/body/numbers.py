"""Python's arithmetic on numbers that change from round to round.

An int is an int64, and a polynomial too where it follows from counters. Wherever Python would raise, or would give what
64 bits cannot hold, there is a check.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise import ir
from lanewise.array import python_complex
from lanewise.array.lazy import LazyArray
from lanewise.array.registry import Method, Unsupported
from lanewise.body import arithmetic
from lanewise.body.arithmetic import BINARY, BITWISE, COMPARISONS, DIVISIONS, MATH, ROUNDINGS, SHIFTS, UNARY, is_number
from lanewise.body.facts import Bounds
from lanewise.ir import DType, Node, Size
from lanewise.ir.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, UINT64
from lanewise.ir.loops import varies
from lanewise.lowerings.ranges import value_range

if TYPE_CHECKING:
    from lanewise.body.trace import BodyTrace

_EXACT = 2**53
"""A float holds each integer up to this one."""
_LARGEST_POLYNOMIAL = 2**62
_FMA = getattr(math, "fma", None)
"""From Python 3.13."""


def calculated(trace: BodyTrace, function: Callable[..., Any], args: Sequence[Any]) -> object:
    """`function(*args)`, or NotImplemented if that is not Python's arithmetic."""
    if function == Method("item") and len(args) == 1 and isinstance(args[0], LazyArray) and args[0].size == 1:
        node = ir.reshape(trace.read(args[0]), ())
        return trace.number(node if node.dtype == BOOL else _widest(trace, node))
    if (outcome := python_complex.outcome(function, args, functools.partial(_node, trace))) is not None:
        return _checked(trace, outcome)
    if function in (np.complex64, np.complex128) and len(args) == 1 and isinstance(args[0], complex | np.complex64):
        return trace.new(ir.cast(trace.read(args[0]), np.dtype(function)), scalar=True)
    if any(isinstance(x, complex | np.complexfloating) for x in args):
        return NotImplemented
    if not args or not all(is_number(x) or isinstance(x, np.number | np.bool_) for x in args):
        return NotImplemented
    if len(args) == 1 and (function is float or function is operator.index or function in ROUNDINGS):
        return _converted(trace, function, args[0])
    if function is math.log and len(args) == 2:
        return trace.call(operator.truediv, *(trace.call(math.log, each) for each in args))
    if function is _FMA and len(args) == 3:
        node = ir.fma(*(ir.cast(_node(trace, each), FLOAT64) for each in args))
        return _checked(trace, python_complex.Outcome(node, ~(abs(node) < math.inf)))
    if function in MATH:
        return _checked(trace, arithmetic.of_math(function, [ir.cast(_node(trace, each), FLOAT64) for each in args]))
    if isinstance(function, type) and issubclass(function, np.number | np.bool_) and len(args) == 1:
        is_checked = is_number(args[0]) and issubclass(function, np.integer)
        whole: Any = trace.call(int, args[0]) if is_checked else args[0]
        node = whole.node(np.dtype(function)) if is_number(whole) else ir.cast(trace.read(whole), np.dtype(function))
        return trace.new(node, scalar=True)
    if not all(map(is_number, args)):
        return NotImplemented
    if function is divmod and len(args) == 2:
        return trace.call(operator.floordiv, *args), trace.call(operator.mod, *args)
    if function not in (UNARY if len(args) == 1 else BINARY):
        return NotImplemented
    if function in BITWISE and all(each.__class__ is bool for each in args):
        return trace.number(function(*(_node(trace, each) for each in args)))
    if any(each.__class__ is float for each in args):
        return _on_floats(trace, function, args)
    if (result := _on_polynomials(trace, function, args)) is not NotImplemented:
        return result
    return _on_integers(trace, function, args)


def _checked(trace: BodyTrace, outcome: python_complex.Outcome) -> object:
    number = trace.number(outcome.value)
    if outcome.fails is not None:
        trace.forbid(outcome.fails)
    return number


def _node(trace: BodyTrace, value: object) -> Node:
    if value.__class__ is int and (size := None if trace.is_varying(value) else trace.size_of(value)) is not None:
        if type(size) is int and abs(size) >= 2**63:
            raise Unsupported("an integer has more than 64 bits")
        return ir.constant(size, INT64) if type(size) is int else ir.size_value(size)
    return trace.read(value)


def _widest(trace: BodyTrace, node: Node, dtype: DType | None = None) -> Node:
    """Casts a scalar to `dtype`, or else to the dtype of the Python number that it would be."""
    dtype = dtype or (INT64 if node.dtype.kind in "biu" else COMPLEX128 if node.dtype.kind == "c" else FLOAT64)
    if node.dtype == UINT64 and dtype == INT64:
        trace.forbid(ir.bitcast(node, INT64) < 0)
    return ir.cast(node, dtype)


def _range(trace: BodyTrace, node: Node) -> tuple[float, float]:
    """The least and the greatest value that an int64 may have."""
    if node.op != "size":
        return value_range(node)
    size = trace.facts.plain(node.attr)
    ends = [(-(2**31), 2**31), (-_EXACT, _EXACT)]
    low, high = next((x for x in ends if _is_within(trace, size, x[1])), (-(2**63), 2**63 - 1))
    return 0 if trace.facts.proves(size) else low, high


def _is_within(trace: BodyTrace, size: Size, reach: int) -> bool:
    return trace.facts.proves(reach - size) and trace.facts.proves(reach + size)


def _converted(trace: BodyTrace, function: Callable[..., Any], value: object) -> object:
    """`float(value)`, `operator.index(value)`, or one of the roundings to an int."""
    if value.__class__ is (float if function is float else int):
        return value
    node, has_method = trace.read(value), hasattr(value.__class__, f"__{function.__name__}__")
    if not has_method and function in (math.floor, math.ceil):
        node = ir.cast(node, FLOAT64)
    elif not has_method or (function is operator.index and value.__class__ is np.bool_):
        raise TypeError(f"a {value.__class__.__name__} has no {function.__name__}")
    if function is float or node.dtype.kind in "biu":
        return trace.number(_widest(trace, node, FLOAT64 if function is float else INT64))
    whole = ROUNDINGS[function](ir.cast(node, FLOAT64))
    result = trace.number(ir.convert(whole, INT64))
    trace.forbid(~(abs(whole) < 2.0**63))
    return result


def _exactly(trace: BodyTrace, value: object) -> Node:
    """A number as a float, with a check that it is not rounded. Python compares and divides integers exactly."""
    node = _node(trace, value)
    if node.dtype == INT64 and max(map(abs, _range(trace, node))) > _EXACT:
        trace.forbid((node < -_EXACT) | (node > _EXACT))
    return ir.cast(node, FLOAT64)


def _forbid_zero(trace: BodyTrace, divisor: object, node: Node) -> None:
    if not trace.is_varying(divisor):
        if not divisor:
            raise ZeroDivisionError
    elif (size := trace.size_of(divisor)) is None or not trace.facts.proves(size - 1):
        trace.forbid(ir.equal(node, 0))


def _on_floats(trace: BodyTrace, function: Callable[..., Any], args: Sequence[object]) -> object:
    if function in COMPARISONS:
        return trace.number(arithmetic.of_floats(function, [_exactly(trace, each) for each in args]))
    nodes = [ir.cast(_node(trace, each), FLOAT64) for each in args]
    if function is operator.pow:
        return _checked(trace, arithmetic.of_math(math.pow, nodes, None if trace.is_varying(args[1]) else args[1]))
    if function in DIVISIONS:
        _forbid_zero(trace, args[1], nodes[1])
    return trace.number(arithmetic.of_floats(function, nodes))


def _on_polynomials(trace: BodyTrace, function: Callable[..., Any], args: Sequence[Any]) -> object:
    """An operator on integers that follow from counters, if it gives such an integer or a proved answer."""
    if any(trace.is_varying(each) and each._size is None for each in args):
        return NotImplemented
    found = [trace.size_of(each) if each.__class__ is int else None for each in args]
    if any(each is None for each in found):
        return NotImplemented
    a, b, facts = found[0], found[-1], trace.facts
    assert a is not None and b is not None
    if function in (operator.add, operator.sub, operator.mul, operator.neg):
        size = function(*found)
        fits = facts.magnitude(size) <= _LARGEST_POLYNOMIAL or _is_within(trace, size, _LARGEST_POLYNOMIAL)
        return trace.integer(size) if fits else NotImplemented
    if function in (operator.lt, operator.le, operator.gt, operator.ge):
        gap = {operator.lt: b - a - 1, operator.le: b - a, operator.gt: a - b - 1, operator.ge: a - b}[function]
        return True if facts.proves(gap) else False if facts.proves(-1 - gap) else NotImplemented
    if function in (operator.floordiv, operator.mod) and not varies(b) and facts.proves(b - 1):
        is_natural = facts.proves(a)
        if function is operator.floordiv and not is_natural:
            return NotImplemented
        if function is operator.mod:
            magnitude = min(facts.magnitude(a), facts.magnitude(b)) if is_natural else facts.magnitude(b)
            bounds = Bounds(0, b - 1, magnitude=magnitude)
        else:
            divisor = b if type(b) is int else 1
            bounds = Bounds(0, a, divisor, magnitude=facts.magnitude(a) // divisor)
        return trace.integer(trace.code.named(ir.size_value(function(a, b)), bounds))
    return NotImplemented


def _on_integers(trace: BodyTrace, function: Callable[..., Any], args: Sequence[object]) -> object:
    nodes = [ir.cast(_node(trace, each), INT64) for each in args]
    if function in DIVISIONS:
        _forbid_zero(trace, args[1], nodes[1])
    if function is operator.truediv:
        return trace.number(_exactly(trace, args[0]) / _exactly(trace, args[1]))
    if function in (*SHIFTS, operator.pow) and _range(trace, nodes[1])[0] < 0:
        trace.forbid(nodes[1] < 0)
    node, overflows = arithmetic.of_integers(function, nodes)
    result = trace.number(node)
    if overflows is not None and not _fits(function, [_range(trace, each) for each in nodes]):
        trace.forbid(overflows)
    return result


def _fits(function: Callable[..., Any], ranges: list[tuple[float, float]]) -> bool:
    """Whether the result fits an int64 for all operands in these ranges."""
    if function is operator.floordiv:
        return ranges[0][0] > -(2**63) or ranges[1][0] >= 0
    if function in (operator.lshift, operator.pow) and ranges[1][1] > 63:
        return False
    ends = [(int(low), int(high)) for low, high in ranges]
    if function in (operator.lshift, operator.pow):  # a negative count has been ruled out
        ends[1] = max(ends[1][0], 0), ends[1][1]
    return all(abs(function(*corner)) < 2**63 for corner in itertools.product(*ends))
