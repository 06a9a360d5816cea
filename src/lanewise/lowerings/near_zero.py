"""Even functions whose formulas have a derivative that cancels near 0. There it is taken from the Taylor series."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lanewise import ops
from lanewise.array.operands import leaves
from lanewise.array.registry import lowers
from lanewise.array.tracer import Trace
from lanewise.ir import Array
from lanewise.lowerings import borrowed
from lanewise.lowerings.arguments import as_array

_RADIUS = 0.5
_SERIES: dict[Callable[..., object], Sequence[float]] = {
    np.sinc: [(-(math.pi**2)) ** k / math.factorial(2 * k + 1) for k in range(12)],
    np.i0: [0.25**k / math.factorial(k) ** 2 for k in range(9)],
}
"""In powers of `x**2`, with enough terms for the derivative in float64 within the radius."""


def _lower(function: Callable[..., object], trace: Trace, x: ArrayLike) -> object:
    value: Array = borrowed.lower(function, trace, x)
    if not any(map(trace.is_active, leaves(x))):
        return value
    x = as_array(trace, x)
    square, series = x * x, np.zeros_like(x)
    for coefficient in reversed(_SERIES[function]):
        series = series * square + coefficient
    near = ops.stop_gradient(value) + (series - ops.stop_gradient(series))  # the same value, with the series' slope
    result = np.where(abs(x) < _RADIUS, near, value)
    return result[()] if isinstance(value, np.generic) else result


for _function in _SERIES:
    lowers(_function)(functools.partial(_lower, _function))
