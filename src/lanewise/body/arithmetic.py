"""Python's arithmetic on ints and floats, as nodes, for the loops and graphs in which no Python runs.

An int is an int64 and a float a float64. Each result comes with the condition under which Python would raise, or would
give what these cannot hold.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from lanewise import ir, ops
from lanewise.array.python_complex import Outcome
from lanewise.ir import Node
from lanewise.ir.dtypes import FLOAT64
from lanewise.math import integers


def _builder_of(function: object) -> Callable[..., Node]:
    found = ops.lookup(function)
    assert found is not None
    return found.build


COMPARISONS: dict[object, Callable[..., Node]] = {
    operator.lt: _builder_of(np.less), operator.le: _builder_of(np.less_equal), operator.eq: _builder_of(np.equal),
    operator.gt: _builder_of(np.greater), operator.ge: _builder_of(np.greater_equal),
    operator.ne: _builder_of(np.not_equal),
}  # fmt: skip
DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)
BITWISE = (operator.and_, operator.or_, operator.xor)
SHIFTS = (operator.lshift, operator.rshift)
BINARY = (operator.add, operator.sub, operator.mul, operator.pow, *DIVISIONS, *SHIFTS, *BITWISE, *COMPARISONS)
UNARY = (operator.neg, operator.pos, operator.abs, operator.invert)
ROUNDINGS: dict[object, Callable[[Node], Node]] = {
    int: ir.trunc, math.trunc: ir.trunc, math.floor: ir.floor, math.ceil: ir.ceil, round: ir.rint,
}  # fmt: skip

_TOTAL = "isnan isinf isfinite fabs copysign atan2 atan tanh asinh cbrt hypot degrees radians erf erfc"
"""The functions of `math` that raise for no operand."""
_PARTIAL = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos sinh cosh acosh atanh fmod pow"
MATH = {getattr(math, name): _builder_of(getattr(np, name, name)) for name in f"{_TOTAL} {_PARTIAL}".split()}
MATH[math.lgamma] = ops.gammaln.build

_BUILDERS: dict[object, Callable[..., Node]] = {
    operator.floordiv: ops.floor_divide.build, operator.mod: ops.remainder.build, operator.pos: lambda x: x,
    **COMPARISONS,
}  # fmt: skip
_LARGEST = 2.0**63 - 4096
"""A product or a power that is less as a float fits an int64."""


def is_number(value: object) -> bool:
    """Whether it is Python's int, float or bool, or a symbol for one."""
    return value.__class__ in (int, float, bool)


def of_math(function: Callable[..., object], nodes: Sequence[Node], exponent: object = None) -> Outcome:
    """A function in `MATH`. `exponent` is that of `pow` if it is known, which allows its short cuts.

    Python raises where finite operands give no finite result, and where operands with no NaN give NaN.
    """
    node = MATH[function](*nodes) if exponent is None else MATH[function](nodes[0], exponent)
    if function is math.pow and node.op == "sqrt":  # which keeps the sign of a zero
        node = node + 0.0
    if function is math.lgamma:  # SciPy's is negative at minus infinity
        node = ir.where(ir.equal(nodes[0], -math.inf), math.inf, node)
    if function.__name__ in _TOTAL.split():
        return Outcome(node)
    are_finite = functools.reduce(operator.and_, (abs(x) < math.inf for x in nodes))
    are_numbers = functools.reduce(operator.and_, (ir.equal(x, x) for x in nodes))
    return Outcome(node, ~(abs(node) < math.inf) & (are_finite | (are_numbers & ir.isnan(node))))


def of_floats(function: Callable[..., Node], nodes: Sequence[Node]) -> Node:
    """An operator other than `**`. The caller checks that a divisor is not zero."""
    if function in (operator.invert, *SHIFTS, *BITWISE):
        raise TypeError(f"unsupported operand type for {function.__name__}: 'float'")
    return _BUILDERS.get(function, function)(*nodes)


def of_integers(function: Callable[..., Node], nodes: Sequence[Node]) -> Outcome:
    """An operator other than `/`, which fails if its result may need more than 64 bits.

    The caller checks that a divisor is not zero, and that an exponent or the count of a shift is not negative.
    """
    a, b = nodes[0], nodes[-1]
    x, y = ir.cast(a, FLOAT64), ir.cast(b, FLOAT64)
    match function.__name__:
        case "add":
            return Outcome(total := a + b, ((a ^ total) & (b ^ total)) < 0)
        case "sub":
            return Outcome(rest := a - b, ((a ^ b) & (a ^ rest)) < 0)
        case "mul":
            return Outcome(a * b, abs(x * y) > _LARGEST)
        case "neg" | "abs":
            return Outcome(function(a), ir.equal(a, -(2**63)))
        case "floordiv":
            return Outcome(ops.floor_divide.build(a, b), ir.equal(a, -(2**63)) & ir.equal(b, -1))
        case "lshift":
            shifted = a << (b & 63)
            return Outcome(shifted, ir.not_equal(shifted >> (b & 63), a) | ((b > 63) & ir.not_equal(a, 0)))
        case "rshift":
            return Outcome(a >> ir.minimum(b, 63))
        case "pow":
            return Outcome(integers.power(a, b), abs(ops.pow.build(x, y)) > _LARGEST)
    return Outcome(_BUILDERS.get(function, function)(*nodes))
