"""The calls of NumPy's functions that the tests list, on random shapes, dtypes, layouts and special values."""

from random import Random

import numpy as np

from tests.fuzz.arrays import COMPLEX, DTYPES, describe, random_layout, random_values
from tests.fuzz.source import noting
from tests.lowerings import expressions

QUICK = 20


def random_arguments(seed, is_exact):
    random = Random(seed)
    rows, columns, depth = random.choice([1, 3, 4, 9]), random.choice([1, 2, 5, 17, 300]), random.choice([2, 3, 4])
    dtype = random.choice(
        [*DTYPES, *COMPLEX, "bfloat16", "longlong"] if is_exact else ["int8", "uint8", "int32", "f4", "f8", "c16"]
    )
    shape = (rows, columns, depth)

    def array(shape, dtype):
        values = random_values(random, shape, "float32" if dtype == "bfloat16" else dtype).astype(dtype)
        if dtype == "c16":
            values = np.asarray(np.nan_to_num(values.real).clip(-9, 9) + 1j * np.nan_to_num(values.imag).clip(-9, 9))
            return random_layout(random, np.rint(values))
        # Sums of small whole numbers do not cancel into their rounding errors.
        return random_layout(random, values if is_exact else np.rint(values.clip(-9, 9)).astype(dtype))

    indices = np.random.default_rng(seed).integers(-depth, depth, shape[1:])
    x, y, m = array(shape, dtype), array(shape, dtype), array(shape, bool)
    return x, y, m, array((depth,), dtype), array((depth, depth), dtype), random_layout(random, indices)


def check(seed):
    expression = Random(-seed).choice(expressions.EXACT + expressions.ROUNDED + expressions.ON_FLOATS)
    is_exact = expression in expressions.EXACT
    with noting(*map(describe, "xymvwi", random_arguments(seed, is_exact)), expression):
        expressions.check(expression, lambda: random_arguments(seed, is_exact), 0 if is_exact else 256, strict=False)
