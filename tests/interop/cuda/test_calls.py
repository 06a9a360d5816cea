"""Jitted functions and operators on a GPU's arrays."""

import collections
import operator
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise as lw
from lanewise.interop.cuda.libraries import CuPy, Torch
from lanewise.ir import dtypes
from tests.agreement import assert_same, leaves
from tests.ops.support import assert_identical, mixed_operands

X = np.random.default_rng(0).standard_normal((6, 40)).astype(np.float32)
WHOLE = np.rint(X * 9)
"""Their sums are the same in any order."""
POSITIONS = np.array([5, -1, 0, 5, 2])
TABLE = np.linspace(0, 1, 40, dtype=np.float32)


def in_place(x, y):
    x[1:] += x[:-1]
    y[::2] = 0
    return x


def scatter(x, at):
    x[at] = x[:5] + 1


def halve_if_large(x):
    return x / 2 if x.max() > 5 else -x


FUNCTIONS = {
    "element-wise": (lambda x, y: np.maximum(x * y + 1.5, 0), X, X[0]),
    "several results": (lambda x: {"sum": x.sum(1), "largest": x.max(), "wide": x.astype(np.float64)}, WHOLE),
    "centred": (lambda x: x - x.sum(0, keepdims=True), WHOLE),
    "views": (lambda x: (x.T, x[::-1, 1::3], (x + 1)[2], x.view(np.int32)), X),
    "writes": (in_place, X, X[0]),
    "gather": (lambda x, at: x[at] * 2, X, POSITIONS),
    "scatter": (scatter, X, POSITIONS),
    "mask": (lambda x: np.where(x > 0, x, x[x < 0].sum()), WHOLE),
    "add.at": (lambda x, at: np.add.at(x, at, x[:5] * 2), X, POSITIONS),
    "complex scatter": (scatter, X + 1j * WHOLE, POSITIONS),
    "bincount": (lambda at: np.bincount(at + 1), POSITIONS),
    "histogram": (lambda x: (np.histogram(x[x > -9], 7), np.histogram(x, 5, (-3, 9), weights=x)), WHOLE),
    "segments": (lambda x, at: np.add.reduceat(x, at[2:4], 1), WHOLE, POSITIONS),
    "filter": (lambda x: np.convolve(x[0], x[1, :5], "same"), WHOLE),
    "scan": (lambda x: np.cumsum(x, 1), X),
    "constants": (lambda x: x * TABLE + np.arange(40, dtype=np.float32) + np.array([[1.0]] * 6), X),
    "lookup": (lambda at: TABLE[at], POSITIONS),
    "branch": (halve_if_large, WHOLE),
    "number": (lambda x: x + float(x.max()), X),
    "empty": (lambda x: (x + 1, x.sum(0)), X[:0]),
    "no axes": (lambda x: x * 3, np.array(2.5)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_results_and_writes_are_numpys(gpu, name):
    function, *arrays = FUNCTIONS[name]
    jitted = lw.jit(function)
    for _ in range(2):  # the second call may be a replay
        ours, theirs = [gpu.put(x) for x in arrays], [x.copy() for x in arrays]
        for got, wanted in zip(leaves([jitted(*ours), ours]), leaves([function(*theirs), theirs]), strict=True):
            assert type(got) is (type(None) if wanted is None else gpu.array_type)
            if wanted is not None:
                assert_identical(gpu.get(got), wanted)


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_every_type_goes_in_and_comes_back(gpu, dtype):
    if dtype == dtypes.BFLOAT16 and gpu.array_type.__module__.startswith("cupy"):
        pytest.skip("CuPy has no bfloat16")
    x, y = mixed_operands(dtype, 2)
    assert_identical(gpu.get(lw.multiply(gpu.put(x), gpu.put(y))), lw.multiply(x, y))


def test_operators_take_options_and_out(gpu):
    x, out = gpu.put(X), gpu.put(np.zeros_like(X))
    assert lw.gelu(x, out=out) is out
    assert_identical(gpu.get(out), lw.gelu(X))
    assert_identical(gpu.get(lw.concat([x, out], axis=1)), np.hstack([X, lw.gelu(X)]))
    assert_identical(gpu.get(lw.flip(x, 0)), X[::-1])
    np.testing.assert_allclose(gpu.get(lw.softmax(x, axis=0)), lw.softmax(X, axis=0), rtol=1e-6)


def test_a_returned_view_is_a_view(gpu):
    x = gpu.put(X)
    assert lw.jit(lambda x: x)(x) is x
    assert gpu.address(lw.jit(lambda x: x[2, 3:])(x)) == gpu.address(x) + 83 * 4


def test_a_returned_numpy_array_stays_one(gpu):
    function = lw.jit(lambda x: (x + 1, TABLE))
    assert all(function(gpu.put(X))[1] is TABLE for _ in range(2))


def test_an_argument_that_is_also_captured(gpu):
    first, second = gpu.put(X), gpu.put(WHOLE)
    function = lw.jit(lambda x: x - first)
    for x, wanted in ((first, X - X), (second, WHOLE - X), (first, X - X)):
        assert_identical(gpu.get(function(x)), wanted)


def test_an_array_that_the_function_keeps_is_the_librarys(gpu):
    kept = SimpleNamespace()

    @lw.jit
    def keep(x):
        kept.argument, kept.double = x, x * 2

    keep(x := gpu.put(X))
    assert kept.argument is x
    assert_identical(gpu.get(kept.double), X * 2)


def test_arguments_may_overlap(gpu):
    @lw.jit
    def add_twice(target, source):
        target += source
        target += source

    for shift in (0, 1, 3, 1):
        x, wanted = gpu.put(X), X.copy()
        add_twice(x[:3], x[shift : shift + 3])
        add_twice.__wrapped__(wanted[:3], wanted[shift : shift + 3])
        assert_identical(gpu.get(x), wanted)


def test_lists_and_dicts_are_changed_in_place(gpu):
    @lw.jit
    def step(state):
        state["before"], state["weights"][0] = state["weights"][0], state["weights"][0] * 2

    state = {"weights": [x := gpu.put(X)]}
    step(state)
    assert state["before"] is x
    assert_identical(gpu.get(state["weights"][0]), X * 2)


def test_a_replay_skips_the_function_but_never_gives_a_stale_result(gpu):
    table, weights, scale = TABLE.copy(), gpu.put(X[0]), 2.0
    function = lw.jit(lambda x: x * table * weights * scale)

    def check(x, host_weights, traces):
        before = lw.stats().traces
        assert_identical(gpu.get(function(gpu.put(x))), x * table * host_weights * scale)
        assert lw.stats().traces - before == traces

    check(X, X[0], 1)
    check(WHOLE, X[0], 0)
    check(X[:2], X[0], 1)
    table[3] = 7
    check(X, X[0], 0)
    scale = 3.0
    check(X, X[0], 1)
    weights = gpu.put(X[1])
    check(X, X[1], 0)
    lw.negative(weights, out=weights)
    check(X, -X[1], 0)


def test_a_replay_checks_its_branch(gpu):
    function = lw.jit(halve_if_large)
    for x in (WHOLE, X, WHOLE, X):
        assert_identical(gpu.get(function(gpu.put(x))), halve_if_large(x))


def test_errors_that_depend_on_data(gpu):
    x, function = gpu.put(X), lw.jit(lambda x, at: x[at])
    function(x, gpu.put(POSITIONS))
    with pytest.raises(IndexError, match="index 10 is out of bounds for axis 0 with size 6"):
        function(x, gpu.put(POSITIONS * 2))
    with pytest.raises(IndexError, match="take: index -7 is out of bounds"):
        lw.take(x, gpu.put(np.array([0, -7, 9])), axis=0)


def test_a_bad_out_is_refused_with_nothing_written(gpu):
    @lw.jit
    def double(x):
        x *= 2
        return x + float(x.max())

    x = gpu.put(X)
    with pytest.raises(ValueError, match="shape"):
        double(x, out=gpu.put(X[0]))
    assert_identical(gpu.get(x), X)


def test_explain_shows_ptx_and_writes_nothing(gpu):
    x, y = gpu.put(X), gpu.put(X[0])
    report = lw.jit(in_place).explain(x, y)
    assert report.replayed
    assert all(".entry kernel" in kernel.asm for kernel in report.kernels) and report.kernels
    assert_identical(gpu.get(x), X)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: np.sort(x), "sort would have to run in NumPy"),
        (lambda x: x @ x.T, "matmul would have to run in NumPy"),
        (lambda x: x[x > 0], "would have to run in NumPy"),
        (lambda x: x.tolist(), r"Python needs the values of an array of shape \(6, 40\)"),
        (lambda x: operator.setitem(x.T.flat, 1, 4), "NumPy|memory"),
        (lambda x: x[0, :1].ctypes, "asks for an array's memory"),
        (lambda x: np.add(x, 1, out=np.frombuffer(bytearray(960), "f4").reshape(6, 40)), "NumPy|memory"),
    ],
)
def test_what_needs_numpy_is_refused(gpu, function, message):
    with pytest.raises(lw.FallbackError, match=f"({message}).*never copied to the host"):
        lw.jit(function)(gpu.put(X))


