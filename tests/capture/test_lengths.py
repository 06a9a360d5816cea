"""A container from outside whose length changes between calls."""

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same

LENGTHS = [3, 4, 5, 3, 0, 6, 4]


def values(count):
    return np.random.default_rng(count).normal(size=count) * 10


def arrays(count):
    return list(values(count * 500).reshape(count, 500))


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda items: np.sin(items), arrays),
        (lambda items: np.sin(items + items), arrays),
        (lambda items: sum(x @ x for x in items), arrays),
        (lambda items: np.sin(items), lambda n: arrays(n * 20)),
        (lambda table: np.sin(list(table.values())), lambda n: dict(enumerate(arrays(n)))),
        (lambda items: np.sin(np.array(items)), lambda n: values(n * 8).tolist()),
        (lambda items: np.sin(np.array(items, float)), lambda n: values(n * 8).tolist()),
        (lambda items: np.sin(items), lambda n: values(n * 100).tolist()),
        (lambda items: np.sin(np.arange(99) * sum(items)), lambda n: values(n).tolist()),
        (lambda n: np.sin(np.array(range(n))), lambda n: n * 20),
        (lambda n: values(200)[range(n)], lambda n: n * 20),
    ],
)
def test_the_bits_do_not_depend_on_earlier_lengths(function, argument):
    jitted = lw.jit(function)
    for length in LENGTHS:
        got = jitted(given := argument(length))
        assert_same(got, lw.jit(function)(given))
        assert_same(got, function(given), tolerance=64)


@pytest.mark.parametrize("summary", [sum, max, np.mean, lambda items: np.array(items).max()])
def test_a_growing_list_of_numbers_takes_few_traces(summary):
    @lw.jit
    def step(x, history):
        history.append(float(x[0]))
        return x * summary(history)

    history, x, before = [], values(8), lw.stats().traces
    for count in range(150):
        assert_same(step(x + count, history), (x + count) * summary(history), tolerance=4)
    assert lw.stats().traces - before <= 6


def test_calls_that_part_at_a_guard_after_a_draw_stop_tracing():
    def padded(generator, x, keep):
        return np.concatenate([(x + generator.normal(0, 1, x.shape))[keep], np.zeros(3)])

    compiled, counts = lw.jit(padded), []
    for length, dropped in [(20, 0), (23, 3), (23, 6)] * 5:
        x, keep, before = np.ones(length), np.arange(length) >= dropped, lw.stats().traces
        assert_same(compiled(np.random.default_rng(1), x, keep), padded(np.random.default_rng(1), x, keep))
        counts.append(lw.stats().traces - before)
    assert not any(counts[-6:])
