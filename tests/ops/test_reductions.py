"""Reductions and pooling."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
import scipy.special

import lanewise as lw
from lanewise import ops
from lanewise.ir import dtypes
from tests.ops.support import assert_identical, assert_within, evaluate, mixed_operands

REDUCTIONS = [op for op in ops.OPERATORS.values() if op.kind is ops.Kind.REDUCTION and op.reference]
ROUNDED = (lw.mean, lw.var, lw.std)


def assert_reduces(x, axis, keepdims=False, operators=REDUCTIONS):
    """Sums and products must be exact in any order."""
    operators = [op for op in operators if not (isinstance(axis, tuple) and op in (lw.argmax, lw.argmin))]
    results = evaluate(lambda x: [op(x, axis, keepdims) for op in operators], x)
    for op, got in zip(operators, results, strict=True):
        with warnings.catch_warnings(action="ignore"):
            dtype = op.reference(x, axis=axis).dtype
            wanted = op.reference(x.astype(float) if dtypes.is_float(x.dtype) else x, axis=axis, keepdims=keepdims)
        assert got.dtype == dtype, op.name
        if op in ROUNDED:
            assert_within(got, np.asarray(wanted), 0.51 if dtypes.is_half(dtype) else 16, label=op.name)
        else:
            assert_identical(got, wanted.astype(dtype), op.name, signed_zeros=False)


def small_numbers(shape, dtype=np.float32):
    return np.random.default_rng(0).choice([1, -1, 2, 0], shape, p=[0.6, 0.35, 0.04, 0.01]).astype(dtype)


@pytest.mark.parametrize("dtype", dtypes.REAL, ids=str)
def test_every_type(dtype):
    for length in (7, 16, 17, 63, 64, 65):
        x = small_numbers((9, length), dtype)
        assert_reduces(x >> 1 if dtype == np.uint64 else x, 1)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", dtypes.REAL, ids=str)
@pytest.mark.parametrize("axis", [None, 0])
def test_every_type_along_other_axes(dtype, axis):
    assert_reduces(np.abs(small_numbers((9, 35))).astype(dtype)[:, ::2], axis)


@pytest.mark.parametrize(("axis", "keepdims"), [(None, False), (0, True), (-2, False), ((0, 2), True), ((), False)])
def test_axes_of_a_strided_array(axis, keepdims):
    assert_reduces(small_numbers((5, 19, 12)).transpose(2, 0, 1)[::-2], axis, keepdims)


def test_a_scalar_and_nothing():
    assert_reduces(np.array(3.0), None)
    assert_reduces(np.zeros((0, 3)), 1)
    assert_reduces(np.zeros((0, 3)), 0, operators=[lw.sum, lw.prod, *ROUNDED, lw.any, lw.all, lw.all_zeros])


@pytest.mark.parametrize("dtype", dtypes.REAL, ids=str)
def test_extremes_among_special_values(dtype):
    x = mixed_operands(dtype, 1)[0][:700].reshape(20, 35)
    assert_reduces(x, 1, operators=[lw.max, lw.min, lw.argmax, lw.argmin, lw.any, lw.all])


def test_dtype_and_ddof():
    x = np.array([[100, 100, 27], [1, 2, 4]], np.int8)
    calls = [("sum", {"dtype": np.int8}), ("sum", {"dtype": bool}), ("prod", {"dtype": np.float32})]
    calls += [("mean", {"dtype": np.float32}), ("mean", {"dtype": np.int32})]
    calls += [("var", {"ddof": 1}), ("std", {"ddof": 0.5, "dtype": np.float32}), ("var", {"ddof": 4})]
    results = evaluate(lambda x: [getattr(lw, name)(x, 1, **options) for name, options in calls], x)
    for (name, options), got in zip(calls, results, strict=True):
        with warnings.catch_warnings(action="ignore"):
            np.testing.assert_allclose(got, getattr(np, name)(x, 1, **options), 1e-6, strict=True)


def test_16_bit_floats_round_once():
    x = np.tile(np.array([300, -300], np.float16), 3000)
    assert (lw.std(x), lw.mean(np.abs(x)), lw.sum(np.ones(6000, np.float16))) == (300, 300, 6000)


def test_logsumexp_at_the_ends_of_the_range():
    inf = np.inf
    x = np.array([[0, -50], [1e4, 1e4], [-inf, -inf], [inf, 1], [inf, -inf], [np.nan, inf], [-1e4, -inf]], np.float32)
    assert_within(lw.logsumexp(x, 1), scipy.special.logsumexp(x.astype(float), 1), 4)
    assert_identical(lw.logsumexp(np.zeros((2, 0), int), 1, keepdims=True), np.full((2, 1), -inf))


@pytest.mark.parametrize(
    ("options", "axes"),
    [({}, (1, 2)), ({"channels_last": False, "keepdims": True}, (2, 3)), ({"spatial_dims": 3}, (0, 1, 2))],
)
def test_pooling(options, axes):
    x, pools = small_numbers((2, 5, 7, 9)), (lw.global_average_pool, lw.global_sum_pool, lw.global_max_pool)
    wanted = [fold(x, axes, keepdims=options.get("keepdims", False)) for fold in (np.mean, np.sum, np.max)]
    assert_identical(evaluate(lambda x: [pool(x, **options) for pool in pools], x), wanted)


def exact_product(x, axis):
    """Rounded once. Fractions neither overflow nor underflow."""
    return np.asarray(np.frompyfunc(lambda value: Fraction(float(value)), 1, 1)(x).prod(axis), float)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [6, 7, 64, 200, 5768])
def test_no_partial_product_leaves_the_range(length, dtype):
    big = 2.0 ** (np.finfo(dtype).maxexp - 9)
    x = np.resize([big * 1.25, 0.75 / big, -1.0, big, 1 / big, 1.0664], (length - length % 6, 1)) * [1, -1, 1]
    x = np.concatenate([x, np.full((length % 6, 3), 3)]).astype(dtype)
    wanted = exact_product(x[:, :2], 0)[[0, 1, 0]]
    got = evaluate(lambda x, y: [lw.prod(x, 0), lw.prod(y, 1), lw.prod(x)], x, x.T.copy())
    for ours, exact in zip(got, [wanted, wanted, wanted.prod()], strict=True):
        np.testing.assert_allclose(ours, exact, rtol=1e-7 if dtype is np.float32 else 1e-12)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_long_products_are_numpys(dtype):
    prod, halves = lw.jit(lambda x: x.prod(), strict=True), np.tile(np.array([2, 0.5], dtype), 3_000_000)
    assert [prod(np.arange(200, dtype=dtype)), prod(halves[:10_000]), prod(halves)] == [0, 1, 1]
    assert lw.jit(lambda x: np.nanprod(x), strict=True)(np.append(halves[:10_000], dtype("nan"))) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_special_factors_and_results(dtype):
    limits, inf, nan = np.finfo(dtype), np.inf, np.nan
    big, least = float(limits.max), float(limits.smallest_subnormal)
    rows = [
        ([0, -1, big, big], -0.0),
        ([big, big, big, 0], 0),  # NumPy's own partial product overflows, and it gives NaN
        ([least, least, -inf, 1], -inf),
        ([0, inf, 1, 1], nan),
        ([nan, 0, 1, 1], nan),
        ([big, -2, 1, 1], -inf),
        ([least, 0.25, 1, 1], 0),
        ([least, 0.25, 4, 3], 3 * least),
    ]
    for repeats in (1, 2, 50):  # the factors meet in one group, or in several
        x = np.ones((len(rows), 7 * repeats), dtype)
        x[:, : 8 * repeats - 1 : 2 * repeats] = [factors for factors, _ in rows]
        assert_identical(lw.prod(x, 1), np.array([result for _, result in rows], dtype))


def test_a_products_initial_value_counts_from_the_start():
    function = lw.jit(lambda x, start: np.multiply.reduce(x, 1, initial=start), strict=True)
    x = np.full((3, 10), 2.0**20, np.float32)
    assert [*function(x, 0), *function(x, 2.0**-100)] == [0] * 3 + [2.0**100] * 3


def test_a_product_along_named_axes():
    graph = lw.Graph()
    graph.output("y", lw.prod(graph.input("x", ("n", "m"), np.float64)))
    run = graph.compile().run
    for shape in [(0, 3), (1, 1), (5, 2), (3, 7), (6001, 2), (2, 12_000)]:
        x = np.resize([2.0**900, -(2.0**-900), 1.001], shape)
        np.testing.assert_allclose(run({"x": x})["y"], x.prod(), rtol=1e-12)
