"""The series of the logarithm in two words."""

import gmpy2
from gmpy2 import mpfr

from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32
from tools.fit import generates, minimax


@generates("_SERIES")
def series(dtype: DType) -> tuple[float, ...]:
    def beyond_first(square: mpfr) -> mpfr:
        return 2 * (gmpy2.atanh(gmpy2.sqrt(square)) / gmpy2.sqrt(square) - 1) / square

    limit = (gmpy2.sqrt(2) - 1) / (gmpy2.sqrt(2) + 1)
    return minimax(beyond_first, (0, limit**2), 4 if dtype == FLOAT32 else 8, dtype, lambda square: square)
