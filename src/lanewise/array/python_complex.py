"""Python's arithmetic on complex numbers, as nodes, for the loops and graphs in which no Python runs."""

import cmath
import functools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise import ir, ops
from lanewise.array.registry import Method
from lanewise.array.stand_in import StandIn
from lanewise.ir import Node
from lanewise.ir.dtypes import COMPLEX128, FLOAT64, is_complex
from lanewise.math.complex_power import plain_product

_KEEPS_REALS = sys.version_info >= (3, 14)
"""From then on a real operand gains no imaginary part, and a product or a quotient recovers infinities from NaN."""
_MOST_FACTORS = 100
_NAMES = "sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_FUNCTIONS: dict[object, Any] = {getattr(cmath, name): ops.lookup(getattr(np, name)) for name in _NAMES.split()}
_ATTRIBUTES = {"real": ops.real.build, "imag": ops.imag.build, "conjugate": ops.conj.build}
_TOTAL: dict[object, Callable[[Node], Node]] = {
    operator.neg: operator.neg, operator.pos: lambda z: z, complex: lambda z: z, cmath.phase: ops.angle.build,
    cmath.isnan: ops.isnan.build, cmath.isinf: ops.isinf.build, cmath.isfinite: ops.isfinite.build,
}  # fmt: skip
"""The functions that raise for no operand."""


class Outcome(NamedTuple):
    """The result of one of Python's operations."""

    value: Node
    """Of bool, int64, float64 or complex128."""
    fails: Node | None = None
    """Whether Python may raise, or give something else."""


def outcome(function: Any, args: Sequence[Any], read: Callable[[object], Node]) -> Outcome | None:
    """The outcome of `function(*args)`, or None if that is not Python's arithmetic on complex numbers."""
    name = args[1] if function is getattr and len(args) == 2 else function.name if type(function) is Method else None
    if type(name) is str and name in _ATTRIBUTES and args[0].__class__ in (int, float, complex):
        return Outcome(_ATTRIBUTES[name](read(args[0])))
    converts = function is complex or getattr(function, "__module__", None) == "cmath"
    kinds = [each.__class__ for each in args]
    if not all(kind in (bool, int, float, complex) or (converts and issubclass(kind, np.number)) for kind in kinds):
        return None
    if not converts and complex not in kinds:
        return None
    nodes = [ir.cast(node, COMPLEX128 if is_complex(node.dtype) else FLOAT64) for node in map(read, args)]
    if len(args) == 1:
        return _unary(function, ir.cast(nodes[0], COMPLEX128))
    if len(args) == 2 and function is operator.pow:
        z, w = (ir.cast(node, COMPLEX128) for node in nodes)
        return _power(z, w, None if isinstance(args[1], StandIn) else args[1])
    return _binary(function, *nodes) if len(args) == 2 else None


def _if_finite(z: Node) -> Outcome:
    return Outcome(z, ~ops.isfinite.build(z))


def _unary(function: Any, z: Node) -> Outcome | None:
    if function is operator.abs:
        return Outcome(size := ops.abs.build(z), ir.equal(size, np.inf) & ops.isfinite.build(z))
    if function in _FUNCTIONS:
        value = _FUNCTIONS[function].build(z)
        return Outcome(value, ~(ops.isfinite.build(value) & ops.isfinite.build(z)))
    return Outcome(_TOTAL[function](z)) if function in _TOTAL else None


def _binary(function: Any, x: Node, y: Node) -> Outcome | None:
    z, w = ir.cast(x, COMPLEX128), ir.cast(y, COMPLEX128)
    if function in (complex, cmath.rect) and x.dtype == y.dtype == FLOAT64:
        turn = ops.exp.build(ir.make_complex(0, y))
        rotated = ir.make_complex(x * ir.real(turn), x * ir.imag(turn))
        return Outcome(ir.make_complex(x, y)) if function is complex else _if_finite(rotated)
    if function in (operator.eq, operator.ne):
        return Outcome((ir.equal if function is operator.eq else ir.not_equal)(z, w))
    if function not in (operator.add, operator.sub, operator.mul, operator.truediv):
        return None
    by_zero = ir.equal(w, 0) if function is operator.truediv else None
    if _KEEPS_REALS and x.dtype != y.dtype:
        return Outcome(_mixed(function, x, y), by_zero)
    if function in (operator.add, operator.sub):
        return Outcome(function(z, w))
    value = plain_product(z, w) if function is operator.mul else _quotient(z, w)
    return Outcome(value, ir.isnan(value) if _KEEPS_REALS else by_zero)


def _mixed(function: Any, x: Node, y: Node) -> Node:
    """Arithmetic on one real and one complex number, as Python does it from 3.14 on."""
    if is_complex(x.dtype):
        is_sum = function in (operator.add, operator.sub)
        return ir.make_complex(function(ir.real(x), y), ir.imag(x) if is_sum else function(ir.imag(x), y))
    if function is operator.truediv:
        return _quotient(ir.make_complex(x, -0.0), y)
    return _mixed(operator.add, -y, x) if function is operator.sub else _mixed(function, y, x)


@ir.Function
def _quotient(z: Node, w: Node) -> Node:
    """Smith's method, with two divisions where NumPy takes a reciprocal."""
    a, b, c, d = ir.real(z), ir.imag(z), ir.real(w), ir.imag(w)
    is_flat = abs(c) >= abs(d)
    large, small, first, second = (ir.where(is_flat, x, y) for x, y in ((c, d), (d, c), (a, b), (b, a)))
    ratio = small / large
    size, cross = large + small * ratio, first * ratio
    return ir.make_complex((first + second * ratio) / size, ir.where(is_flat, second - cross, cross - second) / size)


def _power(z: Node, w: Node, fixed: complex | None) -> Outcome:
    """`z ** w`. Python multiplies out a small whole exponent, so this does too if the exponent is `fixed`."""
    if fixed is None or fixed not in range(-_MOST_FACTORS, _MOST_FACTORS + 1):
        value = ops.pow.build(z, w)
        return Outcome(value, ~ops.isfinite.build(value) | (ir.equal(z, 0) & ir.not_equal(ir.imag(w), 0)))
    one, squares, count = ir.constant(1, COMPLEX128), [z], abs(int(fixed.real))
    while len(squares) < count.bit_length():
        squares.append(plain_product(squares[-1], squares[-1]))
    value = functools.reduce(plain_product, [x for bit, x in enumerate(squares) if count >> bit & 1], one)
    return _if_finite(value if fixed.real > 0 else _quotient(one, value))
