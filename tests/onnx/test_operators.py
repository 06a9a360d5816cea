"""What the node tests leave out: older opsets, and values at which a plain formula goes wrong."""

import numpy as np
import pytest
import scipy.special
from numpy import float16, int8, int32, int64, uint8

from lanewise.onnx import ModelError
from tests.onnx.models import run

X = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)
ROWS = X.reshape(2, 12)
NO_AXES = np.zeros(0, int64)
LEAST = np.iinfo(int32).min
STANDARD = (X - X.mean(axis=(1, 2), keepdims=True)) / X.std(axis=(1, 2), keepdims=True)


def ints(*values, dtype=int32):
    return np.array(values, dtype)


@pytest.mark.parametrize(
    ("opset", "node", "inputs", "wanted"),
    [
        (7, "y = Softmax(a)", [X], scipy.special.softmax(ROWS, 1).reshape(X.shape)),
        (12, "y = LogSoftmax<axis=-2>(a)", [X], scipy.special.log_softmax(ROWS, 1).reshape(X.shape)),
        (13, "y = Softmax<axis=1>(a)", [X], scipy.special.softmax(X, 1)),
        (11, "y = Hardmax(a)", [X], (ROWS.max(1, keepdims=True) == ROWS).reshape(X.shape)),
        (13, "y = Hardmax<axis=0>(a)", [[[1.0, 2.0], [1.0, 3.0]]], [[1, 0], [0, 1]]),
        (7, "y = Clip<min=-0.5>(a)", [X], X.clip(-0.5)),
        (10, "y = Clip<max=1.0>(a)", [float16([-9, 9])], [-9, 1]),
        (11, 'y = Clip(a, "", b)', [X, 0.5], X.clip(None, 0.5)),
        (13, "y = Clip(a, b, c)", [ints(1, 9), int32(5), int32(3)], [3, 3]),
        (7, "y = ReduceSum<axes=[1], keepdims=0>(a)", [X], X.sum(1)),
        (13, "y = ReduceSum(a, b)", [X, [-1]], X.sum(-1, keepdims=True)),
        (17, "y = ReduceMean<axes=[0, 2]>(a)", [X], X.mean((0, 2), keepdims=True)),
        (18, "y = ReduceL1<noop_with_empty_axes=1>(a, b)", [X, NO_AXES], abs(X)),
        (18, "y = ReduceSumSquare<noop_with_empty_axes=1>(a)", [X], X * X),
        (18, "y = ReduceLogSumExp<noop_with_empty_axes=1>(a)", [X], X),
        (18, "y = ReduceMax<keepdims=0>(a)", [ints()], LEAST),
        (18, "y = ReduceMean(a)", [ints(-8, LEAST, 0)], [(LEAST - 8) // 3 + 1]),
        (18, "y = ReduceL2(a)", [float16([300, 400])], [500]),
        (9, "y = Slice<starts=[1, -3], ends=[1000, -1], axes=[0, 2]>(a)", [X], X[1:, :, -3:-1]),
        (13, "y = Slice(a, b, c, d, e)", [X, [-9], [-(2**63)], [2], [-1]], X[..., :1]),
        (10, "y = Pad<pads=[1, 0], value=7.0>(a)", [[1.0]], [7, 1]),
        (10, 'y = Pad<pads=[2, 1], mode="reflect">(a)', [[1.0, 2.0, 3.0]], [3, 2, 1, 2, 3, 2]),
        (13, "y = Pad(a, b, c)", [ints(1, 2, 3), [-1, 2], int32(9)], [2, 3, 9, 9]),
        (11, "y = Squeeze<axes=[-1]>(a)", [X[:1, :, :1]], X[:1, :, 0]),
        (13, "y = Squeeze(a)", [X[:1, :, :1]], X[0, :, 0]),
        (7, "y = Unsqueeze<axes=[4, 0]>(a)", [X], X[None, ..., None]),
        (13, "y = Reshape(a, b)", [X, [0, -1]], ROWS),
        (14, "y = Reshape<allowzero=1>(a, b)", [X[:0], [5, 0]], np.zeros((5, 0))),
        (7, "y = Div(a, b)", [ints(-7, 7, 5, LEAST), ints(2, -2, 0, -1)], [-3, -3, 0, LEAST]),
        (10, "y = Mod(a, b)", [ints(-7, 7), ints(3, -3)], [2, -2]),
        (10, "y = Mod<fmod=1>(a, b)", [ints(-7, 7), ints(3, -3)], [-1, 1]),
        (15, "y = Pow(a, b)", [ints(2, -1, 3), [-1, -3, 4]], [0, -1, 81]),
        (15, "y = Pow(a, b)", [[-2.0], [3]], [-8]),
        (9, "y = Erf(a)", [ints(0, 9)], [0, 1]),
        (9, "y = PRelu(a, b)", [ints(-3, 3), ints(2)], [-6, 3]),
        (9, "y = Shrink<lambd=1.5, bias=1.0>(a)", [ints(-3, 1, 2)], [-2, 0, 1]),
        (13, "y = Mean(a, b)", [float16([6e4]), float16([6e4])], [6e4]),
        (17, "y = LayerNormalization(a, b)", [[60000.0, 60002.0], [1.0, 1.0]], [-0.999995, 0.999995]),
        (13, "y = MeanVarianceNormalization<axes=[0]>(a)", [[60000.0, 60002.0]], [-1, 1]),
        (7, "y = InstanceNormalization(a, b, c)", [[[[6e4, 60002.0]]], [2.0], [1.0]], [[[-0.99999, 2.99999]]]),
        (18, "y = GroupNormalization<num_groups=1, epsilon=0.0>(a, b, c)", [X, [2.0], [1.0]], STANDARD * 2 + 1),
        (
            7,
            "y = BatchNormalization<spatial=0, epsilon=0.0>(a, b, b, b, c)",
            [X, X[0], X[0] ** 0],
            (X - X[0] + 1) * X[0],
        ),
        (7, "y = LpNormalization(a)", [[[3e30, 4e30], [0.0, 0.0]]], [[0.6, 0.8], [0, 0]]),
        (7, "y = GlobalLpPool<p=3>(a)", [X], (abs(X) ** 3).sum(2, keepdims=True) ** (1 / 3)),
        (13, "y = Gemm<transB=1, alpha=2.0, beta=0.5>(a, a, b)", [ROWS, [1.0, 2.0]], 2 * ROWS @ ROWS.T + [0.5, 1]),
        (13, "y = MatMul(a, b)", [X, X[0, 0]], X @ X[0, 0]),
        (11, "y = Range(a, b, c)", [int32(5), int32(-2), int32(-3)], [5, 2, -1]),
        (11, "y = Range(a, b, c)", [0.5, 1.25, 0.25], [0.5, 0.75, 1]),
    ],
)
def test_meaning(opset, node, inputs, wanted):
    got = run(node, *inputs, opset=opset)
    assert got.shape == np.shape(wanted)
    assert got.dtype == getattr(inputs[0], "dtype", np.float32)
    np.testing.assert_allclose(got, wanted, rtol=0 if got.dtype.kind == "i" else 2e-6, atol=1e-6)


def test_split_in_each_version():
    x = np.arange(5, dtype=int32)
    for node, inputs, opset in [
        ("<split=[3, 2]>(a)", [], 11),
        ("(a, b)", [[3, 2]], 13),
        ("<num_outputs=2>(a)", [], 18),
    ]:
        assert [part.tolist() for part in run(f"y, z = Split{node}", x, *inputs, opset=opset)] == [[0, 1, 2], [3, 4]]
    with pytest.raises(ValueError, match="cannot be split"):
        run("y, z = Split(a)", x, opset=13)


def test_dropouts_mask_became_bool_in_opset_10():
    assert [run("y, z = Dropout(a)", X, opset=opset)[1].dtype for opset in (9, 10)] == [np.float32, np.bool_]
    with pytest.raises(ValueError, match="training_mode"):
        run("y = Dropout(a, b, c)", X, 0.5, True)


def test_early_batch_normalisation_trains_when_asked_for_statistics():
    ones = np.ones(3, np.float32)
    y, mean, *_ = run("y, m, v, p, q = BatchNormalization(a, b, c, c, b)", X, ones, 0 * ones, opset=9)
    np.testing.assert_allclose(y.mean(axis=(0, 2)), 0, atol=1e-6)
    np.testing.assert_allclose(mean, 0.1 * X.mean(axis=(0, 2)), rtol=1e-5)


@pytest.mark.parametrize(
    ("node", "parameters", "opset"),
    [
        ("y = LayerNormalization<axis=1>(a, b)", [np.ones((3, 4), np.float32)], 21),
        ("y = RMSNormalization<axis=1>(a, b)", [np.ones((3, 4), np.float32)], 23),
        ("y = InstanceNormalization(a, b, c)", [[1.0] * 3, [0.0] * 3], 21),
        ("y = GroupNormalization<num_groups=1>(a, b, c)", [[1.0] * 3, [0.0] * 3], 21),
        ("y = MeanVarianceNormalization<axes=[1, 2]>(a)", [], 21),
        ("y = BatchNormalization<training_mode=1>(a, b, c, c, b)", [[1.0] * 3, [0.0] * 3], 21),
    ],
)
def test_normalisations_survive_squares_that_overflow(node, parameters, opset):
    got, wanted = (run(node, X * np.float32(scale), *parameters, opset=opset) for scale in (2.0**125, 2.0**20))
    np.testing.assert_allclose(got, wanted, atol=1e-6)
    assert abs(wanted).max() > 1


def test_statistics_survive_squares_that_overflow_or_underflow():
    x = np.float32([[3e30, -4e30], [3e-30, -4e-30], [3e38, 3e38], [0, 0]])
    np.testing.assert_allclose(run("y = ReduceL2<keepdims=0>(a, b)", x, [1]), [5e30, 5e-30, np.inf, 0], rtol=1e-6)
    _, mean, inverse = run("y, m, i = LayerNormalization<epsilon=0.25>(a, b)", x, [1.0, 1.0])
    np.testing.assert_allclose([mean[:, 0], inverse[:, 0]], [[-5e29, -5e-31, 3e38, 0], [1 / 3.5e30, 2, 2, 2]], 1e-6)


@pytest.mark.parametrize("given", ["float32", "float16"])
@pytest.mark.parametrize(("attribute", "precision"), [("", None), (10, "float16"), (16, "bfloat16"), (11, "float64")])
def test_quantization_divides_in_the_stated_precision(attribute, precision, given):
    x, scale = np.linspace(-12, 12, 20_000).astype(given), np.array(0.1, given)
    node = f"y = QuantizeLinear{attribute and f'<precision={attribute}>'}(a, b, c)"
    wanted = np.rint(x.astype(precision or given) / scale.astype(precision or given)).astype(int8)
    np.testing.assert_array_equal(run(node, x, scale, int8(0), opset=23), wanted)


@pytest.mark.parametrize("x", [4.0, [4.0, 6.0], [[4.0, 6.0]]], ids=str)
@pytest.mark.parametrize("scale", [2.0, [2.0]], ids=str)
def test_a_scale_of_named_length_may_have_one_value(x, scale):
    y = run("y = QuantizeLinear(a, b, c)", x, scale, ints(1, dtype=int8))
    np.testing.assert_array_equal(y, np.divide(x, 2) + 1)
    np.testing.assert_array_equal(run("y = DequantizeLinear(a, b, c)", y, scale, ints(1, dtype=int8)), x)


def test_attributes_of_the_exporters_own_are_ignored():
    assert run('y = Relu<__origin="layer 3">(a)', [-1.0, 2.0]).tolist() == [0, 2]


def test_quantization_takes_any_scale():
    assert run("y = QuantizeLinear(a, b)", [-5.0, 3.0, -999.0], -2.0, opset=10).tolist() == [2, 0, 255]
    assert run("y = DequantizeLinear<axis=0>(a, b)", ints(3, 3, dtype=int8), [0.0, -1.0]).tolist() == [0, -3]
    y, scale, zero_point = run("y, s, z = DynamicQuantizeLinear(a)", [0.0, 0.0])
    assert (y.tolist(), y.dtype, scale, zero_point) == ([0, 0], uint8, 1, 0)


@pytest.mark.parametrize(
    ("node", "inputs", "kind", "message"),
    [
        ("y = Gather(a, b)", [X, [0, 2]], IndexError, "Gather node that gives 'y': .*index 2"),
        ("y = Reshape(a, b)", [X, [5, -1]], ValueError, r"Reshape .* \(2, 3, 4\)"),
        ("y = Reshape(a, b)", [X, [0, 0, 0, 0]], ValueError, "copies axis 3"),
        ("y = ReduceSum(a, b)", [X, [3]], ValueError, "axis 3"),
        ("y = Slice(a, b, b, b, b)", [X, [0]], ValueError, "step"),
        ("y = Pad(a, b)", [[1.0], [-1, -1]], ValueError, "past 0"),
        ("y = Expand(a, b)", [[1.0], [2**40, 2**40]], ValueError, "too large"),
        ("y = Tile(a, b)", [[1.0], [-1]], ValueError, "negative"),
        ("y = Range(a, a, a)", [0], ValueError, "delta"),
        ("y = Add(a, b)", [X, X[0, :2]], ValueError, r"\(2, 3, 4\) \(2, 4\)"),
        ("y = Add(a, b)", [X, [1]], ModelError, "int64, but an earlier one is float32"),
        ("y = QuantizeLinear(a, b)", [[1.0, 2.0], [1.0, 2.0]], ValueError, "axis 1"),
        ("y = Sqrt(a)", [[1]], ModelError, "cannot be int64"),
        ("y = Softmax<axis=5>(a)", [X], ModelError, "axis 5"),
    ],
)
def test_errors_name_the_node_and_the_cause(node, inputs, kind, message):
    with pytest.raises(kind, match=message):
        run(node, *inputs)
