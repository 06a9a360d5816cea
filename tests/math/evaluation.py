"""Runs a function of nodes on arrays, and compares what it gives with MPFR."""

import gmpy2
import numpy as np
import pytest

from lanewise import ir, runtime
from lanewise.ops.record import ELEMENTARY
from tools.sweep import measure

in_both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def evaluate(function, *arrays, precision="accurate"):
    arrays = [np.array(x) for x in np.broadcast_arrays(*arrays)]
    inputs = tuple(ir.placeholder(x.dtype, x.shape) for x in arrays)
    return runtime.run(ir.Program(inputs, (function(*inputs),)), arrays, precision)[0]


def largest_error(function, oracle, *arrays, floor=0.0, precision="accurate"):
    """In ULP of max(|exact|, floor)."""
    with gmpy2.context(precision=measure.ORACLE_BITS):
        exact = [oracle(*(gmpy2.mpfr(float(x)) for x in row)) for row in np.broadcast(*arrays)]
    return measure.errors(evaluate(function, *arrays, precision=precision), exact, floor).max()


def elementary_bound(dtype):
    return ELEMENTARY.ulp_in(np.dtype(dtype))


def assert_identical(got, wanted):
    """Equal in type, value and the signs of zeros."""
    np.testing.assert_array_equal(got, wanted, strict=True)
    np.testing.assert_array_equal(np.signbit(got[wanted == 0]), np.signbit(wanted[wanted == 0]))


def uniform(dtype, low, high, count=2000, seed=0):
    return np.random.default_rng(seed).uniform(low, high, count).astype(dtype)


def sizes(dtype, count=2000, seed=0):
    """Positive numbers from every binade, the subnormal ones too."""
    limits = np.finfo(dtype)
    return np.exp2(uniform(np.float64, limits.minexp - limits.nmant, limits.maxexp - 1e-3, count, seed)).astype(dtype)
