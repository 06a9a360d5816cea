"""`explain` never says "replayed" of a call that will not be, and it changes nothing."""

import collections
import itertools
import logging
import random
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same
from tests.calls import X, define, traces

STEADY = {
    "a counter": "s.count += 1; return x * s.count",
    "an append": "s.items.append(x * 2)",
    "a draw": "return x + s.rng.random(6)",
    "a print": "print(x.sum())",
    "a selection": "return x[x > s.rng.random(6) * 6] * 2",
    "a length from a draw": "return np.ones(s.rng.integers(99)) + x[0]",
    "a toggle": "s.count += 1; return x + 1 if s.count % 2 else x - 1",
    "a growing list's last item": "s.items.append(x * 2); return s.items[-1] + len(s.items)",
}
UNSTEADY = {
    "a growing list": "s.items.append(x * 2); return sum(item * 2 for item in s.items)",
    "a growing array": "s.array = np.append(s.array, x.sum())",
    "a growing loop": "s.count += 1\n for _ in range(s.count): x = x * 2\n return x",
    "a moving slice": "s.count += 1; return np.tile(x, 99)[s.count : s.count + 6] * 2",
    "a new key": "s.count += 1; return {s.count: x * 2}[s.count]",
    "a new class": "return x + 1, type('Kind', (), {})",
    "a handler that logs": "try: x[9]\n except IndexError: logging.getLogger('quiet').debug('missed')",
    "a hidden counter": "return np.roll(x, next(s.numbers)) + 1",
}


def state():
    return SimpleNamespace(count=0, items=[], array=X, rng=np.random.default_rng(0), numbers=itertools.count())


@pytest.mark.parametrize("name", [*STEADY, *UNSTEADY])
def test_the_verdict_is_true(name):
    compiled = lw.jit(define(f"def f(x, s):\n {(STEADY | UNSTEADY)[name]}", logging=logging))
    report = compiled.explain(X, subject := state())
    later = [traces(compiled, X, subject) for _ in range(30)][20:]
    assert str(report).startswith("Replayed" if report.replayed else "Not replayed")
    assert report.replayed or name not in STEADY, report
    assert not (report.replayed and any(later)), report
    assert report.replayed or "<string>:" in report.note


def test_says_when_a_replay_gains_nothing():
    assert "nothing is compiled" in lw.jit(lambda x: np.sort(x)).explain(X).note


def test_changes_no_container_or_array():
    total, history, queue = np.zeros(6), [X], collections.deque()

    def step(state, items):
        state["x"] += 1
        total[:] += state["x"]
        items.append(1)
        history.append(total)
        queue.append(total)

    state, items = {"x": X.copy()}, []
    assert lw.jit(step).explain(state, items).kernels
    assert_same([state["x"], total, items, history, list(queue)], [X.copy(), np.zeros(6), [], [X], []])


def test_leaves_objects_as_they_were():
    def step(state, rng):
        state.count += 1
        state.weights += rng.random(6)

    state, rng = SimpleNamespace(count=0, weights=np.zeros(6)), np.random.default_rng(0)
    assert lw.jit(step).explain(state, rng).kernels
    assert (state.count, state.weights.any(), rng.random()) == (0, False, np.random.default_rng(0).random())


@pytest.mark.parametrize("rounds", [2, 5000], ids=["unrolled", "left to Python"])
@pytest.mark.parametrize(
    ("change", "read"),
    [
        ("n += 1", "n"),
        ("a[0] += 1", "a[0]"),
        ("C.n += 1", "C.n"),
        ("bump()", "a[0]"),
        ("tick()", "tick.__closure__[0].cell_contents"),
        ("np.random.rand()", "np.random.get_state()[2]"),
        ("random.random()", "random.getstate()"),
    ],
)
def test_leaves_names_as_they_were(change, read, rounds):
    function = define(
        "n, a = 0, np.zeros(1)\nclass C: n = 0\ndef bump(): a[0] += 1\n"
        "def make(k):\n def tick():\n  nonlocal k\n  k += 1\n return tick\ntick = make(0)\n"
        f"def f(x):\n global n\n for _ in range({rounds}): {change}\n return x + 1",
        random=random,
    )
    before = eval(read, function.__globals__)
    assert lw.jit(function).explain(X).kernels
    assert eval(read, function.__globals__) == before


