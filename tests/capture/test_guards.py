"""No result is stale: each thing that a function reads is guarded, or read anew."""

import enum
import functools
import json
import random
import sys
import time
from types import ModuleType, SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same
from tests.calls import X, agrees, define, programs, replaying, traces

CHANGES = {
    "a global": ("K = 2\ndef f(x): return x * K", "K = 3"),
    "its type": ("K = 2\ndef f(x): return x.astype(int) * K", "K = 2.0"),
    "the sign of a zero": ("K = 0.0\ndef f(x): return np.copysign(x, K)", "K = -0.0"),
    "a NumPy scalar": ("K = np.float32(2)\ndef f(x): return x * K", "K = np.float32(3)"),
    "a dtype": ("K = np.dtype('f4')\ndef f(x): return x.astype(K)", "K = np.dtype('i4')"),
    "a slice": ("K = slice(1, 3)\ndef f(x): return -x[K]", "K = slice(2, 4)"),
    "an array's values": ("K = np.ones(6)\ndef f(x): return x + np.cumsum(K * 2)", "K[2] = 7"),
    "an array": ("K = np.ones(6)\ndef f(x): return x + K", "K = np.arange(1)"),
    "an array's shape": ("K = np.ones(6)\ndef f(x): return x + K", "K.shape = 6, 1"),
    "an item": ("K = [1, {'a': 2}]\ndef f(x): return x * K[1]['a']", "K[1]['a'] = 5"),
    "a length": ("K = [1, 2]\ndef f(x): return x * sum(K)", "K.append(4)"),
    "the order of keys": ("K = {2: 0, 3: 0}\ndef f(x): return x * next(iter(K))", "K[2] = K.pop(2)"),
    "an array in a dict": ("K = {'w': np.ones(6)}\ndef f(x): return x * K['w']", "K['w'] = np.zeros(6)"),
    "a builtin": ("def f(x): return abs(x - 3)", "abs = np.square"),
    "a helper": ("def g(x): return x + 1\ndef f(x): return g(x)", "def g(x): return x + 2"),
    "its code": ("def g(x): return x + 1\ndef f(x): return g(x)", "g.__code__ = (lambda x: x + 2).__code__"),
    "its global": ("K = 1\ndef g(x): return x + K\ndef f(x): return g(x)", "K = 2"),
    "its attribute": ("def g(): pass\ng.k = 1\ndef f(x): return x + g.k", "g.k = 2"),
    "a jitted helper's global": ("K = 1\ng = lw.jit(lambda: K)\ng()\ndef f(x): return x + g()", "K = 2"),
    "a default": ("def f(x, k=1): return x + k", "f.__defaults__ = (2,)"),
    "a keyword default": ("def f(x, *, k=1): return x + k", "f.__kwdefaults__['k'] = 2"),
    "an array as a default": ("def f(x, k=np.ones(6)): return x + k", "f.__defaults__[0][:] = 3"),
    "a cell": ("f = (lambda k: lambda x: x + k)(1)", "f.__closure__[0].cell_contents = 2"),
    "a partial": ("g = functools.partial(np.roll, shift=1)\ndef f(x): return g(x)", "g.keywords['shift'] = 2"),
    "a module's attribute": ("config.k = 1\ndef f(x): return x + config.k", "config.k = 2"),
    "one that was missing": ("def f(x): return x + getattr(config, 'k', 0)", "config.k = 2"),
    "an imported name": ("config.k = 1\ndef f(x):\n from config import k\n return x + k", "config.k = 2"),
    "an attribute": ("K = SimpleNamespace(k=1)\ndef f(x): return x + K.k", "K.k = 2"),
    "a class attribute": ("class K: k = 1\ndef f(x): return x + K.k", "K.k = 2"),
    "a namedtuple's default": (
        "class P(NamedTuple):\n k: int = 1\ndef f(x): return x + P().k",
        "P.__new__.__defaults__ = (2,)",
    ),
    "a field's name": ("K = np.array([(1, 2)], 'f8,f8')\ndef f(x): return x + K['f0']", "K.dtype.names = 'f1', 'f0'"),
    "a set": ("K = {1}\ndef f(x): return x + len(K)", "K.add(2)"),
    "a long list": ("K = [1] * 9000\ndef f(x): return x + K[-1]", "K[-1] = 2"),
    "globals()": ("K = 1\ndef f(x): return x + globals()['K']", "K = 2"),
    "eval": ("K = 1\ndef f(x): return eval('x + K')", "K = 2"),
    "a class body": ("K = 1\ndef f(x):\n class C: k = K\n return x + C.k", "K = 2"),
    "a bound method": ("K = {1: 1}\nget = K.get\ndef f(x): return x + get(1)", "K[1] = 2"),
    "a cached function": ("K = 1\ng = functools.cache(lambda: K)\ndef f(x): return x + g()", "K = 2; g.cache_clear()"),
    "frompyfunc": ("K = 1\ng = np.frompyfunc(lambda a: K, 1, 1)\ndef f(x): return x + g(0)", "K = 2"),
    "vectorize": ("K = 1\ng = np.vectorize(lambda a: K)\ndef f(x): return x + g(0)", "K = 2"),
    "a namedtuple's method": (
        "K = 1\nclass P(NamedTuple):\n a: int\n def k(self): return K\np = P(1)\ndef f(x): return x + p.k()",
        "K = 2",
    ),
    "an enum's method": (
        "K = 1\nclass E(enum.Enum):\n a = 1\n def k(self): return K\ndef f(x): return x + E.a.k()",
        "K = 2",
    ),
    "a module's __getattr__": ("K = 1\nconfig.__getattr__ = lambda name: K\ndef f(x): return x + config.k", "K = 2"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_seen(name, monkeypatch):
    text, change = CHANGES[name]
    monkeypatch.setitem(sys.modules, "config", config := ModuleType("config"))
    names = {"functools": functools, "enum": enum, "SimpleNamespace": SimpleNamespace, "NamedTuple": NamedTuple}
    function = define(text, config=config, **names)
    compiled = lw.jit(function)
    assert_same(compiled(X), before := function(X))
    assert traces(compiled, X) == 0, compiled.explain(X)
    assert bool(programs(compiled)) == (name not in ("eval", "a class body"))
    exec(change, function.__globals__)
    assert repr(function(X)) != repr(before)
    assert repr(compiled(X)) == repr(function(X))


def test_a_deleted_global_raises():
    function = define("K = 1\ndef f(x): return x + K")
    compiled = replaying(function, X)
    del function.__globals__["K"]
    with pytest.raises(NameError, match="'K'"):
        compiled(X)


@pytest.mark.parametrize(
    "text",
    [
        "N = 0\ndef f(x):\n global N\n N += 1\n return x + N",
        "N = 0\ndef g():\n global N\n N += 1\ndef f(x):\n g()\n return x + N",
        "def make(n):\n def g():\n  nonlocal n\n  n = n + 1\n return lambda x: (g(), x + n)[1]\nf = make(np.zeros(6))",
        "N = []\ndef f(x):\n N.append(x)\n return x + len(N)",
        "N = {'n': 0}\ndef f(x):\n N['n'] += 1\n return x + N['n']",
        "N = np.zeros(6)\ndef f(x):\n N[:] += 1\n return x + N",
        "def f(x, n=[]):\n n.append(0)\n return x + len(n)",
        "def f(x):\n f.n = getattr(f, 'n', 0) + 1\n return x + f.n",
        "config.n = 0\ndef f(x):\n config.n += 1\n return x + config.n",
        "import itertools\nN = itertools.count(1)\ndef f(x): return x + next(N)",
        "N = iter(range(1, 9))\ndef f(x): return x + next(N)",
    ],
)
def test_side_effects_happen_once_a_call(text):
    compiled = lw.jit(define(text, config=ModuleType("config")), strict=True)
    for count in range(1, 5):
        before = lw.stats().traces
        assert_same(compiled(X), X + count)
    assert lw.stats().traces == before


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + np.random.rand(),
        lambda x: x + np.random.default_rng().random(6),
        lambda x, rng=np.random.default_rng(0): x + rng.random(6),  # noqa: B008
        lambda x: x + random.random(),
        lambda x: x + time.perf_counter_ns(),
    ],
)
def test_randomness_and_time_are_drawn_anew(function):
    compiled = lw.jit(function, strict=True)
    assert len({compiled(X)[0] for _ in range(4)}) == 4
    assert (traces(compiled, X), programs(compiled)) == (0, 1)


