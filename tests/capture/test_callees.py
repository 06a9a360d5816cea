"""What a function calls is followed, lowered or given real values, and cannot tell which."""

import collections
import dataclasses
import datetime
import decimal
import functools
import hashlib
import json
import math
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.fft
import scipy.interpolate
import scipy.linalg
import scipy.ndimage
import scipy.optimize
import scipy.signal
import scipy.sparse
import scipy.stats
from numpy import asarray, zeros
from scipy.special import softmax

import lanewise as lw
from tests.agreement import assert_same, assert_same_outcome, outcome
from tests.calls import X, agrees, define, programs, replaying, traces

TABLE = np.arange(256.0)
IMAGE = np.random.default_rng(0).random((5, 4, 3))
SPLINE = scipy.interpolate.CubicSpline(X, X**2)
SPARSE = scipy.sparse.csr_array(np.eye(6))


def padded(x):
    result = zeros(len(x) + 1)
    result[1:] = asarray(x)
    return result


def imports_inside(x):
    from numpy import asarray as convert

    return convert(x) + 1


@np.errstate(all="ignore")
def quiet(x):
    return np.asarray(x) * 2


@pytest.mark.parametrize(
    "function",
    [
        padded,
        imports_inside,
        lambda x: softmax(x),
        lambda x: (np.r_[0, x * 2, 1:3], np.c_[x, -x]),
        lambda x: (
            np.uint8(x * 9),
            np.float32(x.sum()),
            np.float64(x) is x,
            np.int8(3),
            np.float32(x).dtype == np.float32,
        ),
        lambda x: (
            x.astype(np.float32).dtype.type is np.float32,
            (np.int8 if x.ndim else np.int16)(3),
            np.int8.__name__,
        ),
        lambda x: TABLE[x.astype(np.uint8)] + np.take(TABLE, x.astype(np.uint8)),
        lambda x, helper=padded: helper(x) * 2,
        lambda x, xp=np: xp.asarray(x) + xp.ones(6),
        lambda x, reference=np.max: x - reference(x) if reference is np.max else x,
        lambda x: x + 1 if type(x) is np.ndarray and isinstance(int, type) else x,
        lambda x: x + {np.sum: 1, np.mean: 2}[np.mean] + np.hanning(6),
    ],
)
def test_fuses_and_is_replayed(function):
    assert_same(replaying(function, X)(X), function(X), tolerance=4)


def test_sees_through_the_errstate_decorator():
    assert_same(lw.jit(quiet, strict=True)(X), X * 2)


colours = functools.partial(pytest.importorskip, "matplotlib.colors")


def shuffled(x):
    rows = np.arange(12).reshape(6, 2) + x[:, None]
    np.random.default_rng(0).shuffle(rows)
    return rows


def in_threads(x):
    with ThreadPoolExecutor(2) as pool:
        return np.concatenate(list(pool.map(padded, np.split(x + 1, 2))))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: colours().rgb_to_hsv(IMAGE * (x[1] / 2)) + 1,
        lambda x: colours().Normalize(0, 9)(x + 1).filled(),
        lambda x: scipy.ndimage.uniform_filter(x * 2, 3) + 1,
        lambda x: scipy.stats.norm.cdf(x * 2),
        lambda x: scipy.optimize.brentq(lambda t: (np.asarray(x) * 2).sum() - t, 0, 100),
        lambda x: SPLINE(x / 2) + SPARSE @ (x + 1),
        lambda x: np.apply_along_axis(padded, 0, x[:, None] + 1),
        lambda x: np.ma.masked_greater(x + 1, 3).sum(),
        lambda x: (zlib.crc32(x + 1), hashlib.sha256(x * 2).hexdigest(), bytes(memoryview(x + 3))),
        shuffled,
        in_threads,
    ],
)
def test_libraries_stay_right(function):
    compiled = lw.jit(function)
    for x in (X, X, X[::-1].copy() / 4):
        assert_same(compiled(x), function(x), tolerance=4)
    assert traces(compiled, x) == 0


