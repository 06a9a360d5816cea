"""Long sums of stored values, with limits so small that short ones are cut."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.passes import pressure
from tests.passes.plans import launches, normal

LENGTH = 5003


def forwards(x, terms):
    return sum(np.cumsum(x * k) for k in range(terms))


def backwards(x, terms):
    total = x
    for k in range(terms):
        total = np.cumsum(x + k) / LENGTH - total
    return total


def two_totals(x, terms):
    total, peak = x, np.flip(x)
    for k in range(terms):
        sums = np.cumsum(x * k)
        total, peak = total + sums, np.maximum(peak, sums)
    return total, peak


def between_writes(x, terms):
    total = x * 2
    for k in range(terms):
        total = total + np.cumsum(x)
        x[k::terms] += 1
    return total


def into_the_argument(x, terms):
    for sums in [np.cumsum(x * k) for k in range(terms)]:
        x += sums[::-1]


def samples(x, terms):
    return tuple(np.cumsum(x * k)[::100].copy() for k in range(terms))


@pytest.mark.parametrize("function", [forwards, backwards, two_totals, between_writes, into_the_argument, samples])
def test_the_workspace_does_not_grow_with_the_terms(function, monkeypatch):
    monkeypatch.setattr(pressure, "FREE_BYTES", 0)
    x = normal(LENGTH, dtype=float)
    launches(lambda x: function(x, 16), x)
    (executable,) = lw.jit(lambda x: function(x, 16), strict=True).explain(x).executables
    assert executable.plan.workspace < 10 * x.nbytes


def test_terms_that_stay_in_registers_are_still_one_loop(monkeypatch):
    def function(x):
        terms = [np.exp(x * k) for k in range(1, 7)]
        return sum(terms), sum(term * x for term in terms)

    monkeypatch.setattr(pressure, "FREE_BYTES", 0)
    (launch,) = launches(function, normal(LENGTH) / 9)
    assert len(launch.kernel.nests) == 1
