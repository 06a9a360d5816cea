from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw

BIAS = np.linspace(-1, 1, 24, dtype=np.float32)


def sample(rows, seed=0):
    random = np.random.default_rng(seed)
    return {"x": random.normal(size=(rows, 24)).astype("f"), "scale": random.normal(size=(rows, 1)).astype("f")}


def expected(x, scale):
    y = np.maximum(x * scale + BIAS, 0)
    return {"y": y, "peak": y.max(axis=1)}


def assert_right(results, inputs):
    assert list(results) == ["y", "peak"]
    for name, wanted in expected(**inputs).items():
        np.testing.assert_array_equal(results[name], wanted)


def compiled(function, **inputs):
    g = lw.Graph()
    g.output("y", function(*(g.input(name, *declared) for name, declared in inputs.items())))
    return g.compile()


@pytest.fixture(scope="module")
def runtime():
    g = lw.Graph()
    y = lw.relu(g.input("x", ("rows", 24), "float32") * g.input("scale", ("rows", 1), "float32") + BIAS)
    g.output("y", y)
    g.output("peak", y.max(axis=1))
    return g.compile()


def test_new_sizes_compile_nothing(runtime):
    runtime.run(sample(3))
    before = lw.stats().kernels_compiled
    for rows in (0, 1, 2, 7, 64, 1001, 20_000):
        assert_right(runtime.run(sample(rows)), sample(rows))
    assert lw.stats().kernels_compiled == before


def test_threads_share_a_runtime():
    runtime = compiled(lambda x: (x - x.max(axis=0)) * (x - x.min(axis=1, keepdims=True)), x=(("n", "m"), "float32"))

    def work(seed):
        x = sample(1 + seed * 37 % 500, seed)["x"]
        wanted = (x - x.max(axis=0)) * (x - x.min(axis=1, keepdims=True))
        np.testing.assert_array_equal(runtime.run({"x": x})["y"], wanted)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(120)))


def test_intermediates_share_the_workspace_by_lifetime():
    def workspace(steps):
        def function(x):
            for _ in range(steps):
                x = x @ np.eye(64, dtype="f") + 1
            return x

        report = compiled(function, x=((256, 64), "float32")).explain({"x": np.zeros((256, 64), "f")})
        return report.executables[0].plan.workspace

    assert workspace(12) == workspace(4) <= 2 * 256 * 64 * 4 + 1024


@pytest.mark.parametrize(
    "hold",
    [
        np.asfortranarray,
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(">f4"),
        lambda x: np.frombuffer(b"\0" + x.tobytes(), "f", offset=1).reshape(x.shape),
        np.ndarray.tolist,
    ],
)
def test_inputs_as_users_hold_them(runtime, hold):
    assert_right(runtime.run({name: hold(x) for name, x in sample(5).items()}), sample(5))


def test_an_output_never_shares_memory():
    g, x = lw.Graph(), np.arange(3.0)
    value = g.input("x", ("n",), "float64")
    for name, output in {"a": value, "b": value, "c": g.constant(x)}.items():
        g.output(name, output)
    runtime = g.compile()
    for result in runtime.run({"x": x}).values():
        result += 1
    np.testing.assert_array_equal(list(runtime.run({"x": x}).values()), [[0, 1, 2]] * 3)


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"scale": None}, ValueError, "missing input 'scale'"),
        ({"extra": 1.0}, ValueError, "unknown input 'extra'"),
        ({"x": np.zeros((5, 24))}, TypeError, "'x' has dtype float64, but the graph takes float32"),
        ({"x": np.zeros((5, 23), "f")}, ValueError, r"'x' has shape \(5, 23\), but the graph takes \(rows, 24\)"),
        ({"x": np.zeros(24, "f")}, ValueError, r"shape \(24,\)"),
        ({"x": np.zeros((4, 24), "f")}, ValueError, "size 'rows' is 4 in input 'x' .* but 5 in input 'scale'"),
        ({"x": [[1.0], [1.0, 2.0]]}, ValueError, "'x' is not an array"),
        ({"x": np.ma.zeros((5, 24), "f")}, TypeError, "masked"),
    ],
)
def test_bad_inputs_are_named(runtime, change, kind, message):
    with pytest.raises(kind, match=message):
        runtime.run({name: x for name, x in (sample(5) | change).items() if x is not None})


