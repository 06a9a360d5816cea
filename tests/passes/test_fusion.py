import numpy as np
import pytest

import lanewise as lw
from tests.passes.plans import count, launches, nests, normal


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def layer_norm(x, axis=-1):
    centred = x - x.mean(axis, keepdims=True)
    return centred / np.sqrt((centred**2).mean(axis, keepdims=True) + 1e-5)


@pytest.mark.parametrize("function", [softmax, layer_norm])
@pytest.mark.parametrize(
    ("shape", "axis"), [((7,), -1), ((8, 100), -1), ((512, 1000), -1), ((9000, 10), -1), ((4, 21, 64, 64), 1)]
)
def test_a_reduction_and_its_users_are_one_kernel_that_moves_each_byte_once(function, shape, axis):
    x = normal(*shape)
    (launch,) = launches(lambda x: function(x, axis), x)
    assert launch.traffic < 2.1 * x.nbytes + 64


def test_a_costly_value_is_computed_once():
    assert count("exp", nests(softmax, normal(64, 1000))) == 1


def test_a_row_less_its_mean_is_computed_again_and_not_stored():
    assert count("subtract", nests(layer_norm, normal(64, 1000))) == 2


def test_work_on_a_broadcast_operand_is_done_once():
    first, second = launches(lambda x, row: x * np.exp(row), normal(2000, 300), normal(300))
    assert (first.operators, second.operators) == (("exp",), ("multiply",))


def test_several_outputs_share_a_pass():
    def step(weight, gradient):
        moment = np.tanh(gradient)
        return weight - moment, moment * moment, moment.max()

    first, *_ = found = nests(step, normal(300_000), normal(300_000, seed=1))
    assert (len(first.stores), count("tanh", found)) == (3, 1)


def test_fusion_sees_through_a_reshape():
    def group_norm(x, weight):
        return layer_norm(x.reshape(8, 4, -1)).reshape(x.shape) * weight

    assert len(launches(group_norm, normal(8, 16, 40, 40), normal(16, 1, 1))) == 1
    assert len(nests(lambda a, b: (a * a).ravel() + b, normal(300, 500), normal(150_000))) == 1


def test_stencil_sweeps_are_not_inlined_into_each_other():
    def smooth(x):
        for _ in range(10):
            x = (x[1:-1, 2:] + x[1:-1, :-2] + x[2:, 1:-1] + x[:-2, 1:-1]) * 0.25
        return x

    assert count("load", nests(smooth, normal(400, 400))) <= 10 * 5


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.roll(x, 1, 0) + np.roll(x, -1, 1) - x,
        lambda x: np.concatenate([x, -x], 1) * 2,
        lambda x: np.pad(x, 1)[2:, 1:-1] - np.pad(x, 1, "edge")[1:-1, :-2],
    ],
)
def test_pieces_are_read_where_they_lie(function):
    for launch in launches(function, normal(500, 400)):
        assert (launch.scratch, launch.writes) == (0, ("output0",))


def test_a_costly_chain_on_bytes_is_a_table():
    image = np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8)
    for x in (image, image.view(np.int8)):
        table, lookup = nests(lambda x: np.abs(x / 255) ** 2.2, x)
        assert (count("pow", [table]), count("pow", [lookup])) == (1, 0)


def test_a_long_function_is_cut_into_bodies_of_bounded_length():
    def long(x):
        for _ in "." * 5000:
            x = np.abs(-x)
        return x

    assert max(len(nest.nodes) for nest in nests(long, normal(50, 50) / 9)) < 1000


def test_hundreds_of_arguments():
    arrays = [normal(40, seed=k) for k in range(500)]
    assert launches(lambda *arrays: sum(arrays), *arrays)


@pytest.mark.parametrize(
    "function",
    [lambda a, p, r: (r @ a, a @ p), lambda a, p, r: ((a @ p) @ a,), lambda a, p, r: (a.max(1), a.min(0))],
)
def test_sums_along_rows_and_down_columns_share_a_pass_and_keep_their_bits(function):
    a, p, r = normal(1030, 700), normal(700), normal(1030)
    assert len(launches(function, a, p, r)) == 2
    compiled = lw.jit(function)
    for rows in (1030, 1000, 513, 90, 2):
        args = a[:rows], p, r[:rows]
        for got, fresh, wanted in zip(compiled(*args), lw.jit(function)(*args), function(*args), strict=True):
            assert np.array_equal(got, fresh)
            np.testing.assert_allclose(got, wanted, atol=1e-5 * np.abs(wanted).max())
