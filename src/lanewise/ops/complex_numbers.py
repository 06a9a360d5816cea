"""Complex numbers"""

import functools
import math
from collections.abc import Callable

import numpy as np

from lanewise import ir
from lanewise.ir import Node, dtypes
from lanewise.ir.marks import marked
from lanewise.math import complex_exponential, complex_logarithm, complex_power
from lanewise.ops import arithmetic, exponentials, logic, order, powers, predicates, rounding, trigonometry
from lanewise.ops.derivatives import Partials, conjugate, over, times
from lanewise.ops.elementwise import Elementwise, elementwise
from lanewise.ops.record import Bound, Out, Tensor


@elementwise(reference=np.real, types=dtypes.ALL)
def real(x: Tensor, *, out: Out = None) -> Node:
    """The real part, as a new array."""
    return ir.real(x) if dtypes.is_complex(x.dtype) else x


@elementwise(reference=np.imag, types=dtypes.ALL)
def imag(x: Tensor, *, out: Out = None) -> Node:
    """The imaginary part, as a new array."""
    return ir.imag(x) if dtypes.is_complex(x.dtype) else ir.broadcast_to(ir.constant(0, x.dtype), x.shape)


@elementwise(np.sqrt, reference=np.angle, types=dtypes.FLOATS + dtypes.COMPLEX, bound=Bound(2))
def angle(x: Tensor, *, out: Out = None) -> Node:
    """The angle from the positive real axis, in [-pi, pi]."""
    return trigonometry.atan2.build(imag.build(x), real.build(x))


def _on_parts(operator: Elementwise[...], join: Callable[[Node, Node], Node], z: Node, **options: object) -> Node:
    return join(operator.body(ir.real(z), **options), operator.body(ir.imag(z), **options))


def _is_infinite(z: Node, detect_positive: bool = True, detect_negative: bool = True) -> Node:
    return _on_parts(predicates.isinf, Node.__or__, z, detect_positive=detect_positive, detect_negative=detect_negative)


def _modulus(z: Node) -> Node:
    """`|z|`. Like the sign it is not analytic, so it has a pullback in place of a derivative."""
    return marked(complex_power.modulus(z), [z], lambda cotangent, _, z: [_times_real(_sign(z), cotangent)])


def _sign(z: Node) -> Node:
    def pullback(cotangent: Node, unit: Node, z: Node) -> list[Node]:
        turn = times(ir.imag(cotangent), ir.real(unit)) - times(ir.real(cotangent), ir.imag(unit))
        return [_times_real(ir.make_complex(-ir.imag(unit), ir.real(unit)), over(turn, _modulus(z)))]

    return marked(complex_power.sign(z), [z], pullback)


def _times_real(z: Node, x: Node) -> Node:
    return ir.make_complex(times(ir.real(z), x), times(ir.imag(z), x))


def _power(z: Node, w: Node) -> Node:
    source = w.args[0] if w.op == "view" else w
    is_whole = source.op == "cast" and source.args[0].dtype.kind in "biu"
    return complex_power.integer_power(z, ir.real(w)) if is_whole else complex_power.pow(z, w)


def _reciprocal(z: Node) -> Node:
    """The reciprocal of 0 has an infinite real part in recent releases of NumPy, and NaN in older ones."""
    with np.errstate(all="ignore"):
        of_zero = np.reciprocal(np.zeros(1, z.dtype))[0]
    value = complex_power.reciprocal(z)
    return ir.where(ir.equal(z, 0), ir.constant(of_zero, z.dtype), value) if np.isinf(of_zero) else value


