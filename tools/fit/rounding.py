"""From gmpy2's long numbers to float32 and float64."""

import gmpy2
import numpy as np
from gmpy2 import mpfr

from lanewise.ir import DType


def nearest(value: mpfr, dtype: DType) -> float:
    """The closest number with as many digits as `dtype` has."""
    return float(gmpy2.mpfr(value, np.finfo(dtype).nmant + 1))


def words(value: mpfr, dtype: DType, count: int = 2) -> tuple[float, ...]:
    """Numbers of `dtype`, each closest to what those before it leave of `value`."""
    found = []
    for _ in range(count):
        found.append(nearest(value, dtype))
        value -= found[-1]
    return tuple(found)
