"""Every element-wise operator in every real type and layout, driven by its record. A family runs as one program."""

import functools
import itertools

import numpy as np
import pytest
import scipy.special

from lanewise import ir, ops, runtime
from lanewise.ir import dtypes
from tests.ops.support import assert_identical, assert_within, evaluate, mixed_operands, placeholders
from tools.sweep.measure import exact_values
from tools.sweep.subjects import SUBJECTS

LENGTHS = (0, 1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257)
EITHER_ZERO = {"maximum", "minimum", "fmax", "fmin", "clip", "relu"}
"""Which of two zeros is the greater is not defined."""
FLOAT64_REFERENCE_ERROR = 2**11
"""Formulas in float64 lose this much in the tails. The float64 bounds are checked against MPFR, in tests/math."""
BEYOND_SCIPY = {"betaln", "gammaln", "log_ndtr"}
"""SciPy's overflow or underflow early at some edge values, so MPFR is their reference."""


def families():
    found = {}
    for operator in ops.OPERATORS.values():
        # The conversions need options and `ldexp` mixes types, so their families have tests of their own.
        family = operator.__module__.rpartition(".")[2]
        if operator.kind is ops.Kind.ELEMENTWISE and family not in ("conversions", "representation"):
            for dtype in (each for each in operator.types if each in dtypes.REAL):
                found.setdefault((family, dtype), []).append(operator)
    return found


FAMILIES = families()
every_family = pytest.mark.parametrize(("family", "dtype"), FAMILIES, ids=str)
LIKE_ANOTHER = (dtypes.UINT8, dtypes.INT16, dtypes.UINT32, dtypes.INT64, dtypes.BFLOAT16)
"""These are loaded and stored as another type of their width is, so their layouts are left to the slow run."""
every_family_by_width = pytest.mark.parametrize(
    ("family", "dtype"),
    [pytest.param(*key, marks=[pytest.mark.slow] if key[1] in LIKE_ANOTHER else []) for key in FAMILIES],
    ids=str,
)


def apply(operator, operands):
    return operator(*operands[: len(operator.operand_names)])


def run_family(family, dtype, operands):
    return evaluate(lambda *nodes: [apply(operator, nodes) for operator in FAMILIES[family, dtype]], *operands)


@functools.cache
def baseline(family, dtype):
    operands = mixed_operands(dtype)
    return operands, run_family(family, dtype, operands)


def integer_power(x, y):
    """NumPy refuses a negative exponent; a graph that does not check for one gives the truncated value."""
    return np.where((y < 0) & (x != 1) & (x != -1), 0, np.power(x, np.where(y < 0, y & 1, y)))


def expected(operator, operands):
    """The reference's values in the operator's result type, or in float64 where it has a bound."""
    reference = operator.reference or getattr(scipy.special, operator.scipy)
    dtype = operands[0].dtype
    if not dtypes.is_float(dtype):
        if operator is ops.reciprocal:  # NumPy's 1 / 0 depends on the CPU
            return np.where(operands[0] == 0, 0, reference(operands[0]))
        return (integer_power if operator is ops.pow else reference)(*operands)
    if operator.name in BEYOND_SCIPY:
        return np.array(exact_values(SUBJECTS[operator.name], operands), float)
    if operator.bound:
        return reference(*(x.astype(float) for x in operands))
    result = reference(*(x.astype(np.float32) if dtypes.is_half(dtype) else x for x in operands))
    return result.astype(dtype) if result.dtype == np.float32 else result


def assert_matches(operator, operands, got):
    with np.errstate(all="ignore"):
        wanted = expected(operator, operands[: len(operator.operand_names)])
    if operator.bound is None or not dtypes.is_float(got.dtype):
        return assert_identical(got, wanted, operator.name, operator.name not in EITHER_ZERO)
    ulp = {2: 0.51, 4: operator.bound.ulp, 8: FLOAT64_REFERENCE_ERROR}[got.itemsize]
    return assert_within(got, wanted, ulp, operator.bound.floor, operator.name)


@every_family
def test_values(family, dtype):
    operands, results = baseline(family, dtype)
    for operator, got in zip(FAMILIES[family, dtype], results, strict=True):
        assert_matches(operator, operands, got)


def assert_as_baseline(family, dtype, results, selection):
    for operator, got, whole in zip(FAMILIES[family, dtype], results, baseline(family, dtype)[1], strict=True):
        assert_identical(got, whole[selection], operator.name, operator.name not in EITHER_ZERO)


@every_family
def test_lengths_around_the_vector_width(family, dtype):
    for length in LENGTHS:
        part = slice(length, 2 * length)
        results = run_family(family, dtype, [x[part] for x in baseline(family, dtype)[0]])
        assert_as_baseline(family, dtype, results, part)


@every_family_by_width
def test_strided(family, dtype):
    x, y, z = (operand[:333] for operand in baseline(family, dtype)[0])
    results = run_family(family, dtype, [x.repeat(3)[::3], y[::-1].copy()[::-1], z.repeat(2)[::2]])
    assert_as_baseline(family, dtype, results, slice(333))


@every_family_by_width
def test_broadcast(family, dtype):
    x, y, z = baseline(family, dtype)[0]
    operands = [x[:670].reshape(10, 67), y[:10, None], z[:67]]
    for operator, got in zip(FAMILIES[family, dtype], run_family(family, dtype, operands), strict=True):
        assert_matches(operator, [full.ravel() for full in np.broadcast_arrays(*operands)], got.ravel())


@every_family_by_width
def test_in_place(family, dtype):
    (x, y, z), results = baseline(family, dtype)
    kept = [pair for pair in zip(FAMILIES[family, dtype], results, strict=True) if pair[1].dtype == dtype]
    targets = [x[:333].copy() for _ in kept]
    arrays = [*targets, y[:333], z[:333]]
    inputs = placeholders(arrays)
    writes = [(node, apply(operator, (node, *inputs[-2:]))) for node, (operator, _) in zip(inputs, kept, strict=False)]
    runtime.run(ir.Program(inputs, (), tuple(writes)), arrays)
    for target, (operator, wanted) in zip(targets, kept, strict=True):
        assert_identical(target, wanted[:333], operator.name, operator.name not in EITHER_ZERO)


@pytest.mark.parametrize(
    "ufunc", [key for key in ops.record.LOWERINGS if isinstance(key, np.ufunc)], ids=lambda ufunc: ufunc.__name__
)
def test_result_types_are_numpys(ufunc):
    samples = [*(np.ones(1, dtype) for dtype in dtypes.ALL), True, 1, 1.0, 1j, np.float32(1), np.int8(1)]
    for operands in itertools.product(samples, repeat=ufunc.nin):
        nodes = [ir.placeholder(x.dtype, (1,)) if isinstance(x, np.ndarray) else x for x in operands]
        try:
            with np.errstate(all="ignore"):
                wanted = ufunc(*operands).dtype
            if ufunc is np.positive and wanted.kind == "b":
                raise TypeError("only recent releases of NumPy take it, and `jit` leaves it to them")
        except TypeError:
            with pytest.raises(TypeError, match=f"{ops.lookup(ufunc).name} does not take"):
                ops.lookup(ufunc).build(*nodes)
        else:
            assert ops.lookup(ufunc).build(*nodes).dtype == wanted, operands