def test_a_method_reads_writes_and_sets_its_objects_arrays(gpu):
    class Total:
        @lw.jit
        def add(self, x):
            self.sum += x
            self.last = x * 2

    total = Total()
    total.sum = gpu.put(np.zeros_like(X))
    for _ in range(2):
        total.add(gpu.put(X))
    assert_same([gpu.get(total.sum), gpu.get(total.last)], [X * 2, X * 2])


def test_an_array_that_a_class_holds_is_used_where_it_lies(gpu):
    class Layer:
        weights = gpu.put(X)

        @lw.jit
        def apply(self, x):
            return x * self.weights

    assert_identical(gpu.get(Layer().apply(gpu.put(X))), X * X)


def test_numpy_works_on_tables_until_they_meet_the_gpus_values(gpu):
    table = TABLE.copy()

    def function(x):
        total = np.sort(-table)
        total += x[0]
        return total

    jitted = lw.jit(function)
    for _ in range(3):
        assert_identical(gpu.get(jitted(gpu.put(X))), function(X))
        table *= 2
    with pytest.raises(lw.FallbackError, match="writes a GPU's values to a NumPy array"):
        lw.jit(lambda x: np.negative(x[0], out=table))(gpu.put(X))


def test_a_guard_that_fails_late_repeats_no_write(gpu):
    @lw.jit
    def function(x, log):
        x += 1
        log.append(x.sum())
        return halve_if_large(x)

    for start in (WHOLE, WHOLE * 0, WHOLE):
        result = function(x := gpu.put(start), log := [])
        wanted = [halve_if_large(start + 1), start + 1, np.array((start + 1).sum())]
        assert_same([*map(gpu.get, (result, x, *log))], wanted)


