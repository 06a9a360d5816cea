"""Runs a function under a bare `Trace`, with none of `jit`'s cloning or replay, and compares it with NumPy."""

import numpy as np

from lanewise.array.results import check_out, finish
from lanewise.array.tracer import Trace
from tests.agreement import assert_same, assert_same_outcome, outcome, sharing


class Traced:
    """Keeps the last call's `trace` and `recording`."""

    def __init__(self, function, strict=True, exposed=False, most_steps=1):
        self.function, self.strict, self.exposed = function, strict, exposed
        self.most_steps = most_steps

    def __call__(self, *args, out=None):
        self.trace = trace = Trace(strict=self.strict, name=self.function.__name__, most_steps=self.most_steps)
        with trace:
            outs = check_out(trace, out)
            result = self.function(*(trace.argument(x, self.exposed) if type(x) is np.ndarray else x for x in args))
            is_tuple = type(result) is tuple
            leaves = list(result) if is_tuple else [result]
            del result
            values, self.recording = finish(trace, leaves, outs)
        return tuple(values) if is_tuple else values[0]

    @property
    def evaluations(self):
        return len(self.trace.programs)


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
