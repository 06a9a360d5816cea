import numpy as np
import pytest

import lanewise as lw
from tests.graph.exported import BAD_SIZES, OK, Exported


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
    ("function", "least"),
    [
        (lambda x: np.pad(x, (2, 3), "reflect"), 4),
        (lambda x: np.pad(x, (2, 3), "wrap"), 3),
        (lambda x: x[-3:], 3),
        (lambda x: x[2:] - x[:-2], 2),
        (lambda x: x[:20], 0),
    ],
)
def test_an_export_is_right_or_refuses_where_python_takes_another_plan(g, tmp_path, function, least):
    g.output("y", function(g.input("x", ("n",), "int64")))
    runtime = g.compile()
    exported = Exported(runtime, tmp_path)
    for length in range(1, 6):
        x = np.arange(length) ** 2
        np.testing.assert_array_equal(runtime.run({"x": x})["y"], function(x))
        status, outputs = exported.run({"x": x})
        assert (status, [y.tolist() for y in outputs]) == (
            (BAD_SIZES, []) if length < least else (OK, [function(x).tolist()])
        )
