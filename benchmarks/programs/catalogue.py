"""The list of programs, and the check that one gives NumPy's results under `jit`."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Program(NamedTuple):
    function: Callable
    arguments: Callable[[np.random.Generator], tuple]
    fallbacks: int
    """How many of its operations are NumPy's to run: FFTs, sorts, large matrix products."""


PROGRAMS: dict[str, Program] = {}


def program(arguments, fallbacks=0):
    def register(function):
        PROGRAMS[function.__name__] = Program(function, arguments, fallbacks)
        return function

    return register


def normal32(rng, *shape, scale=1.0):
    return rng.standard_normal(shape, dtype=np.float32) * np.float32(scale)


def _arrays(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [array for item in value for array in _arrays(item)]
    return [np.asarray(value)] if isinstance(value, np.ndarray | np.generic) else []


def compare(function, compiled, args):
    """The results, and the arguments afterwards, must agree but for the rounding of math functions and sums."""
    ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
    all_got, all_wanted = _arrays([compiled(*ours), ours]), _arrays([function(*theirs), theirs])
    narrow = any(x.dtype in (np.float16, np.float32) for x in all_wanted)
    for got, wanted in zip(all_got, all_wanted, strict=True):
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0) if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, wanted, rtol=0, atol=scale * (1e-4 if narrow else 1e-9), strict=True)
        assert np.isclose(got, wanted, rtol=1e-3, atol=0, equal_nan=True).mean() >= 0.95, "small values are wrong"
        assert got.flags.c_contiguous == wanted.flags.c_contiguous, "the memory order differs"
