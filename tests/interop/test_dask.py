import dataclasses
import itertools

import dask
import dask.array as da
import ml_dtypes
import numpy as np
import pytest
import scipy.special

import lanewise as lw
from lanewise.array import callees
from lanewise.array.registry import Method, name_of
from lanewise.interop.dask.conversions import gives_views, is_numpys_alone
from lanewise.interop.dask.stage import Step
from tests.agreement import leaves, outcome
from tests.marks import needs_cluster
from tests.processes import run_script

X = np.random.default_rng(0).standard_normal((12, 10)).astype(np.float32)
ROW = np.linspace(1, 2, 10, dtype=np.float32)


def chain(x):
    return np.where(x > 0, np.exp(-x) * 2, scipy.special.erf(x) + ROW).astype(np.float64).clip(0, 1.5)


def softmax(x):
    weights = np.exp(x - x.max(axis=1)[:, None])
    return weights / np.sum(weights, -1, keepdims=True)


def standardise(x):
    y = np.tanh(np.asarray(x)) + 1
    return (y - y.mean()) / y.std(axis=0)


def assignments(x):
    y = x * 2
    y[y < 0] = 0
    y[2:4] = 7
    y += 1
    return np.sqrt(y, out=y)


FUNCTIONS = {
    "chain": chain,
    "softmax": softmax,
    "standardise": standardise,
    "assignments": assignments,
    "pairs": lambda x: ((x[:, None, :] - x[None]) ** 2).sum(-1),
    "moved": lambda x: np.abs(np.concatenate([x.T, x.T * 2])[1:] @ x) + 1,
    "numpy operands": lambda x: X * x + [[k] for k in range(12)] - np.float64(1),
    "selection": lambda x: lw.gelu(x[x > 0] * 2).sum(),
    "nested": lambda x: {"parts": (x + 1, lw.jit(chain)(x)), "row": x[..., 3], "largest": x.argmax(axis=1)},
    "counts": lambda x: (np.histogram(x * 2, 5, (-1, 1))[0], np.bincount((x[0] > 0) + 1, minlength=3)),
    "complex": lambda x: np.abs(x * 1j + 1),
    "scan": lambda x: np.cumsum(x, axis=1) + np.linalg.norm(x, axis=1, keepdims=True),
    "branch": lambda x: x + 1 if x.max() > 0 else x - 1,
    "long": lambda x: sum(x * k for k in range(140)),
    "norm": lambda x: lw.layer_norm(lw.softmax(x, axis=0), ROW, ROW),
    "channels": lambda x: lw.dequantize(lw.quantize(lw.prelu(x, ROW, axis=1), ROW / 8, axis=1), ROW, axis=1),
    "reductions": lambda x: (lw.var(x, 0, ddof=1), lw.logsumexp(x, 1), lw.all_zeros(x), lw.global_max_pool(x, 1)),
    "spellings": lambda x: (scipy.special.softmax(x), x.astype(dtype="f8"), lw.take(x, [1, 17])),
    "layout": lambda x: lw.take(lw.flip(lw.pad(lw.stack([x, x]), 1), axis=1), [1, 2], axis=2),
}


def assert_agrees(lazy, wanted):
    for got, reference in zip(leaves(lazy), leaves(wanted), strict=True):
        assert type(got) is da.Array
        computed = got.compute(scheduler="synchronous")
        assert (got.shape, got.dtype) == (computed.shape, computed.dtype)
        np.testing.assert_allclose(computed, reference, rtol=1e-4, atol=1e-5, strict=True)


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("the call is not lazy")


