"""A derivative that goes through attributes, lists and other code is kept, or else refused."""

import collections
import copy
import dataclasses
import heapq
import statistics
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import interpolate, sparse, special, stats

import lanewise as lw
from tests.gradient.support import arrays, check, weighed
from tests.marks import needs_long_double

Pair = collections.namedtuple("Pair", "first second")
BOX, LONG, BUFFER = SimpleNamespace(), [0.5] * 100, np.zeros(4)
PART, LAST = BUFFER[1:], 0.0
INTERPOLANT = interpolate.RegularGridInterpolator((np.arange(4.0),), np.zeros(4))


@dataclasses.dataclass(frozen=True)
class Model:
    scale: float
    shift: np.ndarray

    def __post_init__(self):
        object.__setattr__(self, "twice", self.scale * 2)


def attributes(x):
    BOX.array, BOX.number, BOX.both = x * x, float(x[0]), (x[1], float(x[2]))
    BOX.array[1:] *= BOX.number
    return weighed(BOX.array) * BOX.both[0] * BOX.both[1]


def records(x):
    pair, model = Pair(x[0], x * x), Model(float(x[1]), x + 1)
    return weighed(pair.first * pair.second + model.twice * model.shift + SimpleNamespace(a=x).a * LONG[0])


def long_list(x):
    LONG[70] = float(x[0])
    return weighed(np.array(LONG) ** 2) + sum(LONG[60:80])


def scratch(x):
    BUFFER[:] = x * x
    y = np.sin(BUFFER) * x
    if y.sum() > 0:
        BUFFER[:] = 0
    return weighed(y + BUFFER)


def aside(x):
    y = x * x
    print(y, f"{y.sum():.3f}")
    stats.norm.cdf(y)
    special.airy(y)
    return weighed(y * x * np.pi)


def stopped(x):
    return weighed(x * lw.stop_gradient(stats.norm.cdf(x * 0 + 1)))


@pytest.mark.parametrize("function", [attributes, records, long_list, scratch, aside, stopped])
def test_it_is_kept(function):
    check(function, *arrays((4,)))


def written_by_a_library(x):
    y = np.ones(4)
    special.airy(x, out=(y, np.ones(4), np.ones(4), np.ones(4)))
    return y.sum()


def kept_by_a_library(x):
    frozen = stats.norm(x[0])
    return frozen.mean() + x.sum()


def through_a_heap(x):
    heap = [1.0]
    heapq.heappush(heap, float(x[0]) + 1)
    return heapq.nlargest(1, heap)[0] * statistics.fmean(heap)


def through_an_alias(x):
    BUFFER[:] = x
    return PART.sum()


@pytest.mark.parametrize(
    ("function", "culprit"),
    [
        (lambda x: special.airy(x)[0].sum() + x.sum(), "airy"),
        (lambda x: stats.rice.logpdf(x, 1).sum(), "logpdf"),
        (lambda x: np.linalg.qr(x[:, None])[0].sum(), "qr"),
        (lambda x: np.unique(x).sum(), "unique"),
        (lambda x: (x.view(np.int64) + 1).view(float).sum(), "bits"),
        (lambda x: x.astype(object).sum(), "sum"),
        pytest.param(lambda x: x.astype(np.longdouble).astype(float).sum(), "astype", marks=needs_long_double),
        (lambda x: np.random.default_rng(0).normal(x).sum(), "normal"),
        (written_by_a_library, "airy"),
        (kept_by_a_library, "mean|norm"),
        (through_a_heap, "heap|nlargest|fmean"),
        (through_an_alias, "shares memory"),
    ],
)
def test_it_is_refused_with_the_line(function, culprit):
    with pytest.raises(lw.FallbackError, match=rf"test_state.py:\d+: .*({culprit})"):
        lw.grad(function)(*arrays((4,)))


def test_effects_and_draws_happen_once_a_call():
    rng, twin, calls = np.random.default_rng(0), np.random.default_rng(0), []

    def noisy(x):
        calls.append(1)
        return x * rng.normal(size=3)

    gradient = lw.grad(lambda x: noisy(x).sum())
    for _ in range(3):
        np.testing.assert_equal(gradient(np.ones(3)), twin.normal(size=3))
        np.testing.assert_equal(lw.vjp(noisy, np.ones(3))[1](np.ones(3))[0], twin.normal(size=3))
    assert len(calls) == 6


@pytest.mark.parametrize(
    "function",
    [
        lambda x: sum({float(x[0]), float(x[1])}) * max({float(x[2]), 0.1}) * {float(x[3])}.pop(),
        lambda x: weighed(copy.copy(x) * copy.deepcopy(x)),
        lambda x: len(f"{x[0]:.3f}") * x.sum(),
    ],
)
def test_it_is_kept_through_sets_and_copies_and_beside_text(function):
    check(function, *arrays((4,)))


