"""The operators of `ai.onnx.ml` that have no node tests."""

import numpy as np
import onnx
import pytest

from lanewise.onnx import UnsupportedError, load
from tests.onnx.models import model, run

ROWS = [[3.0, -4.0], [0.0, 0.0], [3e30, 4e30]]


@pytest.mark.parametrize(
    ("node", "x", "wanted"),
    [
        ("Scaler<offset=[1.0, 2.0], scale=[2.0, -1.0]>", [[3, 5]], np.float32([[4, -3]])),
        ("Scaler<offset=[1.0], scale=[0.5]>", np.array([1 + 2.0**-40]), np.float32([2.0**-41])),
        ("Imputer<imputed_value_floats=[7.0, 8.0]>", [[0.0, 1.0], [2.0, 0.0]], np.float32([[7, 1], [2, 8]])),
        ("Imputer<imputed_value_int64s=[7], replaced_value_int64=-1>", [[0, -1]], np.int64([[0, 7]])),
        ('Normalizer<norm="L2">', ROWS, np.float32([[0.6, -0.8], [0, 0], [0.6, 0.8]])),
        ('Normalizer<norm="L1">', ROWS, np.float32([[3, -4], [0, 0], [3, 4]]) / 7),
        ("Normalizer", [2, -4], np.float32([1, -2])),
        ("Binarizer<threshold=1.5>", [1, 2], np.int64([0, 1])),
    ],
)
def test_values(node, x, wanted):
    np.testing.assert_allclose(run(f"y = ai.onnx.ml.{node}(a)", x), wanted, rtol=2e-7, strict=True)


def test_the_imputer_replaces_nan():
    built = model("(float[n, 2] x) => (y) { y = ai.onnx.ml.Imputer<imputed_value_floats=[7.0, 8.0]>(x) }")
    built.graph.node[0].attribute.append(onnx.helper.make_attribute("replaced_value_float", np.nan))
    assert load(built).run({"x": np.float32([[0, np.nan]])})["y"].tolist() == [[0, 8]]


def test_an_operator_belongs_to_its_domain():
    with pytest.raises(UnsupportedError) as caught:
        load(model("(float[n] x) => (y) { a = Binarizer(x)  y = ai.onnx.ml.Relu(a) }"))
    assert caught.value.operators == ["Binarizer", "ai.onnx.ml.Relu"]
