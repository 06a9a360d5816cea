"""A size that has changed becomes a name, so that one trace serves the others."""

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same, leaves
from tests.calls import define, traces
from tests.jitted.sized_calls import ON_MATRICES, ON_VECTORS
from tests.marks import needs_memory_limit
from tests.processes import run_script


def count_traces(function, calls, tolerance=0):
    """Each call gives NumPy's result, and leaves its arguments as NumPy does."""
    compiled, count = lw.jit(function), 0
    for args in calls:
        theirs = [x.copy("K") if isinstance(x, np.ndarray) and x.flags.owndata else x for x in args]
        wanted, before = function(*theirs), lw.stats().traces
        assert_same([compiled(*args), list(args)], [wanted, theirs], tolerance)
        count += lw.stats().traces - before
    return count


def vectors(count, least=0, most=3000):
    rng = np.random.default_rng(0)
    return [(rng.integers(-9, 9, size) * 1.0,) for size in rng.integers(least, most, count)]


@pytest.mark.parametrize("expression", ON_VECTORS + ON_MATRICES)
def test_few_traces_serve_all_sizes_with_the_bits_of_their_own(expression):
    function, rng = define(f"def f(x):\n    return {expression}"), np.random.default_rng(1)
    shapes = rng.integers(20, 6000, (12, 1)) if expression in ON_VECTORS else rng.integers(10, 90, (12, 2))
    compiled, count = lw.jit(function), 0
    for shape in shapes:
        count += traces(compiled, x := rng.normal(size=shape))
    assert count <= 4
    assert_same(compiled(x), function(x), 1 << 16)
    assert [np.asarray(y).tobytes() for y in leaves(compiled(x))] == [
        np.asarray(y).tobytes() for y in leaves(lw.jit(function)(x))
    ]


def test_a_thousand_sizes_take_at_most_five_traces():
    def levels(samples, hop=16):
        x = np.append(samples[0], samples[1:] - 0.5 * samples[:-1])
        count = len(x) // hop
        return (x[: count * hop].reshape(count, hop) ** 2).sum(axis=1) / len(x)

    assert count_traces(levels, vectors(1000, least=3)) <= 5
    assert count_traces(lambda x: x * 2 + len(x), vectors(1000, most=40)) == 4


def test_sizes_that_happen_to_be_equal_are_not_tied():
    def f(x, y):
        return x.T * len(x) - x.sum(axis=1), y[::-1] + x.shape[1]

    calls = [(np.ones((rows, columns)), np.ones(size)) for rows, columns, size in [(9,) * 3, (12,) * 3, (14, 33, 7)]]
    assert count_traces(f, calls) == 2


@pytest.mark.parametrize("kind", [int, np.int64, np.int32])
def test_an_integer_argument_is_a_bound(kind):
    def attend(cache, new, position):
        cache[:, position] = new
        return (cache[:, : position + 1] * new[:, None]).sum(axis=1), cache[:, position - 2 : position + 1].max()

    calls = [(np.arange(1600.0).reshape(4, 400).copy(), np.arange(4.0), kind(k)) for k in range(3, 300)]
    assert count_traces(attend, calls) <= 3


def test_a_crop_of_a_changing_picture_has_changing_strides():
    rng = np.random.default_rng(0)
    pictures = [rng.integers(0, 255, (*rng.integers(40, 90, 2), 3), np.uint8) for _ in range(30)]
    assert count_traces(lambda x: x[..., ::-1] / 255, [(x[5:-3, 4:-7],) for x in pictures]) == 2
    assert count_traces(lambda x: x.sum(axis=1), [(x[:32, :32],) for x in pictures]) == 2


def test_a_question_about_a_size_is_a_guard():
    def f(x):
        if len(x) < 100:
            return x + 1
        return x - 1 if len(x) % 2 else -x

    assert count_traces(f, vectors(200, least=2, most=200)) == 4


