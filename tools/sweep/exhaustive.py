"""Finds a unary function's worst input of up to 32 bits, by comparing the function with its own float64 form.

One fused kernel counts through the bit patterns, computes both forms and keeps the largest error, so nothing touches
memory and 2**32 inputs take seconds.
"""

from collections.abc import Iterator

import ml_dtypes
import numpy as np

from lanewise import ir, runtime
from lanewise.ir import DType, Node, Precision, dtypes
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT64, UINT32, UINT64
from tools.sweep.measure import Worst
from tools.sweep.subjects import Subject

BLOCK = 2**28


def input_count(dtype: DType) -> int:
    return 1 << dtypes.bits(dtype)


def is_feasible(subject: Subject, dtype: DType) -> bool:
    return subject.arity == 1 and dtype != FLOAT64


def worst_by_block(subject: Subject, dtype: DType, precision: Precision = "accurate") -> Iterator[Worst]:
    count = input_count(dtype)
    unsigned, floor = dtypes.unsigned_like(dtype), subject.bound_for(dtype, precision).floor
    for start in range(0, count, BLOCK):
        pattern = ir.cast(ir.iota(min(count, BLOCK)), UINT32) + ir.parameter(start, UINT32)
        x = ir.bitcast(ir.cast(pattern, unsigned), dtype)
        error = _error(subject.build(x), subject.build(ir.cast(x, FLOAT64)), floor)
        # Positive floats order as their bits do, so one maximum carries the error and the input that gave it.
        key = ir.cast(ir.bitcast(ir.cast(error, FLOAT32), UINT32), UINT64) << 32 | ir.cast(pattern, UINT64)
        (largest,) = runtime.run(ir.Program((), (ir.reduce("maximum", key, (0,)),)), [], precision)
        packed = np.atleast_1d(largest)
        yield Worst(float(packed.view(FLOAT32)[1]), (float(packed.view(dtype)[0]),))


def _error(narrow: Node, reference: Node, floor: float) -> Node:
    """`measure.errors`, on the primitives."""
    limits = ml_dtypes.finfo(narrow.dtype)
    result, size = ir.cast(narrow, FLOAT64), abs(reference)
    meant = ir.where(ir.equal(abs(result), np.inf), ir.copysign(ir.maximum(size, 2.0**limits.maxexp), result), result)
    size = ir.minimum(ir.maximum(size, max(floor, float(limits.smallest_normal))), float(limits.max))
    exponent_field = ir.bitcast(size, INT64) & 0x7FF << 52
    per_unit = ir.bitcast((2 * 1023 << 52) - exponent_field, FLOAT64) * 2.0**limits.nmant
    error = abs(meant - reference) * per_unit
    agree = ir.equal(meant, reference) | ir.isnan(result) & ir.isnan(reference)
    return ir.where(agree, 0.0, ir.where(ir.isnan(error), np.inf, error))
