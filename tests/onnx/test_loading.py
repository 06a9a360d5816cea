import pickle

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from lanewise.onnx import Backend, ModelError, UnsupportedError, load
from tests.marks import needs_symbolic_links
from tests.onnx.models import model

WEIGHTS = np.arange(300, dtype=np.float32)


def scaling():
    built = model("(float[n, 300] x) => (float[n, 300] y) { y = Mul(x, w) }")
    built.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "w"))
    return built


def assert_scales(runtime):
    np.testing.assert_array_equal(runtime.run({"x": np.ones((1, 300), "f")})["y"], [WEIGHTS])


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "model" / "scale.onnx"
    path.parent.mkdir()
    onnx.save(scaling(), path, save_as_external_data=True, location="weights.bin")
    return path


def test_every_source(external):
    given = scaling()
    for source in (given, given.SerializeToString(), external, str(external)):
        assert_scales(load(source))
    assert given == scaling()


@pytest.mark.parametrize(
    "location", ["../secret.bin", "{folder}/secret.bin", pytest.param("link.bin", marks=needs_symbolic_links)]
)
def test_external_data_must_lie_in_the_models_folder(external, tmp_path, location):
    (tmp_path / "secret.bin").write_bytes(WEIGHTS.tobytes())
    (external.parent / "link.bin").symlink_to(tmp_path / "secret.bin")
    changed = onnx.load(external, load_external_data=False)
    changed.graph.initializer[0].external_data[0].value = location.format(folder=tmp_path)
    external.write_bytes(changed.SerializeToString())
    with pytest.raises(ModelError, match=r"'w'.*outside the model's folder"):
        load(external)


@needs_symbolic_links
def test_a_model_and_its_data_may_be_links_into_one_store(external, tmp_path):
    for name, stored in [("scale.onnx", "a1"), ("weights.bin", "b2")]:
        (tmp_path / "store").mkdir(exist_ok=True)
        (external.parent / name).symlink_to((external.parent / name).rename(tmp_path / "store" / stored))
    assert_scales(load(external))


def test_a_bad_precision_is_not_blamed_on_the_model():
    with pytest.raises(ValueError, match="precision") as caught:
        load(scaling(), "quick")
    assert not isinstance(caught.value, ModelError)


def test_external_data_that_is_short_missing_or_not_loaded(external):
    with pytest.raises(ModelError, match="by its path"):
        load(onnx.load(external, load_external_data=False))
    for damage in (lambda path: path.write_bytes(b"1234"), lambda path: path.unlink()):
        damage(external.parent / "weights.bin")
        with pytest.raises(ModelError, match="cannot read tensor 'w'"):
            load(external)


def test_every_truncation_is_refused():
    whole = model("(float[2] x) => (y) <float[2] w = {1, 2}> { y = Mul(x, w) }")
    del whole.opset_import[1:]
    data = whole.SerializeToString()
    for length in range(len(data)):
        with pytest.raises(ModelError, match="truncated"):
            load(data[:length])


def test_all_that_is_lacking_is_listed_at_once():
    text = """(float[1, 1, 4] x, string[1] s, bool c) => (y) {
        a = Conv(x, x)  b = Det(a)  d = vendor.Magic(b)  e = Cast<to=17>(d)  f = Conv(x, x)
        y = If(c) <then_branch = g () => (t) { t = Unique(x) }, else_branch = h () => (u) { u = Relu(x) }> }"""
    with pytest.raises(UnsupportedError) as caught:
        load(model(text))
    assert str(pickle.loads(pickle.dumps(caught.value))) == (
        "the model uses unsupported operators: Conv, Det, Unique, vendor.Magic; "
        "unsupported types: float8e4m3fn, string. Write an operator that is lacking with `lanewise.onnx.register`, "
        "or cut the model with `onnx.utils.extract_model`, and run the rest elsewhere."
    )
    assert not Backend.is_compatible(model(text))


