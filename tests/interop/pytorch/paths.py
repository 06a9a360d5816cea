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
        with np.errstate(all="warn"):
            return function(x, *others)

    return np.errstate(all="raise")(untraced)


def in_a_loop(function):
    """Only the last round of a loop over single elements calls the function."""

    def after_many_rounds(x, *others):
        for k in range(3000):
            x[(0,) * x.ndim] + 1
            if k == 2999:
                result = function(x, *others)
        return result

    return lw.jit(after_many_rounds)


def in_a_plain_loop(function):
    """The same loop, with an effect in each round, so that Python runs it."""

    def after_many_rounds(x, *others):
        seen = []
        for k in range(3000):
            seen.append(x[(0,) * x.ndim] + 1)
            if k == 2999:
                result = function(x, *others)
        return result

    return lw.jit(after_many_rounds)


def without_source(function):
    """A helper that cannot be traced calls the function."""
    helper = eval("lambda *args: function(*args)", {"__name__": __name__, "function": function})
    return lw.jit(lambda *args: helper(*args))


PATHS = [compiled, ordinary, in_a_loop, in_a_plain_loop, without_source]
