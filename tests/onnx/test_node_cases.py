"""The ONNX project's own node tests, for every operator and type that we take."""

import collections
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

from lanewise.onnx import Backend
from lanewise.onnx.registry import STANDARD, full_name
from lanewise.onnx.tensors import DTYPES

SHAPE_INPUTS = {"axes", "shape", "new_shape", "pads", "starts", "ends", "steps", "split", "repeats"}
SHAPE_INPUTS |= {"scales", "sizes", "depth", "axis", "k", "frame_step", "frame_length", "dft_length"}
WITHOUT_CASES = {"ai.onnx.ml.Imputer", "ai.onnx.ml.Normalizer", "ai.onnx.ml.Scaler"}
TWO_STEPS = {"bfloat16": 2**-6, "float16": 2**-9}


def nodes_in(graph):
    return [*graph.node, *(inner for node in graph.node for each in node.attribute for inner in nodes_in(each.g))]


def is_in_scope(case):
    graph = case.model.graph
    return (
        all(full_name(node.domain, node.op_type) in STANDARD for node in nodes_in(graph))
        and all(value.type.tensor_type.elem_type in DTYPES for value in (*graph.input, *graph.output))
        and "training_dropout" not in case.name
        # These expect more accuracy than their own formula has, and ONNX's reference evaluator fails them.
        and not ("small_log_probability" in case.name and "expanded" in case.name)
        # It counts what its last windows overhang as padding. In onnx 1.18 it did not, nor does ONNX Runtime.
        and "dilations_large_count_include_pad_is_1_ceil_mode_is_True" not in case.name
    )


@pytest.fixture(scope="module")
def cases():
    """By the operator of their last node."""
    with warnings.catch_warnings(action="ignore"):
        found = load_model_tests(kind="node")
    grouped = collections.defaultdict(list)
    for case in filter(is_in_scope, found):
        last = case.model.graph.node[-1]
        grouped[full_name(last.domain, last.op_type)].append(case)
    return grouped


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def as_given(model, inputs):
    return model, inputs


def with_named_sizes(original, inputs):
    """As exporters write it: every size is named, and what decides a shape is a constant."""
    model, data = onnx.ModelProto.FromString(original.SerializeToString()), []
    for value, x in zip(model.graph.input, inputs, strict=True):
        if value.name in SHAPE_INPUTS:
            model.graph.initializer.append(onnx.numpy_helper.from_array(x, value.name))
            continue
        data.append(x)
        for axis, dimension in enumerate(value.type.tensor_type.shape.dim):
            dimension.dim_param = f"{value.name}{axis}"
    return model, data


def test_the_suite_was_found(cases):
    assert sum(map(len, cases.values())) >= 1018


@pytest.mark.parametrize("form", [as_given, pytest.param(with_named_sizes, marks=pytest.mark.slow)])
@pytest.mark.parametrize("op_type", sorted(STANDARD.keys() - WITHOUT_CASES))
def test_node_cases(cases, op_type, form):
    assert cases[op_type]
    for case in cases[op_type]:
        for inputs, outputs in case.data_sets:
            model, arrays = form(case.model, [*map(as_array, inputs)])
            for got, wanted in zip(Backend.prepare(model).run(arrays), map(as_array, outputs), strict=True):
                assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), case.name
                if wanted.dtype.kind in "biu":
                    np.testing.assert_array_equal(got, wanted, case.name)
                else:
                    rtol = max(case.rtol, TWO_STEPS.get(wanted.dtype.name, 0))
                    np.testing.assert_allclose(
                        got.astype(float), wanted.astype(float), rtol, case.atol, err_msg=case.name
                    )
