"""What is rare in a compiled loop is left to Python, which goes on from the middle of the round."""

import math
import threading
import time
import traceback
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same, outcome
from tests.alarms import alarm
from tests.calls import define


def _bump(x, k):
    for j in range(len(x)):
        x[j] += 1
        x[j + k] -= 1


FAULTS = [
    "x[i + 3] = x[i]", "x[-i - 2] = 0", "x[i] = 1 / (i - 7)", "x[i] = i % (7 - i)", "x[i] = math.sqrt(5 - i)",
    "x[i] = math.log(6.0 - i)", "x[i] = math.exp(100.0 * i)", "x[i] = (4.0 - i) ** -1", "x[i] = int(1 / (x[i] - 8))",
    "x[:i] += x[:5][:i]", "x[i] = x[:6 - i].max()", "assert i < 9, f'at {i}'", "_bump(x, i // 6)", "small[0] = 20 * i",
    "x[i] = x[(x * i).astype(int)].sum()", "x[i] = late", "if i == 4: raise KeyError(i)", "x[i] = 1 << (3 - i)",
    "x[i] = math.lgamma(5 - i) // 1", "x[i] = math.lgamma(1e305 * i + 1) > 9",
]  # fmt: skip


@pytest.mark.parametrize("statement", FAULTS)
@pytest.mark.parametrize("strict", [False, True])
def test_an_error_is_raised_at_its_line_with_the_earlier_writes_done(statement, strict):
    text = f"""
def f(self, x, small):
    for i in range(len(x)):
        self.count += 1
        x[i] += 1
        if self.count < 0 or x[0] < -99:
            late = 1
        {statement}
        self.level = self.level + x[i]
"""
    function, results = define(text, math=math, _bump=_bump), []
    compiled, loops = lw.jit(function, strict=strict), lw.stats().loops
    for each in (function, compiled, compiled):
        args = SimpleNamespace(count=0, level=0), np.arange(12.0), np.zeros(1, np.int8)
        with np.errstate(all="ignore"):
            error = outcome(each, *args)[1]
        lines = [(x.name, x.lineno) for x in traceback.extract_tb(error.__traceback__) if x.name in ("f", "_bump")]
        results.append([repr(error), lines, vars(args[0]), *args[1:]])
    assert_same(results[1:], [results[0]] * 2, 4)
    assert lw.stats().loops > loops


@pytest.mark.parametrize(
    "statement",
    [
        "k = k * 1000 + i", "k += 1 << 60", "k = -k - (1 << 61)", "k = k << 9", "k = (k + 2) ** 2 % 10**18",
        "k = (k + 2**53) / 3 > 2**53 and k or k + 2**53", "k = (3.0 - i) ** 0.5", "k = 2 ** (5 - i)",
        "k = int(10.0 ** (3 * i))", "x[:i] += x[:1][:i]", "k = i * 10**9 * i * 10**9",
    ],
)  # fmt: skip
def test_python_takes_over_where_compiled_code_would_be_wrong(statement):
    function = define(
        f"def f(x):\n    k = 1\n    for i, _ in enumerate(x):\n        {statement}\n        x[i] += 1\n    return k, x"
    )
    compiled, loops = lw.jit(function), lw.stats().loops
    for _ in range(2):
        assert_same(compiled(np.ones(12)), function(np.ones(12)))
    assert lw.stats().loops > loops


def test_a_handler_sees_the_variables_as_they_were():
    def f(x):
        total = 0
        try:
            for i in range(100):
                last = i
                total += x[i]
        except IndexError:
            return total, last

    assert_same(lw.jit(f)(np.arange(20)), f(np.arange(20)))


def test_globals_and_cells_are_carried():
    def make():
        calls = 0

        def note(value):
            nonlocal calls
            calls += 1
            return value

        def f(x):
            for i in range(len(x)):
                x[i] = note(calls)
            return x, calls

        return f

    function, compiled = make(), lw.jit(make(), strict=True)
    for _ in range(3):
        assert_same(compiled(np.zeros(10)), function(np.zeros(10)))


def test_two_names_of_one_object_share_its_attributes():
    def f(a, b, x):
        for item in x:
            a.total += item
            b.total *= 0.5
        return a.total, b.total

    compiled = lw.jit(f, strict=True)
    for is_same in (False, True, False):
        pairs = [(one := SimpleNamespace(total=0.0), one if is_same else SimpleNamespace(total=0.0)) for _ in range(2)]
        assert_same(compiled(*pairs[0], np.arange(10.0)), f(*pairs[1], np.arange(10.0)))


