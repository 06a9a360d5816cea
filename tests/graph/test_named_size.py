import itertools

import ml_dtypes
import numpy as np
import pytest

import lanewise as lw
from tests.graph.exported import OK, Exported


@pytest.fixture
def g():
    return lw.Graph()


@pytest.mark.parametrize(
    "question",
    [bool, float, lambda n: n == 1, lambda n: n - 1 != 0, lambda n: n > 4, lambda n: 1 / n, lambda n: -n * 0.5],
)
def test_what_only_a_run_knows_is_not_guessed(g, question):
    with pytest.raises(TypeError, match="not known until the graph runs"):
        question(g.input("x", ("n",), "float32").shape[0])


def test_what_holds_at_every_size_is_answered(g):
    x = g.input("x", ("n", 4), "float32")
    n = x.shape[0]
    assert x.shape == (x + 1).shape == ("n", 4) == g.input("y", x.shape, "int8").shape
    assert x.size == np.int64(4) * n and n + 1 != n and n != -1
    assert len(x.T) == 4


def test_a_size_meets_a_value_on_either_side(g):
    x = g.input("x", ("n",), "float32")
    g.output("y", lw.where(x.shape[0] < x, x.shape[0] / x, x.shape[0] - x))
    np.testing.assert_array_equal(g.compile().run({"x": [1, 4]})["y"], np.float32([1, 0.5]), strict=True)


def test_a_shape_that_was_read_is_checked_before_its_use(g):
    steps = g.input("x", ("n",), "float32")[3:]
    g.output("y", steps.reshape(steps.shape[0], 1))
    with pytest.raises(ValueError, match=r"uses the shape \(n - 3,\) of a value, but these sizes give \(0,\)"):
        g.compile().run({"x": [1]})


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.pad(x, (2, 3), "reflect"),
        lambda x: np.pad(x, (2, 3), "wrap"),
        lambda x: x[-3:],
        lambda x: x[2:] - x[:-2],
        lambda x: x[:20],
    ],
)
def test_an_export_serves_the_sizes_that_take_another_plan(g, tmp_path, function):
    g.output("y", function(g.input("x", ("n",), "int64")))
    runtime = g.compile()
    exported = Exported(runtime, tmp_path)
    for length in range(1, 6):
        x = np.arange(length) ** 2
        np.testing.assert_array_equal(runtime.run({"x": x})["y"], function(x))
        status, outputs = exported.run({"x": x})
        assert (status, [y.tolist() for y in outputs]) == (OK, [function(x).tolist()])


@pytest.mark.parametrize("step", [1, 2, -1, -3, 2**63 - 1, -(2**63)])
def test_slices_are_pythons(g, step):
    bounds = [None, 0, 3, -1, 20, -20, -(2**63), 2**63 - 1]
    cuts = {str(pair): slice(*pair, step) for pair in itertools.product(bounds, bounds)}
    x = g.input("x", ("n",), "int64")
    for name, cut in cuts.items():
        g.output(name, x[cut])
    runtime = g.compile()
    for length in (0, 1, 2, 4, 19, 20, 21, 45):
        results = runtime.run({"x": np.arange(length)})
        assert {name: y.tolist() for name, y in results.items()} == {n: [*range(length)][c] for n, c in cuts.items()}


def test_one_shape_serves_a_far_bound_inside_and_outside_the_axis(g):
    head = g.input("x", ("n",), "float64")[:100]
    g.output("y", head.sum() / head.shape[0])
    runtime = g.compile()
    assert [runtime.run({"x": np.arange(float(n))})["y"] for n in (5, 100, 300)] == [2, 49.5, 49.5]


@pytest.mark.parametrize(
    ("function", "dtype", "longest"),
    [
        (lambda x: x / x.shape[0], np.uint8, 300),
        (lambda x: x < x.shape[0], np.int8, 300),
        (lambda x: x + x.shape[0], np.uint8, 255),
        (lambda x: x.reshape((x.shape[0], -1)), np.int8, 300),
        (lambda x: x[None] * x.max(), ml_dtypes.bfloat16, 300),
    ],
)
def test_a_size_stays_a_name_beside_any_type(g, tmp_path, function, dtype, longest):
    g.output("y", y := function(g.input("x", ("n",), dtype)))
    assert y.size == "n"
    exported = Exported(g.compile(), tmp_path)
    for x in (np.arange(n).astype(dtype) for n in (1, 100, longest)):
        np.testing.assert_array_equal(exported.run({"x": x})[1][0], function(x), strict=True)
