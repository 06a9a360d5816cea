"""The distance, in units in the last place, between a result and MPFR's value."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import gmpy2
import ml_dtypes
import numpy as np
from gmpy2 import mpfr

from lanewise.ir import Array, DType, Precision
from tools.sweep.subjects import Subject

ORACLE_BITS = 96


class Worst(NamedTuple):
    error: float
    operands: tuple[float, ...]


def exact_values(subject: Subject, operands: Sequence[Array]) -> list[mpfr]:
    with gmpy2.context(precision=ORACLE_BITS):
        return [subject.oracle(*map(mpfr, row)) for row in zip(*map(_floats, operands), strict=True)]


def errors(results: Array, exact: Sequence[mpfr], floor: float = 0.0) -> Array:
    """In the spacing of `results.dtype` at `max(|exact|, floor)`. A wrong or a missing NaN is infinitely far."""
    limits = ml_dtypes.finfo(results.dtype)
    least, ceiling = mpfr(max(floor, float(limits.smallest_normal))), gmpy2.exp2(limits.maxexp)

    def error(result: float, value: mpfr) -> float:
        if math.isnan(result) or gmpy2.is_nan(value):
            return 0.0 if math.isnan(result) and gmpy2.is_nan(value) else math.inf
        # An infinite result stands for every number from the first power of two that the type lacks.
        meant = gmpy2.copy_sign(max(abs(value), ceiling), mpfr(result)) if math.isinf(result) else result
        if meant == value:
            return 0.0
        exponent = min(gmpy2.get_exp(max(abs(value), least)), limits.maxexp)
        return float(abs(meant - value) * gmpy2.exp2(limits.nmant + 1 - exponent))

    with gmpy2.context(precision=ORACLE_BITS):
        return np.array([error(*pair) for pair in zip(_floats(results), exact, strict=True)])


def worst_of(found: Array, operands: Sequence[Array]) -> Worst:
    position = found.argmax()
    return Worst(float(found[position]), tuple(float(x[position]) for x in operands))


def worst_error(subject: Subject, operands: Sequence[Array], precision: Precision = "accurate") -> Worst:
    floor = subject.bound_for(operands[0].dtype, precision).floor
    return worst_of(errors(subject.compute(operands, precision), exact_values(subject, operands), floor), operands)


def as_operands(point: Sequence[float], dtype: DType) -> list[Array]:
    return [np.array([x], dtype) for x in point]


def _floats(x: Array) -> list[float]:
    values: list[float] = x.astype(np.float64).tolist()
    return values
