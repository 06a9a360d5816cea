"""Loops whose meaning is easily lost: iterators, lists and conversions, and failures on the way to compiled code."""

import copy
import math

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same, outcome
from tests.calls import define

X = np.arange(20.0) * 7 % 11 - 3


def compiles(function, *calls):
    """It also compares each call with Python's."""
    compiled, loops = lw.jit(function), lw.stats().loops
    for args in calls * 2:
        ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
        (got, raised), (wanted, expected) = outcome(compiled, *ours), outcome(function, *theirs)
        assert_same([got, type(raised), ours], [wanted, type(expected), theirs])
    return lw.stats().loops > loops


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    "series",
    [
        "zip(*[reversed(x)] * 2)", "zip(*[iter(x)] * 2)", "enumerate(x, np.int8(120))", "enumerate(x, 0.5)",
        "enumerate(x, start=3)", "enumerate(x, 1, 2)", "zip(range(20, start=3), x)", "zip(reversed(x, x), x)",
    ],
)  # fmt: skip
def test_a_series_gives_what_it_gives_in_python(series, is_nested):
    head = "for _ in range(10)" if is_nested else "if True"
    text = f"def f(x):\n    s = 0\n    {head}:\n        for a, b in {series}:\n            s += a * b\n    return s, a"
    compiles(define(text), (X,))


@pytest.mark.parametrize("convert", [math.trunc, math.floor, round, int])
def test_numpy_scalars_become_integers_as_in_python(convert):
    def f(x):
        for each in x:
            last = convert(each)
        return last

    assert compiles(f, (X,), (X.astype("f4"),), (X > 0,), (np.full(20, 2**60 + 1),))


def test_two_names_of_one_list_stay_so():
    def f(x):
        for each in x:
            first = second = [each]
        first.append(1)
        return second

    assert compiles(f, (X,))


def test_a_variable_may_be_none_at_first():
    def f(x, is_careful):
        best = None
        for each in x:
            if (is_careful and best is None) or each > best:
                best = each
        return best

    assert compiles(f, (X, True))
    compiles(f, (X, False))


def test_an_empty_array_has_no_element_to_gather():
    def f(x, index, y):
        for i in range(len(y)):
            if index[i] < len(x):
                y[i] = x[index[i]]

    assert compiles(f, (X[:0], np.arange(20), X), (X[:0], -np.arange(20), X))


def test_a_row_is_contiguous_already():
    def f(m):
        for i in range(len(m)):
            np.ascontiguousarray(m[:i, :3])[...] = i

    compiles(f, (np.zeros((12, 12)),))


def test_a_trace_catches_up_with_one_whose_steps_raised():
    def f(x, k):
        for each in x:
            k = k + 1 if each > 0 else k
        return k

    assert compiles(f, *((X, k) for k in (5, 6, 2**63 - 5, 2**70, -(2**70))))


@pytest.mark.parametrize("stage", ["lanewise.passes.loops.vectorise_rounds", "lanewise.runtime.llvm._optimise"])
def test_python_runs_a_loop_that_a_pass_or_llvm_fails_on(monkeypatch, stage):
    def fail(*_):
        raise RuntimeError("a fault")

    def f(x, count):
        x += 1
        y, table = x * 2, np.array([1.0, 2.0])
        for i in range(count):
            x[i % 7] += y[i % 5]
            y[i % 3] -= 1.375
            table[i % 2] += 1
        return y, table

    monkeypatch.setattr(stage, fail)
    assert not compiles(f, (X, 3000), (X, 3001), (X[1:], 3002), (X[2:], 3003))
    assert "failed to compile" in lw.jit(f).explain(X.copy(), 3000).fallbacks[0]


def test_the_length_of_an_earlier_list_does_not_change_how_a_loop_runs():
    def f(x, weights):
        for weight in weights:
            if weight is not None:
                x = np.exp(x * weight)
        return x

    compiled, x = lw.jit(f), np.linspace(-1, 0, 1000)
    for count in (1, 2, 3):
        weights = [None, *[-0.5] * count]
        assert np.array_equal(compiled(x, weights), lw.jit(f)(x, weights))
        assert not compiled.explain(x, weights).fallbacks


@pytest.mark.parametrize("product", ["np.outer(w, w)", "np.multiply.outer(np.outer(w, w), w)"])
@pytest.mark.parametrize("use", ["x[i] = p.max(0).cumsum()[-1]", "p[0] = 1\n        if x[i] > 0: x[i] = p.max()"])
def test_a_short_window_needs_no_memory_for_the_longest(product, use):
    text = f"""
def f(x, signal):
    x += 1
    for i in range(len(x)):
        w = signal[i : i + int(abs(x[i])) % 3 + 1]
        p = {product}
        {use}
"""
    compiles(define(text), *((X, np.full(count, 2, np.int8)) for count in (30, 31, 32, 1 << 21, 1 << 22)))