def test_a_size_keeps_the_meaning_of_an_int():
    def f(x):
        n = len(x)
        return x * n, n / 7, n**9 * n * n, -n // 3, -n % 7, divmod(n, -4), type(n), f"{n:5d}", [0] * (n % 2), x.shape

    assert count_traces(f, [(x.astype(np.float32),) for (x,) in vectors(40, least=2)]) <= 3


def test_products_of_integers_do_not_wrap():
    def f(x, k):
        return x[:k].sum(), k * k * k * (k - len(x)) * len(x)

    count_traces(f, [(np.ones(n), k) for n, k in [(5, 2), (6, 3), (7, 1 << 39), (8, 1 << 70), (9, -(1 << 39)), (4, 3)]])


def test_an_error_names_the_sizes_of_its_own_call():
    def f(x, y):
        try:
            return x + y
        except ValueError as error:
            return str(error)

    compiled = lw.jit(f)
    for n in range(3, 8):
        assert_same(compiled(np.ones(n), np.ones(n)), np.full(n, 2.0))
        assert f"({n},) ({n + 1},)" in compiled(np.ones(n), np.ones(n + 1))


def test_an_index_is_checked_against_each_size():
    compiled = lw.jit(lambda x, k: x[k] + x[[2, 4]])
    for n in (9, 10, 11):
        compiled(np.ones(n), n - 1)
    for n, k in [(4, 0), (12, 12), (12, -13)]:
        with pytest.raises(IndexError, match=f"size {n}"):
            compiled(np.ones(n), k)


def test_a_short_loop_asks_nothing_about_sizes():
    def smooth(x):
        for _ in range(5):
            x[1:-1] = (x[2:] + x[:-2]) / 2
        return x

    assert count_traces(smooth, vectors(40, least=5, most=100_000)) == 2


@needs_memory_limit
def test_a_view_of_a_large_array_reserves_no_address_space(tmp_path):
    script = """
        from tests.processes import limit_memory
        f = lw.jit(lambda x: x[::4096, 1:].T.reshape(15, -1, 2)[..., 0] + 1)
        f(np.zeros((1 << 14, 16)))
        x = np.zeros((1 << 24, 16))
        limit_memory(1 << 29)
        assert f(x).shape == lw.jit(f.__wrapped__)(x).shape == (15, 2048)
    """
    run_script(tmp_path, script)


def test_both_sides_of_a_test_on_data_are_traced_once():
    def f(x):
        y = x[1:-1] * 2
        return y - 1 if y[0] > 0 else y[::2]

    assert count_traces(f, vectors(100, least=10)) <= 4


def test_clips_of_one_frame_and_of_many_may_alternate():
    def frames(x):
        starts = 16 * np.arange(1 + (len(x) - 40) // 16)
        return x[np.arange(40)[None] + starts[:, None]].sum(axis=1)

    assert count_traces(frames, vectors(100, least=40, most=100)) <= 5


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: (np.roll(x[:320].reshape(10, 32), -k) / 3).sum(axis=-1),
        lambda x, k: (np.roll(x[:320].reshape(10, 32), (k, 2), (1, 0)) / 3).sum(axis=-1),
        lambda x, k: (x[np.arange(400) + 160 * np.arange(k)[:, None]] ** 2).mean(axis=1),
        lambda x, k: (x[np.arange(400) - 160 * np.arange(k)[:, None]] ** 2).mean(axis=1),
        lambda x, k: (x[:1600].reshape(40, 40)[:, np.arange(24) + k] / 3).sum(axis=1),
        lambda x, k: np.pad(x[:1800].reshape(6, 300).T, ((0, k), (1, 0)), constant_values=0.3).sum(axis=0),
    ],
)
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_a_changing_shift_index_or_width_keeps_the_order_of_a_sum(function, dtype):
    compiled, x = lw.jit(function), np.random.default_rng(0).normal(size=2000).astype(dtype)
    for k in (3, 5, 7, 6):
        assert compiled(x, k).tobytes() == lw.jit(function)(x, k).tobytes()
        np.testing.assert_allclose(compiled(x, k), function(x, k), 1e-4, 1e-5)
