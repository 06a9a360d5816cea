"""A loop is unrolled while its rounds pay, and Python runs the rest."""

import contextlib
import traceback

import numpy as np
import pytest

import lanewise as lw
from lanewise.capture.procedure import definition_of
from tests.agreement import assert_same
from tests.array.tracing import agree, grid
from tests.calls import X, agrees, programs, traces


def is_left_to_python(traced):
    return any(": loop: " in text for text in traced.trace.fallbacks)


def running_sum(x):
    for i in range(1, len(x)):
        x[i] += x[i - 1]
    return x, x[-1]


def test_a_loop_over_elements_that_cannot_be_compiled_finishes_in_python():
    def doubled(x):
        items = []
        for i in range(len(x)):
            items.append(2 * x[i])
        return np.array(items)

    traced = agree(doubled, lambda: (grid(5000),), strict=False)
    assert is_left_to_python(traced)
    assert traced.trace.counts.operations < 200
    assert not is_left_to_python(agree(doubled, lambda: (grid(8),), strict=False))


def test_the_rest_of_a_loop_is_one_step_of_a_replay():
    agrees(running_sum, lambda: (grid(5000),), lambda: (grid(5000) % 3,))


def test_work_on_large_arrays_pays_for_a_replay_of_each_round():
    def halve(x):
        for step in [1] * 2500:
            x = x / 2 + step
        return x

    for size, ending in ((1 << 16, "its rounds are replayed on their own"), (4, "so Python runs the loop")):
        (fallback,) = agree(halve, lambda size=size: (grid(size),), strict=False).trace.fallbacks
        assert ending in fallback


def test_many_small_evaluations_finish_in_python():
    def halve(x):
        while abs(x).sum() > 0:
            x = np.sort(x) / 2
        return x

    traced = agree(halve, lambda: (grid(8),), strict=False)
    assert is_left_to_python(traced)
    assert 0 < traced.evaluations < 50


def test_looking_at_each_element_of_a_large_array_finishes_in_python():
    traced = agree(lambda x: [bool(element > 0) for element in x[:400]], lambda: (grid(1 << 17),), strict=False)
    assert traced.evaluations < 50


def test_python_goes_on_with_the_loops_variables_and_its_way_out():
    def search(x, limit):
        total = 0.0
        for k in range(100_000):
            total += x[k % 6]
            if total > limit:
                break
            if total < -limit:
                return "below", k
        else:
            k = None
        return total, k, x * 2

    compiled = lw.jit(search)
    for args in [(X, 5000.0), (-X, 5000.0), (X, 1e9), (X, 3.0)] * 2:
        assert repr(compiled(*args)) == repr(search(*args))
    assert traces(compiled, X, 5000.0) == 0


def test_a_long_loop_finds_the_same_kernels_again():
    def smooth(x, rounds):
        for _ in [0] * rounds:
            x = np.sqrt(x * x + 1)
        return x

    report = lw.jit(smooth, strict=True).explain(X, 600)
    assert len({kernel.llvm for kernel in report.kernels}) <= 3 < len(report.kernels)


def over_a_list(x, count):
    y = x
    for each in [0.5] * count:
        y = y * each + x
    return y


def over_pairs(x, count):
    for k, (a, b) in enumerate(zip(range(count), range(5, 5000), strict=False)):
        x = np.sort(x * 0.5 + a - b * k)
    return x


def appends(x, count):
    states = []
    for k in range(count):
        x = x * 0.5 + k
        states.append(x)
    return states


def branches(x, count):
    log = []
    for k in range(count):
        if k == 0:
            continue
        x = (x * 0.5 + k) * 0.25 - x
        if k % 7 == 0:
            log.append(x[0])
    return x, log


def counts(x, count):
    k, states = 0, []
    while k < count:
        x, k = x * 0.5 + k, k + 1
        states.append(x)
    return states


def picks(x, count):
    return [2 * x[k % 6] for k in range(count)]


@pytest.mark.parametrize("function", [over_a_list, over_pairs, appends, branches, counts, picks])
def test_a_loop_that_is_not_compiled_needs_no_trace_for_a_new_count(function):
    compiled = lw.jit(function)
    for count in [*range(70, 90), 150, *range(91, 200, 7)]:
        before = lw.stats().traces
        assert_same(compiled(X, count), function(X, count))
        assert count <= 90 or count == 150 or lw.stats().traces == before, count


def test_the_rounds_of_such_a_loop_still_fuse_with_each_other():
    compiled = lw.jit(over_a_list)
    for _ in range(3):
        compiled(X, 1 + 16 * 6)
    (site,) = definition_of(over_a_list.__code__).procedure.loops
    rounds = compiled._subject.jit_for(site)
    assert programs(rounds) == 1 and len(rounds._replays) <= 2


def test_a_count_that_the_source_gives_is_unrolled_whole():
    assert not lw.jit(lambda x: [x * k + 1 for k in range(100)]).explain(X).fallbacks


def test_rounds_that_are_replayed_together_see_their_list_change():
    def shrinks(x, items):
        for each in items:
            x = x * each + items.pop()
        return x, items

    compiled = lw.jit(shrinks)
    for count in (100, 101, 117):
        assert_same(compiled(X, [0.5] * count), shrinks(X, [0.5] * count))


def test_an_error_in_a_replayed_round_has_the_frames_and_the_variables_that_python_gives_it():
    def divides(x, items):
        for each in items:
            x = x * (1 / each) + x
        return x

    def suppresses(x, items):
        with contextlib.suppress(ZeroDivisionError):
            for each in items:
                x = x * (1 / each) + x
        return x

    def frames(function):
        with pytest.raises(ZeroDivisionError) as caught:
            function(X, items)
        return [(each.name, each.lineno) for each in traceback.extract_tb(caught.tb)]

    items, compiled = [-2.0] * 40 + [0.0] * 30, lw.jit(divides)
    assert [frames(compiled) for _ in range(4)] == [frames(divides)] * 4
    assert_same(lw.jit(suppresses)(X, items), suppresses(X, items))


def test_a_call_of_very_many_helpers_leaves_the_last_to_python(monkeypatch):
    def leaf(x):
        return x + 1

    def spreads(x):
        return sum(sum(leaf(x) for _ in range(30)) for _ in range(30))

    monkeypatch.setattr("lanewise.capture.loops.unrolled.ALLOWANCE", 50)
    monkeypatch.setattr("lanewise.tape.writer.MOST_STEPS", 2000)
    agrees(spreads)


def _calling_itself(x, depth):
    seen = []
    for text in [str(k) for k in range(3000)]:
        seen.append(text)
        if depth and text == "2999":
            x = _calling_itself(x, depth - 1)
    return x + 1


def test_a_loop_that_python_runs_may_call_its_own_function():
    jitted = lw.jit(_calling_itself)
    assert [jitted(np.zeros(1), 2).item() for _ in range(2)] == [3, 3]
    assert jitted.explain(np.zeros(1), 2).fallbacks
