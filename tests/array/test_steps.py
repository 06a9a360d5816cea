import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same

WEIGHTS = np.arange(81.0).reshape(9, 9) % 5


def arguments(seed):
    rng = np.random.default_rng(seed)
    return rng.integers(-9, 9, (300, 9)).astype(float), rng.integers(-9, 9, (9, 300)).astype(">f8")


def in_place_on_a_product(x, y):
    z = np.maximum(x, 0) @ WEIGHTS
    z += 1
    x[0] = z[1]
    return z @ np.eye(9)[::-1], x @ y


@pytest.mark.parametrize(
    "function",
    [
        in_place_on_a_product,
        lambda x, y: np.sort(x.T * 2, axis=1)[:, ::2] + 1,
        lambda x, y: np.abs(np.fft.rfft(x + 1, n=16, axis=-1)[:-1]) ** 2,
        lambda x, y: np.fft.irfft(np.fft.rfft(x, axis=0) * 2j, axis=0) + 1,
        lambda x, y: (np.fft.fft2(x), np.fft.fft(y.T, 12).T),
        lambda x, y: x - np.median(x),
        lambda x, y: np.take_along_axis(x, np.argsort(x, stable=True), 1),
        lambda x, y: np.convolve(np.resize(x, 99), np.ones(70), "same") * np.nextafter(x[0, 0], 0),
    ],
)
def test_a_replay_calls_numpy_between_its_kernels(function):
    compiled = lw.jit(function)
    assert compiled.explain(*arguments(0)).fallbacks
    compiled(*arguments(0))
    traces = lw.stats().traces
    for seed in (1, 2):
        ours, theirs = arguments(seed), arguments(seed)
        assert_same(compiled(*ours), function(*theirs), tolerance=16)
        assert_same(ours, theirs)
    assert lw.stats().traces == traces


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: np.unique(x) + 1,
        np.errstate(divide="raise")(lambda x, y: x + 1),
        lambda x, y: np.linalg.inv(x[:9] + 100 * np.eye(9)) + 1,
        lambda x, y: np.fft.rfft(x, (x > 0).sum()).real + 1,
        lambda x, y: np.median(x, overwrite_input=True) + 1,
        lambda x, y: np.dot(x, WEIGHTS, x * 0) + 1,
    ],
)
def test_a_replay_holds_where_the_data_decides_a_shape_or_an_error_or_is_written(function):
    compiled = lw.jit(function)
    for seed in range(4):
        ours, theirs, traces = arguments(seed), arguments(seed), lw.stats().traces
        assert_same(compiled(*ours), function(*theirs), tolerance=16)
        assert_same(ours, theirs)
    assert lw.stats().traces == traces
