import collections
import pickle

import numpy as np
import pytest
import scipy.optimize

import lanewise as lw
from tests.calls import traces
from tests.gradient.support import arrays, assert_gradients, weighed
from tests.gradient.test_loops import diffusion

Pair = collections.namedtuple("Pair", "first second")


def squares(x):
    return (x * x).sum()


def test_a_gradient_has_the_structure_and_types_of_its_argument():
    def loss(p, x):
        w, (a, b), pair = p["w"], p["list"], p["pair"]
        return ((w * x + a) ** 2).sum() * b + pair.first * pair.second.sum(), {"size": x.size}

    p = {"w": np.ones(3, "f"), "list": [1.0, np.float32(1)], "pair": Pair(np.array(2.0), np.ones(2, "e")), "idle": 1.0}
    (value, aux), g = lw.value_and_grad(loss, has_aux=True)(p, np.ones((2, 3), "f"))
    wanted = {
        "w": np.full(3, 8, "f"),
        "list": [24.0, np.float32(24)],
        "pair": Pair(np.array(2.0), np.full(2, 2, "e")),
        "idle": 0.0,
    }
    assert (value, aux, repr(g)) == (28, {"size": 6}, repr(wanted))


@pytest.mark.parametrize(
    "change",
    [
        np.asfortranarray,
        lambda x: x.repeat(2, 1)[:, ::2],
        lambda x: x.astype(">f8"),
        lambda x: np.broadcast_to(x, x.shape),
        np.ndarray.tolist,
    ],
)
def test_input_as_users_hold_it(change):
    (x,) = arrays((3, 4))
    np.testing.assert_array_equal(lw.grad(lambda x: squares(np.asarray(x)))(change(x)), 2 * x)


def test_one_array_in_two_places_is_two_arguments():
    x = np.array([3.0])
    assert [lw.grad(lambda a, b: (a * b * b * x).sum(), k)(x, x).item() for k in (0, -1)] == [27, 54]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lw.grad(squares)(np.arange(3)), "argument 0 is an array of int64"),
        (lambda: lw.grad(squares)({"n": 3}), r"argument 0\['n'\] is of type int"),
        (lambda: lw.grad(lambda x: x * 2)(np.ones(3)), r"real scalar.*shape \(3,\)"),
        (lambda: lw.grad(lambda x: x * 1j)(1.0), "real scalar"),
        (lambda: lw.grad(lambda x: (x, x))(1.0), "has_aux"),
        (lambda: lw.grad(squares, has_aux=True)(np.ones(2)), "a pair"),
        (lambda: lw.grad(squares, 1)(np.ones(2)), "1 positional"),
        (lambda: lw.grad(squares, "x"), "argnums"),
        (lambda: lw.grad(3), "takes a function"),
        (lambda: lw.vjp(lambda x: (x, x), 1.0)[1](1.0), "2 items"),
    ],
)
def test_bad_calls_name_their_cause(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_it_nests_in_itself_and_in_jit():
    assert lw.grad(lw.grad(lw.grad(lambda x: x**5)))(2.0) == 240
    assert lw.grad(lambda x: x * lw.grad(lambda y: x + y)(x))(3.0) == 1

    @lw.jit
    def descend(x, rate):
        value, gradient = lw.value_and_grad(lambda y: squares(y - rate))(x)
        x -= rate * gradient
        return value

    x = np.full(2, 1.25)
    assert (descend(x, 0.25), x.tolist()) == (2, [0.75, 0.75])
    assert [traces(descend, x, rate) for rate in (0.1, 0.2)] == [1, 0]


def test_a_pullback_outlasts_changes_to_the_arrays():
    scale = np.array([2.0, 3.0])

    def function(x, y):
        return {"wave": np.sin(x) * scale * y, "count": x.size, "product": np.ones((6, 6)) @ np.full((6, 6), y)}

    for size in (1, 1, 1):
        x = np.zeros(2 * size)
        result, pullback = lw.vjp(function, x, 5.0)
        x += 1
        scale *= 2
        result["product"][...] = np.nan
        for _ in range(2):
            found = pullback({"wave": [1, 2], "count": None, "product": np.ones((6, 6))})
            np.testing.assert_equal(found, (scale / 2 * [5, 10], 216.0))
    with pytest.raises(ValueError, match=r"\['wave'\].*shape \(3,\)"):
        pullback({"wave": np.ones(3), "count": None, "product": None})


def test_a_pullback_replays_at_new_sizes_and_goes_through_loops():
    for size in (40, 41, 43, 47):
        before, args = lw.stats().traces, [*arrays((size,)), 0.9]
        assert_gradients(diffusion, lw.vjp(diffusion, *args)[1](1.0), args)
    assert lw.stats().traces == before


def test_a_pullback_within_a_gradient():
    def loss(x):
        y, pullback = lw.vjp(np.sin, x)
        return weighed(pullback(y)[0])

    (x,) = arrays((3,))
    np.testing.assert_allclose(lw.grad(loss)(x), lw.grad(lambda x: weighed(np.sin(2 * x) / 2))(x))


def test_it_suits_scipy():
    def rosenbrock(x, b):
        return (b * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    found = scipy.optimize.minimize(lw.value_and_grad(rosenbrock), np.zeros(4), (100,), jac=True)
    np.testing.assert_allclose(found.x, 1, rtol=1e-5)


def test_it_is_a_jitted_function():
    gradient, x = lw.grad(lw.jit(squares, strict=True)), np.ones(3)
    assert len(gradient.explain(x).kernels) == 1
    assert pickle.loads(pickle.dumps(lw.grad(squares)))(x).tolist() == lw.jit(gradient)(x).tolist() == [2, 2, 2]
    with np.errstate(all="raise"):
        assert lw.grad(lambda x: np.sqrt(x).sum())(x * 0).tolist() == [np.inf] * 3
