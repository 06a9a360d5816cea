"""`lw.resize`, against a matrix of weights for each axis."""

import numpy as np
import pytest

import lanewise as lw
from tests.graph.exported import OK, Exported

PHOTO = np.random.default_rng(0).integers(0, 256, (67, 90, 3), np.uint8)


def weights(old, new, mode, antialias):
    stretch = max(old / new, 1) if antialias else 1
    places = np.arange(-2 * old - 2, 3 * old + 2)
    x = abs(places - ((np.arange(new)[:, None] + 0.5) * old / new - 0.5)) / stretch
    cubic = np.where(x < 1, 1.25 * x**3 - 2.25 * x**2 + 1, (x < 2) * -0.75 * (x**3 - 5 * x**2 + 8 * x - 4))
    taps = cubic if mode == "cubic" else np.maximum(1 - x, 0)
    return taps / taps.sum(1, keepdims=True) @ np.eye(old)[places.clip(0, old - 1)]


def expected(image, shape, mode="linear", antialias=False):
    rows, columns = (weights(old, new, mode, antialias) for old, new in zip(image.shape, shape, strict=False))
    return np.einsum("ih,jw,hwc->ijc", rows, columns, image, optimize=True)


@pytest.mark.parametrize(
    ("mode", "antialias"), [("linear", False), ("cubic", False), ("linear", True), ("cubic", True)]
)
def test_shrinking_and_growing(mode, antialias):
    planes = PHOTO.transpose(2, 0, 1).astype(np.float32, order="C")
    for shape in [(20, 31), (150, 41), (1, 200)]:
        got = lw.resize(planes, shape, mode=mode, antialias=antialias)
        np.testing.assert_allclose(got.transpose(1, 2, 0), expected(PHOTO, shape, mode, antialias), atol=2e-4)


def test_integers_are_rounded_and_clipped():
    got, wanted = lw.resize(PHOTO, (100, 50), (0, 1), "cubic"), expected(PHOTO, (100, 50), "cubic")
    assert got.dtype == np.uint8 and wanted.min() < -1 and wanted.max() > 256
    np.testing.assert_allclose(got, wanted.clip(0, 255), atol=0.5002)
    limits = np.iinfo(np.int64)
    assert lw.resize([limits.min] * 2 + [limits.max] * 2, 8, mode="cubic")[[2, 5]].tolist() == [limits.min, limits.max]


def test_nearest_is_exact_at_ties():
    for old, new in [(14, 46), (26, 22), (3, 1)]:
        got = lw.resize(np.arange(old), new, mode="nearest", coordinates="asymmetric", rounding="floor")
        np.testing.assert_array_equal(got, np.arange(new) * old // new, strict=True)


def test_a_nan_spreads_no_further_than_the_filter():
    x = np.where(np.arange(21) == 10, np.nan, 1)
    for new in (7, 9, 63):
        is_reached = weights(21, new, "linear", True)[:, 10] > 1e-12
        np.testing.assert_array_equal(np.isnan(lw.resize(x, new, antialias=True)), is_reached)


def test_the_layout_changes_no_bit():
    x = PHOTO.astype(np.float32)
    for other in (np.asfortranarray(x), x.astype(">f4"), x[::-1].copy()[::-1]):
        np.testing.assert_array_equal(lw.resize(other, (40, 111), (0, 1)), lw.resize(x, (40, 111), (0, 1)))


@lw.jit
def prepare(image):
    x = (np.moveaxis(image, -1, 0) - np.float32([1, 2, 3])[:, None, None]) / 255
    return lw.resize(x, (32, image.shape[1] // 2), antialias=True)


def test_one_trace_and_one_object_serve_all_sizes(tmp_path):
    g = lw.Graph()
    g.output("y", prepare(g.input("image", ("h", "w", 3), "uint8")))
    exported, traces = Exported(g.compile(), tmp_path), []
    for height, width in [(67, 90), (60, 77), (50, 81), (9, 2)]:
        image = PHOTO[:height, :width].copy()
        wanted = expected((image - [1, 2, 3]) / 255, (32, width // 2), antialias=True).transpose(2, 0, 1)
        status, (got,) = exported.run({"image": image})
        before = lw.stats().traces
        np.testing.assert_allclose([got, prepare(image)], [wanted] * 2, atol=1e-6)
        traces.append(lw.stats().traces - before)
        assert status == OK
    assert traces[2] == 0


def test_empty_axes():
    assert lw.resize(np.ones((0, 4, 0)), (8, 0)).shape == (0, 8, 0)
    with pytest.raises(ValueError, match=r"resize: axis 1 of shape \(4, 0\) is empty"):
        lw.resize(np.ones((4, 0)), 3)


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"shape": (2, 2), "axis": 0}, ValueError, "2 lengths for 1 axes"),
        ({"shape": (2, 2), "axis": (0, -3)}, ValueError, "repeated axis"),
        ({"shape": (2, 2, 2, 2)}, np.exceptions.AxisError, "out of bounds"),
        ({"shape": -1}, ValueError, "negative size"),
        ({"shape": 2.5}, TypeError, "a length must be an integer"),
        ({"shape": 2, "mode": "bilinear"}, ValueError, "mode must be one of nearest, linear, cubic"),
        ({"shape": 2, "mode": "nearest", "antialias": True}, ValueError, "no antialiasing"),
    ],
)
def test_bad_arguments(options, kind, message):
    with pytest.raises(kind, match=message):
        lw.resize(PHOTO, **options)


def test_named_lengths_in_a_graph():
    g = lw.Graph()
    x = g.input("x", ("h", "w"), "uint8")
    g.output("y", lw.resize(x, (2 * x.shape[0], "w"), mode="nearest"))
    np.testing.assert_array_equal(g.compile().run({"x": PHOTO[..., 0]})["y"], PHOTO[..., 0].repeat(2, 0), strict=True)
