"""The spellings of Python's functions of numbers."""

import cmath
import functools
import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise import ops
from lanewise.array.registry import Method, Unsupported
from lanewise.array.tracer import Trace
from lanewise.gradient.spellings import Spelling, floats, spells

LEAVING_THE_REALS = (
    pow,
    operator.pow,
    operator.ipow,
    *(x for x in vars(cmath).values() if callable(x) and x is not cmath.rect),
)
"""Where one of these gives a complex number, it has taken its first operand for one."""


@spells(complex)
def _complex(trace: Trace, real: Any, imag: Any = 0.0) -> Any:
    return trace.call(np.add, real, trace.call(np.multiply, imag, 1j))


@spells(Method("tolist"))
def _items(trace: Trace, x: Any) -> Any:
    return list(x.reshape(-1)) if x.size <= 4096 else trace.lower(None, (), {})


def _through(function: Callable[..., Any]) -> Spelling:
    return lambda trace, *args: trace.call(function, *args)


_NAMES = """sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh
    fabs copysign fmod degrees radians pow ldexp erf erfc fmax fmin""".split()  # noqa: SIM905
_OTHERS: dict[object, Any] = {abs: np.abs, pow: np.power, divmod: np.divmod, round: np.round}
_OTHERS |= {math.lgamma: ops.gammaln, math.modf: np.modf, math.frexp: np.frexp, cmath.phase: np.angle}
_OTHERS |= {getattr(module, x): getattr(ops, x) for module in (math, cmath) for x in _NAMES if hasattr(module, x)}
for _function, _other in _OTHERS.items():
    spells(_function)(_through(_other))


@spells(math.remainder)
def _remainder(trace: Trace, x: Any, y: Any) -> Any:
    x, y = floats(trace, x, y)
    return x - y * np.rint(x / y)


@spells(math.dist)
def _distance(trace: Trace, p: Any, q: Any) -> Any:
    return np.linalg.norm(np.subtract(*floats(trace, p, q)))


@spells(cmath.rect)
def _rect(trace: Trace, radius: Any, angle: Any) -> Any:
    radius, angle = floats(trace, radius, angle)
    return radius * np.exp(1j * angle)


@spells(cmath.polar)
def _polar(trace: Trace, z: Any) -> Any:
    return abs(z), np.angle(z)


@spells(math.log, cmath.log)
def _log(trace: Trace, x: Any, *base: Any) -> Any:
    return functools.reduce(operator.truediv, [trace.call(np.log, each) for each in (x, *base)])


@spells(math.hypot)
def _hypot(trace: Trace, *sides: Any) -> Any:
    return functools.reduce(_through(np.hypot).__get__(trace), sides, 0.0)


@spells(sum, math.fsum)
def _sum(trace: Trace, items: Sequence[Any], start: Any = 0.0) -> Any:
    return functools.reduce(operator.add, items, start)


@spells(math.prod)
def _prod(trace: Trace, items: Sequence[Any], start: Any = 1.0) -> Any:
    return functools.reduce(operator.mul, items, start)


if sys.version_info >= (3, 12):

    @spells(math.sumprod)
    def _sumprod(trace: Trace, p: Any, q: Any) -> Any:
        return np.sum(_row(trace, p) * _row(trace, q))


if sys.version_info >= (3, 13):

    @spells(math.fma)
    def _fma(trace: Trace, x: Any, y: Any, z: Any) -> Any:
        x, y, z = floats(trace, x, y, z)
        return x * y + z


def _row(trace: Trace, items: Any) -> Any:
    if (row := trace.call(np.asarray, items, float)).ndim != 1:
        raise Unsupported("the items are not numbers")
    return row


@spells(min, max, with_function=True)
def _extreme(function: Callable[..., Any], trace: Trace, *items: Any) -> Any:
    return getattr(_row(trace, items[0] if len(items) == 1 else items), function.__name__)()


@spells(sorted)
def _sorted(trace: Trace, items: Any, reverse: bool = False) -> Any:
    return list(np.sort(_row(trace, items))[:: -1 if reverse else 1])


@spells(getattr)
def _part(trace: Trace, x: Any, name: str) -> Any:
    if name not in ("real", "imag"):
        raise Unsupported(name)
    return getattr(ops, name)(x)
