"""Each effect is done once a call and in order, also when a replay stops part of the way."""

import contextlib
import random

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same
from tests.calls import X, agrees, in_step, programs, traces


class Run:
    def __init__(self):
        self.events, self.total, self.count, self.rng = [], np.zeros(6), 0, np.random.default_rng(0)

    def write(self, text):
        self.events.append(text)

    def effects(self, x):
        self.count += 1
        self.events.append(self.total.sum())
        self.total += x + self.rng.integers(9, size=6)
        print("count", self.count, self.total[1], file=self)

    def branch(self, x):
        self.effects(x)
        y = x * 2 if x.sum() > 0 else x - 1
        self.effects(y)
        return y + 1 if y[1] > 3 else y

    def change_of_type(self, x):
        self.effects(x)
        return x * (self.count if self.count < 5 else [0.5, None][int(x[1] < 0)] or np.float32(3))

    def handler(self, x):
        self.effects(x)
        try:
            self.events.append(X[int(x[1]) * 3])
        except IndexError:
            self.events.append("missed")
        finally:
            self.effects(x)

    def shape(self, x):
        self.effects(x)
        self.events.append(np.unique(np.maximum(x, 2)) * 2)

    def loop(self, x):
        while x.max() < 40 and x.min() > -40:
            self.effects(x := x * 2)

    def state(self):
        return self.events, self.total, self.count, self.rng.bit_generator.state


@pytest.mark.parametrize("name", ["branch", "change_of_type", "handler", "shape", "loop"])
def test_a_guard_that_fails_after_effects_repeats_none(name):
    scales = [1, 1, 1, -1, 1, 2, -1, 2, 3, -3]
    calls = [(X * scale,) for scale in scales * 3]
    compiled, counts = in_step(lambda: (getattr(run := Run(), name), run), calls, state=Run.state)
    assert counts[-len(scales) :] == [0] * len(scales)
    assert programs(compiled)


def test_an_exception_in_a_replay_leaves_the_earlier_effects_and_no_later_one():
    def make():
        def pick(x, index):
            run.effects(x)
            picked = x[index]
            run.effects(x)
            return picked

        return pick, (run := Run())

    (plain, theirs), (function, ours) = make(), make()
    compiled = lw.jit(function)
    for last in (1, 2, 3, 6, 4, 7):
        for each in (plain, compiled):
            with pytest.raises(IndexError) if last > 5 else contextlib.nullcontext():
                each(X, np.array([0, last]))
        assert_same(ours.state(), theirs.state())
    assert traces(compiled, X, np.array([0, 1])) == 0


def test_print_shows_the_values_of_its_moment(capsys):
    @lw.jit
    def bump(x):
        print(x[1], end=" ")
        x += 1
        print(f"{x.sum():.0f}", x[:2])

    x = X.copy()
    assert [traces(bump, x) for _ in range(3)] == [1, 0, 0]
    assert capsys.readouterr().out == "1.0 21 [1. 2.]\n2.0 27 [2. 3.]\n3.0 33 [3. 4.]\n"


@pytest.mark.parametrize(
    ("make", "function"),
    [
        (np.random.default_rng, lambda x, rng: x * rng.random(6) + rng.normal()),
        (np.random.default_rng, lambda x, rng: x[rng.permutation(6)] + rng.choice(x + 1)),
        (np.random.default_rng, lambda x, rng: (rng.random(9), rng.normal(x * 2, 1) + 1)[1]),
        (np.random.RandomState, lambda x, rng: x + rng.randn(6) * rng.randint(9)),
        (random.Random, lambda x, rng: x * rng.random() + rng.randrange(9)),
    ],
)
def test_draws_are_the_same_stream(make, function):
    compiled, ours, theirs = lw.jit(function), make(0), make(0)
    for _ in range(5):
        assert_same(compiled(X, ours), function(X, theirs))
    assert ours.random() == theirs.random()
    assert traces(compiled, X, ours) == 0
    assert programs(compiled)


@pytest.mark.parametrize("fill", [lambda rng, y: rng.random(None, np.float64, y), lambda rng, y: rng.random(out=y)])
def test_a_generator_fills_an_array_of_the_functions(fill):
    def jitter(x, rng):
        noise = np.empty_like(x)
        fill(rng, noise)
        return x + noise

    agrees(jitter, lambda: (X, np.random.default_rng(0)))
