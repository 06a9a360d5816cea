"""Numbers that change, and those computed from data, are replayed with the bits that Python and NumPy give."""

import math

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same, assert_same_outcome, outcome
from tests.calls import X, in_step, programs, traces


def check(function, calls):
    compiled, counts = in_step(lambda: (function, None), calls, state=repr)
    assert counts[2:] == [0] * (len(calls) - 2), compiled.explain(*calls[-1])
    assert programs(compiled)
    return compiled


@pytest.mark.parametrize("kind", [float, int, np.float32, np.float64, np.int16])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, t: x * t,
        lambda x, t: x.astype(np.float32) * t,
        lambda x, t: x.astype(np.int8) + t,
        lambda x, t: (x / (1 - 0.9**t), t // 2, -t % 3),
        lambda x, t: x * math.sin(t) + math.sqrt(t),
        lambda x, t: x * np.exp(-t / 7),
        lambda x, t: x + min(t, 2 * t - 4) * max(t, 9 - t),
        lambda x, t: (np.clip(x, 1, t), np.where(x > t, t, x)),
        lambda x, t: (x + 1, f"{t:.2f}", round(t / 3, 2)),
    ],
)
def test_a_number_that_changes(function, kind):
    check(function, [(X, kind(t)) for t in (2.5, 3.5, 4.25, 6.1, 7.9)])


@pytest.mark.parametrize(
    "function",
    [
        lambda x, t: (lw.leaky_relu(x - 3, t), lw.quantize(x, t), lw.shrink(x, t, t), lw.var(x, ddof=t / 9)),
        lambda x, t: (np.select([x > 2], [t], x), np.choose(x > 2, [t, x]), np.asarray([[t, 1], x[:2]])),
        lambda x, t: (np.searchsorted([t, 9], x), np.isin(x, [t, 1]), np.interp(x, [0, 4], [t, t])),
        lambda x, t: (x.max(initial=t), np.nanmin(x, initial=t), np.dot(x, t), np.add.outer(x, [t, 1])),
    ],
)
def test_a_float_that_changes_may_be_an_option_or_an_item(function):
    check(function, [(X, t) for t in (2.5, 3.5, 4.25, 6.5, 7.75)])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / float(x.sum()),
        lambda x: x + int(x.max()),
        lambda x: x.astype(np.float32) * x.sum().item(),
        lambda x: x * min(1.0, 20 / float(x.sum())),
        lambda x: x * max(x.min(), x.sum() - 22),
        lambda x: x / math.hypot(x.sum(), 1) + math.floor(x.max()),
        lambda x: (float(x.sum()), int(x.sum()), x.max().item()),
    ],
)
def test_a_number_that_is_computed(function):
    check(function, [(X + k,) for k in range(5)])


def test_an_integer_does_not_wrap():
    check(lambda x, n: (x + 1, n**40 + 1), [(X, n) for n in range(5, 10)])


@pytest.mark.parametrize(
    ("function", "usual", "bad"),
    [
        (lambda x, t: x * (1 / t), (1.0, 2.0, 3.0), 0.0),
        (lambda x, t: x * math.log(t), (1.0, 2.0, 3.0), -1.0),
        (lambda x, n: x.astype(np.uint8) + n, (1, 2, 3), 300),
        (lambda x, n: x.astype(np.int32) ** n, (3, 4, 5), -1),
        (lambda x, t: x + int(t), (1.0, 2.0, 3.0), math.inf),
    ],
)
def test_a_replay_raises_what_python_raises(function, usual, bad):
    compiled = lw.jit(function)
    for number in usual:
        assert_same(compiled(X, number), function(X, number))
    assert outcome(function, X, bad)[1] is not None
    assert_same_outcome(outcome(compiled, X, bad), outcome(function, X, bad))
    assert traces(compiled, X, usual[-1]) == 0


def test_a_question_about_a_number_is_a_guard_on_the_answer():
    compiled = lw.jit(lambda x, n: x * n if n % 2 else x - n)
    assert [compiled(X, n)[1] for n in range(8)] == [1, 1, -1, 3, -3, 5, -5, 7]
    assert sum(traces(compiled, X, n) for n in range(8, 20)) == 0