def test_a_branch_that_is_not_taken_does_not_stop_the_replay():
    replaying(lambda x, verbose=False: print(x) if verbose else x + 1, X)


def test_a_new_lambda_with_the_same_code_is_replayed_with_its_own_cells():
    compiled = lw.jit(lambda x, change: change(x), strict=True)

    def adding(k):
        return lambda x: np.asarray(x) + k

    for k, wanted in [(1, 1), (1, 0), (2, 1), (3, 0)]:
        assert traces(compiled, X, adding(k)) == wanted
        assert_same(compiled(X, adding(k)), X + k)


def test_enums_and_long_tuples_are_guarded():
    Mode = enum.Enum("Mode", "up down")
    table = tuple(range(1000))
    compiled = replaying(lambda x, mode: x + table[9] if mode is Mode.up else x - 1, X, Mode.up)
    assert_same([compiled(X, Mode.up), compiled(X, Mode.down)], [X + 9, X - 1])


def test_identity_and_overlap_of_arguments_are_guarded():
    def accumulate(a, b):
        a += 1
        return a + b * (2 if a is b else 1)

    compiled = lw.jit(accumulate, strict=True)
    places = [lambda m: (m[:4], m[4:]), lambda m: (m[:4], m[:4]), lambda m: [m[:4]] * 2, lambda m: (m[:4], m[1:5])]
    for place in places * 2 + places[::-1]:
        ours, theirs = np.arange(8.0), np.arange(8.0)
        assert_same([compiled(*place(ours)), ours], [accumulate(*place(theirs)), theirs])


