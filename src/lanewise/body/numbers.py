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

from lanewise import ir, ops
from lanewise.array import python_complex
from lanewise.array.lazy import LazyArray
from lanewise.array.registry import Method, Unsupported
from lanewise.body.facts import Bounds
from lanewise.ir import DType, Node, Size, sizes
from lanewise.ir.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, UINT64
from lanewise.ir.loops import varies
from lanewise.lowerings.ranges import value_range
from lanewise.math import integers

if TYPE_CHECKING:
    from lanewise.body.trace import BodyTrace

_COMPARISONS = {
    operator.lt: np.less, operator.le: np.less_equal, operator.gt: np.greater, operator.ge: np.greater_equal,
    operator.eq: np.equal, operator.ne: np.not_equal,
}  # fmt: skip
_BITWISE = (operator.and_, operator.or_, operator.xor)
_BINARY = (operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod, operator.pow)
_BINARY += (operator.lshift, operator.rshift, *_BITWISE, *_COMPARISONS)  # type: ignore[assignment]
_UNARY = (operator.neg, operator.pos, operator.abs, operator.invert)
_ROUNDINGS: dict[object, Callable[[Node], Node]] = {
    int: ir.trunc, math.trunc: ir.trunc, math.floor: ir.floor, math.ceil: ir.ceil, round: ir.rint,
}  # fmt: skip
_TOTAL = "isnan isinf isfinite fabs copysign atan2 atan tanh asinh cbrt radians erf erfc"
"""These raise for no operand."""
_PARTIAL = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos sinh cosh acosh atanh hypot fmod pow degrees"
_PARTIAL += " lgamma"
_MATH = {getattr(math, name): ops.lookup(getattr(np, name, name)) for name in (_TOTAL + " " + _PARTIAL).split()}
_MATH[math.lgamma] = ops.gammaln
_FMA = getattr(math, "fma", None)
"""From Python 3.13."""
_EXACT = 2**53
_LARGEST = 2.0**63 - 4096
"""A product that is less as a float fits an int64."""


def is_number(value: object) -> bool:
    return value.__class__ in (int, float, bool)


def calculated(trace: BodyTrace, function: Callable[..., Any], args: Sequence[Any]) -> object:
    """`function(*args)`, or NotImplemented if that is not Python's arithmetic."""
    if function == Method("item") and len(args) == 1 and isinstance(args[0], LazyArray) and args[0].size == 1:
        node = ir.reshape(trace.read(args[0]), ())
        return trace.number(node if node.dtype == BOOL else _widest(trace, node))
    if (outcome := python_complex.outcome(function, args, functools.partial(_node, trace))) is not None:
        number = trace.number(outcome.value)
        if outcome.fails is not None:
            trace.forbid(outcome.fails)
        return number
    if function in (np.complex64, np.complex128) and len(args) == 1 and isinstance(args[0], complex | np.complex64):
        return trace.new(ir.cast(trace.read(args[0]), np.dtype(function)), scalar=True)
    if any(isinstance(x, complex | np.complexfloating) for x in args):
        return NotImplemented
    if not args or not all(is_number(x) or isinstance(x, np.number | np.bool_) for x in args):
        return NotImplemented
    if len(args) == 1 and (function is float or function is operator.index or function in _ROUNDINGS):
        return _converted(trace, function, args[0])
    if function is math.log and len(args) == 2:
        return trace.call(operator.truediv, *(trace.call(math.log, each) for each in args))
    if function is _FMA and len(args) == 3:
        node = ir.fma(*(_widest(trace, _node(trace, each), FLOAT64) for each in args))
        result = trace.number(node)
        trace.forbid(~(abs(node) < math.inf))
        return result
    if function in _MATH:
        return _math(trace, function, [_widest(trace, _node(trace, each), FLOAT64) for each in args])
    if isinstance(function, type) and issubclass(function, np.number | np.bool_) and len(args) == 1:
        is_checked = is_number(args[0]) and issubclass(function, np.integer)
        whole: Any = trace.call(int, args[0]) if is_checked else args[0]
        node = whole.node(np.dtype(function)) if is_number(whole) else ir.cast(trace.read(whole), np.dtype(function))
        return trace.new(node, scalar=True)
    if not all(map(is_number, args)):
        return NotImplemented
    if function is divmod and len(args) == 2:
        return trace.call(operator.floordiv, *args), trace.call(operator.mod, *args)
    if function not in (_UNARY if len(args) == 1 else _BINARY):
        return NotImplemented
    if function in _BITWISE and all(each.__class__ is bool for each in args):
        return trace.number(function(*(_node(trace, each) for each in args)))
    if any(each.__class__ is float for each in args):
        return _on_floats(trace, function, args)
    if (result := _on_polynomials(trace, function, args)) is not NotImplemented:
        return result
    return _on_integers(trace, function, args)


