"""Small inputs on which other array libraries have been wrong. Each stands for a kind of fault."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy import inf, nan

import lanewise as lw
from tests.marks import needs_fork
from tests.ops.support import assert_identical


def array_of(dtype, *values):
    return np.array(values, dtype)


f16, f32, f64, i8, i32, i64 = (partial(array_of, dtype) for dtype in ("f2", "f4", "f8", "i1", "i4", "i8"))

# A name, and then the function, its arguments, the right result and perhaps a relative tolerance.
ELEMENTWISE = {
    "minimum keeps NaN": (lambda x: np.minimum(x, 3), [f32(nan, 7)], f32(nan, 3)),
    "relu keeps NaN": (lambda x: lw.relu(x), [f32(nan, 7, -1)], f32(nan, 7, 0)),
    "maximum is exact": (lambda x, y: np.maximum(x, y), [f32(1, 1, 3e38), f32(-inf, -1e8, -3e38)], f32(1, 1, 3e38)),
    "sigmoid tails": (
        lambda x: lw.sigmoid(x),
        [f32(-17.5, -30, 1e30, -1e30)],
        f32(2.510999e-8, 9.357623e-14, 1, 0),
        5e-7,
    ),
    "softplus tails": (lambda x: lw.softplus(x), [f32(-25, 120)], f32(1.3887944e-11, 120), 5e-7),
    "gelu limits": (lambda x: lw.gelu(x), [f32(inf, -inf, 13, -6)], f32(inf, 0, 13, -5.919526e-9), 8e-7),
    "sqrt of infinity": (lambda x: np.sqrt(x), [f32(inf, 0, -0.0)], f32(inf, 0, -0.0)),
    "pow special values": (lambda x, y: x**y, [f64(-0.0, -inf, -8, 1), f64(0.5, 0.5, 0.5, nan)], f64(0, inf, nan, 1)),
    "whole powers are exact": (lambda x, y: x**y, [f32(3, 10, 7), f32(6, 7, 8)], f32(729, 1e7, 5764801)),
    "whole logarithms are exact": (lambda x: np.log10(x), [f64(1e3, 1e15, 1e22)], f64(3, 15, 22)),
    "integers to a float power": (lambda x: x**-2.0, [i32(2, 4)], f64(0.25, 0.0625), 5e-16),
    "round does not overflow": (lambda x: np.round(x, 3), [f16(300.5, 700)], f16(300.5, 700)),
    "round leaves whole numbers": (lambda x: np.round(x, 1), [f32(1e38, 16777215, 0.25)], f32(1e38, 16777215, 0.2)),
    "round has no tie tolerance": (lambda x: np.round(x), [f32(1.499996, 2.5, 3.5, -0.3)], f32(1, 2, 4, -0.0)),
    "round integers": (
        lambda x: np.round(x, -1),
        [i64(14, 25, 29, 35, -19, 2**62 + 15)],
        i64(10, 20, 30, 40, -20, 2**62 + 16),
    ),
    "no FMA contraction": (lambda a, b, c, d: a * b - c * d, [f32(4097)] * 4, f32(0)),
    "least integer over -1": (lambda a, b: a // b, [i32(-(2**31), 9, -9), i32(-1, 0, 2)], i32(-(2**31), 0, -5)),
    "remainder by 0 and -1": (lambda a, b: a % b, [i64(-(2**63), 9, -9), i64(-1, 0, 2)], i64(0, 0, 1)),
    "wide shifts": (lambda a, b: (a << b) + (-a >> b), [i32(5, 5), i32(32, 40)], i32(-1, -1)),
    "int64 sign": (lambda x: np.sign(x), [i64(3 * 10**9, -(2**32))], i64(1, -1)),
    "float64 to float16": (
        lambda x: x.astype(np.float16),
        [f64(65519, 65520, 1 + 2**-11 + 2**-30)],
        f16(65504, inf, 1 + 2**-10),
    ),
    "float64 to bfloat16": (lambda x: x.astype(bfloat16), [f64(2 + 2**-7 + 2**-35)], np.array([2.015625], bfloat16)),
    "quantize ties": (lambda x: lw.quantize(x, 2.0, 1, np.int8), [f32(1, 3, 5, -3, 1.5)], i8(1, 3, 3, -1, 2)),
    "quantize saturates": (
        lambda x: lw.quantize(x, 0.5, 3, np.int8),
        [f32(inf, 1e20, -inf, nan)],
        i8(127, 127, -128, 3),
    ),
}
WHOLE = {
    "argmax of NaN": (lambda x: x.argmax(), [f32(2, nan, 9, nan)], np.intp(1)),
    "float16 variance": (lambda x: x.var(), [f16(200, -200, 200, -200)], np.float16(40000)),
    "long sum on axis 0": (
        lambda x: x.sum(0),
        [f32(0.1).repeat(1 << 21).reshape(-1, 2)],
        f32(104857.6, 104857.6),
        8e-6,
    ),
    "layer norm far from 0": (lambda x: lw.layer_norm(x), [f32(60000, 60002)], f32(-0.999995, 0.999995), 1e-6),
    "empty axis": (lambda x: x.sum(0), [np.zeros((0, 3))], f64(0, 0, 0)),
    "scaled softmax": (lambda x: lw.softmax(x * 0.7), [f32(3e10, 1)], f32(1, 0)),
    "all_zeros of a tiny number": (lambda x: lw.all_zeros(x), [f32(0, 1e-30, -0.0)], np.False_),
    "negative stride": (lambda x: x * 2, [np.arange(6.0).reshape(3, 2)[::-1, 1]], f64(10, 6, 2)),
    "unaligned field": (lambda x: -x, [np.array([(0, 1), (0, 2)], "u1,f4")["f1"]], f32(-1, -2)),
}


def assert_right(got, wanted, tolerance=0):
    if tolerance:
        np.testing.assert_allclose(got, wanted, tolerance, strict=True)
    else:
        assert_identical(got, wanted)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_in_the_body_and_the_tail_of_a_loop(name):
    function, args, wanted, *tolerance = ELEMENTWISE[name]
    compiled = lw.jit(function, strict=True)
    for length in (len(wanted), 17, 67, 1031):
        for step in (1, 2):
            got = compiled(*(np.resize(x, length).repeat(step)[::step] for x in args))
            assert_right(got, np.resize(wanted, length), *tolerance)


@pytest.mark.parametrize("name", WHOLE)
def test_on_a_whole_array(name):
    function, args, wanted, *tolerance = WHOLE[name]
    assert_right(lw.jit(function, strict=True)(*args), wanted, *tolerance)


def test_max_sees_nan_anywhere():
    for position in range(37):
        assert np.isnan(lw.max(np.where(np.arange(37) == position, nan, 1).astype(np.float32)))


def test_out_overlaps_an_input():
    y = i64(1, 2, 4, 8)
    lw.add(y[1:], y[:-1], out=y[1:])
    assert y.tolist() == [1, 3, 6, 12]


def test_captured_values_are_read_anew():
    gain, table = 2.0, f64(1, 2)
    scale = lw.jit(lambda x: x * gain + table * 10)
    assert scale(f64(1, 1)).tolist() == [12, 22]
    gain, table[0] = 3.0, 5
    assert scale(f64(1, 1)).tolist() == [53, 23]


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_fork():
    x = np.arange(1 << 22)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lw.sum, [x] * 64)) == {x.sum()}
    if (child := os.fork()) == 0:
        signal.alarm(10)
        try:
            os._exit(int(lw.sum(x) != x.sum()))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0, "the forked child hung or was wrong"
