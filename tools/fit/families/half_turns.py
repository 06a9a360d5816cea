"""The sine of half turns."""

import gmpy2

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32
from tools.fit import generates
from tools.fit.odd import odd_minimax


@generates("_SINE")
def sine(dtype: DType) -> tuple[float, ...]:
    pi = gmpy2.const_pi()
    return odd_minimax(lambda r: gmpy2.sin(pi * r) / pi, 0.51, 4 if dtype == FLOAT32 else 8, dtype)
