"""A gradient on a graph's values runs at any size, and exports."""

import numpy as np
import pytest

import lanewise as lw
from tests.gradient.support import arrays
from tests.graph.exported import OK, Exported


def rosenbrock(x, b):
    return (100 * b * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def layer(x, b):
    weights = np.cos(np.arange(48.0)).reshape(6, 8)
    return lw.logsumexp(np.tanh((x[:, None] * np.arange(6) * float(b)) @ weights)) * (x[0] if b > 1 else x[-1])


def diffusion(u, rate):
    for _ in range(len(u)):
        u[1:-1] += 0.1 * rate * (u[2:] - 2 * u[1:-1] + u[:-2]) * u[1:-1]
    return (u**3).sum()


def smoothing(x, rate):
    level = 0.0
    for i in range(len(x)):
        level += rate / 2 * (x[i] - level) if x[i] > 1 else -0.1 * level
    return level


def newton(x, a):
    while abs(x[0] * x[0] - a) > 1e-13:
        x = (x + a / x) / 2
    return x.sum()


def graph_of(function):
    g = lw.Graph()
    value, gradients = lw.value_and_grad(function, (0, 1))(g.input("x", ("n",), "float64"), g.input("b", (), "float64"))
    for name, each in zip(("value", "dx", "db"), (value, *gradients), strict=True):
        g.output(name, each)
    return g.compile()


@pytest.mark.parametrize("function", [rosenbrock, layer, diffusion, smoothing])
def test_a_graph_and_its_object_give_the_gradient_of_jit(function, tmp_path):
    runtime = graph_of(function)
    exported = Exported(runtime, tmp_path)
    for size in (12, 37):
        x, b = arrays((size,), (), seed=size)
        value, gradients = lw.value_and_grad(function, (0, 1))(x, b)
        status, outputs = exported.run({"x": x, "b": b})
        assert status == OK
        for found in (runtime.run({"x": x, "b": b}).values(), outputs):
            for each, wanted in zip(found, (value, *gradients), strict=True):
                np.testing.assert_allclose(each, wanted, rtol=1e-11, atol=1e-14)


def test_a_loop_with_no_bound_is_refused():
    with pytest.raises(Exception, match="count has a bound"):
        graph_of(newton)
