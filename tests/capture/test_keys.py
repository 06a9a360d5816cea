"""A new key at each call costs no trace."""

import copy

import numpy as np
import pytest

import lanewise as lw
from tests.calls import programs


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


def copies(x, key, other):
    items = {key: x * 2, "a": x}
    twins = [items.copy(), dict(items, b=1), copy.copy(items), {"c": 2, **items, other: 3}, items | {other: 4}]
    twins[0].update({other: 5})
    twins[1] |= items
    return twins, dict(zip((key, other), (x, x + 1), strict=True)), list(items), sorted({str(key): 1, "a": 2})


def equals(x, key, other):
    items = {key: 1, "a": [2]}
    return items == {"a": [2], key: 1}, items != {other: 1, "a": [2]}, items == {"p": 1, "a": [2]}, items == {}


def pops(x, key, other):
    items = {key: x + 1, "b": 0}
    first = items.setdefault(other, x), items.pop(other), items.pop("a", None), items.setdefault(key, 7)
    del items[key]
    try:
        del items[other]
    except KeyError as error:
        return first, error.args, items.popitem(), items


def collects(x, key, other):
    seen = {"a", 0}
    seen.add(key)
    seen |= {other}
    seen.discard("p")
    both = {each for each in (key, other, "a") if each != 8} & seen
    return x * len(seen), key in seen, 7 in seen, both == {key}, both - {other}, set([key, other]), seen  # noqa: C405


def orders(x, key, other):
    seen = {"a", 0, key}
    seen.update([other, 8])
    return [*seen], [each for each in seen if each != 0], seen.pop(), seen.copy()


def grows_while_read(x, key, other):
    seen = {1, 2}
    try:
        for _ in seen:
            seen.add(key)
    except RuntimeError as error:
        return str(error), seen


OPEN = [stores, displays, comprehends, searches, misses, copies, equals, pops, collects]


@pytest.mark.parametrize("function", [*OPEN, compares, removes, matches, loops, orders, grows_while_read])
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


def test_a_set_with_a_new_key_ends_no_kernel():
    @lw.jit
    def shift(x, key):
        x *= 2
        seen = {key}
        seen.add(3)
        x += len(seen - {4})

    for key in (10, 11, 12):
        shift(x := np.ones(3), key)
    assert programs(shift) == 1 and x.tolist() == [4, 4, 4]


def test_the_pending_values_of_several_dicts_are_all_computed():
    def function(x):
        return [{"p": (x + k).sum()} for k in range(8)]

    assert lw.jit(function)(np.ones(3)) == function(np.ones(3))
