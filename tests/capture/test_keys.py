"""A new key or a new class at each call costs no trace."""

import collections

import numpy as np
import pytest

import lanewise as lw


def stores(x, key, other):
    items = {"a": x + 1, 0: x}
    items[key] = x * 2
    items[other] = x * 3
    return items


def displays(x, key, other):
    return {key: x * 2, f"loss {other}": x.sum()}


def comprehends(x, key, other):
    items = {name: x + k for k, name in enumerate((key, other, "a"))}
    return [value + items[name] for name, value in items.items()], sum(items.values()), len(items)


def searches(x, key, other):
    items = {key: x * 2}
    items[key] += 1
    return "a" in items, other in items, items.get(0, x), items.get(other), items[key]


def misses(x, key, other):
    try:
        return {key: x}[other]
    except KeyError as error:
        return error.args


def compares(x, key, other):
    return [{key: 1}] == [{"a": 1}], {key: 1}.keys() == {other}, {key: 1, "a": 2}, {key: 1} | {0: 2}


def removes(x, key, other):
    items = {"b": 0, "c": 1, key: 2, "d": 3}
    del items["b"]
    items[other] = 4
    seen = [(name, dict(items)) for name in items]
    return seen, items.pop("a", None), items.setdefault(0, 5), items


def matches(x, key, other):
    match {key: x}:
        case {"a": found}:
            return found
    return sorted({*{str(key): 1}, "a"})


def loops(x, key, other):
    items, total = {"a": 1.0, key: 2.0}, 0.0
    for k in range(1000):
        total += x[k % 3] * items["a"]
    return total


OPEN = [stores, displays, comprehends, searches, misses]


@pytest.mark.parametrize("function", [*OPEN, compares, removes, matches, loops])
def test_keys_that_change_are_found_as_python_finds_them(function):
    jitted, x = lw.jit(function), np.arange(3.0)
    for keys in (["p", "q", "r", "a"], [7, 8, 0, -1, -2]):
        for key, other in [(key, other) for key in keys for other in keys] * 2:
            assert repr(jitted(x, key, other)) == repr(function(x, key, other))


@pytest.mark.parametrize("function", OPEN)
@pytest.mark.parametrize("kind", [int, str])
def test_a_new_key_at_each_call_is_replayed(function, kind):
    jitted, x = lw.jit(function), np.arange(3.0)
    for k in range(10, 30):
        if k == 13:
            traces = lw.stats().traces
        assert repr(jitted(x, kind(k), kind(-k))) == repr(function(x, kind(k), kind(-k)))
    assert lw.stats().traces == traces


def test_a_function_that_makes_a_class_is_traced_once():
    @lw.jit
    def split(x):
        return collections.namedtuple("Parts", "low high")(x - 1, x + 1)

    traces = lw.stats().traces
    results = [split(np.ones(3)) for _ in range(5)]
    assert lw.stats().traces == traces + 1
    assert len(set(map(type, results))) == 5 and results[-1].high.tolist() == [2, 2, 2]
    assert "makes a class" in split.explain(np.ones(3)).fallbacks[0]


def test_the_pending_values_of_several_dicts_are_all_computed():
    def function(x):
        return [{"p": (x + k).sum()} for k in range(8)]

    assert lw.jit(function)(np.ones(3)) == function(np.ones(3))
