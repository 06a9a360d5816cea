"""What the tests of `jit` share. Each tells which path a call took, so that no test compares NumPy with itself."""

import numpy as np

import lanewise as lw
from lanewise.tape.steps import Operation
from tests.agreement import assert_same

X = np.arange(6.0)
X.flags.writeable = False


def traces(function, *args, **kwargs):
    """How often a call runs a function on lazy arrays."""
    before = lw.stats().traces
    function(*args, **kwargs)
    return lw.stats().traces - before


def programs(compiled):
    """How many compiled programs the replay that was last used runs."""
    return sum(step.operation in (Operation.RUN, Operation.RUN_SIZED) for step in compiled._replays[0].record.steps)


def replaying(function, *args, **kwargs):
    """The function under a strict `jit`, with a replay ready for these arguments."""
    compiled = lw.jit(function, strict=True)
    assert [traces(compiled, *args, **kwargs) for _ in range(2)] == [1, 0], compiled.explain(*args, **kwargs)
    return compiled


def agrees(function, *makers, seen=lambda result: result, fuses=True, replays=True, tolerance=0):
    """Calls it with `jit` and without, four times on new arguments from each maker, and then once more from each.

    The last of the four is a replay.
    """
    compiled, makers = lw.jit(function), makers or [lambda: (X.copy(),)]
    for make, count in [*((make, 4) for make in makers), *((make, 1) for make in makers)]:
        for _ in range(count):
            wanted, args, before = seen(function(*make())), make(), lw.stats().traces
            assert_same(seen(compiled(*args)), wanted, tolerance)
        if count > 1:
            assert (lw.stats().traces == before) == replays, compiled.explain(*make())
            assert not replays or bool(programs(compiled)) == fuses, compiled.explain(*make())
    return compiled


def in_step(make, calls, state=vars, tolerance=0):
    """`make()` gives a function and what it changes. Each call leaves the same with `jit` as without.

    Gives the jitted function, and how many traces each call made.
    """
    (plain, theirs), (function, ours), counts = make(), make(), []
    compiled = lw.jit(function)
    for args in calls:
        wanted, before = plain(*args), lw.stats().traces
        assert_same([compiled(*args), state(ours)], [wanted, state(theirs)], tolerance)
        counts.append(lw.stats().traces - before)
    return compiled, counts


def define(text, **names):
    """The function `f` of a module made from this text."""
    namespace = {"np": np, "lw": lw, "__name__": "example", **names}
    exec(text, namespace)
    return namespace["f"]