@pytest.mark.parametrize("chunks", [(5, -1), (5, 4), -1], ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_results_are_lazy_and_numpys(name, chunks):
    with dask.config.set(scheduler="synchronous" if name == "branch" else refuse_to_compute):
        lazy = lw.jit(FUNCTIONS[name])(da.from_array(X, chunks))
    assert_agrees(lazy, FUNCTIONS[name](X))


@pytest.mark.parametrize("function", [chain, softmax, lw.gelu, lw.softmax, lambda x: lw.layer_norm(x + 1, ROW, ROW)])
def test_a_stage_is_one_task_a_chunk_and_one_kernel(function):
    x, jitted = da.from_array(X, (4, -1)), lw.jit(function, strict=True)
    lazy = jitted(x)
    assert len(lazy.dask) - len(x.dask) == x.npartitions
    assert lazy.name == jitted(x).name
    traces = lw.stats().traces
    lazy.compute(scheduler="synchronous")
    assert lw.stats().traces - traces <= 1
    assert len(jitted.explain(x).kernels) == 1


def test_explain_says_what_is_left_to_dask():
    report = lw.jit(standardise).explain(da.from_array(X, (4, -1)))
    assert len(report.kernels) == 2
    assert "test_dask.py" in report.note
    assert "mean: it reduces across chunks" in report.note


def test_operators_take_operands_that_are_chunked_differently():
    assert_agrees(lw.hypot(da.from_array(X, (5, 3)), da.from_array(X[0], 4)), np.hypot(X, X[0]))


def test_sixteen_bit_floats_are_summed_across_chunks_in_float32():
    total = lw.sum(da.from_array(np.ones(4096, ml_dtypes.bfloat16), 1024)).compute()
    assert (total, total.dtype) == (4096, ml_dtypes.bfloat16)


def test_a_later_change_to_a_numpy_operand_is_not_seen():
    scale = ROW.copy()
    lazy = lw.multiply(da.from_array(X, (5, -1)), scale), lw.jit(lambda x: x * scale)(da.from_array(X, 5))
    scale[:] = 0
    assert_agrees(lazy, (X * ROW, X * ROW))


def test_assignments_and_out_change_the_callers_array():
    @lw.jit
    def clear(x):
        before = x + 0
        x[x < 0] = 0
        return before

    x, out = da.from_array(X, 5), da.zeros(X.shape)
    assert lw.exp(clear(x), out=out) is out
    assert_agrees((x, out), (np.maximum(X, 0), np.exp(X).astype(np.float64)))


@dataclasses.dataclass
class Box:
    item: object


def keep_everywhere(x, box, log):
    y = x * 2
    box.item, box.pair, box.own = y, (y + 1, [y + 2]), {"deep": [Box(y + 3)]}
    log.extend(y + k for k in (4, 5))
    box.later, box.converted = lambda: y + 6, np.asarray(x)
    y[y < 0] = 0
    return box.item is y


def test_what_the_function_keeps_is_dasks_own():
    box, log = Box(None), []
    assert lw.jit(keep_everywhere)(da.from_array(X, 5), box, log)
    kept = [box.item, box.later(), box.pair[0], box.pair[1][0], box.own["deep"][0].item, *log]
    assert_agrees(kept, [np.maximum(X * 2, 0) + k for k in (0, 6)] + [X * 2 + k for k in range(1, 6)])
    assert type(box.converted) is np.ndarray


def test_assignments_pass_between_the_function_and_code_that_is_not_traced():
    namespace = {}
    exec("def clear(x):\n    total = x.sum()\n    x[0] = 0\n    return total", namespace)

    def function(x):
        x[1] = 1
        return namespace["clear"](x), x * 2

    assert_agrees(lw.jit(function)(da.from_array(X.copy(), 5)), function(X.copy()))


def test_arrays_in_objects_and_loops_are_fused_too():
    def function(x, box):
        for _ in range(len(x)):
            x = x + np.exp(box.item) / x.shape[0]
        return x

    x = da.from_array(X, (4, -1))
    lazy = lw.jit(function)(x, Box(x))
    assert len(lazy.dask) - len(x.dask) == x.npartitions
    assert_agrees(lazy, function(X, Box(X)))


def test_explain_assigns_nothing():
    x = da.from_array(X, 5)
    lw.jit(lambda x: np.exp(x, out=x)).explain(x)
    assert_agrees(x, X)


def test_masked_chunks_keep_their_masks():
    masked = np.ma.masked_less(X, 0)
    result = lw.jit(lambda x: (x * 2).sum(axis=1))(da.from_array(masked, (5, -1), asarray=False)).compute()
    np.testing.assert_allclose(result, (masked * 2).sum(axis=1))


MASKED = np.ma.masked_less(X, 0)


def assert_masked_alike(got, wanted):
    assert type(got) is type(wanted)
    np.testing.assert_array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(wanted))
    np.testing.assert_allclose(np.ma.filled(got, 0), np.ma.filled(wanted, 0), rtol=1e-5, strict=True)


