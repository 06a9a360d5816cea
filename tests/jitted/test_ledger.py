import numpy as np
import scipy.interpolate

import lanewise as lw
from lanewise.jitted import plain
from lanewise.jitted.survey import Survey
from tests.agreement import assert_same
from tests.jitted.calls import X, traces


def branching(x):
    y = (x + 1) * (x - 1) + x * x
    return y * 2 - x if float(y[0]) < 0 else y


def test_small_calls_that_cannot_be_replayed_stop_being_traced():
    compiled = lw.jit(branching)
    assert [traces(compiled, X) for _ in range(5)] == [1, 1, 0, 0, 0]
    assert_same(compiled(x=X), branching(X))
    assert "ordinary path" in str(compiled.explain(X))
    assert [traces(compiled, np.zeros(1 << 20)) for _ in range(4)] == [1, 1, 1, 1]
    assert "ordinary path" not in str(compiled.explain(np.zeros(1 << 20)))


def test_strict_functions_are_always_traced():
    compiled = lw.jit(branching, strict=True)
    assert [traces(compiled, X) for _ in range(5)] == [1] * 5


def test_a_loop_over_elements_is_traced_once():
    def running_sum(x):
        for k in range(1, len(x)):
            x[k] += x[k - 1]
        return x

    compiled = lw.jit(running_sum)
    assert_same(compiled(np.ones(1000)), np.arange(1.0, 1001))
    assert traces(compiled, np.ones(1000)) == 0


def test_ever_changing_numbers_stop_being_traced_but_a_steady_call_is_found_again():
    compiled = lw.jit(lambda x, step: x * step + 1)
    assert sum(traces(compiled, X, step) for step in range(1000)) <= 33
    assert traces(compiled, X, 3) == 0
    before = compiled._hits
    for _ in range(100_000):
        compiled(X, 0.5)
    assert compiled._hits - before > 10_000


def test_a_size_given_as_a_number_counts():
    compiled = lw.jit(lambda n: branching(np.arange(n) + X[:1]))
    assert [traces(compiled, n) for n in (5, 5, 5, 1 << 20)] == [1, 1, 0, 1]


def test_an_obstacle_is_not_looked_for_at_every_call(monkeypatch):
    spline, surveys = scipy.interpolate.CubicSpline(X, X), []
    compiled = lw.jit(lambda x: spline(x * 2))
    monkeypatch.setattr(plain, "Survey", lambda *args, **kwargs: surveys.append(1) or Survey(*args, **kwargs))
    for _ in range(50):
        assert_same(compiled(X), spline(X * 2))
    assert len(surveys) == 2
