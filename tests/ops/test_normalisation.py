"""Softmax and the norms."""

import numpy as np
import pytest
import scipy.special

import lanewise as lw
from lanewise.ir import dtypes
from tests.ops.support import assert_within, evaluate


def normal(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape, np.float32)


def root_mean_square_norm(x, axis=-1, eps=1e-5):
    return x / np.sqrt(np.mean(x * x, axis, keepdims=True) + eps)


def layer_norm(x, axis=-1, eps=1e-5):
    return root_mean_square_norm(x - x.mean(axis, keepdims=True), axis, eps)


FORMULAS = {
    lw.softmax: scipy.special.softmax,
    lw.log_softmax: scipy.special.log_softmax,
    lw.layer_norm: layer_norm,
    lw.rms_norm: root_mean_square_norm,
}


def assert_normalises(x, axis):
    results = evaluate(lambda x: [operator(x, axis=axis) for operator in FORMULAS], x)
    for (operator, formula), got in zip(FORMULAS.items(), results, strict=True):
        assert got.dtype == x.dtype
        ulp, floor = 0.51 if dtypes.is_half(x.dtype) else 12, int(operator is lw.layer_norm)
        assert_within(got, formula(x.astype(float), axis), ulp, floor, operator.name)


@pytest.mark.parametrize("dtype", dtypes.FLOATS, ids=str)
def test_every_type(dtype):
    for length in (7, 16, 17, 63, 64, 65, 1031):
        assert_normalises(normal(5, length).astype(dtype), -1)


@pytest.mark.parametrize("axis", [0, 1, (0, 2), None])
def test_other_axes(axis):
    assert_normalises(normal(6, 9, 38)[..., ::2], axis)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "axis"), [((40, 4), 1), ((40, 20), 1), ((40, 300), 1), ((300, 70), 0), ((1, 300_000), 1)]
)
def test_the_norms_are_the_same_at_any_scale(shape, axis, dtype):
    """Only one row is scaled, so that its neighbours take the common path. The last scale overflows the mean's sum."""
    limits, x = np.finfo(dtype), (np.rint(normal(*shape).clip(-3, 3) * 64) + 63).astype(dtype)
    for power in (limits.minexp - limits.nmant, limits.minexp // 2 - 12, limits.maxexp // 2, limits.maxexp - 8):
        scaled = x.copy()
        np.moveaxis(scaled, axis, -1)[-1] *= dtype(2.0**power)
        for norm in (lw.rms_norm, lw.layer_norm):
            assert_within(norm(scaled, eps=0, axis=axis), FORMULAS[norm](x.astype(float), axis, 0), 12, 1, norm.name)


@pytest.mark.parametrize("dtype", [dtypes.BFLOAT16, dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
def test_eps_counts_at_any_scale(dtype):
    large, small = (2.0**1020, 2.0**-530) if dtype == np.float64 else (2.0**124, 2.0**-70)
    signs = np.array([1.0, -1.0] * 32)
    for norm in (lw.rms_norm, lw.layer_norm):
        np.testing.assert_array_equal(norm((signs * large).astype(dtype)), signs)
        np.testing.assert_array_equal(norm((signs * small).astype(dtype), eps=3 * small * small), signs / 2)
    for eps in (1e-5, small * small):
        assert not lw.layer_norm(np.full(64, large, dtype), eps=eps).any()
        assert not lw.layer_norm(np.full(64, large / 2**10, dtype), eps=eps).any()


def test_infinities_are_as_in_scipy():
    inf = np.inf
    x = np.array([[0, -inf], [-inf, -inf], [inf, 1], [np.nan, 1], [3e38, -1], [5, 5]], np.float32)
    with np.errstate(all="ignore"):
        for operator in (lw.softmax, lw.log_softmax):
            assert_within(operator(x), FORMULAS[operator](x.astype(float), -1), 2, label=operator.name)


def test_a_log_probability_near_zero_keeps_its_digits():
    assert_within(lw.log_softmax(np.array([7, -33], np.float32)), np.array([-np.exp(-40), -40]), 3)


@pytest.mark.parametrize(
    ("axis", "shape", "placed"),
    [(-1, (6,), (6,)), (1, (6,), (6, 1)), (1, (6, 1), (6, 1)), ((1, 2), (6, 6), (6, 6)), ((1, 2), (6,), (6,))],
)
def test_weight_and_bias(axis, shape, placed):
    x, weight = normal(5, 6, 6), normal(*shape)
    got = evaluate(
        lambda x, w: [
            lw.layer_norm(x, w, 2, 0.1, axis),
            lw.layer_norm(x, bias=w, axis=axis),
            lw.rms_norm(x, w, axis=axis),
        ],
        x,
        weight,
    )
    x, weight = x.astype(float), weight.reshape(placed)
    wanted = [
        layer_norm(x, axis, 0.1) * weight + 2,
        layer_norm(x, axis) + weight,
        root_mean_square_norm(x, axis) * weight,
    ]
    assert_within(np.array(got), np.array(wanted), 8, floor=1)


def test_a_norm_within_the_costly_side_of_a_select():
    def function(x, y):
        return np.where(y > 0, np.sin(lw.layer_norm(x + y)), lw.rms_norm(lw.rms_norm(x) * x))

    x, y = normal(8, 300) * np.float32([1, 1e30] * 4)[:, None], normal(8, 300)[::-1]
    np.testing.assert_allclose(lw.jit(function, strict=True)(x, y), function(x, y), atol=1e-6)


def test_the_sums_of_extreme_rows_are_loops_that_can_be_skipped():
    (kernel,) = lw.jit(lambda x: lw.layer_norm(x * 2), strict=True).explain(normal(64, 200)).kernels
    assert [bool(nest.conditions) for nest in kernel.launch.kernel.nests] == [False, False, True, True, False]


@pytest.mark.parametrize("operator", [*FORMULAS, lambda x: lw.argmax(x, -1), lambda x: lw.var(x, -1)])
def test_a_row_is_one_kernel(operator):
    assert len(lw.jit(lambda x: operator(x), strict=True).explain(normal(64, 200)).kernels) == 1
