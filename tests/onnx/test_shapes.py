"""Named sizes, the arithmetic that exporters do on them, and shapes that arrive at run time."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import lanewise as lw
from lanewise.graph import ExportError
from lanewise.onnx import load
from tests.graph.exported import OK, Exported
from tests.onnx.models import model

NUMBERS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[1] first = {0}, int64[1] second = {1},
    int64[1] rest = {-1}, int64[2] twos = {2, 2}, int64[2] eights = {8, 8}, int64[2] zeros = {0, 0},
    int64[1] end = {9223372036854775807}, float half = {0.5}, float start = {0}, float step = {1}>"""
GRAPHS = {
    "heads": """s = Shape(x)  h = Gather(s, zero)  u = Unsqueeze(h, first)  t = Concat<axis=0>(u, second, rest)
        r = Reshape(x, t)  y = Transpose<perm=[2, 1, 0]>(r)""",
    "through_int32": """s = Shape(x)  n = Cast<to=6>(s)  p = ReduceProd(n)  t = Cast<to=7>(p)  y = Reshape(x, t)""",
    "expand": """s = Shape(x)  k = Shape(s)  o = ConstantOfShape<value=int64[1] {1}>(k)  m = Mul(o, rest)
        e = Equal(s, m)  t = Where(e, o, s)  c = ReduceMax(x, second)  y = Expand(c, t)""",
    "pad_to_multiple": """s = Shape(x)  r = Mod(s, eights)  d = Sub(eights, r)  m = Mod(d, eights)
        p = Concat<axis=0>(zeros, m)  y = Pad(x, p)""",
    "centre_crop": """s = Shape(x)  d = Sub(s, twos)  a = Div(d, twos)  b = Add(a, twos)  y = Slice(x, a, b)""",
    "through_floats": """s = Shape(x)  f = Cast<to=1>(s)  m = Mul(f, half)  c = Ceil(m)  e = Cast<to=7>(c)
        d = Sub(s, e)  a = Div(d, twos)  b = Add(a, e)  y = Slice(x, a, b)""",
    "halves": """a, b = Split<axis=0, num_outputs=2>(x)  y = Concat<axis=0>(b, a)""",
    "tail": """y = Slice(x, second, end, second)""",
    "tile": """s = Shape(x)  t = Min(s, twos)  y = Tile(x, t)""",
    "positions": """s = Shape(x)  w = Gather(s, one)  f = Cast<to=1>(w)  r = Range(start, f, step)  q = Div(r, f)
        y = Add(x, q)""",
}


def graph(nodes):
    return model(f"(float[h, w] x) => (y) {NUMBERS} {{ {nodes} }}")


def image(*shape):
    return {"x": np.random.default_rng(0).normal(size=shape).astype(np.float32)}


@pytest.mark.parametrize("name", GRAPHS)
def test_shape_arithmetic_gives_one_plan_for_all_sizes(name, tmp_path):
    runtime, reference = load(graph(GRAPHS[name])), ReferenceEvaluator(graph(GRAPHS[name]))
    exported = Exported(runtime, tmp_path)
    for shape in [(2, 2), (5, 8), (16, 31)]:
        (wanted,) = reference.run(None, image(*shape))
        status, results = exported.run(image(*shape))
        assert status == OK
        np.testing.assert_array_equal([runtime.run(image(*shape))["y"], *results], [wanted] * 2, strict=True)
    (wanted,) = reference.run(None, image(1, 1))
    np.testing.assert_array_equal(runtime.run(image(1, 1))["y"], wanted, strict=True)


def test_a_math_function_of_sizes_runs_but_does_not_export(tmp_path):
    nodes = "s = Shape(x)  f = Cast<to=1>(s)  m = Log(f)  c = Ceil(m)  e = Cast<to=7>(c)  y = Slice(x, zeros, e)"
    runtime = load(graph(nodes))
    np.testing.assert_array_equal(runtime.run(image(5, 8))["y"], image(5, 8)["x"][:2, :3])
    with pytest.raises(ExportError, match="Slice node that gives 'y': ends"):
        runtime.export(tmp_path, "crop")