def test_layout_and_writability_are_guarded():
    def double(x):
        x *= 2

    compiled = replaying(double, X.copy())
    with pytest.raises(ValueError, match="read-only"):
        compiled(X)
    for x in (np.ones(12)[::2], np.ones(6, ">f8"), np.ones(6, np.int64), np.ones((6, 1))):
        compiled(x)
        assert x.ravel().tolist() == [2] * 6


@pytest.mark.parametrize("test", [lambda x: x.base is None, lambda x: x.flags.owndata])
def test_ownership_is_not_assumed(test):
    compiled = lw.jit(lambda x: x + test(x), strict=True)
    assert_same([compiled(np.zeros(6)), compiled(np.zeros(7)[:6])], [np.ones(6), np.zeros(6)])


def test_errstate_is_guarded():
    compiled = lw.jit(lambda x: 1 / x)
    assert [traces(compiled, X) for _ in range(2)] == [1, 0]
    with np.errstate(divide="ignore"):
        assert traces(compiled, X) == 0
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        compiled(X)


def test_unpickled_dtypes_share_a_replay():
    first, second = (np.ones(6, np.dtype(np.float64, copy=True)) for _ in range(2))
    assert traces(replaying(lambda x: x + 1, first), second) == 0


def test_branches_on_data_are_replayed_while_they_go_the_same_way():
    def scale(x, total):
        y = x * 2
        if (y < 0).any():
            y = np.abs(y)
        total += y
        return y[1:]

    compiled = lw.jit(scale, strict=True)
    for sign, wanted in [(1, 1), (1, 0), (-1, 1), (1, 0), (-1, 0)]:
        total = np.ones(6)
        assert traces(compiled, X * sign, total) == wanted
        assert_same([compiled(X * sign, total), total], [X[1:] * 2, 1 + X * 4])


