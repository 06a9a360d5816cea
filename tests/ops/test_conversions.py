"""`astype`, `quantize` and `dequantize`."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.ir import dtypes
from lanewise.ir.dtypes import BFLOAT16
from tests.ops.support import assert_identical, evaluate, mixed_operands

QUANTIZED = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32]


def cast(x, dtype):
    if not dtypes.is_float(x.dtype) or dtype.kind not in "iu":
        with np.errstate(all="ignore"):
            return (x.astype(np.float32) if dtypes.is_half(x.dtype) else x).astype(dtype)
    limits = np.iinfo(dtype if dtype.itemsize >= 4 else np.int32)
    whole = [0 if v != v else int(min(max(v, limits.min), limits.max)) for v in x.astype(float).tolist()]
    return np.array(whole, limits.dtype).astype(dtype)


@pytest.mark.parametrize("source", dtypes.REAL, ids=str)
def test_every_cast(source):
    (x,) = mixed_operands(source, 1)
    for dtype, got in zip(dtypes.REAL, evaluate(lambda x: [lw.astype(x, to) for to in dtypes.REAL], x), strict=True):
        assert_identical(got, cast(x, dtype), str(dtype))


def test_a_bool_whose_byte_is_2_is_true():
    x = np.array([0, 1, 2, 255], np.uint8).view(bool)
    number, opposite, same, total = evaluate(
        lambda x: [lw.astype(x, np.int8), lw.logical_not(x), lw.equal(x, True), lw.sum(x)], x
    )
    assert (number.tolist(), opposite.tolist(), same.tolist(), total) == ([0, 1, 1, 1], [1, 0, 0, 0], [0, 1, 1, 1], 3)


def quantized(x, scale, zero_point, dtype):
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(np.rint(x / scale).astype(float))
    return np.clip(steps + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


@pytest.mark.parametrize("source", dtypes.FLOATS, ids=str)
def test_quantize_rounds_to_even_and_saturates(source):
    x = np.concatenate([*mixed_operands(source, 1), np.arange(-9, 9).astype(source) / source.type(8)])
    wide = x.astype(np.result_type(source, np.float32))
    results = evaluate(lambda x: [lw.quantize(x, 0.25, 3, dtype) for dtype in QUANTIZED], x)
    for dtype, got in zip(QUANTIZED, results, strict=True):
        assert_identical(got, quantized(wide, 0.25, 3, dtype))


@pytest.mark.parametrize("dtype", QUANTIZED)
def test_dequantize_has_the_type_of_its_scale(dtype):
    (q,) = mixed_operands(np.dtype(dtype), 1)
    scales = (0.1, np.float64(0.1), np.float16(0.1), BFLOAT16.type(0.1))
    for scale, got in zip(scales, evaluate(lambda q: [lw.dequantize(q, s, 100) for s in scales], q), strict=True):
        result = getattr(scale, "dtype", np.dtype(np.float32))
        working = np.result_type(result, np.float32).type
        with np.errstate(over="ignore"):
            assert_identical(got, ((q.astype(int) - 100).astype(working) * working(scale)).astype(result))


@pytest.mark.parametrize(
    ("axis", "block_size", "shape"),
    [(0, 0, (6,)), (-1, 0, (20,)), (1, 0, (1,)), (None, 0, (6, 1)), (1, 5, (6, 4)), (1, 8, (6, 3)), (0, 4, (2, 20))],
)
def test_scales_by_axis_and_by_block(axis, block_size, shape):
    generator = np.random.default_rng(0)
    x = generator.normal(0, 9, (6, 20)).astype(np.float32)
    scale, zero = generator.uniform(0.1, 1, shape).astype(np.float32), generator.integers(-9, 9, shape, np.int8)

    def spread(values):
        if block_size:
            return values.repeat(block_size, axis)[:6, :20]
        return values[:, None] if axis == 0 else values

    q = lw.quantize(x, scale, zero, axis=axis, block_size=block_size)
    assert_identical(q, quantized(x, spread(scale), spread(zero), np.int8))
    restored = lw.dequantize(q, scale, zero, axis, block_size)
    assert_identical(restored, (q.astype(np.float32) - spread(zero)) * spread(scale))


def test_quantized_arithmetic_is_one_kernel():
    @lw.jit(strict=True)
    def add(a, b):
        return lw.quantize(lw.dequantize(a, 0.5, 1) + lw.dequantize(b, 0.25, 0), 2.0, -3, np.int8)

    a, b = np.arange(-50, 50, dtype=np.int8), np.arange(100, dtype=np.uint8)
    assert_identical(add(a, b), quantized((a - 1) * 0.5 + b * 0.25, 2.0, -3, np.int8))
    assert len(add.explain(a, b).kernels) == 1
