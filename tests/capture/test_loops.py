"""A loop is unrolled while its rounds pay, and Python runs the rest."""

import numpy as np

import lanewise as lw
from tests.array.tracing import agree, grid
from tests.calls import X, agrees, traces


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
        for step in [1] * 1500:
            x = x / 2 + step
        return x

    for size, ending in ((1 << 16, "each round is replayed on its own"), (4, "so Python runs the loop")):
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