def test_an_index_out_of_range_raises_after_a_replay():
    def pick(x, i, count):
        picked = x[i]
        count += 1
        return picked

    count = np.zeros(1)
    compiled = replaying(pick, X, np.array([1, 2]), count)
    with pytest.raises(IndexError):
        compiled(X, np.array([1, 6]), count)
    assert count[0] == 2


def test_a_branch_that_goes_each_way_in_turn_is_replayed():
    compiled = lw.jit(lambda x: 1 if np.sin(x).sum() > 0 else -1, strict=True)
    arrays = [np.full((128, 1 << 10), sign) for sign in (1.0, -1.0)]
    assert [compiled(x) for x in arrays * 8] == [1, -1] * 8
    assert sum(traces(compiled, x) for x in arrays * 4) == 0


def test_attributes_added_to_what_is_otherwise_constant_are_read_anew():
    colour = enum.Enum("colour", "red")
    for owner in (colour, colour.red, lw.jit(lambda x: x), functools.partial(abs)):
        function = lw.jit(lambda x, owner=owner: x * owner.gain)
        for owner.gain in (2, 3):
            assert function(X)[1] == owner.gain


def test_a_file_is_written_at_every_call(tmp_path):
    function = lw.jit(lambda x, path: (np.blackman(3).tofile(path), x * 2))
    for _ in range(2):
        function(X, str(tmp_path / "window"))
        (tmp_path / "window").unlink()


UNSET, SINGLE = (0, 1), np.dtype("f4")


def tagged(gain):
    return X.view(np.dtype("f8", metadata={"gain": gain}))


LOOK_ALIKES = {
    "NaNs": (lambda x, fill: x + 1 if fill is np.nan else x - 1, np.nan, float("nan")),
    "tuples": (lambda x, option: x + 1 if option is UNSET else x - 1, (*UNSET[:1], 1), UNSET),
    "dtypes": (lambda x, kind: x + 1 if kind is SINGLE else x - 1, SINGLE, np.dtype("f4", copy=True)),
    "units": (lambda x, step: x * (step / np.timedelta64(1, "s")), np.timedelta64(1, "h"), np.timedelta64(1, "D")),
    "metadata": (lambda x, y: x * y.dtype.metadata["gain"], tagged(2), tagged(3)),
    "ranges": (lambda x, steps: x * steps.stop, range(0, 9, 2), range(0, 10, 2)),
    "strides of a unit axis": (lambda x, y: x * y.strides[0], np.ones((1, 6)), np.ones((2, 12))[:1, :6]),
    "one and true": (lambda x, flag: x + 1 if flag is True else x - 1, True, 1),
}


@pytest.mark.parametrize("name", LOOK_ALIKES)
@pytest.mark.parametrize("order", [1, -1])
def test_values_that_look_alike_are_told_apart(name, order):
    function, *values = LOOK_ALIKES[name]
    assert function(X, values[0])[1] != function(X, values[1])[1]
    agrees(function, *(lambda value=value: (X, value) for value in values[::order]))


def test_a_default_is_itself():
    default = (np.ones(6), 2)
    agrees(lambda x, option=default: x + 1 if option is default else x - 1)


def test_print_options_are_read_anew():
    def labelled(x):
        return x * 2, str(np.array([1 / 3]))

    compiled = replaying(labelled, X)
    with np.printoptions(precision=2):
        assert_same(compiled(X), (X * 2, "[0.33]"))


def shuffle(x):
    return x.reshape(2, -1).T.reshape(-1)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, mode="eval": x * 2 if mode == "eval" else x * 3,
        lambda x: shuffle(x) * 2,
        lambda x: x / (x + sys.float_info.epsilon),
        lambda x, verbose=False: json.dumps(x.shape) if verbose else x * 2 + 1,
    ],
)
def test_a_name_alone_does_not_stop_the_replay(function):
    assert agrees(function).explain(X).replayed