def test_a_result_may_be_a_named_tuple(gpu):
    pair = collections.namedtuple("Pair", "low high")
    result = lw.jit(lambda x: pair(x.min(0), x.max()))(gpu.put(X))
    assert_same([*map(gpu.get, result)], [X.min(0), np.array(X.max())])


def test_an_array_on_another_gpu_is_refused(simulated):
    with simulated.cuda.Device(1):
        other = simulated.asarray(X)
    with pytest.raises(lw.FallbackError, match="that is not on GPU 0"):
        lw.jit(lambda x: x + other)(simulated.asarray(X))


def test_mixed_devices_are_refused(gpu):
    message = "add: the arrays must be one library's on one device, but there is .* on GPU 0 and a numpy.ndarray off"
    with pytest.raises(ValueError, match=message):
        lw.add(gpu.put(X), X)
    with pytest.raises(ValueError, match="on one device"):
        lw.jit(np.exp)(X, out=gpu.put(X))


def test_a_type_that_we_lack_is_refused(simulated):
    with pytest.raises(TypeError, match="does not take complex64"):
        lw.erf(simulated.asarray(X.astype(np.complex64)))


def test_each_gpu_has_its_own_context(simulated):
    first = simulated.asarray(X)
    with simulated.cuda.Device(1):
        second = simulated.asarray(X)
    assert [lw.exp(x).device.id for x in (first, second)] == [0, 1]
    assert [context for context, _ in simulated.driver.modules] == [100, 101]
    with pytest.raises(ValueError, match=r"on GPU 0 and .* on GPU 1"):
        lw.add(first, second)


def test_work_is_queued_on_the_current_stream_and_nothing_comes_back(simulated):
    function = lw.jit(lambda x: lw.softmax(x * TABLE).max(0))
    for stream in (5000, 6000, 5000):
        with simulated.using("stream", stream):
            simulated.driver.calls.clear()
            result = function(simulated.asarray(X))
            assert {args[-3] for args in simulated.driver.made("cuLaunchKernel")} == {stream}
            assert not [name for name, _ in simulated.driver.calls if "Synchronize" in name or "DtoH" in name]
            np.testing.assert_allclose(simulated.asnumpy(result), function(X), rtol=1e-6)


def test_memory_is_released(simulated):
    function, x = lw.jit(lambda x: np.cumsum(x - x.max(), 0)), simulated.asarray(np.tile(X, 50))
    for _ in range(2):
        function(x)
        simulated.driver.wait_for_all()
        assert simulated.driver.memory.allocated == 50 * X.nbytes


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "f8"])
def test_cupys_negative_strides(simulated, dtype):
    x = WHOLE.astype(dtype)
    given = simulated.asarray(x)[::-1, ::-3].T
    assert_identical(simulated.asnumpy(lw.add(given, given)), 2 * x[::-1, ::-3].T)


def test_a_method_that_the_library_reads_differently_is_refused(simulated, monkeypatch):
    x = simulated.asarray(X)
    assert_identical(simulated.asnumpy(lw.jit(lambda x: (x * 2).max(1))(x)), (X * 2).max(1))
    monkeypatch.setattr(CuPy, "has_numpys_methods", Torch.has_numpys_methods)
    with pytest.raises(TypeError, match=r"np\.max\(x, axis\)"):
        lw.jit(lambda x: (x * 2).max(1))(x)


def test_a_stride_that_dlpack_cannot_express_is_refused(simulated):
    field = simulated.ndarray((3,), np.float32, simulated.asarray(X).data, (6,))
    with pytest.raises(ValueError, match="multiples of 4 bytes"):
        lw.exp(field)


def test_the_capture_of_a_graph_is_refused_before_anything_is_queued(simulated):
    replayed = lw.jit(lambda x: x * TABLE)
    with simulated.using("stream", 5000):
        replayed(x := simulated.asarray(X))
        simulated.driver.capturing.add(5000)
        simulated.driver.calls.clear()
        for call in (replayed, replayed.explain, lw.exp, lw.jit(halve_if_large)):
            with pytest.raises(RuntimeError, match="cannot be captured in a CUDA graph"):
                call(x)
        assert {name for name, _ in simulated.driver.calls if "Ctx" not in name} == {"cuStreamIsCapturing"}
        simulated.driver.capturing.clear()
        assert_identical(simulated.asnumpy(replayed(x)), X * TABLE)
