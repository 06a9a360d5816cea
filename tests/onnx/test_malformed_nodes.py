"""Bad attributes and sizes are refused at load, with the node's name."""

import pytest

from lanewise.onnx import ModelError, load
from tests.onnx.models import model

INPUTS = "(float[n, 4, h, 6] x, float[n, 3] rows, int64[2, 5] indices, float[9, 2] table)"
NUMBERS = """<float[4] twice = {1, 1, 2, 2}, float[4] mirror = {1, 1, -2, 2}, float[2] pair = {2, 2},
    int64[4] shape = {1, 4, 8, 8}, int64[4] negative = {1, 4, -8, 8}, int64 four = {4}, int64 minus = {-1},
    int64 rate = {8000}, float zero = {0}, float top = {9000}, int64[1] first = {0}>"""


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Resize(x)", "either scales or sizes"),
        ('Resize(x, "", twice, shape)', "either scales or sizes"),
        ('Resize(x, "", pair)', "scales must have 4 values"),
        ('Resize(x, "", mirror)', "scale 2 must be positive"),
        ('Resize(x, "", "", negative)', "sizes cannot be negative"),
        ('Resize<axes=[2, -2]>(x, "", pair)', "repeated axis"),
        ('Resize<mode="area">(x, "", twice)', "mode must be one of"),
        ('Resize<nearest_mode="up">(x, "", twice)', "nearest_mode must be one of"),
        ('Resize<coordinate_transformation_mode="tf_crop_and_resize">(x, "", twice)', "needs roi"),
        ('Resize<coordinate_transformation_mode="tf_crop_and_resize">(x, pair, twice)', "roi must have 8 values"),
        ("MaxPool<kernel_shape=[2]>(x)", "kernel_shape must be 2 numbers"),
        ("MaxPool<kernel_shape=[2, 2], strides=[1, 0]>(x)", "strides must be 2 numbers of at least 1"),
        ("MaxPool<kernel_shape=[2, 2], strides=[1, 4611686018427387904]>(x)", "strides must be less than"),
        ("MaxPool<kernel_shape=[2, 7]>(x)", "a window of 7 does not fit axis 3"),
        ("AveragePool<kernel_shape=[2, 2], pads=[0, 0, -1, 0]>(x)", "pads must be 4 numbers of at least 0"),
        ('AveragePool<kernel_shape=[2, 2], auto_pad="SAME">(x)', "auto_pad must be one of"),
        ("AveragePool<kernel_shape=[2]>(rows)", "an axis to pool"),
        ("DepthToSpace<blocksize=3>(x)", "no multiple of 9"),
        ("DepthToSpace<blocksize=0>(x)", "positive blocksize"),
        ("SpaceToDepth<blocksize=4>(x)", "no multiple of 4"),
        ("GatherElements(x, indices)", "do not fit"),
        ("GatherElements(rows, indices)", "do not fit"),
        ("GatherND(x, indices)", "do not fit"),
        ("GatherND<batch_dims=2>(x, indices)", "2 batch axes"),
        ("ScatterElements<axis=1>(table, indices, table)", "updates must have the shape"),
        ('ScatterND<reduction="sum">(pair, first, zero)', "reduction must be one of"),
        ("CumSum(x, four)", "axis 4 is out of bounds"),
        ("Trilu(pair)", "two axes or more"),
        ("OneHot(indices, minus, pair)", "depth cannot be negative"),
        ("OneHot(indices, four, twice)", "values must be a pair"),
        ("RotaryEmbedding(x, table, table, indices)", "does not give 3 values"),
        ("RotaryEmbedding<rotary_embedding_dim=3>(x, table, table, indices)", "cannot be rotated in pairs"),
        ("MelWeightMatrix(four, minus, rate, zero, zero)", "a DFT of -1 samples"),
        ("MelWeightMatrix(four, four, rate, zero, top)", "half of the sample rate"),
        ("ai.onnx.ml.Scaler<offset=[1.0, 2.0], scale=[1.0]>(rows)", "offset has 2 values"),
        ("ai.onnx.ml.Imputer<imputed_value_int64s=[1]>(rows)", "needs imputed_value_floats"),
        ('ai.onnx.ml.Normalizer<norm="L3">(rows)', "norm must be one of"),
    ],
)
def test_the_error_names_the_node(node, message):
    with pytest.raises(ModelError, match=f"node 'culprit': .*{message}"):
        load(model(f"{INPUTS} => (y) {NUMBERS} {{ [culprit] y = {node} }}", opset=23))
