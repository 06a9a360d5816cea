"""Inputs, a way to run many operators as one program, and comparisons."""

import ml_dtypes
import numpy as np

from lanewise import ir, runtime
from lanewise.ir import dtypes


def placeholders(arrays):
    return tuple(ir.placeholder(x.dtype, x.shape, x.strides) for x in arrays)


def evaluate(function, *arrays):
    """The values of the nodes that `function` makes of the arrays."""
    inputs = placeholders(arrays)
    return runtime.run(ir.Program(inputs, tuple(function(*inputs))), arrays)


def joined(real, imag):
    """Complex numbers with just these parts, which arithmetic would not keep."""
    real, imag = np.broadcast_arrays(real, imag)
    return np.stack([real, imag], -1).copy("C").view(np.result_type(real, 1j))[..., 0]


def edge_values(dtype):
    if dtype == dtypes.BOOL:
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        near = [limits.min, limits.min + 1, limits.max, limits.max - 1, limits.max // 2 + 1, limits.bits - 1]
        return np.array([n for n in (*near, limits.bits, -7, -2, -1, 0, 1, 2, 3, 10) if n >= limits.min], dtype)
    if dtype.kind == "c":
        parts = edge_values(dtypes.part_of(dtype))
        return joined(parts, np.random.default_rng(0).permutation(parts))
    limits = ml_dtypes.finfo(dtype)
    sizes = [0, 0.5, 1, 2.5, 3, np.inf, limits.max, limits.smallest_normal, limits.smallest_subnormal]
    return np.array([np.nan, *(sign * float(size) for size in sizes for sign in (1, -1))], dtype)


def random_values(dtype, count, generator):
    """Of every magnitude, for integers; mostly ordinary, for floats."""
    if dtype == dtypes.BOOL:
        return generator.random(count) < 0.5
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        shifts = generator.integers(0, limits.bits, count, dtype)
        return generator.integers(limits.min, limits.max, count, dtype, endpoint=True) >> shifts
    if dtype.kind == "c":
        return joined(*(random_values(dtypes.part_of(dtype), count, generator) for _ in range(2)))
    return (generator.standard_normal(count) * generator.choice([0.01, 1, 1, 5, 40], count)).astype(dtype)


def mixed_operands(dtype, arity=3, ordinary=700):
    """Every pair of edge values, shuffled among random ones so that each vector holds both kinds."""
    generator, edges = np.random.default_rng(0), edge_values(dtype)
    columns = [edges.repeat(len(edges)), np.tile(edges, len(edges)), generator.choice(edges, len(edges) ** 2)]
    order = generator.permutation(len(edges) ** 2 + ordinary)
    return [np.concatenate([column, random_values(dtype, ordinary, generator)])[order] for column in columns[:arity]]


def assert_identical(got, wanted, label="", signed_zeros=True):
    """The same type, shape and bits, a NaN's aside."""
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), label
    if wanted.dtype.kind == "c":
        got, wanted = np.stack([got.real, got.imag]), np.stack([wanted.real, wanted.imag])
    if dtypes.is_float(wanted.dtype):
        got, wanted = got.astype(float), wanted.astype(float)
        if signed_zeros:
            np.testing.assert_array_equal(np.signbit(got[wanted == 0]), np.signbit(wanted[wanted == 0]), label)
    np.testing.assert_array_equal(got, wanted, label)


def assert_within(got, exact, ulp, floor=0, label=""):
    """`got` is within `ulp` of the float64 values `exact`, in ULP of `max(|exact|, floor)`."""
    assert got.shape == exact.shape, label
    limits = ml_dtypes.finfo(got.dtype)
    with np.errstate(all="ignore"):
        rounded, got = exact.astype(got.dtype).astype(float), got.astype(float)
        size = np.maximum(np.abs(exact), max(floor, float(limits.smallest_normal)))
        error = np.abs(got - exact) / np.ldexp(float(limits.eps), np.frexp(size)[1] - 1)
    is_right = (error <= ulp) | (got == rounded) | (np.isnan(got) & np.isnan(exact))
    assert is_right.all(), f"{label}: got {got[~is_right][:5]}, wanted {exact[~is_right][:5]}"
