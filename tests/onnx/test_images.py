"""Resize, pooling and blocks at named sizes, in a run and in an object."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from lanewise.onnx import load
from tests.graph.exported import OK, Exported
from tests.onnx.models import model, run

NUMBERS = """<float[2] odd = {0.6, 1.7}, float[2] even = {0.5, 2}, int64[2] box = {12, 12}, float side = {20},
    float[4] roi = {0.25, -0.125, 0.75, 1}>"""
GRAPHS = {
    "scales": 'y = Resize<axes=[2, 3], mode="cubic", antialias=1, exclude_outside=1>(x, "", odd)',
    "whole_scales": 'y = Resize<axes=[2, 3], mode="linear">(x, "", even)',
    "aspect": 'y = Resize<axes=[2, 3], mode="linear", keep_aspect_ratio_policy="not_larger">(x, "", "", box)',
    "crop": """y = Resize<axes=[2, 3], mode="linear", coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=9.0>(x, roi, "", box)""",
    "scales_from_sizes": """s = Shape<start=2>(x)  f = Cast<to=1>(s)  r = Div(side, f)
        y = Resize<axes=[2, 3], mode="linear">(x, "", r)""",
    "average": "y = AveragePool<kernel_shape=[3, 9], strides=[2, 1], pads=[1, 4, 1, 4]>(x)",
    "same": 'y = AveragePool<kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_LOWER">(x)',
    "ceiling": "y = MaxPool<kernel_shape=[3, 2], strides=[2, 3], pads=[1, 1, 1, 0], ceil_mode=1>(x)",
    "places": "m, y = MaxPool<kernel_shape=[2, 3], strides=[2, 2], pads=[1, 1, 0, 1], storage_order=1>(x)",
    "blocks": 'd = DepthToSpace<blocksize=2, mode="CRD">(x)  y = SpaceToDepth<blocksize=2>(d)',
}


@pytest.mark.parametrize("name", GRAPHS)
def test_named_sizes(name, tmp_path):
    built = model(f"(float[2, 8, h, w] x) => (y) {NUMBERS} {{ {GRAPHS[name]} }}")
    runtime, reference = load(built), ReferenceEvaluator(built)
    exported = Exported(runtime, tmp_path)
    for shape in [(2, 4), (16, 32), (8, 1)] if name == "scales_from_sizes" else [(3, 4), (17, 22), (8, 1)]:
        inputs = {"x": np.random.default_rng(0).normal(size=(2, 8, *shape)).astype(np.float32)}
        got, (status, results) = runtime.run(inputs)["y"], exported.run(inputs)
        assert status == OK
        np.testing.assert_array_equal(results[0], got, strict=True)
        # The reference evaluates its cubic in float32.
        np.testing.assert_allclose(got, reference.run(None, inputs)[0], atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("opset", "node", "inputs", "wanted"),
    [
        (7, "y = Upsample<scales=[1.5]>(a)", [[1.0, 2.0]], [1, 1, 2]),
        (10, 'y = Resize<mode="linear">(a, b)', [[1.0, 2.0], [2.0]], [1, 1.5, 2, 2]),
        (10, "y = Resize(a, b)", [np.arange(5), [0.6]], [0, 2, 4]),
        (11, 'y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn", nearest_mode="floor">(a, b, c)',
         [np.arange(6), np.float32([]), [0.5]], [1, 3, 5]),
        (13, 'y = Resize(a, "", b)', [np.ones(10), [0.7]], np.ones(7)),
        (13, 'y = Resize<mode="linear">(a, "", "", b)', [np.uint8([0, 255]), [4]], [0, 64, 191, 255]),
        (13, 'y = Resize(a, "", "", b)', [[True, False], [4]], [True, True, False, False]),
        (12, "y = MaxPool<kernel_shape=[2], pads=[1, 0]>(a)", [np.int8([[[-128, -5]]])], [[[-128, -5]]]),
        (12, "y = MaxPool<kernel_shape=[2]>(a)", [[[[1.0, np.nan, 0.0, 2.0]]]], [[[np.nan, np.nan, 2]]]),
        (19, "y = AveragePool<kernel_shape=[2]>(a)", [np.float16([[[60000, 60000]]])], [[[60000]]]),
        (19, "y = AveragePool<kernel_shape=[2], strides=[2], ceil_mode=1, count_include_pad=1>(a)",
         [[[[1.0, 3.0, 5.0]]]], [[[2, 5]]]),
    ],
)  # fmt: skip
def test_values(opset, node, inputs, wanted):
    np.testing.assert_array_equal(run(node, *inputs, opset=opset), wanted)