def test_a_list_never_loses_its_values():
    runtime = compiled(lambda x: x + 1, x=(("n",), "uint8"))
    assert runtime.run({"x": [1, 254]})["y"].tolist() == [2, 255]
    for values in ([1, 256], [1.5]):
        with pytest.raises((TypeError, ValueError), match="'x'"):
            runtime.run({"x": values})


@pytest.mark.parametrize("make", [np.copy, np.asfortranarray, lambda x: x.astype(">f4"), lambda x: x])
def test_out(runtime, make):
    inputs = sample(5)
    out = {"y": make(inputs["x"])}
    results = runtime.run(inputs, out=out)
    assert results["y"] is out["y"]
    assert_right(results, sample(5))


def test_out_behaves_as_if_the_inputs_were_copied():
    x = np.arange(1000.0)
    compiled(lambda x: x[::-1] + x[0], x=(("n",), "float64")).run({"x": x}, out={"y": x})
    np.testing.assert_array_equal(x, np.arange(1000.0)[::-1])


@pytest.mark.parametrize(
    ("bad", "kind"),
    [
        ({"peak": np.zeros(4, "f")}, ValueError),
        ({"peak": np.zeros(5)}, TypeError),
        ({"peak": np.broadcast_to(np.float32(0), 5)}, ValueError),
        ({"peak": [0.0] * 5}, TypeError),
        ({"other": np.zeros(5, "f")}, ValueError),
    ],
)
def test_a_bad_out_writes_nothing(runtime, bad, kind):
    good = np.full((5, 24), 7, "f")
    with pytest.raises(kind, match=next(iter(bad))):
        runtime.run(sample(5), out={"y": good} | bad)
    assert (good == 7).all()


def test_an_index_out_of_range_is_named_and_writes_nothing():
    runtime = compiled(lambda table, index: table[index], table=(("n",), "float64"), index=(("k",), "int32"))
    table, out = np.arange(4.0), np.full(2, 7.0)
    assert runtime.run({"table": table, "index": [-1, 1]})["y"].tolist() == [3, 1]
    with pytest.raises(IndexError, match=r"index -5 is out of bounds .*n = 4"):
        runtime.run({"table": table, "index": [0, -5]}, out={"y": out})
    assert (out == 7).all()
    with pytest.raises(IndexError, match="empty"):
        runtime.run({"table": table[:0], "index": [0]})


@pytest.mark.parametrize(
    ("function", "length", "kind", "message"),
    [
        (lambda x: x.reshape(-1, 2), 5, ValueError, r"cannot reshape array of size 5"),
        (lambda x: x[3], 3, IndexError, "index 3 is out of bounds for axis 0 with size 3"),
        (lambda x: x / x[-2:].shape[0], 1, ValueError, r"shape \(2,\) of a value, but these sizes give \(1,\)"),
        (lambda x: x.max(), 0, ValueError, "zero-size"),
        (lambda x: x + np.ones(4), 5, ValueError, r"\(5,\) \(4,\)"),
    ],
)
def test_sizes_that_do_not_fit_get_numpys_error(function, length, kind, message):
    with pytest.raises(kind, match=message):
        compiled(function, x=(("n",), "float64")).run({"x": np.zeros(length)})


def test_a_slice_may_outrun_its_axis():
    runtime = compiled(lambda x: x[2:] - x[:-2], x=(("n",), "float64"))
    for x in (np.arange(float(n)) ** 2 for n in range(5)):
        np.testing.assert_array_equal(runtime.run({"x": x})["y"], x[2:] - x[:-2], strict=True)


def test_profile_and_explain():
    runtime = compiled(lambda x: lw.softmax(x @ np.ones((24, 40), "f")), x=(("n", 24), "float32"))
    inputs = {"x": sample(100)["x"]}
    product, kernel = profile = runtime.profile(inputs)
    assert (product.operators, product.is_kernel, profile.kernels) == (("matmul",), False, [kernel])
    assert kernel.bytes == 2 * 100 * 40 * 4
    assert kernel.gigabytes_per_second == kernel.bytes / kernel.seconds / 1e9
    assert "GB/s" in str(profile) and ", ".join(kernel.operators) in str(profile)

    report = runtime.explain(inputs)
    assert len(report.kernels) == len(report.fallbacks) == 1
    assert "define" in report.kernels[0].llvm and "serves all sizes" in str(report)