@pytest.mark.parametrize(
    "name",
    ["matplotlib.colors.rgb_to_hsv", "matplotlib.colors.hsv_to_rgb", "scipy.ndimage.sobel", "scipy.stats.zscore"],
)
def test_library_functions_under_jit(name):
    module, _, name = name.rpartition(".")
    function = getattr(pytest.importorskip(module), name)
    assert_same(lw.jit(function)(IMAGE), function(IMAGE), tolerance=64)


def test_a_foreign_callable_gets_real_arrays_and_is_reported():
    compiled = lw.jit(lambda x: zlib.adler32(x + 1))
    assert compiled(X) == zlib.adler32(X + 1)
    assert "adler32" in compiled.explain(X).fallbacks[0]


@dataclasses.dataclass(slots=True)
class Slotted:
    buffer: np.ndarray


class Indirect:
    def __init__(self, buffer):
        self._parts = collections.deque([buffer])

    @property
    def buffer(self):
        return self._parts[0]


@pytest.mark.parametrize("hold", [lambda x: SimpleNamespace(buffer=x), Slotted, Indirect])
def test_an_argument_that_an_object_also_holds_is_used_at_once(hold):
    def step(holder, x):
        before = x * 2
        holder.buffer[:] += 1
        x *= 3
        return before, holder.buffer.tolist(), x is holder.buffer

    ours, theirs = X.copy(), X.copy()
    assert_same([lw.jit(step, strict=True)(hold(ours), ours), ours], [step(hold(theirs), theirs), theirs])


def test_a_list_that_an_object_also_holds_is_not_copied():
    def step(holder, items):
        holder.items.append(items[0] + 1)
        items.append(len(items))

    items = [X]
    lw.jit(step)(SimpleNamespace(items=items), items)
    assert_same(items, [X, X + 1, 2])


def test_threads_lose_no_change_to_shared_containers():
    kept, state, lock = [X], {"count": 0, "weights": X}, threading.Lock()

    def count(x):
        with lock:
            state["count"] += 1
        return x + state["weights"]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lw.jit(lambda x: kept.append(x + 1), strict=True), [X] * 40))
        list(pool.map(lw.jit(count, strict=True), [X] * 40))
    assert (len(kept), state["count"]) == (41, 40)


def test_a_closure_that_outlives_the_call_sees_the_real_things():
    later = lw.jit(lambda x: lambda: (np.zeros(2), TABLE, x + 1), strict=True)(X)
    assert_same(later(), (np.zeros(2), TABLE, X + 1))


def test_a_long_chain_of_closures():
    function = np.negative
    for _ in range(400):
        function = (lambda inner: lambda x: inner(x))(function)
    assert_same(lw.jit(function)(X), -X)


def test_numpys_types_called_or_dotted_take_lazy_arrays():
    function = define(
        "def f(x):\n"
        "    result = np.ndarray(x.shape, float32)\n"
        "    result[:] = float32(x) + np.ndarray.sum(x)\n"
        "    return result, *map(np.ndarray.flatten, [x, np.ones(2)]), np.ndarray.__name__, float32 is np.float32",
        float32=np.float32,
    )
    assert_same(lw.jit(function, strict=True)(X), function(X))


def test_a_shuffle_is_a_draw_and_no_fallback():
    assert_same(replaying(shuffled, X)(X), shuffled(X))


def test_numpys_truth_values_keep_their_identity():
    assert lw.jit(lambda x: (x > 9).any() is np.False_)(X)


def test_a_lazy_array_left_in_a_list_that_unknown_code_may_see():
    kept = []
    lw.jit(define("def f(x, kept):\n    global count\n    count = 1\n    kept.append(x * 2)"))(X, kept)
    assert type(kept[0]) is np.ndarray


@pytest.mark.parametrize(
    "function",
    [
        lambda x: datetime.timedelta(seconds=x.max()),
        lambda x: decimal.Decimal(x.max()),
        lambda x: np.timedelta64((x * 2).argmax(), "s"),
        lambda x: np.random.SeedSequence((x * 2).argmax()).generate_state(2),
        lambda x: json.dumps(collections.OrderedDict(peak=x.max())),
    ],
)
def test_compiled_code_takes_a_computed_scalar(function):
    agrees(function, lambda: (X,), lambda: (X[::-1] * 3,))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: scipy.signal.lfilter([1, 2], [1, 0.5], x * 2) + 1,
        lambda x: scipy.linalg.solve_triangular(np.tri(6), x * 2) + 1,
        lambda x: scipy.fft.dct(x * 2) + 1,
        lambda x: scipy.special.dawsn(x * 2) + 1,
        lambda x: SPARSE @ (x * 2) + 1,
        lambda x: SPARSE.T.dot(x * 2) + 1,
    ],
)
def test_scipy_is_a_step_between_kernels(function):
    assert programs(agrees(function, lambda: (X,), lambda: (X * 3,))) == 2


