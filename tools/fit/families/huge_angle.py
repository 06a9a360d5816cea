"""The digits of 1 / (2 * pi) that the largest float needs."""

import gmpy2
import numpy as np

from lanewise.ir import DType
from tools.fit import generates


@generates("_TURNS_PER_RADIAN")
def turns_per_radian(dtype: DType) -> tuple[int, ...]:
    limits = np.finfo(dtype)
    count = (limits.maxexp + 4 * limits.nmant) // 32 + 1
    with gmpy2.context(precision=32 * (count + 2)):
        digits = int(gmpy2.floor(gmpy2.exp2(32 * count - 1) / gmpy2.const_pi()))
    return tuple(digits >> 32 * place & 0xFFFFFFFF for place in reversed(range(count)))
