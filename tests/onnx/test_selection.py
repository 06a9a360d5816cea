"""Operators that pick elements by their values, and the sizes that then depend on data."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.graph import ExportError
from lanewise.onnx import ModelError, load
from tests.onnx.models import model, run

CONSTANTS = "<float zero = {0}, float two = {2}, int64[1] flat = {-1}, int64[1] three = {3}, int64 far = {9}>"
POSITIVE = "m = Greater(x, zero)  [keep] p = Compress(x, m)"


def graph(nodes, outputs="y"):
    return load(model(f"(float[n] x) => ({outputs}) {CONSTANTS} {{ {nodes} }}"))


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "uint8", "int32", "uint32", "uint64"])
def test_top_k_is_stable(dtype):
    random = np.random.default_rng(0)
    for shape, k, spread in [
        ((3, 9), 9, 5),
        ((3, 9), 1, 5),
        ((2, 5000), 7, 250),
        ((1, 5000), 7, 250),
        ((5000, 2), 40, 2),
        ((0, 9), 2, 5),
    ]:
        axis = int(np.argmax(shape))
        steps = random.integers(0, spread, shape)
        x = (
            (steps - 2).astype(dtype)
            if np.dtype(dtype).kind != "u"
            else steps.astype(dtype) * (np.iinfo(dtype).max // 250)
        )
        for largest in (0, 1):
            values, positions = run(f"y, z = TopK<axis={axis}, largest={largest}>(a, b)", x, [k])
            wanted = np.argsort(-steps if largest else steps, axis, kind="stable").take(range(k), axis)
            np.testing.assert_array_equal(positions, wanted, strict=True)
            np.testing.assert_array_equal(values, np.take_along_axis(x, wanted, axis), strict=True)


def test_top_k_takes_nan_for_the_greatest_and_the_zeros_for_equal():
    x = [-0.0, -np.nan, 0.0, np.inf, -0.0, np.nan, -np.inf]
    assert run("y, z = TopK(a, b)", x, [7])[1].tolist() == [1, 5, 3, 0, 2, 4, 6]


def test_what_follows_takes_the_count_with_one_plan():
    runtime = graph(f"{POSITIVE}  s = Shape(p)  c = Expand(two, s)  y = Mul(p, c)  z = Neg(x)", "y, s, z")
    for number, x in enumerate([[1, -1, 2, 3], [4, 5], [-1, 7], [-1], [], [*range(-50, 50)]]):
        x, before = np.float32(x), lw.stats().kernels_compiled
        y, s, z = runtime.run({"x": x}).values()
        assert (y.tolist(), s.tolist(), z.tolist()) == ((2 * x[x > 0]).tolist(), [(x > 0).sum()], (-x).tolist())
        assert number < 5 or lw.stats().kernels_compiled == before


def test_selections_follow_each_other_and_earlier_work_is_done_once():
    runtime = graph(
        """e = Exp(x)  m = Greater(e, two)  p = Compress(e, m)  s = Shape(p)  k = Min(s, three)  b, i = TopK(p, k)
        a = ReduceMean(b)  l = Less(e, a)  [second] w = NonZero(l)  f = Reshape(w, flat)  y = Gather(e, f)"""
    )
    for x in ([0, 1, 2, 3, 4, 5], [3, 0, 1], [0, 5]):
        inputs, e = {"x": x}, np.exp(np.float32(x))
        np.testing.assert_allclose(runtime.run(inputs)["y"], e[e < np.sort(e[e > 2])[-3:].mean()], 1e-6)
    report = runtime.explain(inputs)
    assert sum("exp" in kernel.operators for kernel in report.kernels) == 1
    assert "NonZero node 'second'" in report.fallbacks[-1]
    assert sum(not step.is_kernel for step in runtime.profile(inputs)) == 3


def test_two_counts_may_have_to_be_equal():
    runtime = graph(f"{POSITIVE}  l = Less(x, zero)  q = Compress(x, l)  [both] y = Add(p, q)")
    assert runtime.run({"x": [1, -3, 2, -5]})["y"].tolist() == [-2, -3]
    assert runtime.run({"x": [1, -3, 2]})["y"].tolist() == [-2, -1]
    with pytest.raises(ValueError, match=r"'both'.*\(3,\) \(2,\)"):
        runtime.run({"x": [1, 1, 1, -1, -1]})


def test_out_is_checked_against_the_count():
    runtime, out = graph(f"{POSITIVE}  y = Neg(p)"), np.zeros(2, "float32")
    assert runtime.run({"x": [1, 0, 2]}, {"y": out})["y"] is out
    with pytest.raises(ValueError, match=r"\(3,\)"):
        runtime.run({"x": [5, 5, 5]}, {"y": out})
    assert out.tolist() == [-1, -2]


def test_an_index_beyond_the_count_raises():
    with pytest.raises(IndexError, match="index 9"):
        graph(f"{POSITIVE}  y = Gather(p, far)").run({"x": np.ones(4, "float32")})


def test_a_condition_may_be_longer_than_its_axis_if_it_is_false_there():
    assert run("y = Compress(a, b)", [1.0, 2.0], [False, True, False]).tolist() == [2]
    with pytest.raises(IndexError, match="element 2"):
        run("y = Compress(a, b)", [1.0, 2.0], [False, True, True])


@pytest.mark.parametrize("shape", [(), (7,), (3, 0), (3, 1, 5)])
def test_nonzero(shape):
    x = np.random.default_rng(0).choice(np.float32([0, -0.0, np.nan, 2]), shape)
    np.testing.assert_array_equal(run("y = NonZero(a)", x), np.argwhere(x).T, strict=True)


def suppressed(boxes, scores, most, limit, least):
    def overlap(a, b):
        shared = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
        return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)

    for image, kind in np.ndindex(scores.shape[:2]):
        kept, own = [], boxes[image]
        for box in np.argsort(-scores[image, kind], kind="stable"):
            if scores[image, kind, box] > least and all(overlap(own[box], own[other]) <= limit for other in kept):
                kept.append(box)
        yield from ([image, kind, box] for box in kept[:most])


@pytest.mark.parametrize(
    ("shape", "most", "least"),
    [((2, 3, 60), 9, 0), ((1, 1, 90), 2**40, -9), ((2, 1, 0), 5, 0), ((1, 2, 150), 3, -9), ((1, 1, 700), 40, -9)],
)
def test_non_max_suppression(shape, most, least):
    random = np.random.default_rng(0)
    corners = random.integers(0, 12, (shape[0], shape[2], 2))
    boxes = np.concatenate([corners, corners + random.integers(3, 9, corners.shape)], -1).astype("float32")
    scores = random.integers(-5, 5, shape).astype("float32")
    got = run("y = NonMaxSuppression(a, b, c, d, e)", boxes, scores, most, 0.25, float(least))
    assert got.tolist() == list(suppressed(boxes, scores, most, 0.25, least))


def test_export_names_them_all_and_says_what_to_do(tmp_path):
    runtime = graph(f"{POSITIVE}  [best] b, i = TopK(p, three)  [where] y = NonZero(b)")
    with pytest.raises(
        ExportError, match=r"Compress node 'keep'.*TopK node 'best'.*NonZero node 'where'.*extract_model"
    ):
        runtime.export(tmp_path, "picks")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("y, z = TopK<axis=3>(x, three)", "axis 3"),
        ("y, z = TopK<largest=2>(x, three)", "largest must be 0 or 1"),
        ("y, z = TopK(x, flat)", "k is -1"),
        ("y, z = TopK(x, far)", "k is 9"),
        ("y = Compress(x, x)", "cannot be float32"),
        ("y = Compress(x, m)", "must be 1-D"),
        ("y = NonMaxSuppression(x, x)", "shapes must be"),
        ("y = NonMaxSuppression<center_point_box=2>(x, x)", "must be 0 or 1"),
        ("y = NonMaxSuppression(x, s, three, two)", "from 0 to 1"),
        ("y = Transpose<perm=[0, 1, 2]>(w)", "axis 2"),
    ],
)
def test_a_malformed_node_is_named_at_load(node, message):
    others = "m = Greater(x, zero)  w = NonZero(x)  s = Transpose<perm=[0, 2, 1]>(x)"
    with pytest.raises(ModelError, match=f"node 'bad': .*{message}"):
        load(model(f"(float[n, 5, 4] x) => (y) {CONSTANTS} {{ {others}  [bad] {node} }}"))


def test_a_wide_nucleus_ends_where_it_does_in_float64():
    nodes = """ordered, tokens = TopK(x, all)  shares = Softmax(ordered)  sums = CumSum(shares, one)
        before = Sub(sums, shares)  y = Greater(before, p)"""
    numbers = "<int64[1] all = {32000}, int64 one = {1}, float p = {0.9}>"
    x = 3 * np.random.default_rng(0).standard_normal((8, 32000), np.float32)
    weights = np.exp(-np.sort(-x.astype(float)))
    wanted = (weights.cumsum(1) - weights) / weights.sum(1, keepdims=True) > 0.9
    runtime = load(model(f"(float[n, 32000] x) => (y) {numbers} {{ {nodes} }}"))
    np.testing.assert_array_equal(runtime.run({"x": x})["y"], wanted)
