"""The inputs at which a function is compared with MPFR."""

import itertools
import math

import ml_dtypes
import numpy as np

from lanewise.ir import Array, DType, dtypes

EDGES = (0, 2.0**-1022, 2.0**-126, 2.0**-30, 2.0**-5, 0.5, 0.999, 1.001, 2, 4, 10, 40, 160, 1100, 2.0**24, math.inf)
"""Of the intervals. They close in on where functions underflow, overflow, cross zero or change their method."""
REGIONS = 12


def seeded(dtype: DType, arity: int, count: int, seed: int = 0) -> list[Array]:
    """Each operand picks an interval and a sign, and then is uniform either in value or in its bits."""
    rng = np.random.default_rng(seed)
    unsigned = dtypes.unsigned_like(dtype)
    edges = np.unique(np.minimum(EDGES, float(ml_dtypes.finfo(dtype).max)).astype(dtype))

    def operand() -> Array:
        interval = rng.integers(len(edges) - 1, size=count)
        low, high = edges[interval], edges[interval + 1]
        by_value = rng.uniform(low.astype(float), high.astype(float)).astype(dtype)
        by_bits = rng.integers(low.view(unsigned), high.view(unsigned), dtype=unsigned, endpoint=True).view(dtype)
        size = np.where(rng.random(count) < 0.5, by_value, by_bits)
        return np.where(rng.random(count) < 0.5, size, -size)

    return [operand() for _ in range(arity)]


def near_the_worst(operands: list[Array], errors: Array, count: int, seed: int = 0) -> list[Array]:
    """New inputs, from a third to a millionth away from the worst so far.

    Those are taken one from each binade of the first operand, so that a single bad region cannot hide the others.
    """
    rng = np.random.default_rng(seed)
    order = np.argsort(-errors, kind="stable")
    first = operands[0][order]
    _, leaders = np.unique(np.clip(np.frexp(first)[1], -12, 12) * 2 + np.signbit(first), return_index=True)
    centres = rng.choice(order[np.sort(leaders)[:REGIONS]], count)
    reach = np.exp2(rng.uniform(-20, -1.5, count))
    with np.errstate(over="ignore"):
        return [(x[centres] * (1 + reach * rng.uniform(-1, 1, count))).astype(x.dtype) for x in operands]


def special(dtype: DType, arity: int) -> list[Array]:
    """Zeros, infinities, NaN, the type's limits and a few plain numbers, in every combination."""
    limits = ml_dtypes.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.smallest_normal, 0.5, 1, 2, 3, limits.max, math.inf]
    values = [math.nan, *(sign * float(size) for size in sizes for sign in (1, -1))]
    return [np.array(column, dtype) for column in zip(*itertools.product(values, repeat=arity), strict=True)]
