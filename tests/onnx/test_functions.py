"""Operators beyond the built-in ones: a model's local functions, ONNX's function bodies, and registered ones."""

import numpy as np
import pytest
import scipy.signal

import lanewise as lw
from lanewise.onnx import ModelError, UnsupportedError, load, register, registry
from tests.onnx.models import model, run

X = np.float32([[-2, 1], [3, -4]])


def local(*functions, opset=21):
    return "".join(f'<domain: "local", opset_import: ["" : {opset}, "local" : 1]> {text}' for text in functions)


def evaluate(nodes, functions=""):
    return load(model(f"(float[n, 2] x) => (y) {{ {nodes} }}", functions=functions)).run({"x": X})["y"]


@pytest.fixture(autouse=True)
def _forget_registrations():
    yield
    registry.REGISTERED.clear()


def test_local_functions_nest_and_pass_attributes():
    functions = local(
        "Leak <slope: float = 0.5> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }",
        "Twice <k> (x) => (y) { t = local.Leak<slope: float = @k>(x)  y = local.Leak(t) }",
    )
    got = evaluate("t = local.Twice<k=0.25>(x)  y = local.Twice(t)", functions)
    np.testing.assert_array_equal(got, np.where(X < 0, X / 32, X))


def test_a_function_has_its_own_opset_and_optional_inputs():
    functions = local("F (a, low) => (b, c) { b = ReduceSum<axes=[0]>(a)  c = Clip(a, low) }", opset=11)
    np.testing.assert_array_equal(evaluate("p, q = local.F(x)  y = Add(p, q)", functions), X + X.sum(0))


def test_what_a_function_lacks_is_listed():
    with pytest.raises(UnsupportedError, match="operators: Det"):
        evaluate("y = local.F(x)", local("F (a) => (b) { b = Det(a) }"))


def test_functions_that_never_end_are_refused():
    with pytest.raises(ModelError, match="calls itself"):
        evaluate("y = local.F(x)", local("F (a) => (b) { b = local.G(a) }", "G (a) => (b) { b = local.F(a) }"))
    doubling = [f"F{k} (a) => (b) {{ t = local.F{k + 1}(a)  b = local.F{k + 1}(t) }}" for k in range(60)]
    with pytest.raises(ModelError, match="more than"):
        evaluate("y = local.F0(x)", local(*doubling, "F60 (a) => (b) { b = Neg(a) }"))


def test_another_standard_operator_runs_by_its_body():
    np.testing.assert_allclose(run("y = HannWindow(a)", 16), scipy.signal.get_window("hann", 16), atol=1e-6)


def test_a_registered_operator_fuses_with_its_neighbours():
    @register("vendor", "Bound")
    def bound(x, low=None, *, scale=1.0, mode="max"):
        assert (low, mode) == (None, "min")
        return lw.minimum(x, np.float32([0, 2])) * scale, x / x.shape[0]

    nodes = 'a, b = vendor.Bound<scale=2.0, mode="min">(x)  y = Add(a, b)'
    runtime = load(model(f"(float[n, 2] x) => (y) {{ {nodes} }}"))
    np.testing.assert_array_equal(runtime.run({"x": X})["y"], np.minimum(X, [0, 2]) * 2 + X / 2)
    assert len(runtime.explain({"x": X}).kernels) == 1


def test_a_registered_operator_may_read_constant_inputs():
    @register("vendor", "Poly")
    def poly(x, weights, axis, scale):
        assert not np.asarray(weights).flags.writeable
        terms = sum(weight * x**power for power, weight in enumerate(np.asarray(weights)))
        return terms.sum(axis.item()) * float(scale)

    text = """(float[n, 2] x, int64 axis) => (y) <float[3] w = {1, 2, 3}, int64 axis = {1}> {
        s = Constant<value_float=4.0>()  r = Sqrt(s)  y = vendor.Poly(x, w, axis, r) }"""
    runtime, terms = load(model(text)), 2 + 4 * X + 6 * X**2
    np.testing.assert_array_equal(runtime.run({"x": X})["y"], terms.sum(1))
    np.testing.assert_array_equal(runtime.run({"x": X, "axis": 0})["y"], terms.sum(0))


def test_a_registered_operator_cannot_read_data():
    register("vendor", "Peek")(lambda x: np.asarray(x))
    with pytest.raises(ModelError, match=r"Peek node .*no data until the graph runs"):
        evaluate("y = vendor.Peek(x)")


def test_a_registered_operator_may_need_its_sizes_as_numbers():
    register("vendor", "Scale")(lambda x: x * x.shape[0] ** 3)
    np.testing.assert_array_equal(evaluate("y = vendor.Scale(x)"), X * 8)


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda x: x, "alpha"), (lambda x, alpha: None, "returned None"), (lambda x, alpha: (), "gives 0")],
)
def test_a_registered_operator_that_does_not_fit_its_node(function, message):
    register("vendor", "Odd")(function)
    with pytest.raises(ModelError, match=f"Odd node .*{message}"):
        evaluate("y = vendor.Odd<alpha=1.0>(x)")


@pytest.mark.parametrize("is_pair", [lambda x: x.shape[0] == 2, lambda x: not x.shape[0] - 2, lambda x: len(x) == 2])
def test_a_registered_operator_may_branch_on_a_named_size(is_pair):
    register("vendor", "NegatePairs")(lambda x: -x if is_pair(x) else x)
    runtime = load(model("(float[n] x) => (y) { y = vendor.NegatePairs(x) }"))
    assert [runtime.run({"x": x})["y"].tolist() for x in ([1, 2], [1, 2, 3])] == [[-1, -2], [1, 2, 3]]
