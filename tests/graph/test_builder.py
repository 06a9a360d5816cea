import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import scipy.special

import lanewise as lw

X = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)


def evaluate(function, x=X, shape=("n", 4)):
    g = lw.Graph()
    g.output("y", function(g.input("x", shape, x.dtype)))
    return g.compile().run({"x": x})["y"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (2 - x) * x / 3 + -abs(x),
        lambda x: np.float32(2) * x + X[0],
        lambda x: X[0] - x,
        lambda x: x**2 + x // 0.25 + x % 2,
        lambda x: ~(x > 0) & (x != 1) | (x <= -1) ^ (x == x),
        lambda x: ((x * 100).astype(np.int32) << 2) >> 1,
        lambda x: np.maximum(np.sqrt(abs(x)), 0.5),
        lambda x: np.where(x > 0, x, 0).T,
        lambda x: np.concatenate([x, x[::-1]], axis=1),
        lambda x: x - x.max(axis=0, keepdims=True),
        lambda x: x.argmin(1),
        lambda x: x.reshape(-1, 2).transpose(1, 0),
        lambda x: x.reshape(x.shape[0] * 2, 2),
        lambda x: x / x.shape[0],
        lambda x: x.shape[0] * x,
        lambda x: x[1:] - x[:-1],
        lambda x: x - x[:1],
        lambda x: x[: x.shape[0] // 2, None, ..., -1],
        lambda x: x[[0, -1, 2]],
        lambda x: np.pad(x, ((2, 1), (0, 1)), mode="reflect"),
    ],
)
def test_values_mean_what_arrays_do(function):
    np.testing.assert_array_equal(evaluate(function), function(X), strict=True)


def test_scipy_ufuncs_and_matrix_products():
    np.testing.assert_allclose(evaluate(lambda x: scipy.special.expit(x @ X.T)), scipy.special.expit(X @ X.T), 1e-5)


def test_a_name_stands_for_its_size_in_a_shape():
    np.testing.assert_array_equal(evaluate(lambda x: lw.reshape(x, ("n", 2, 2))), X.reshape(5, 2, 2))


def test_a_size_can_be_made_a_value():
    g = lw.Graph()
    g.output("root", lw.sqrt(g.constant(g.input("x", ("n", 4), "float32").size)))
    assert g.compile().run({"x": X[:4]})["root"] == 4


def test_a_sum_of_constants_is_as_accurate_as_any():
    g = lw.Graph()
    g.output("total", g.constant(np.full((8000, 2), 0.1, np.float32)).sum(axis=0))
    np.testing.assert_allclose(g.compile().run({})["total"], 800, rtol=128 * 2.0**-24)


def test_an_empty_constant_may_have_a_huge_axis():
    g = lw.Graph()
    g.output("y", lw.broadcast_to(g.constant(1.0), (0, 2**40)))
    assert g.compile().run({})["y"].shape == (0, 2**40)


def test_squeeze_keeps_a_named_axis_that_happens_to_be_one():
    assert evaluate(lambda x: lw.concat([x[2:], x])[:, :1].squeeze(), X[:1]).shape == (1,)


def test_an_augmented_assignment_leaves_the_old_value():
    def function(x):
        y = x
        y += 1
        return y - x

    np.testing.assert_array_equal(evaluate(function), X + 1 - X)


def test_bfloat16():
    x = X.astype(ml_dtypes.bfloat16)
    np.testing.assert_array_equal(evaluate(lambda x: x * x, x), x * x, strict=True)


def test_the_graph_keeps_its_own_copy_of_constants_and_options():
    g, table, axes = lw.Graph(), np.arange(4, dtype=">f4"), [1, 0]
    g.output("y", lw.permute_dims(g.input("x", ("n", 4), "float32") * g.constant(table[::-1]), axes))
    table[:], axes[:] = 9, [0, 1]
    np.testing.assert_array_equal(g.compile().run({"x": X})["y"], (X * np.float32([3, 2, 1, 0])).T)