# Importing this module gives the operators below their complex forms.
_BODIES: dict[Elementwise[...], Callable[..., Node]] = {
    arithmetic.conj: conjugate,
    arithmetic.abs: _modulus,
    arithmetic.sign: _sign,
    arithmetic.reciprocal: _reciprocal,
    arithmetic.sqrt: complex_logarithm.sqrt,
    powers.rsqrt: lambda z: 1 / complex_logarithm.sqrt(z),
    powers.pow: _power,
    powers.float_power: _power,
    order.fmax: lambda z, w: ir.where((z >= w) | ir.isnan(w), z, w),
    order.fmin: lambda z, w: ir.where((z <= w) | ir.isnan(w), z, w),
    predicates.isnan: ir.isnan,
    predicates.isinf: _is_infinite,
    predicates.isfinite: functools.partial(_on_parts, predicates.isfinite, Node.__and__),
    rounding.rint: functools.partial(_on_parts, rounding.rint, ir.make_complex),
    rounding.round: lambda z, decimals=0: _on_parts(rounding.round, ir.make_complex, z, decimals=decimals),
    exponentials.exp: complex_exponential.exp,
    exponentials.exp2: complex_exponential.exp2,
    exponentials.expm1: complex_exponential.expm1,
    exponentials.log: complex_logarithm.log,
    exponentials.log10: complex_logarithm.log10,
    exponentials.log1p: complex_logarithm.log1p,
    exponentials.log2: lambda z, eps=None: complex_logarithm.log2(z if eps is None else order.maximum.build(z, eps)),
    trigonometry.sin: complex_exponential.sin,
    trigonometry.cos: complex_exponential.cos,
    trigonometry.tan: complex_exponential.tan,
    trigonometry.sinh: complex_exponential.sinh,
    trigonometry.cosh: complex_exponential.cosh,
    trigonometry.tanh: complex_exponential.tanh,
    trigonometry.asin: complex_logarithm.asin,
    trigonometry.acos: complex_logarithm.acos,
    trigonometry.atan: complex_logarithm.atan,
    trigonometry.asinh: complex_logarithm.asinh,
    trigonometry.acosh: complex_logarithm.acosh,
    trigonometry.atanh: complex_logarithm.atanh,
}


def _root(a: Node, b: Node) -> Node:
    """The square root of `a * b`, with the branch cuts of the factors' own roots."""
    root: Node = arithmetic.sqrt(a) * arithmetic.sqrt(b)
    return root


def _power_slopes(result: Node, z: Node, w: Node) -> tuple[Node, Node]:
    return times(w, powers.pow(z, w - 1)), times(result, exponentials.log(z))


_DERIVATIVES: dict[Elementwise[...], Partials] = {
    arithmetic.reciprocal: lambda y, z: -y * y,
    arithmetic.sqrt: lambda y, z: 0.5 / y,
    powers.pow: _power_slopes,
    powers.float_power: _power_slopes,
    exponentials.log2: lambda y, z: math.log2(math.e) / z,
    trigonometry.tan: lambda y, z: arithmetic.square(1 / trigonometry.cos(z)),
    trigonometry.tanh: lambda y, z: arithmetic.square(1 / trigonometry.cosh(z)),
    trigonometry.asin: lambda y, z: 1 / _root(1 - z, 1 + z),
    trigonometry.acos: lambda y, z: -1 / _root(1 - z, 1 + z),
    trigonometry.asinh: lambda y, z: 1 / _root(1 - z * 1j, 1 + z * 1j),
    trigonometry.acosh: lambda y, z: 1 / _root(z - 1, z + 1),
}
"""The derivatives of the operators for which that of the real function will not do."""
_ON_PRIMITIVES: tuple[Elementwise[...], ...] = (
    arithmetic.add, arithmetic.subtract, arithmetic.multiply, arithmetic.divide, arithmetic.negative,
    arithmetic.positive, arithmetic.square, arithmetic.squared_difference, order.maximum, order.minimum, order.equal,
    order.not_equal, order.less, order.less_equal, order.greater, order.greater_equal, logic.logical_and,
    logic.logical_or, logic.logical_xor, logic.logical_not,
)  # fmt: skip
"""The operators whose own bodies are right for complex numbers too."""

for _operator in (*_BODIES, *_ON_PRIMITIVES):
    _operator.take_complex(_BODIES.get(_operator), _DERIVATIVES.get(_operator))
