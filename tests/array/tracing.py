"""Runs a function through one traced call, and compares it with NumPy."""

import numpy as np

from lanewise.array.history import History
from lanewise.capture.call import Subject, TracedCall
from tests.agreement import assert_same, assert_same_outcome, outcome, sharing


class Traced:
    """Keeps the last call's `trace` and `replay`."""

    def __init__(self, function, strict=True):
        self.subject = Subject(function, function.__name__, "accurate", strict, True, frozenset())

    def __call__(self, *args, **kwargs):
        call = TracedCall(self.subject, History())
        try:
            return call.run(args, kwargs)
        finally:
            self.trace, self.replay = call.trace, call.replay

    @property
    def programs(self):
        return self.trace.memory.programs

    @property
    def evaluations(self):
        return len(self.programs)


def agree(function, make_args, tolerance=0, **options):
    """Results, exceptions, the arguments afterwards and what shares memory with what are all NumPy's."""
    traced, ours, theirs = Traced(function, **options), make_args(), make_args()
    with np.errstate(all="ignore"):
        got, wanted = outcome(traced, *ours), outcome(function, *theirs)
    assert_same_outcome(got, wanted, tolerance)
    assert_same(ours, theirs, tolerance)
    assert sharing(ours, got[0]) == sharing(theirs, wanted[0])
    return traced


def grid(*shape, dtype=np.float32):
    """Distinct small whole numbers in no order, about half of them negative, so that sums are exact."""
    size = int(np.prod(shape))
    return (np.random.default_rng(size).permutation(size) - size // 2).reshape(shape).astype(dtype)
