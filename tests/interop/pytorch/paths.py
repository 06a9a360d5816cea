"""The ways that a call with tensors can take. Each gives a jitted function that takes it."""

import numpy as np

import lanewise as lw


def compiled(function):
    """It is traced at first, and then replayed."""
    return lw.jit(function)


def ordinary(function):
    """No call is traced while NumPy is to raise floating-point errors."""

    @lw.jit
    def untraced(x, *others):
        assert not hasattr(x, "_trace")
        with np.errstate(all="warn"):
            return function(x, *others)

    return np.errstate(all="raise")(untraced)


def given_up(function):
    """The trace ends at a loop over single elements, and NumPy does the rest."""

    def after_a_loop(x, *others):
        for _ in range(3000):
            x[(0,) * x.ndim] + 1
        assert not (hasattr(x, "_trace") and x._trace.is_recording)
        return function(x, *others)

    return lw.jit(after_a_loop)


PATHS = [compiled, ordinary, given_up]
