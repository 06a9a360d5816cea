"""The same call gives the same bits whatever came before, and the cache of replays stays bounded."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.jitted import cache
from tests.agreement import assert_same
from tests.calls import X, programs, traces
from tests.fuzz import gradients

WIDE = np.linspace(-9, 9, 5000, dtype=np.float32)


def rounds(x, t):
    for _ in range(700):
        x = np.sin(x) + t
    return x


def horner(x, coefficients):
    y = x
    for each in coefficients:
        y = y * np.tanh(x) + each
    return y


@pytest.mark.parametrize(
    "function",
    [
        lambda x, t: np.exp(x * t),
        lambda x, t: np.exp(x) * np.tanh(t) + np.sin(np.full(5000, t, np.float32)),
        lambda x, t: (np.abs(x) ** t, x / t, t**x),
        lambda x, t: (x * t - 99).astype(np.uint32),
        lambda x, t: np.exp(x * np.linspace(0, t, 5000)).sum(),
        lambda x, t: np.exp(x[x > t]),
        lambda x, t: rounds(x[:8], t),
        lambda x, t: horner(x, [t / k for k in range(1, int(t * 9) + 60)]),
    ],
)
@pytest.mark.parametrize("precision", ["accurate", "fast"])
@pytest.mark.parametrize("number", [0.37, 2.0, 0.5])
def test_bits_do_not_depend_on_earlier_calls(function, number, precision):
    compiled = lw.jit(function, precision=precision)
    bits = {np.array(compiled(WIDE, number)).tobytes()}
    assert programs(compiled)
    for args in [(WIDE, number), (WIDE, 1.3), (WIDE, 8.999), (WIDE[::-1], 3), (WIDE * 0, 0.1)]:
        compiled(*args)
        bits.add(np.array(compiled(WIDE, number)).tobytes())
    assert len(bits) == 1


def in_columns(*shape):
    return np.asfortranarray(np.random.default_rng(0).standard_normal(shape, np.float32))


def centred_twice(x, t):
    return np.exp(x - x.mean()).sum(0), np.exp(x - x.mean()) * t


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x, t: (np.exp(x * t).sum(0), np.exp(x * t) / t), in_columns(5, 20)),
        (lambda x, t: ((y := x / t / t).sum(1), (y * t).copy()), in_columns(12, 100)),
        (lambda x, t: (x / t / t / t / t / t / t / t / t / t / t / t / t).sum(0), in_columns(5, 300).T),
        (centred_twice, in_columns(5, 20)),
    ],
)
def test_a_sum_keeps_its_order_when_numbers_and_sizes_become_symbols(function, x):
    compiled = lw.jit(function, strict=True)

    def bits():
        return np.concatenate(compiled(x, 2.0), axis=None).tobytes()

    first = bits()
    compiled(x, 3.0)
    compiled(np.tile(x, (2, 2)), 5.0)
    compiled._replays = ()
    assert bits() == first


def test_calls_that_print_do_not_end_replays():
    compiled = lw.jit(lambda x, verbose: print(x.shape) if verbose else x * 2 + 1)
    assert [traces(compiled, X, verbose) for verbose in (True, True, False, False, True)] == [1, 0, 1, 0, 0]


def test_new_numbers_and_shapes_compile_nothing():
    compiled = lw.jit(lambda x, rate: x - rate * x, strict=True)
    for k in range(3):
        compiled(np.ones(97 + k), 0.1 * k + 0.3)
    before = lw.stats().kernels_compiled
    for k in range(100):
        assert_same(compiled(np.ones(100 + k), 0.3 + k), np.full(100 + k, 1 - (0.3 + k)))
    assert lw.stats().kernels_compiled == before
    assert traces(compiled, np.ones(150), 50.3) == 0


def by_class():
    """Each class of its last argument needs a replay of its own."""
    return lw.jit(lambda x, kind: x + 1 if kind is not int else x)


def test_a_function_with_hundreds_of_outcomes_replays_them_all():
    def count(flags):
        return sum([1 << k for k in range(8) if flags[k]])

    compiled, cases = lw.jit(count), [(*[bool(n >> k & 1) for k in range(8)],) for n in range(256)]
    assert [compiled(flags) for flags in cases] == list(range(256))
    assert sum(traces(compiled, flags) for flags in cases) == 0


def test_a_function_keeps_the_replays_that_it_used_last(monkeypatch):
    monkeypatch.setattr(cache, "MOST_REPLAYS", 64)
    compiled, kinds = by_class(), [type("Kind", (), {}) for _ in range(100)]
    for kind in kinds:
        compiled(X, kinds[0]), compiled(X, kind)
    assert len(compiled._replays) == cache.MOST_REPLAYS
    assert [traces(compiled, X, kinds[k]) for k in (0, -1, 1)] == [0, 0, 1]


def test_a_steady_call_is_replayed_after_the_cache_has_overflowed(monkeypatch):
    monkeypatch.setattr(cache, "MOST_REPLAYS_IN_ALL", 64)
    functions = [by_class() for _ in range(4)]
    for compiled in functions:
        for _ in range(40):
            compiled(X, type("Kind", (), {}))
    assert sum(len(compiled._replays) for compiled in functions) <= 64
    assert [traces(functions[0], X, float) for _ in range(3)] == [1, 0, 0]


def test_small_zeros_give_a_sum_the_same_order_at_a_named_size():
    gradients.check(47)