def _node(trace: BodyTrace, value: object) -> Node:
    if value.__class__ is int and (size := None if trace.is_varying(value) else trace.size_of(value)) is not None:
        if type(size) is int and abs(size) >= 2**63:
            raise Unsupported("an integer has more than 64 bits")
        return ir.constant(size, INT64) if type(size) is int else ir.size_value(size)
    return trace.read(value)


def _widest(trace: BodyTrace, node: Node, dtype: DType | None = None) -> Node:
    dtype = dtype or (INT64 if node.dtype.kind in "biu" else COMPLEX128 if node.dtype.kind == "c" else FLOAT64)
    if node.dtype == UINT64 and dtype == INT64:
        trace.forbid(ir.bitcast(node, INT64) < 0)
    return ir.cast(node, dtype)


def _range(trace: BodyTrace, node: Node) -> tuple[float, float]:
    if node.op != "size":
        return value_range(node)
    size = trace.facts.plain(node.attr)
    ends = [(-(2**31), 2**31), (-_EXACT, _EXACT)]
    low, high = next((x for x in ends if _is_within(trace, size, x[1])), (-(2**63), 2**63 - 1))
    return 0 if trace.facts.proves(size) else low, high


def _is_within(trace: BodyTrace, size: Size, reach: int) -> bool:
    return trace.facts.proves(reach - size) and trace.facts.proves(reach + size)


def _converted(trace: BodyTrace, function: Callable[..., Any], value: object) -> object:
    if value.__class__ is (float if function is float else int):
        return value
    node, has_method = trace.read(value), hasattr(value.__class__, f"__{function.__name__}__")
    if not has_method and function in (math.floor, math.ceil):
        node = ir.cast(node, FLOAT64)
    elif not has_method or (function is operator.index and value.__class__ is np.bool_):
        raise TypeError(f"a {value.__class__.__name__} has no {function.__name__}")
    if function is float or node.dtype.kind in "biu":
        return trace.number(_widest(trace, node, FLOAT64 if function is float else INT64))
    whole = _ROUNDINGS[function](ir.cast(node, FLOAT64))
    result = trace.number(ir.convert(whole, INT64))
    trace.forbid(~(abs(whole) < 2.0**63))
    return result


def _math(trace: BodyTrace, function: Callable[..., Any], nodes: list[Node], exponent: object = None) -> object:
    """Where the result is less of a number than the operands were, Python raises."""
    chosen = _MATH[function]
    assert chosen is not None
    node = chosen.build(*nodes) if exponent is None else chosen.build(nodes[0], exponent)
    node = node + 0.0 if node.op == "sqrt" and function is math.pow else node
    if function is math.lgamma:  # SciPy's is negative at minus infinity
        node = ir.where(ir.equal(nodes[0], -math.inf), math.inf, node)
    result = trace.number(node)
    if function.__name__ in _PARTIAL.split():
        are_finite = functools.reduce(operator.and_, (abs(x) < math.inf for x in nodes))
        are_numbers = functools.reduce(operator.and_, (ir.equal(x, x) for x in nodes))
        trace.forbid(~(abs(node) < math.inf) & (are_finite | (are_numbers & ir.isnan(node))))
    return result


def _exactly(trace: BodyTrace, value: object) -> Node:
    """As a float. Python compares and divides integers without rounding them first."""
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
    if function in (operator.invert, operator.lshift, operator.rshift, *_BITWISE):
        raise TypeError("a float has no bits")
    if function in _COMPARISONS:
        return trace.number(ops.lookup(_COMPARISONS[function]).build(*(_exactly(trace, x) for x in args)))  # type: ignore[union-attr]
    nodes = [ir.cast(_node(trace, each), FLOAT64) for each in args]
    if function is operator.pow:
        return _math(trace, math.pow, nodes, None if trace.is_varying(args[1]) else args[1])
    if function in (operator.truediv, operator.floordiv, operator.mod):
        _forbid_zero(trace, args[1], nodes[1])
    return trace.number(_builder(function)(*nodes))


_BUILDERS: dict[object, Callable[..., Node]] = {
    operator.floordiv: ops.floor_divide.build, operator.mod: ops.remainder.build, operator.pos: lambda x: x,
}  # fmt: skip