UNTRACED = """
import functools, types
n, a, log, settings = 0, np.zeros(1), [], types.ModuleType("settings")
settings.n = 0
def change(_=0, memory=[]):
    global n, new
    n, new, a[0], settings.n, C.n, C.new, change.calls = n + 1, 1, a[0] + 1, settings.n + 1, C.n + 1, 1, 1
    log.append(1), memory.append(1), C.shared.append(1), tick()
def make(k):
    def tick():
        nonlocal k
        k += 1
    return tick
tick = make(0)
class C:
    n, shared = 0, []
    def __lt__(self, other): change()
    def each(self): yield change()
def changes(): yield change()
def defines():
    class D: change()
cached, c = functools.lru_cache(0)(change), C()
def state():
    others = tick.__closure__[0].cell_contents, change.__defaults__, vars(change), hasattr(C, "new")
    return repr((n, a, log, settings.n, C.n, C.shared, "new" in globals(), others))
"""


@pytest.mark.parametrize(
    "statement",
    [
        "list(changes())",
        "list(c.each())",
        "defines()",
        "cached()",
        "sorted([C(), c])",
        "next(map(lambda _: change(), changes()))",
        "np.vectorize(change, otypes=[object])(x)",
        "class E: change()",
        "change()",
    ],
)
def test_code_that_is_not_traced_changes_nothing_either(statement):
    function = define(f"{UNTRACED}\ndef f(x):\n {statement}\n return x + 1")
    state = function.__globals__["state"]
    before = state()
    report = lw.jit(function).explain(X)
    assert state() == before
    report.time()
    assert state() == before
    function(X)
    assert state() != before


def test_prints_once_and_leaves_later_calls_as_they_would_be(capsys):
    compiled = lw.jit(lambda x, items: print("called") or items.append(x + 1))
    compiled.explain(X, [])
    assert capsys.readouterr().out == "called\n"
    assert [traces(compiled, X, []) for _ in range(2)] == [1, 0]


def test_the_copies_have_the_layout_and_the_overlap_of_the_arguments(capsys):
    x = np.ones((4, 6), np.float32)
    lw.jit(lambda a, b: print(a.strides, b.strides, np.shares_memory(a, b))).explain(x[::-1, ::2], x.T)
    assert capsys.readouterr().out == "(-24, 8) (4, 24) True\n"


class Fields(dict):
    __getattr__ = dict.__getitem__


class Stack(list):
    pass


@pytest.mark.parametrize(
    ("make", "change", "read"),
    [
        ("Fields(u=np.ones(3))", "o.u[:] += 1", "o.u"),
        ("Stack([np.ones(3)])", "o[0] += 1", "o[0]"),
        ("array.array('d', [1])", "o[0] += 1", "o[0]"),
        ("memoryview(bytearray(3))", "o[0] += 1", "o[0]"),
        ("argparse.Namespace(u=np.ones(3))", "o.u += 1", "o.u"),
        ("collections.UserDict(u=np.ones(3))", "o['u'] += 1", "o['u']"),
        ("collections.ChainMap({'u': np.ones(3)})", "o['u'] += 1", "o['u']"),
        ("sparse.csr_array(np.eye(2))", "o.data *= 2", "o.data"),
        ("np.array([np.ones(2), np.ones(3)], object)", "o[0] += 1", "o[0]"),
        ("iter([np.full(2, k) for k in range(5)])", "next(o)[:] += 9", "list(o)"),
        ("np.ndarray", "o", "o.__name__"),
    ],
)
def test_leaves_other_holders_of_data_as_they_were(make, change, read):
    function = define(
        f"import argparse, array, collections\nmake, read = lambda: {make}, lambda o: {read}\ndef f(o): {change}",
        Fields=Fields,
        Stack=Stack,
        sparse=pytest.importorskip("scipy.sparse") if "sparse" in make else None,
    )
    make, read = (function.__globals__[name] for name in ("make", "read"))
    lw.jit(function).explain(argument := make())
    assert_same(read(argument), read(make()))
