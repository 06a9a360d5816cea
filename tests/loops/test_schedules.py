"""What becomes of a loop: vectors over its rounds, threads over them, or several on a tile. None changes a bit."""

import math
import re

import numpy as np
import pytest

import lanewise as lw
from lanewise.ir.printer import format_launch
from lanewise.passes.loops import skew
from tests.agreement import assert_same, outcome
from tests.calls import define


def plan_of(function, *args):
    """It also compares the call with Python's."""
    ours, theirs = ([each.copy() if np.ndim(each) else each for each in args] for _ in range(2))
    compiled = lw.jit(function)
    (got, raised), (wanted, expected) = outcome(compiled, *ours), outcome(function, *theirs)
    assert_same([got, repr(raised), ours], [wanted, repr(expected), theirs], 4)
    return "" if raised else "\n".join(format_launch(each.launch) for each in compiled.explain(*args).kernels)


def loop_of(*lines):
    return define(
        "def f(x, y, index):\n    for i in range(1, len(x) - 3):\n" + "".join(f"        {x}\n" for x in lines),
        math=math,
    )


def given(n=100):
    return np.linspace(1, 2, n), np.linspace(-1, 1, n), np.arange(n) * 7 % n


@pytest.mark.parametrize(
    "lines",
    [
        ["y[i] = np.exp(x[i]) + i"],
        ["t = x[i - 1] + x[i + 1]", "y[i] += t * t"],
        ["if y[i] > 0:", "    x[i] = 1", "elif i % 2:", "    continue", "y[i] = 3"],
        ["y[i] = math.log(x[i]) + x[index[i]]"],
        ["y[-1 - i] = x[i : i + 3].sum()"],
    ],
)
def test_independent_rounds_are_one_kernel(lines):
    assert "for i0 <" in plan_of(loop_of(*lines), *given())


@pytest.mark.parametrize(
    "lines",
    [
        ["y[i] = y[i - 1] + x[i]"],
        ["y[i // 2] += x[i]"],
        ["y[index[i] % 5] += x[i]"],
        ["y[i] = y[index[i]]"],
        ["y[0] = x[i]"],
        ["if i < 50:", "    y[i] = x[2 * i]"],
    ],
)
def test_rounds_that_depend_on_each_other_keep_their_order(lines):
    assert "for i0 <" not in plan_of(loop_of(*lines), *given())


def test_work_on_arrays_is_done_only_in_the_rounds_that_take_its_branch():
    plan = plan_of(loop_of("if index[i] == 7:", "    y[i] = np.exp(x * i / 99).max()"), *given())
    assert re.search(r"if \S+:", plan)


def test_overlapping_rows_keep_their_order():
    assert plan_of(loop_of("y[i : i + 3] = y[i : i + 3] * 0.5 + x[i]"), *given())


def test_a_failed_check_leaves_the_later_rounds_undone():
    assert not plan_of(loop_of("y[i] = math.sqrt(1.5 - x[i])"), *given())


def _steps(x, limit):
    counts = np.zeros(len(x), np.int64)
    for i in range(len(x)):
        n, count = int(x[i]), 0
        while n != 1 and count < limit:
            n = 3 * n + 1 if n % 2 else n // 2
            count += 1
        counts[i] = count
    return counts


@pytest.fixture
def threads():
    before = lw.get_num_threads()
    lw.set_num_threads(3)
    yield
    lw.set_num_threads(before)


def test_threads_share_rounds_with_loops_in_them(threads):
    assert "on threads" in plan_of(_steps, np.arange(1, 3000), 1000)


def test_a_thread_that_meets_a_large_integer_gives_up(threads):
    x = np.arange(1, 3000)
    x[1500] = 2**62 + 1
    plan_of(_steps, x, 1000)


def test_rounds_with_checks_are_not_shared_where_the_caller_would_see_the_later_ones(threads):
    def f(x, out):
        for i in range(len(x)):
            k = 0
            while k < x[i]:
                k += 1
            out[i] = 1 / (k - 50)

    assert not plan_of(f, np.arange(5000) % 60 + 0.0, np.zeros(5000))


@pytest.mark.parametrize(
    ("lines", "is_shared"),
    [(["print(end='')", "break"], False), (["raise ValueError(out)"], False), (["raise ValueError(f'{i}')"], True)],
)
def test_rounds_are_not_shared_where_python_would_see_the_later_ones(lines, is_shared, threads):
    text = """
def f(x):
    out = np.zeros(len(x))
    for i in range(len(x)):
        k = 0
        while k < x[i]:
            k += 1
        if k == 50:
            {}
        out[i] = k
    return out
"""
    assert ("on threads" in plan_of(define(text.format("; ".join(lines))), np.ones(5000))) == is_shared