@pytest.mark.parametrize(
    "term",
    ["(i - 5) % m * 1000", "i * 2**55 % m * 31", "i * 2**55 // 3 * 4000", "max(i, m) * 1000", "min(i * 2**55, m) * 99"],
)
def test_a_large_integer_that_follows_from_a_counter_does_not_wrap(term):
    function = define(f"def f(x, m):\n s = 0\n for i in range(100):\n  s += {term} % 7 + int(x[0])\n return s")
    assert compiles(function, (X, 2**61 - 1))


def test_the_tests_of_a_comprehension_run_once_and_in_turn():
    class Counter:
        count = 0

        def admits(self, k):
            self.count += 1
            return k > 1

    def f(x, counter):
        total = 0.0
        for each in x:
            total += sum([each * k for k in (1, 2, 3) if counter.admits(k) if counter.admits(k - 1)])
        return total, counter.count

    counters, loops = [Counter(), Counter()], lw.stats().loops
    counters[0].count = counters[1].count = 0
    assert_same(lw.jit(f)(X, counters[0]), f(X, counters[1]))
    assert lw.stats().loops > loops


def test_the_length_of_an_object_may_change_from_round_to_round():
    class Queue:
        def __init__(self, count):
            self.count = count

        def __len__(self):
            return self.count

    def f(x, queue):
        total = 0.0
        for each in x:
            queue.count -= 1
            total += each * len(queue)
        return total

    compiled, loops = lw.jit(f), lw.stats().loops
    assert_same(compiled(X, Queue(30)), f(X, Queue(30)))
    assert lw.stats().loops > loops
    with pytest.raises(ValueError, match="should return >= 0"):
        compiled(X, queue := Queue(5))
    assert queue.count == -1


def test_a_long_reversed_range_whose_end_comes_from_data_does_not_wrap():
    def f(x, n):
        s = 0
        for k in range(100):
            for i in reversed(range(int(x[k]) * n)):
                s += i * 1000 % 7 + 1
                if s > 20 * k:
                    break
        return s

    assert compiles(f, *((np.ones(100), n) for n in (10_000, 2**59, 2**59 + 1)))


class Proxy:
    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self, "_" + name)


class Raising:
    @property
    def extra(self):
        raise AttributeError("extra")


class Missing:
    @property
    def extra(self):
        total, count = -1.0, 50
        return self.missing + total + count


class WithDefault:
    def __getattr__(self, name):
        if name != "extra":
            raise AttributeError(name)
        return 7.0


HOLDERS = [Proxy, Raising, Missing, *(type("Both", (each, WithDefault), {}) for each in (Raising, Missing))]


@pytest.mark.parametrize("kind", HOLDERS)
@pytest.mark.parametrize("read", ["hasattr(holder, 'extra')", "getattr(holder, 'extra', 4.0)", "holder.extra"])
def test_an_attribute_error_within_a_loop_is_caught_where_python_catches_it(read, kind):
    text = f"""
def f(holder):
    total, count = 0.0, 0
    while count < 100:
        found = {read}
        total += found
        count += 1
    return total
"""
    function = define(text)
    compiled = lw.jit(function)
    for _ in range(3):
        (got, raised), (wanted, expected) = outcome(compiled, kind()), outcome(function, kind())
        assert (got, type(raised)) == (wanted, type(expected))


class Large:
    """Its methods need more than 64 bits from a count of 32 on, so Python takes over within them."""

    def __init__(self):
        self.count = 0

    def __getattr__(self, name):
        large = self.count * 2**58
        return large % 7 + 2

    def __len__(self):
        large = self.count * 2**58
        return large > 0


@lw.jit
def shifted(x, count):
    large = count * 2**58
    return x + large % 7


@pytest.mark.parametrize("call", ["hasattr(large, 'extra')", "len(large)", "shifted(x, i, out=y)"])
def test_python_takes_over_in_a_function_whose_result_is_not_that_of_the_call(call):
    text = f"""
def f(x, y, large, shifted):
    total = 0
    for i in range(100):
        large.count = i
        found = {call}
        total += np.sum(found * 3 // 2) + y[0] + (type(found) is bool)
    return total
"""
    function = define(text)
    compiled = lw.jit(function)
    for _ in range(3):
        assert compiled(X, X.copy(), Large(), shifted) == function(X, X.copy(), Large(), shifted)