def _builder(function: Callable[..., Node]) -> Callable[..., Node]:
    return _BUILDERS.get(function, function)


def _on_polynomials(trace: BodyTrace, function: Callable[..., Any], args: Sequence[Any]) -> object:
    if any(trace.is_varying(each) and each._size is None for each in args):
        return NotImplemented
    found = [trace.size_of(each) if each.__class__ is int else None for each in args]
    if any(each is None for each in found):
        return NotImplemented
    a, b, facts = found[0], found[-1], trace.facts
    assert a is not None and b is not None
    if function in (operator.add, operator.sub, operator.mul, operator.neg):
        size = function(*found)
        is_slight = all(abs(n) <= 1 << 12 and len(atoms) <= 1 for atoms, n in sizes.terms_of(size).items() if atoms)
        is_slight &= abs(sizes.terms_of(size).get((), 0)) < _EXACT
        return trace.integer(size) if is_slight or _is_within(trace, size, 2**62) else NotImplemented
    if function in (operator.lt, operator.le, operator.gt, operator.ge):
        gap = {operator.lt: b - a - 1, operator.le: b - a, operator.gt: a - b - 1, operator.ge: a - b}[function]
        return True if facts.proves(gap) else False if facts.proves(-1 - gap) else NotImplemented
    if function in (operator.floordiv, operator.mod) and not varies(b) and facts.proves(b - 1):
        is_natural = facts.proves(a)
        if function is operator.floordiv and not is_natural:
            return NotImplemented
        bounds = Bounds(0, b - 1) if function is operator.mod else Bounds(0, a, b if type(b) is int else 1)
        return trace.integer(trace.code.named(ir.size_value(function(a, b)), bounds))
    return NotImplemented


def _on_integers(trace: BodyTrace, function: Callable[..., Any], args: Sequence[object]) -> object:
    nodes = [ir.cast(_node(trace, each), INT64) for each in args]
    a, b = nodes[0], nodes[-1]
    if function in _COMPARISONS:
        return trace.number(ops.lookup(_COMPARISONS[function]).build(a, b))  # type: ignore[union-attr]
    if function in (operator.truediv, operator.floordiv, operator.mod):
        _forbid_zero(trace, args[1], b)
    if function is operator.truediv:
        return trace.number(_exactly(trace, args[0]) / _exactly(trace, args[1]))
    if function in (operator.lshift, operator.rshift, operator.pow) and _range(trace, b)[0] < 0:
        trace.forbid(b < 0)
    node, overflows = _wrapping(function, a, b)
    result = trace.number(node)
    if overflows is not None and not _fits(function, [_range(trace, each) for each in nodes]):
        trace.forbid(overflows)
    return result


def _wrapping(function: Callable[..., Any], a: Node, b: Node) -> tuple[Node, Node | None]:
    """The result in 64 bits, and whether it may have needed more."""
    x, y = ir.cast(a, FLOAT64), ir.cast(b, FLOAT64)
    match function.__name__:
        case "add":
            return (total := a + b), ((a ^ total) & (b ^ total)) < 0
        case "sub":
            return (rest := a - b), ((a ^ b) & (a ^ rest)) < 0
        case "mul":
            return a * b, abs(x * y) > _LARGEST
        case "neg" | "abs" | "floordiv":
            operands = (a, b) if function is operator.floordiv else (a,)
            return _builder(function)(*operands), ir.equal(a, -(2**63))
        case "lshift":
            return (shifted := a << (b & 63)), ir.not_equal(shifted >> (b & 63), a) | (b > 63)
        case "rshift":
            return a >> ir.minimum(b, 63), None
        case "pow":
            return integers.power(a, b), abs(ops.pow.build(x, y)) > _LARGEST / 2
        case "pos" | "invert":
            return (a if function is operator.pos else ~a), None
    return _builder(function)(a, b), None


def _fits(function: Callable[..., Any], ranges: list[tuple[float, float]]) -> bool:
    if function is operator.floordiv:
        return ranges[0][0] > -(2**63) or ranges[1][0] >= 0
    if function in (operator.lshift, operator.pow) and ranges[1][1] > 63:
        return False
    corners = itertools.product(
        *(
            (max(int(low), 0) if k and function in (operator.lshift, operator.pow) else int(low), int(high))
            for k, (low, high) in enumerate(ranges)
        )
    )
    return all(abs(function(*corner)) < 2**63 for corner in corners)