def test_threads_share_rows_of_changing_length(threads):
    def f(a):
        for i in range(len(a)):
            a[i, :i] += np.cumsum(a[i, :i])

    assert "on threads" in plan_of(f, np.ones((700, 700)))


@pytest.mark.parametrize("rounds", [9, 12, 23])
def test_time_steps_take_turns_on_a_tile(rounds, threads, monkeypatch):
    def f(a, b, rounds):
        for _ in range(rounds):
            b[1:-1, 1:-1] = 0.25 * (a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2])
            a[1:-1, 1:-1] = 0.25 * (b[2:, 1:-1] + b[:-2, 1:-1] + b[1:-1, 2:] + b[1:-1, :-2])

    monkeypatch.setattr(skew, "LEAST_BYTES", 1 << 20)
    assert "in diagonals" in plan_of(f, *np.random.default_rng(0).random((2, 1100 + rounds, 501)), rounds)


def test_time_steps_that_reach_far_do_not(monkeypatch):
    def f(a, b):
        for _ in range(10):
            b[:-300] = a[300:] + 1
            a[300:] = b[300:] * 0.5

    monkeypatch.setattr(skew, "LEAST_BYTES", 1 << 20)
    assert "in diagonals" not in plan_of(f, *np.random.default_rng(0).random((2, 1000, 503)))


@pytest.mark.parametrize("size", [3, 5, 9000])
@pytest.mark.parametrize(
    "lines",
    [
        ["y[i] = y[i - 1] * 0.5 + x[i]"],
        ["y[i] = (y[i - 1] if x[i] > 0 else 1) - x[i]"],
        ["if x[i] > 0: y[i] = y[i - 1] - x[i]"],
        ["if x[i] > 0: continue", "y[i] = y[i - 1] - x[i]"],
        ["y[i] = x[i] - y[i - 1]", "x[i] = y[i - 1]"],
        ["y[i] = x[i] - y[i - 1]", "y[i - index[i] % 2] += 1"],
        ["y[-i] = x[i] - y[1 - i]"],
    ],
)
def test_a_round_reads_what_the_one_before_has_stored(lines, size):
    x, y = np.random.default_rng(size).normal(size=(2, size))
    plan_of(loop_of(*lines), x.copy(), y.copy(), np.arange(size) // 3)


def test_rounds_over_slices_that_an_outer_loop_shrinks_are_one_kernel():
    def triangular(a, b):
        for i in range(len(b)):
            for j in range(b.shape[1]):
                b[i, j] += np.dot(a[i + 1 :, i], b[i + 1 :, j])

    def dependent(a, b):
        for i in range(len(b)):
            for j in range(1, b.shape[1]):
                b[i, j] += np.dot(a[i:, i], b[i:, j - 1]) % 5

    a, b = np.arange(400.0).reshape(20, 20) % 3, np.arange(600.0).reshape(20, 30) % 7
    assert "for ." not in plan_of(triangular, a, b).split("for .", 1)[1]
    assert "for ." in plan_of(dependent, a, b).split("for .", 1)[1]


def test_an_array_that_a_loop_has_read_is_not_copied_before_its_next_write():
    def sweeps(x, y):
        for i in range(1, len(x)):
            x[i] += x[i - 1] * y[i]
        y[0] = x[-1]
        for i in range(1, len(x)):
            y[i] += y[i - 1] * x[i]

    (compiled := lw.jit(sweeps))(*given()[:2])
    assert not any(each is np.array for each in compiled._replays[0].record.constants)


def test_rounds_over_such_slices_give_each_size_the_bits_that_it_gets_alone():
    def triangular(a, b):
        for i in range(len(b)):
            for j in range(b.shape[1]):
                b[i, j] += np.dot(a[i + 1 :, i], b[i + 1 :, j])
        return b

    compiled, random = lw.jit(triangular), np.random.default_rng(0)
    for rows, columns in [(20, 30), (70, 13), (150, 40)]:
        a, b = random.random((rows, rows)), random.random((rows, columns))
        assert_same(got := compiled(a, b.copy()), lw.jit(triangular)(a, b.copy()))
        assert_same(got, triangular(a, b), 16)
