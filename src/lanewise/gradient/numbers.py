"""The decompositions of Python's functions of numbers."""

import cmath
import functools
import math
import operator
import sys
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lanewise import ops
from lanewise.array.registry import Method, Unsupported
from lanewise.array.tracer import Trace
from lanewise.gradient.decompositions import Decomposition, decomposes, floats
from lanewise.ir import Array

_MOST_ITEMS = 4096
LEAVING_THE_REALS = (
    pow,
    operator.pow,
    operator.ipow,
    *(x for x in vars(cmath).values() if callable(x) and x is not cmath.rect),
)
"""The functions that may give a complex number for a real first operand, which they have then taken as complex."""


@decomposes(complex)
def _complex(trace: Trace, real: ArrayLike, imag: ArrayLike = 0.0) -> object:
    return trace.call(np.add, real, trace.call(np.multiply, imag, 1j))


@decomposes(Method("tolist"))
def _items(trace: Trace, x: Array) -> object:
    if x.size > _MOST_ITEMS:
        raise Unsupported("the list is too long")
    return list(x.reshape(-1))


def _through(function: Callable[..., object]) -> Decomposition:
    return lambda trace, *args: trace.call(function, *args)


_NAMES = """sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh
    fabs copysign fmod degrees radians pow ldexp erf erfc fmax fmin""".split()  # noqa: SIM905
_OTHERS: dict[object, Callable[..., object]] = {abs: np.abs, pow: np.power, divmod: np.divmod, round: np.round}
_OTHERS |= {math.lgamma: ops.gammaln, math.modf: np.modf, math.frexp: np.frexp, cmath.phase: np.angle}
_OTHERS |= {getattr(module, x): getattr(ops, x) for module in (math, cmath) for x in _NAMES if hasattr(module, x)}
for _function, _other in _OTHERS.items():
    decomposes(_function)(_through(_other))


@decomposes(math.remainder)
def _remainder(trace: Trace, x: ArrayLike, y: ArrayLike) -> object:
    x, y = floats(trace, x, y)
    return x - y * np.rint(x / y)


@decomposes(math.dist)
def _distance(trace: Trace, p: ArrayLike, q: ArrayLike) -> object:
    return np.linalg.norm(np.subtract(*floats(trace, p, q)))


@decomposes(cmath.rect)
def _rect(trace: Trace, radius: ArrayLike, angle: ArrayLike) -> object:
    radius, angle = floats(trace, radius, angle)
    return radius * np.exp(1j * angle)


@decomposes(cmath.polar)
def _polar(trace: Trace, z: Array) -> object:
    return abs(z), np.angle(z)


@decomposes(math.log, cmath.log)
def _log(trace: Trace, x: ArrayLike, *base: ArrayLike) -> object:
    return functools.reduce(operator.truediv, [trace.call(np.log, each) for each in (x, *base)])


@decomposes(math.hypot)
def _hypot(trace: Trace, *sides: object) -> object:
    return functools.reduce(functools.partial(trace.call, np.hypot), sides, 0.0)


@decomposes(sum, math.fsum)
def _sum(trace: Trace, items: Sequence[object], start: object = 0.0) -> object:
    return functools.reduce(operator.add, items, start)


@decomposes(math.prod)
def _prod(trace: Trace, items: Sequence[object], start: object = 1.0) -> object:
    return functools.reduce(operator.mul, items, start)


if sys.version_info >= (3, 12):

    @decomposes(math.sumprod)
    def _sumprod(trace: Trace, p: ArrayLike, q: ArrayLike) -> object:
        return np.sum(_row(trace, p) * _row(trace, q))


if sys.version_info >= (3, 13):

    @decomposes(math.fma)
    def _fma(trace: Trace, x: ArrayLike, y: ArrayLike, z: ArrayLike) -> object:
        x, y, z = floats(trace, x, y, z)
        return x * y + z


def _row(trace: Trace, items: object) -> Array:
    row: Array = trace.call(np.asarray, items, float)
    if row.ndim != 1:
        raise Unsupported("the items are not numbers")
    return row


@decomposes(min, max, with_function=True)
def _extreme(function: Callable[..., object], trace: Trace, *items: object) -> object:
    return getattr(_row(trace, items[0] if len(items) == 1 else items), function.__name__)()


@decomposes(sorted)
def _sorted(trace: Trace, items: object, reverse: bool = False) -> object:
    return list(np.sort(_row(trace, items))[:: -1 if reverse else 1])


@decomposes(getattr)
def _part(trace: Trace, x: ArrayLike, name: str) -> object:
    if name not in ("real", "imag"):
        raise Unsupported(name)
    return getattr(ops, name)(x)
