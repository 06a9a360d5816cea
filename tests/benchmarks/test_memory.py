"""What a call holds does not grow with its rounds. `python -m benchmarks.memory` measures whole processes."""

import tracemalloc

import numpy as np
import pytest

import lanewise as lw
from benchmarks.memory import PROGRAMS, Data, bound

ROUNDS = 24
"""To keep an array of each would take 192 MB."""


def peak(function, data, rounds):
    tracemalloc.start()
    try:
        return function(data, rounds), tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_trace_and_a_replay_stay_within_the_bound(name):
    wanted, plain = peak(PROGRAMS[name], Data(ROUNDS), ROUNDS)
    compiled = lw.jit(PROGRAMS[name])
    for is_first in (True, False):
        before = lw.stats().traces
        got, ours = peak(compiled, Data(ROUNDS), ROUNDS)
        assert lw.stats().traces - before == is_first
        assert ours <= bound(plain)
        np.testing.assert_allclose(got, wanted, rtol=1e-9, atol=1e-9)


def test_an_attribute_that_is_rebound_leaves_nothing_behind():
    compiled = lw.jit(PROGRAMS["rebound_attribute"])
    few, many = (peak(compiled, Data(1), rounds)[1] for rounds in (50, 300))
    assert many < few + 16