@pytest.mark.parametrize("body", ["k += 1", "x[0] = math.sin(x[0])", "x[:] = np.sin(x)"])
def test_an_interrupt_ends_an_endless_loop(body):
    compiled = lw.jit(define(f"def f(x, end):\n    k = 0\n    while x[1] < end:\n        {body}", math=math))
    x, rang = np.zeros(100), []

    def ring():
        rang.append(time.process_time())
        raise KeyboardInterrupt

    for end in (-1.0, -2.0):
        compiled(x, end)
    due = time.process_time() + 0.1
    with pytest.raises(KeyboardInterrupt), alarm(ring, 0.1, math.inf):
        compiled(x, 5.0)
    assert rang[0] < due + 1


@pytest.mark.parametrize("kind", [TimeoutError, KeyboardInterrupt])
@pytest.mark.parametrize("is_replayed", [False, True])
def test_a_loop_that_a_signal_has_ended_does_not_run_again(kind, is_replayed):
    def f(x, calls, end):
        calls += 1
        y = x * 2
        try:
            while y[0] < end:
                y[0] += 1
                x[0] += 1
        except kind:
            return y.shape, y + 1

    def ring():
        if x[0]:
            rang.append(x[0])
            raise kind

    compiled, x, calls, rang = lw.jit(f), np.zeros(2), np.zeros(1), []
    for end in (-1.0, -2.0) * is_replayed:
        compiled(x, np.zeros(1), end)
    with alarm(ring, 0.2, 0.2):
        assert compiled(x, calls, math.inf)[0] == (2,)
    assert [x[0]] == rang and calls[0] == 1


def _until(condition):
    while not condition():
        time.sleep(0.001)


def test_other_threads_run_meanwhile_and_their_changes_end_it():
    def by_array(self, x):
        while not x[1]:
            x[0] += 1

    def by_limit(self, x):
        while x[0] < self.limit:
            x[0] += 1

    def by_flag(self, x):
        while not self.stop:
            self.rounds += 1
            x[0] = self.rounds

    def stop(self, x):
        _until(lambda: x[0] > 10 and (self.rounds > 10 or function is not by_flag))
        x[1], self.limit, self.stop = 1, 0.0, True

    for function in (by_array, by_limit, by_flag):
        args, loops = (SimpleNamespace(limit=math.inf, stop=False, rounds=0), np.zeros(2)), lw.stats().loops
        (thread := threading.Thread(target=stop, args=args, daemon=True)).start()
        lw.jit(function)(*args)
        thread.join()
        assert (lw.stats().loops > loops) == (function is not by_flag)


def test_explain_names_the_line_that_keeps_a_loop_from_being_compiled():
    def f(x):
        seen = []
        for i in range(5000):
            x[i % 3] += 1
            seen.append(i)

    (fallback,) = lw.jit(f).explain(np.zeros(3)).fallbacks
    assert f":{f.__code__.co_firstlineno + 4}: loop: append" in fallback and "Python runs the loop" in fallback


def test_the_rounds_of_a_loop_with_effects_are_replayed_and_their_loops_compiled():
    def f(x, epochs, history):
        for epoch in range(epochs):
            error = 0.0
            for i in range(1, len(x)):
                x[i] = 0.5 * (x[i] + x[i - 1])
                error += abs(x[i])
            history.append((epoch, error))
            if error < 1e-3:
                break
        return error

    compiled, counts = lw.jit(f), []
    for epochs in (700, 701, 2000):
        ours, theirs = ((np.arange(20.0) % 2 * 1e300, epochs, []) for _ in range(2))
        before = lw.stats().traces
        assert_same([compiled(*ours), ours], [f(*theirs), theirs])
        counts.append(lw.stats().traces - before)
    assert counts[0] < 10 and counts[2] <= 2
    assert "its rounds are replayed" in compiled.explain(np.ones(20), 700, []).fallbacks[0]


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_loop_over_zip_and_enumerate_is_traced_once(kind):
    @lw.jit
    def f(x, weights):
        for k, (weight, other) in enumerate(zip(weights, reversed(weights), strict=True)):
            x = x * weight + other * k
        return x

    weights, kept, before = kind([0.5] * 12), [], lw.stats().traces
    for _ in range(5):
        kept += [f(np.ones(5), weights), [object() for _ in range(999)]]
    assert lw.stats().traces - before == 1