def test_a_runtime_is_the_graph_as_it_was_compiled():
    g = lw.Graph()
    x = g.input("x", ("n", 4), "float32")
    g.output("first", x + 1)
    runtime = g.compile()
    g.output("second", x + g.input("other", (4,), "float32"))
    assert list(runtime.run({"x": X})) == ["first"]


def test_a_value_that_reaches_no_output_constrains_nothing():
    np.testing.assert_array_equal(evaluate(lambda x: (x[100], x + 1)[1]), X + 1)


def test_a_long_chain_meets_no_recursion_limit():
    def chain(x):
        for _ in range(1200):
            x = x + 1
        return x

    np.testing.assert_array_equal(evaluate(chain), chain(X))


@pytest.mark.parametrize(
    ("define", "kind", "message"),
    [
        (lambda g, x: x + np.ones(3), ValueError, r"add: .* \(n, 4\) \(3,\)"),
        (lambda g, x: x + g.input("y", ("m", 4), "float32"), ValueError, "same name"),
        (lambda g, x: x + x[1:], ValueError, "broadcast"),
        (lambda g, x: x.sum(axis=2), np.exceptions.AxisError, "sum"),
        (lambda g, x: x << 1, TypeError, "does not take float32"),
        (lambda g, x: lw.prelu(x, np.ones(3, "f"), axis=1), ValueError, "slope has 3 values"),
        (lambda g, x: x.reshape("k", 4), ValueError, "no input has a size named 'k'"),
        (lambda g, x: x[:, 4], IndexError, "index 4 is out of bounds for axis 1 with size 4"),
        (lambda g, x: x[:, [0, 7]], IndexError, "index 7"),
        (lambda g, x: x[0, 0, 0], IndexError, "too many"),
        (lambda g, x: x[x > 0], IndexError, "lw.where"),
        (lambda g, x: x.fill(0), TypeError, "never change"),
        (lambda g, x: x @ np.ones((3, 3)), ValueError, "matmul"),
        (lambda g, x: bool(x > 0), TypeError, "no data"),
        (lambda g, x: np.sort(x), TypeError, "no operator for sort"),
        (lambda g, x: lw.exp(x, out=X), TypeError, "out="),
        (lambda g, x: x + lw.Graph().constant(1), ValueError, "another graph"),
        (lambda g, x: g.input("x", (), "float32"), ValueError, "already has an input"),
        (lambda g, x: g.input("y", (-1,), "float32"), ValueError, "-1"),
        (lambda g, x: g.input("y", (2.0,), "float32"), TypeError, "2.0"),
        (lambda g, x: g.input("y", "nm", "float32"), TypeError, "tuple"),
        (lambda g, x: g.input("y", (2,), object), TypeError, "object"),
        (lambda g, x: g.constant(["text"]), TypeError, "constant"),
        (lambda g, x: g.output("y", X), TypeError, "value of this graph"),
        (lambda g, x: (g.output("y", x), g.output("y", x)), ValueError, "already has an output"),
        (lambda g, x: g.compile(), ValueError, "no output"),
        (lambda g, x: (g.output("y", x), g.compile("quick")), ValueError, "precision"),
    ],
)
def test_a_mistake_is_raised_where_it_is_made(define, kind, message):
    g = lw.Graph()
    x = g.input("x", ("n", 4), "float32")
    with pytest.raises(kind, match=message):
        define(g, x)


def test_importing_lanewise_loads_no_optional_or_heavy_module():
    code = "import sys, lanewise; lanewise.Graph; print({'onnx', 'llvmlite', 'rich', 'typer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_mask_is_not_dropped():
    with pytest.raises(TypeError, match="a constant is a masked array"):
        evaluate(lambda x: x + np.ma.masked_less(X[0], 0))


def test_round_and_ravel():
    np.testing.assert_array_equal(evaluate(lambda x: round(x, 1).ravel()), X.round(1).ravel(), strict=True)
