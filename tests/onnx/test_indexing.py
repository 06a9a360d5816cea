"""Gathers and scatters: the forms that exporters write, and values that the node tests leave out."""

import numpy as np
import pytest
from numpy import float32, int8, int64, uint64
from onnx.reference import ReferenceEvaluator

from lanewise.onnx import ModelError, load
from tests.graph.exported import OK, Exported
from tests.onnx.models import model, run

X = np.arange(12, dtype=float32).reshape(3, 4)
NUMBERS = """<int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1}, int64[1] last = {-1},
    int64[1] third = {2}, int64[2, 1] pair = {3, 1}, int64[2, 1] twice = {1, 1}, int64[2, 1] ends = {-2, -1},
    int64[2] columns = {1, 2}, int64[3] thin = {-1, 1, 1}, int64[2] tall = {-1, 1}>"""
TWO_COLUMNS = "v = Slice(x, first, third, second)  u = Neg(v)"
TRANSPOSED = TWO_COLUMNS + " t = Transpose(x)  w = Transpose(u)  s = ScatterND{}(t, {}, w)  y = Transpose(s)"
SLICES = {
    "torchscript": f"""{TWO_COLUMNS}  s = Shape(u)  n = Gather(s, zero)  r = Range(zero, n, one)  a = Reshape(r, tall)
        b = Expand(a, s)  c = Expand(columns, s)  d = Unsqueeze(b, last)  e = Unsqueeze(c, last)
        i = Concat<axis=-1>(d, e)  y = ScatterND(x, i, u)""",
    "dynamo": TRANSPOSED.format("", "pair"),
    "from_the_end": TRANSPOSED.format('<reduction="mul">', "ends"),
    "repeated": TRANSPOSED.format('<reduction="add">', "twice"),
}


@pytest.mark.parametrize("name", SLICES)
def test_assignments_to_slices(name, tmp_path):
    built = model(f"(float[n, 5] x) => (y) {NUMBERS} {{ {SLICES[name]} }}")
    runtime = load(built)
    exported = Exported(runtime, tmp_path)
    for rows in (1, 40):
        inputs = {"x": np.random.default_rng(0).normal(size=(rows, 5)).astype(float32)}
        (wanted,) = ReferenceEvaluator(built).run(None, inputs)
        status, results = exported.run(inputs)
        assert status == OK
        np.testing.assert_array_equal([runtime.run(inputs)["y"], *results], [wanted] * 2, strict=True)
    operations = {node.op for node in runtime._segments[-1].variants.general.outcome.program.nodes}
    assert ("scatter" in operations) == (name == "repeated")


@pytest.mark.parametrize(
    ("node", "inputs", "wanted"),
    [
        ("y = GatherElements<axis=1>(a, b)", [X, [[-1, 0], [2, 2]]], [[3, 0], [6, 6]]),
        ("y = GatherND(a, b)", [X, [-1, 1]], 9),
        ("y = GatherND(a, b)", [X, np.zeros((0, 1), int64)], np.zeros((0, 4))),
        ("y = ScatterND(a, b, c)", [X, np.zeros((1, 0), int64), -X[None]], -X),
        ('y = ScatterND<reduction="add">(a, b, c)', [[False, True], [[0], [0]], [True, True]], [True, True]),
        ('y = ScatterElements<reduction="max">(a, b, c)', [[1.0, 2.0], [0, 0], [np.nan, 5.0]], [np.nan, 2]),
        ('y = ScatterElements<reduction="mean">(a, b, c)', [int8([-128, 5]), [0, 0], int8([-128, 1])], [-85, 5]),
        ('y = ScatterElements<reduction="mean">(a, b, c)', [[2**63 - 1], [0], [2**63 - 4]], [2**63 - 3]),
        (
            'y = ScatterElements<reduction="mean">(a, b, c)',
            [uint64([2**64 - 1]), [0], uint64([3])],
            uint64([2**63 + 1]),
        ),
        ('y = ScatterElements<reduction="mean">(a, b, c)', [np.array([1e308]), [0], np.array([1e308])], [1e308]),
        ("y = ai.onnx.ml.ArrayFeatureExtractor(a, b)", [X[1], [[3], [0]]], [[7, 4]]),
    ],
)
def test_values(node, inputs, wanted):
    got = run(node, *inputs, opset=29)
    assert got.shape == np.shape(wanted)
    np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize(
    ("node", "inputs"),
    [
        ("y = GatherElements(a, b)", [X, [[0, 3]]]),
        ("y = GatherND(a, b)", [X, [[0, -5]]]),
        ("y = ScatterElements(a, b, c)", [X, [[3]], [[1.0]]]),
        ("y = ScatterND(a, b, c)", [X, [[3]], X[:1]]),
    ],
)
def test_an_index_out_of_range(node, inputs):
    with pytest.raises(IndexError, match=r"node that gives 'y': index (3|-5) is out of bounds for axis"):
        run(node, *inputs)


def test_overlapping_frames_are_a_view():
    nodes = """n = Size(x)  last = Sub(n, two)  r = Range(zero, last, two)  starts = Unsqueeze(r, second)
        at = Add(starts, within)  y = Gather(x, at)"""
    numbers = "<int64 zero = {0}, int64 two = {2}, int64[1] second = {1}, int64[3] within = {0, 1, 2}>"
    runtime = load(model(f"(float[n] x) => (y) {numbers} {{ {nodes} }}"))
    for length in (3, 4, 41):
        x = np.arange(length, dtype=float32)
        np.testing.assert_array_equal(runtime.run({"x": x})["y"], np.lib.stride_tricks.sliding_window_view(x, 3)[::2])
    assert "gather" not in {node.op for node in runtime._segments[-1].variants.general.outcome.program.nodes}


def test_a_bad_reduction_is_refused_at_load_though_the_sizes_are_named():
    with pytest.raises(ModelError, match="reduction must be one of"):
        load(model('(float[n] x, int64[m, 1] i, float[k] u) => (y) { y = ScatterND<reduction="sum">(x, i, u) }'))
