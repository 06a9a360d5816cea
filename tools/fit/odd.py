"""Fits of the functions that start as `x` does."""

from collections.abc import Callable

import gmpy2
from gmpy2 import mpfr

from lanewise.ir import DType
from tools.fit.remez import minimax


def odd_minimax(function: Callable[[mpfr], mpfr], limit: mpfr | float, terms: int, dtype: DType) -> tuple[float, ...]:
    """The `P` for which `x + x**3 * P(x**2)` has the least relative error up to `limit`."""

    def ratio(square: mpfr) -> mpfr:
        return function(gmpy2.sqrt(square)) / gmpy2.sqrt(square)

    return minimax(lambda z: (ratio(z) - 1) / z, (0, limit**2), terms, dtype, lambda z: z / ratio(z))