def test_a_named_size_may_be_one_and_broadcast(tmp_path):
    runtime = load(model("(float[n] a, float[m] b) => (y) { y = Sub(a, b) }"))
    a, b = np.float32([1, 2, 3]), np.float32([5])
    for left, right in [(a, a), (a, b), (b, a), (a[:0], b)]:
        np.testing.assert_array_equal(runtime.run({"a": left, "b": right})["y"], left - right)
    status, (y,) = Exported(runtime, tmp_path).run({"a": a, "b": b})
    assert (status, y.tolist()) == (OK, (a - b).tolist())


def test_an_input_needs_no_declared_rank():
    runtime = load(model("(float[] x) => (y) { y = Flatten(x) }"))
    assert [runtime.run(image(*shape))["y"].shape for shape in [(2,), (2, 3, 4)]] == [(2, 1), (2, 12)]


def test_each_value_of_a_shape_input_has_its_plan(tmp_path):
    runtime = load(model("(float[n, m] x, int64[1] axes) => (y) { [total] y = ReduceMax<keepdims=0>(x, axes) }"))
    inputs, axes = image(5, 9), np.array([0])
    for axes[0] in [0, 1, 0, -1]:
        np.testing.assert_array_equal(runtime.run(inputs | {"axes": axes})["y"], inputs["x"].max(axes[0]))
    before = lw.stats().kernels_compiled
    runtime.run(image(40, 77) | {"axes": axes})
    assert lw.stats().kernels_compiled == before
    with pytest.raises(ExportError, match="node 'total': axes is read at run time from 'axes'"):
        runtime.export(tmp_path, "total")
    assert not list(tmp_path.iterdir())


def test_export_names_all_that_it_refuses_at_once(tmp_path):
    text = """(float[n, n] x, int64[k] shape, int64[1] axes) => (y) <int64[1] k = {2}> {
        [best] a, i = TopK(x, k)  [fold] b = Reshape(a, shape)  c = Relu(b)  [total] y = ReduceSum(c, axes) }"""
    with pytest.raises(ExportError) as caught:
        load(model(text)).export(tmp_path, "all")
    assert str(caught.value).partition(": ")[2].partition(". Cut")[0].split("; ") == [
        "Reshape node 'fold': the shape is read at run time from 'shape'",
        "ReduceSum node 'total': axes is read at run time from 'axes'",
        "TopK node 'best' runs in NumPy",
    ]


def test_a_shape_may_be_computed_from_data():
    runtime = load(graph("k = ArgMax<keepdims=0, axis=1>(x)  e = ReduceMax(k)  y = Slice(x, first, e, second)"))
    for x in ([[0, 1, 0], [1, 0, 0]], [[0, 0, 1], [1, 0, 0]], [[3, 0, 0]]):
        x = np.float32(x)
        np.testing.assert_array_equal(runtime.run({"x": x})["y"], x[:, : x.argmax(1).max()])


def test_constant_subgraphs_are_computed_at_load():
    runtime = load(model("(float[n, 3] x) => (y) <float[3] c = {1, 4, 9}> { r = Sqrt(c)  y = Mul(x, r) }"))
    (kernel,) = runtime.explain(image(2, 3)).kernels
    assert "sqrt" not in kernel.operators


def test_a_size_of_1_that_broadcasts_has_one_plan_for_all_other_sizes():
    runtime = load(model("(float[n, m] x, float[k, m] bias) => (y) { y = Add(x, bias) }"))
    plans = set()
    for n, m in [(2, 3), (40, 17), (0, 5)]:
        inputs = image(n, m) | {"bias": np.arange(m, dtype=np.float32)[None]}
        np.testing.assert_array_equal(runtime.run(inputs)["y"], inputs["x"] + inputs["bias"])
        plans.add(runtime.explain(inputs).kernels[0].launch.numbers)
    assert len(plans) == 1
