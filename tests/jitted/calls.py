"""What the tests of `jit` share."""

import numpy as np

import lanewise as lw

X = np.arange(6.0)
X.flags.writeable = False


def traces(function, *args, **kwargs):
    """How often a call runs a function on lazy arrays."""
    before = lw.stats().traces
    function(*args, **kwargs)
    return lw.stats().traces - before


def replaying(function, *args, **kwargs):
    """The function under a strict `jit`, with a replay ready for these arguments."""
    compiled = lw.jit(function, strict=True)
    assert [traces(compiled, *args, **kwargs) for _ in range(2)] == [1, 0], compiled.explain(*args, **kwargs)
    return compiled


def define(text, **names):
    """The function `f` of a module made from this text."""
    namespace = {"np": np, "lw": lw, "__name__": "example", **names}
    exec(text, namespace)
    return namespace["f"]