def fill_large(x):
    y = x + 1
    y[y > 2] = 0
    return y


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.linalg.norm(x, 1, axis=1),
        lambda x: np.linalg.norm(lw.abs(x), axis=1),
        lambda x: np.asarray(x).sum(axis=1),
        lambda x: np.cumsum(x, 1),
        lambda x: x.std(axis=1),
        fill_large,
    ],
)
def test_masked_chunks_mean_what_they_do_to_dask(function):
    x = da.from_array(MASKED, (5, -1))
    assert_masked_alike(*dask.compute(lw.jit(function)(x), function(x), scheduler="synchronous"))


def test_operators_keep_or_refuse_a_mask():
    x, masked = da.from_array(X, (5, -1)), da.from_array(MASKED, (5, -1))
    for lazy in (lw.add(x, masked), lw.add(x, MASKED)):
        assert type(lazy._meta) is np.ma.MaskedArray
        assert_masked_alike(lazy.compute(), X + MASKED)
    assert_masked_alike(lw.sum(masked, 1).compute(), MASKED.sum(1))
    with pytest.raises(TypeError, match="softmax needs chunks that are plain"):
        lw.softmax(masked)


@pytest.mark.parametrize("chunks", [(5, -1), (5, 4)], ids=str)
@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x.clip(0), x.clip(max=1), x.round(1)),
        lambda x: (x.sum(split_every=2), x.sum(1, None, True), x.max(1, True), x.any(1, True, 2)),
        lambda x: (x.std(1, None, True, 1), x.var(1, None, False, 1), x.mean(1, out=None)),
        lambda x: (x.cumsum(1, method="blelloch"), x.argmin(1, split_every=2)),
        lambda x: (np.asarray(x).max(1, None, True), np.asarray(x).std(1, None, None, 1), np.asarray(x).cumsum()),
    ],
)
def test_methods_take_their_own_librarys_parameters(function, chunks):
    x = da.from_array(X, chunks)
    assert_agrees(lw.jit(function)(x), dask.compute(*function(x)))


def through_a_slice(y):
    head = y[:3]
    head += 10
    return y


def under_a_view(y):
    column, flat, copy = y.T[2], y.reshape(-1), y.T.reshape(-1)
    y[y < 0] = 0
    return column * 2, flat, copy


def through_rows(y):
    for row in (y := y * 2):
        row -= row[0]
    return y


def through_parts(y):
    left, right = np.split(y * 2, 2, axis=1)
    right += left
    y[:, :5], right = right.base[:, 5:], np.flip(y, 1)
    np.exp(y[:, :1], out=right[:, :1])
    return y


def by_numpys_means(y):
    z, total = y + 1, np.zeros_like(X)
    y.sort()
    np.fill_diagonal(z, 7)
    total += z * 2 + y.astype(y.dtype)
    return y, z, total


def through_another_name(y):
    same, copy, total = np.asarray(y), np.array(y), y.sum()
    before = total
    same *= 2
    total += 1
    y[y < 0] = 0
    return y, copy, before, total


@pytest.mark.filterwarnings("ignore:The `numpy.split` function is not implemented")
@pytest.mark.parametrize("convert", [np.array, np.asarray])
@pytest.mark.parametrize(
    "function", [through_a_slice, under_a_view, through_rows, through_parts, by_numpys_means, through_another_name]
)
def test_an_array_that_was_converted_has_views_and_writes(function, convert):
    x = da.from_array(X.copy(), 5)
    with dask.config.set(scheduler=refuse_to_compute if function is through_another_name else "synchronous"):
        results = lw.jit(lambda x: function(convert(x)))(x)
    for got, wanted in zip(leaves(results), leaves(function(X.copy())), strict=True):
        np.testing.assert_allclose(np.asarray(got), wanted, rtol=1e-5, strict=True)
    np.testing.assert_array_equal(x.compute(), X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "statements",
    [
        "y.astype(y.dtype, copy=False)[0] += 1",
        "np.einsum('ij->ji', y)[0] += 1",
        "z = np.broadcast_arrays(y, y)[1]; y += 1; y = z",
        "np.nan_to_num(y, False, 1); np.ascontiguousarray(y.T)[0] += 1",
        "np.asarray(y, order='F')[0] += 1",
        "y = np.array(y, order='F'); y.ravel()[0] += 1",
        "y = np.ascontiguousarray(y.T); y.ravel()[0] += 1",
        "np.clip(y, 0, 1, y)",
        "y.round(1, y)",
        "y[y > 0] *= 2",
        "y = y[[0, 1], [1, 2]].repeat(2)",
        "y = y.reshape(y.shape[::-1], order='F')",
    ],
)
def test_an_array_that_was_converted_takes_all_that_numpy_does(statements):
    exec(f"def function(x):\n    y = np.array(x); {statements}; return y", names := {"np": np})
    got = lw.jit(names["function"])(da.from_array(X.copy(), 5))
    np.testing.assert_array_equal(np.asarray(got), names["function"](X), strict=True)