def in_a_matrix(x):
    matrix = sparse.eye(4, format="csr")
    matrix.data[:] = x
    return (matrix @ np.ones(4)).sum()


def remember(value):
    global LAST
    LAST = float(value[0])
    return 0


def in_a_callback_s_global(x):
    np.apply_along_axis(remember, 0, x)
    return LAST * x.sum()


def in_a_library_s_table(x):
    INTERPOLANT.values[:] = x
    return INTERPOLANT([0.5]).sum()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: float(str(x[0])),
        lambda x: float.fromhex(float(x[0]).hex()),
        lambda x: np.frombuffer(x.tobytes()).sum(),
        lambda x: sorted([(float(x[0]), 1), (float(x[1]), 2)])[0][0],
        lambda x: (x.astype(">f8").view(">u8") + 1).view(">f8").sum(),
        in_a_matrix,
        in_a_callback_s_global,
        in_a_library_s_table,
    ],
)
def test_a_way_through_text_bits_or_a_library_s_arrays_is_refused(function):
    with pytest.raises(lw.FallbackError):
        lw.grad(function)(*arrays((4,)))


def test_a_refusal_that_the_function_catches_is_raised_all_the_same():
    def loss(x):
        try:
            x.resize((2, 2))
        except Exception:
            return 0.0
        return x.sum()

    with pytest.raises(lw.FallbackError):
        lw.grad(loss)(*arrays((4,)))


def test_a_sparse_matrix_may_change_after_its_product():
    matrix = sparse.random(4, 4, 0.8, "csr", random_state=0)

    def loss(x):
        y = matrix @ x
        matrix.data *= 2
        z = matrix @ x
        matrix.data /= 2
        return weighed(y * z)

    check(loss, *arrays((4,)))


def test_byte_swapped_arrays_may_be_written_to():
    data = np.linspace(0, 2, 20).astype(">f8")

    def loss(x):
        model, late = np.zeros_like(data), data > 1
        model[late] = x[0] * data[late]
        for i in range(1, 20):
            model[i] += model[i - 1] * x[1] / 2 + x[2]
        return weighed(np.sort(model) * x.astype(">f8")[3])

    check(loss, *arrays((4,)))


def test_tables_beside_the_parameters():
    pd, xr = pytest.importorskip("pandas"), pytest.importorskip("xarray")
    frame, field = pd.DataFrame({"t": [0, 0.5, 1], "y": [2.0, 1, 3]}), xr.DataArray([1.0, 2, 4], dims="t")

    def loss(x):
        return ((frame["y"] - x[0] * np.exp(frame.t * x[1])) ** 2).mean() + float(((field * x[2] - x) ** 2).sum())

    def stored(x):
        BOX.column = frame.y * x[0]
        return BOX.column.copy().sum()

    check(loss, *arrays((3,)))
    with pytest.raises(lw.FallbackError):
        lw.grad(stored)(*arrays((3,)))


@pytest.mark.parametrize("wrap", [lambda y: SimpleNamespace(y=y), lambda y: Model(1.0, y), lambda y: y.astype(object)])
def test_a_result_that_hides_its_arrays_is_refused(wrap):
    with pytest.raises(TypeError, match=r"the result\[1\] is .* no derivative"):
        lw.vjp(lambda x: (x, wrap(x * x)), np.ones(3))


@pytest.mark.parametrize(
    "view",
    [
        lambda buffer: buffer[1:],
        lambda buffer: buffer[:4].reshape(2, 2).T.T.ravel(),
        lambda buffer: np.split(buffer, [1])[1],
        lambda buffer: np.flip(buffer)[:4],
    ],
)
def test_a_derivative_passes_through_a_view_of_an_array_that_holds_a_changing_number(view):
    def loss(x, number):
        buffer = np.full(5, number)
        np.subtract(x, 1, out=view(buffer))
        return buffer.sum()

    gradient = lw.grad(loss)
    for number in (1.0, 2.0, 3.0):
        np.testing.assert_array_equal(gradient(np.arange(4.0), number), np.ones(4))


def test_a_write_through_a_view_that_numpy_made_is_refused():
    def loss(x, number):
        buffer = np.full(4, number)
        np.trim_zeros(buffer)[:] = x
        return buffer.sum()

    gradient = lw.grad(loss)
    np.testing.assert_array_equal(gradient(np.arange(4.0), 1.0), np.ones(4))
    with pytest.raises(lw.FallbackError, match="has no derivative"):
        gradient(np.arange(4.0), 2.0)
