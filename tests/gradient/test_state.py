"""A derivative that goes through attributes, lists and other code is kept, or else refused."""

import collections
import dataclasses
import heapq
import statistics
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

import lanewise as lw
from tests.gradient.support import arrays, check, weighed

Pair = collections.namedtuple("Pair", "first second")
BOX, LONG, BUFFER = SimpleNamespace(), [0.5] * 100, np.zeros(4)
PART = BUFFER[1:]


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
        (lambda x: stats.norm.logpdf(x).sum(), "logpdf"),
        (lambda x: np.linalg.qr(x[:, None])[0].sum(), "qr"),
        (lambda x: np.unique(x).sum(), "unique"),
        (lambda x: (x.view(np.int64) + 1).view(float).sum(), "bits"),
        (lambda x: x.astype(object).sum(), "sum"),
        (lambda x: x.astype(np.longdouble).astype(float).sum(), "astype"),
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