@pytest.mark.filterwarnings("ignore")
def test_every_function_that_gives_a_view_is_known_to():
    functions = [each for module in (np, np.linalg) for each in vars(module).values() if type(each) is type(np.sum)]
    functions += [np.require, np.asfortranarray, np.asarray_chkfinite, *map(Method, dir(np.ndarray))]
    unknown = set()
    for function, rest in itertools.product(filter(callees.is_pure, functions), [(), (0,), (1,), (0, 1)]):
        x = np.ones((2, 2))
        if not name_of(function).rpartition(".")[2].startswith("_"):
            results = [each for each in leaves([outcome(function, x, *rest)[0]]) if isinstance(each, np.ndarray)]
            if any(np.shares_memory(x, each) for each in results):
                step = Step(function, (x, *rest), {})
                unknown |= set() if gives_views(step) or is_numpys_alone(step) else {name_of(function)}
    assert not unknown


def test_a_stage_takes_scalars_that_change():
    function = lw.jit(lambda x: (x - x.max() * 2, x.sum() + 1, x.argmax() // 2, (x.min() > 2) | (x.max() > 9)))
    for shift in range(3):
        x = da.from_array(np.roll(X, shift) + shift, 5)
        assert_agrees(function(x), dask.compute(*function.__wrapped__(x)))


def test_annotations_stay_with_their_steps():
    @lw.jit
    def function(x):
        first = x + 1
        with dask.annotate(retries=3):
            second = np.exp(first) * 2
        return second - 1

    x = da.from_array(X, 5)
    with dask.annotate(priority=1):
        lazy = function(x)
    layers = [layer for name, layer in lazy.dask.layers.items() if name not in x.dask.layers]
    assert [layer.annotations for layer in layers] == [{"priority": 1}, {"priority": 1, "retries": 3}, {"priority": 1}]
    assert_agrees(lazy, np.exp(X + 1) * 2 - 1)


def test_bad_input_is_refused_at_the_call():
    x = da.from_array(X, 5)
    with pytest.raises(ValueError, match="broadcast"):
        lw.jit(lambda a: a + np.ones(3))(x)
    with pytest.raises(ValueError, match="slope has 3 values"):
        lw.prelu(x, np.ones(3), axis=1)
    with pytest.raises(TypeError, match="out must be one too"):
        lw.exp(x, out=np.empty_like(X))
    with pytest.raises(ValueError, match="out has the shapes"):
        lw.exp(x, out=x[0])


@needs_cluster
def test_a_cluster_of_two_processes_computes_and_starts_no_threads(tmp_path):
    script = """
        import dask.array as da
        import distributed

        @lw.jit
        def log_mel(power):
            level = np.log10(np.maximum(power, 1e-10))
            return (np.maximum(level, level.max() - 8) + 4) / 4

        def state():
            return os.getpid(), lw.get_num_threads(), lw.stats().traces

        if __name__ == "__main__":
            power = np.random.default_rng(0).random((64, 20_000), np.float32) ** 8
            wanted, x = log_mel.__wrapped__(power), da.from_array(power, (8, -1))
            options = dict(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
            with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
                np.testing.assert_allclose(log_mel(x).compute(), wanted, atol=1e-6)
                np.testing.assert_allclose(x.rechunk(-1).map_blocks(log_mel, meta=power).compute(), wanted, atol=1e-6)
                processes, threads, traces = zip(*client.run(state).values())
            assert len({os.getpid(), *processes}) == 3
            assert threads == (1, 1) and min(traces) > 0 and lw.stats().kernels_compiled == 0
    """
    run_script(tmp_path, script)


def test_a_stage_leaves_the_threads_to_the_scheduler(tmp_path):
    script = """
        import dask.array as da
        from tests.processes import thread_count

        x = np.ones(1 << 18)
        lazy, before = lw.erf(da.from_array(x, 1 << 17)), thread_count()
        lazy.compute(scheduler="synchronous")
        assert thread_count() <= before
        lw.erf(x)
        assert thread_count() > before
    """
    run_script(tmp_path, script, LANEWISE_NUM_THREADS="2")