@pytest.mark.parametrize(("op_type", "opset"), [("Add", 6), ("Mod", 9)])
def test_an_opset_that_we_do_not_know_is_not_guessed_at(op_type, opset):
    with pytest.raises(UnsupportedError, match=rf"{op_type} \(in opset {opset}\).*version_converter"):
        load(model(f"(float[1] x) => (y) {{ y = {op_type}(x, x) }}", opset))


@pytest.mark.parametrize(("nodes", "lacking"), [("y = Add(x, x)", []), ("y = Novel(x)", []), ("y = Det(x)", ["Det"])])
def test_a_newer_opset_is_named_as_that(nodes, lacking):
    with pytest.raises(UnsupportedError, match=r"opset 999 of ai\.onnx, which is newer.*Upgrade") as caught:
        load(model(f"(float[1] x) => (y) {{ h = HannWindow(x)  {nodes} }}", 999))
    assert caught.value.operators == lacking


def test_a_fault_that_no_sizes_cure_is_refused_at_load_after_a_guess():
    text = "(float[n] x, float[m] z) => (y) { s = Add(x, z)  [shift] y = Softmax<axis=3>(s) }"
    with pytest.raises(ModelError, match=r"Softmax node 'shift'.*axis 3"):
        load(model(text))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Add(x, z)", "nothing defines 'z'"),
        ("z = Relu(x)", "nothing defines 'y'"),
        ("y = Relu(x)  y = Abs(x)", "'y' is defined twice"),
        ("z = Relu(y)  y = Add(x, z)", "cycle"),
        ("y = Add(x)", "at least 2"),
        ('y = Add("", x)', "'A' is required"),
        ("y = Relu<alpha=1.0>(x)", "no attribute 'alpha'"),
        ("y = LeakyRelu<alpha=1>(x)", "must be of type FLOAT"),
        ("y = Concat(x, x)", "'axis' is required"),
        ("y = IsNaN(x)", "declared as float32, but the graph gives bool"),
        ("z = Concat<axis=1>(x, x)  y = Add(x, z)", r"\(n, 3\) \(n, 6\)"),
    ],
)
def test_an_invalid_model_is_refused_at_load(nodes, message):
    with pytest.raises(ModelError, match=message):
        load(model(f"(float[n, 3] x) => (float[n, 3] y) {{ {nodes} }}"))


def test_nodes_may_come_in_any_order():
    runtime = load(model("(float[1] x) => (y) { y = Neg(z)  z = Add(x, x) }"))
    assert runtime.run({"x": [2]})["y"] == -4


def test_an_initializer_is_its_inputs_default():
    runtime = load(model("(float[2] x, float[2] w) => (y) <float[2] w = {2, 3}> { y = Mul(x, w) }"))
    assert runtime.run({"x": [1, 1]})["y"].tolist() == [2, 3]
    assert runtime.run({"x": [1, 1], "w": [5, 6]})["y"].tolist() == [5, 6]


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors(indices):
    values = helper.make_tensor("w", TensorProto.FLOAT, [2], [7, 8])
    built = model("() => (y) { y = Identity(w) }")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 3])
    built.graph.sparse_initializer.append(sparse)
    assert load(built).run({})["y"].tolist() == [[0, 7, 0], [0, 0, 8]]


def test_backend():
    x = np.ones((1, 300), "f")
    for inputs in (x, [x], {"x": x}):
        outputs = Backend.run_model(scaling(), inputs)
        assert outputs[0] is outputs["y"]
    node = helper.make_node("Softmax", ["x"], ["y"], axis=0)
    assert Backend.run_node(node, [np.ones((2, 2), "f")], opset_version=11)[0].tolist() == [[0.25, 0.25]] * 2
    assert Backend.is_compatible(scaling()) and not Backend.supports_device("CUDA:0")
    with pytest.raises(ValueError, match="2 inputs"):
        Backend.prepare(scaling()).run([x, x])
