"""Selections whose elements must lie side by side."""

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same
from tests.calls import traces
from tests.passes.plans import launches, normal

X = normal(200_003, dtype=float)


def replayed(function, limits):
    """How often it is traced for these, after two calls with the first ones."""
    compiled, counts = lw.jit(function), []
    for limit in limits:
        counts.append(traces(compiled, X - limit))
        assert_same(compiled(X - limit), function(X - limit), 1024)
    return sum(counts[2:])


@pytest.mark.parametrize("limits", [(0, 0.01, 0.02, -0.03, 0.04), (1.5, 1.51, 1.52, 1.49), (3, 3.1, 2.8, 3.5)])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x[x > 0] * 2, np.nonzero(x[3:].reshape(-1, 100) > 0)),
        lambda x: (np.meshgrid(x[x > 0], x[:2]), np.insert(x, np.flatnonzero(x > 0), 0)),
        lambda x: np.split(x, np.flatnonzero(x > 0)[:20])[-1][:5] + np.delete(x[x > 0], np.s_[::2])[:5],
        lambda x: np.histogram(x, np.linspace(0, 1, len(x[x > 0]))),
        lambda x: np.diff(np.sort(x[x > 0])).sum(),
        lambda x: np.var(x, ddof=len(np.sort(x[x > 0]))),
    ],
)
def test_a_new_count_traces_nothing(function, limits):
    assert replayed(function, limits) == 0


def test_the_work_is_done_by_the_threads_that_pack():
    (launch,) = [each for each in launches(lambda x: np.exp(x[x > 0]), X) if "pack" in each.operators]
    assert "exp" in launch.operators and launch.tasks > 4


@pytest.mark.parametrize("limit", [0, 1.5, 3])
def test_complex_numbers_are_picked_by_their_positions(limit):
    def pick(z):
        return (z + z)[z.real > limit]

    assert_same(lw.jit(pick)(X + 1j * X[::-1]), pick(X + 1j * X[::-1]))


@pytest.mark.parametrize("rows", [10, 10_000])
def test_a_selection_takes_the_order_that_is_asked_for(rows):
    def arranged(x):
        mask, wide = x[:, 0] > 0, x.T.copy()
        return (
            np.asfortranarray(x[mask]),
            np.add(x[mask], 1, order="F"),
            np.zeros_like(x[mask], order="F"),
            np.ascontiguousarray(wide[:, mask]),
            wide[:, mask].copy(),
        )

    x = X[: 3 * rows].reshape(-1, 3)
    assert_same(lw.jit(arranged)(x), arranged(x))


def test_a_small_mask_is_copied_only_if_it_changes():
    def pick(x, mask, flips):
        picked, (found,) = x[mask], np.nonzero(mask)
        if flips:
            mask[...] = ~mask
        return picked, found

    assert not lw.jit(pick).explain(X[:99], X[:99] > 0, False).kernels
    for flips in (False, True):
        assert_same(lw.jit(pick)(X[:99], X[:99] > 0, flips), pick(X[:99], X[:99] > 0, flips))


def test_later_work_is_no_fallback():
    def work(x):
        return np.cumsum(x[x > 0]) / 2, np.diff(x[x > 1]), np.concatenate([x[x < 0], x]), x[np.flatnonzero(x > 1) - 1]

    assert not lw.jit(work).explain(X).fallbacks
    assert_same(lw.jit(work)(X), work(X))


@pytest.mark.parametrize("count", [0, 1, 2, 5000])
def test_a_strict_function_packs_any_count(count):
    def pick(x, mask):
        return x[mask][::-1] + 1, np.flatnonzero(mask)

    mask = np.arange(5000) < count
    assert_same(lw.jit(pick, strict=True)(X[:5000], mask), pick(X[:5000], mask))
