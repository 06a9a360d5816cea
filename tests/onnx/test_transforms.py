"""Matrix products and Fourier transforms, in a run and in an exported object, which has code of its own for them."""

import numpy as np
import pytest

from lanewise.onnx import ModelError, load
from tests.graph.exported import BAD_SIZES, OK, Exported
from tests.onnx.models import model

RANDOM = np.random.default_rng(0)


def check(runtime, exported, inputs, wanted, tolerance):
    status, (in_c,) = exported.run(inputs)
    assert status == OK
    for got in (runtime.run(inputs)["y"], in_c):
        assert got.shape == wanted.shape
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * np.abs(wanted).max(initial=0))


@pytest.mark.parametrize(
    ("kind", "dtype", "left", "right", "sizes"),
    [
        ("float", "float32", "m, k", "k, n", [(37, 83, 70), (3, 5, 1), (4, 8, 2), (5, 0, 3), (0, 3, 3)]),
        ("double", "float64", "2, 1, m, 9", "3, 9, 17", [(6, 0, 0), (1, 0, 0)]),
        ("int64", "int64", "k", "2, k, 5", [(0, 19, 0)]),
        ("float16", "float16", "m, 3", "3", [(9, 0, 0)]),
    ],
)
def test_matmul(kind, dtype, left, right, sizes, tmp_path):
    runtime = load(model(f"({kind}[{left}] a, {kind}[{right}] b) => (y) {{ y = MatMul(a, b) }}"))
    exported = Exported(runtime, tmp_path)
    for numbers in sizes:
        named = dict(zip("mkn", numbers, strict=True))
        shapes = [[int(named.get(size, size)) for size in text.split(", ")] for text in (left, right)]
        a, b = (RANDOM.integers(-9, 9, shape).astype(dtype) for shape in shapes)
        check(runtime, exported, {"a": a, "b": b}, a @ b, 0)


def test_gemm(tmp_path):
    text = "(float[11, m] a, float[6, 11] b, float[6] c) => (y) { y = Gemm<transA=1, transB=1, alpha=0.5>(a, b, c) }"
    runtime = load(model(text))
    a, b, c = (RANDOM.integers(-9, 9, shape).astype("float32") for shape in [(11, 23), (6, 11), 6])
    check(runtime, Exported(runtime, tmp_path), {"a": a, "b": b, "c": c}, a.T @ b.T / 2 + c, 0)


def test_einsum(tmp_path):
    runtime = load(model('(float[n] a, float[k, 3] b) => (y) { y = Einsum<equation="i,jk->ki">(a, b) }'))
    exported = Exported(runtime, tmp_path)
    for n, k in [(9, 4), (1, 0)]:
        a, b = (RANDOM.integers(-9, 9, shape).astype("float32") for shape in [n, (k, 3)])
        check(runtime, exported, {"a": a, "b": b}, np.outer(b.sum(0), a), 0)


def test_a_product_of_a_few_terms_fuses():
    runtime = load(model("(float[m, 3] a, float[3, n] b) => (y) { p = MatMul(a, b)  y = Relu(p) }"))
    report = runtime.explain({"a": np.ones((5, 3), "float32"), "b": np.ones((3, 9), "float32")})
    assert (len(report.kernels), report.fallbacks) == (1, [])


def pairs(z):
    return np.stack([z.real, z.imag], -1) if z.dtype.kind == "c" else z[..., None]


@pytest.mark.parametrize(
    ("function", "parts", "given", "length"),
    [
        (np.fft.fft, 2, 24, 24),
        (np.fft.fft, 1, 5, 1),
        (np.fft.rfft, 1, 30, 35),
        (np.fft.ifft, 2, 29, 29),
        (np.fft.irfft, 2, 6, 10),
        (np.fft.irfft, 2, 9, 7),
    ],
)
def test_dft(function, parts, given, length, tmp_path):
    attributes = f"inverse={int(function.__name__[0] == 'i')}, onesided={int('r' in function.__name__)}"
    text = f"<int64 n = {{{length}}}, int64 axis = {{0}}> {{ y = DFT<{attributes}>(x, n, axis) }}"
    runtime = load(model(f"(double[{given}, batch, {parts}] x) => (y) {text}"))
    exported = Exported(runtime, tmp_path)
    for batch in (19, 1, 0):
        x = RANDOM.normal(size=(given, batch, parts))
        check(
            runtime,
            exported,
            {"x": x},
            pairs(function(x @ np.array([1, 1j][:parts]) if parts == 2 else x[..., 0], length, 0)),
            1e-14,
        )


def test_long_signals_go_in_bundles_and_one_by_one(tmp_path):
    runtime = load(model("(float[b, 512, 1] x) => (y) { y = DFT<onesided=1>(x) }"))
    exported = Exported(runtime, tmp_path)
    for batch in (0, 1, 5, 6, 16, 21, 22):
        x = RANDOM.normal(size=(batch, 512, 1)).astype("float32")
        check(runtime, exported, {"x": x}, pairs(np.fft.rfft(x[..., 0].astype(float))), 1e-6)


def test_a_transform_of_a_named_length(tmp_path):
    runtime = load(model("(float[2, n, 1] x) => (y) { y = DFT<onesided=1>(x) }"))
    exported = Exported(runtime, tmp_path)
    for length in (1, 2, 8, 41, 1000):
        x = RANDOM.normal(size=(2, length, 1)).astype("float32")
        check(runtime, exported, {"x": x}, pairs(np.fft.rfft(x[..., 0].astype(float))), 2e-6)


def test_stft(tmp_path):
    runtime = load(model("(float[b, n, 1] x, float[20] w) => (y) <int64 hop = {7}> { y = STFT(x, hop, w) }"))
    exported, window = Exported(runtime, tmp_path), np.hanning(20).astype("float32")
    for shape in [(3, 500), (1, 20)]:
        x = RANDOM.normal(size=shape).astype("float32")
        frames = np.lib.stride_tricks.sliding_window_view(x.astype(float), 20, 1)[:, ::7]
        check(runtime, exported, {"x": x[..., None], "w": window}, pairs(np.fft.rfft(frames * window)), 1e-6)
    short = {"x": x[:, :19, None], "w": window}
    assert exported.run(short)[0] == BAD_SIZES
    with pytest.raises(ValueError, match=r"STFT node .*longer than the signal"):
        runtime.run(short)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("DFT<onesided=1>(x)", "only a real signal"),
        ("DFT<inverse=3>(x)", "inverse must be 0 or 1"),
        ("DFT(x, zero)", "dft_length must be positive"),
        ('DFT(x, "", two)', "axis cannot be 2"),
        ("DFT(w)", "needs an axis"),
        ("STFT<onesided=0>(x, zero)", "frame_step must be positive"),
        ("STFT<onesided=0>(x, two, w, two)", "the window has 3 values"),
        ("STFT<onesided=0>(x, two, x)", "must be 1-D"),
        ("MatMul(x, w)", "cannot be multiplied"),
        ('Einsum<equation="ij,k">(x, w)', "more dimensions than subscripts"),
        ("Gemm(x, x)", "must be matrices"),
    ],
)
def test_a_malformed_node_is_named_at_load(node, message):
    text = f"(float[b, n, 2] x, float[3] w) => (y) <int64 zero = {{0}}, int64 two = {{2}}> {{ [bad] y = {node} }}"
    with pytest.raises(ModelError, match=f"node 'bad': .*{message}"):
        load(model(text))
