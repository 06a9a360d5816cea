"""Other projects' functions, unchanged, under `jit`."""

import matplotlib
import numpy as np
import pytest
from matplotlib import colors, mlab
from scipy import integrate, ndimage, signal, stats

import lanewise as lw
from tests.agreement import assert_same

IMAGE = np.random.default_rng(0).random((40, 50, 3))
GREY = IMAGE[..., 0]


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (colors.rgb_to_hsv, [IMAGE]),
        (colors.hsv_to_rgb, [IMAGE]),
        (colors.LightSource().hillshade, [GREY]),
        (colors.LightSource().blend_overlay, [IMAGE, IMAGE[..., :1]]),
        (mlab.detrend_mean, [GREY]),
    ],
)
def test_code_that_is_plain_numpy_fuses(function, args):
    assert_same(lw.jit(function, strict=True)(*args), function(*args), tolerance=64)


@pytest.mark.parametrize(
    "function",
    [
        colors.LogNorm(0.1, 1),
        colors.Normalize(0, 2),
        matplotlib.colormaps["viridis"],
        integrate.simpson,
        ndimage.sobel,
        signal.hilbert,
        stats.norm.pdf,
        stats.zscore,
    ],
)
def test_other_code_stays_right_between_kernels(function):
    def caller(x):
        return function(x * 0.5 + 0.25) * 2

    compiled = lw.jit(caller)
    for _ in range(2):
        assert_same(compiled(GREY), caller(GREY), tolerance=64)