PAIRS = [(k, k + 0.5) for k in range(100)]


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: np.array(rows, "i4,f8"),
        lambda rows: np.fromiter(rows, dtype="i4,f8"),
        lambda rows: np.array(rows, dtype=object),
        lambda rows: np.concatenate([*rows, (1,)]),
        lambda rows, numbers=[*range(1, 100)]: (math.prod(numbers), sum(numbers), max(numbers), repr(numbers)),
        lambda rows, ragged=[*PAIRS, (1, 2, 3)]: np.concatenate(ragged),
        lambda rows: np.array(rows) * 2 + np.mean(rows),
    ],
)
def test_a_long_list_is_not_taken_for_an_array(function):
    agrees(lambda x, rows: (x + 1, function(rows)), lambda: (X, PAIRS))


SEQUENCES = {
    "long": lambda k: [0.0, *range(1, 100 + k), 0.0],
    "short": lambda k: [0.0, *range(1, 4 + k), 0.0],
    "tuple": lambda k: (0, *range(100 + k)),
    "range": lambda k: range(100 + k),
    "rows": lambda k: [[0.0, 1.0, 2.0]] * (40 + k),
}


@pytest.mark.parametrize("sequence", SEQUENCES.values(), ids=SEQUENCES)
@pytest.mark.parametrize(
    "convert", [np.asarray, np.asanyarray, np.ascontiguousarray, np.atleast_1d, np.squeeze, np.real]
)
def test_a_sequence_that_is_converted_is_an_array_of_its_own(convert, sequence):
    def work(numbers):
        array = convert(numbers)
        array[1] += 1
        return array * 2, array[:, None], convert(numbers)

    compiled = lw.jit(work)
    for k in (0, 1, 2, 2):
        assert_same(compiled(sequence(k)), work(sequence(k)))


@pytest.mark.parametrize("sequence", SEQUENCES.values(), ids=SEQUENCES)
@pytest.mark.parametrize(
    "function",
    [
        lambda numbers: np.trim_zeros(numbers),
        lambda numbers: np.diff(numbers, 0),
        lambda numbers: np.copyto(numbers, 1),
        lambda numbers: np.put(numbers, 0, 1),
        lambda numbers: np.unstack(numbers),
        lambda numbers: np.nan_to_num(numbers, copy=False),
        lambda numbers: np.sqrt(np.array(numbers) * 1.0, numbers if type(numbers) is list else None),
        lambda numbers: np.fix(np.array(numbers) * 1.0, numbers if type(numbers) is list else None),
        lambda numbers: np.add(np.array(numbers), 1, out=numbers if type(numbers) is list else None),
    ],
)
def test_a_function_that_tells_a_list_from_an_array_gets_the_list(function, sequence):
    compiled = lw.jit(function)
    for k in range(3):
        assert_same_outcome(outcome(compiled, sequence(k)), outcome(function, sequence(k)))


def test_an_array_of_objects_holds_the_callers_own_containers():
    lists, dicts = [[1], [2, 3]], [{"a": 1}, {"b": 2}]
    compiled = lw.jit(lambda: (np.array(lists, dtype=object)[1], np.array(dicts)[1], np.diff(lists, 0)))
    for _ in range(2):
        assert list(map(id, compiled())) == [id(lists[1]), id(dicts[1]), id(lists)]


def test_numpy_calls_back_with_real_values_where_it_does_the_work():
    def work(x, calls):
        steps = np.arange(6.0)
        return x + np.piecewise(steps, [steps > 2], [lambda t: calls.append(type(t)) or t * 2, 0]), calls

    agrees(work, lambda: (X, []))
