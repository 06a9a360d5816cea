"""The operators on complex numbers, driven by their records. `tests/math` has the functions that are approximations."""

import numpy as np
import pytest

import lanewise as lw
from lanewise import ops
from lanewise.ir import dtypes
from tests.ops.support import assert_identical, evaluate, joined, random_values

in_both_types = pytest.mark.parametrize("dtype", dtypes.COMPLEX, ids=str)
EXACT = """add subtract multiply divide negative positive conj square reciprocal squared_difference maximum minimum fmax
    fmin equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor logical_not isnan
    isinf isfinite rint round real imag where"""


def operands(dtype):
    """Every pair of numbers with special parts, and then ordinary ones."""
    parts = np.array([0, -0.0, 1, -2.5, np.inf, -np.inf, np.nan], dtypes.part_of(dtype))
    special, random = joined(parts[:, None], parts).ravel(), np.random.default_rng(0)
    columns = special.repeat(len(special)), np.tile(special, len(special)), random.choice(special, len(special) ** 2)
    return [np.concatenate([column, random_values(dtype, 301, random)]) for column in columns]


def has_fma():
    z = np.full(64, complex(1 + 2.0**-30, 1))
    return (z * z)[0].real == 2.0**-29 + 2.0**-60


@in_both_types
def test_arithmetic_and_comparisons_give_numpys_bits(dtype):
    given = operands(dtype)
    chosen = [getattr(lw, name) for name in EXACT.split() if has_fma() or not name.startswith(("mul", "square"))]
    results = evaluate(lambda *nodes: [each(*nodes[: len(each.operand_names)]) for each in chosen], *given)
    for each, got in zip(chosen, results, strict=True):
        with np.errstate(all="ignore"):
            assert_identical(got, each.reference(*given[: len(each.operand_names)]), each.name)


@pytest.mark.parametrize("exponent", [0, 1, 3, 4, 7, 99, -2, -5])
def test_a_whole_power_is_numpys_as_a_number_and_in_an_array(exponent):
    z = operands(dtypes.COMPLEX128)[0][::7]
    whole = np.full(z.shape, exponent)
    with np.errstate(all="ignore"):
        wanted = z**exponent
    for got in evaluate(lambda z, *n: [lw.pow(z, each) for each in (exponent, *n)], z, whole, whole * 1.0):
        assert_identical(got, wanted)


@pytest.mark.parametrize("ufunc", [key for key in ops.record.LOWERINGS if isinstance(key, np.ufunc)], ids=str)
def test_an_operator_takes_them_where_numpy_does(ufunc):
    assert (dtypes.COMPLEX128 in ops.lookup(ufunc).types) == any(loop[0] == "D" for loop in ufunc.types)


@pytest.mark.parametrize("name", ["softmax", "logsumexp", "layer_norm", "gelu", "erf", "floor", "global_max_pool"])
def test_any_other_refuses_them(name):
    with pytest.raises(TypeError, match=f"^{name} does not take complex64"):
        getattr(lw, name)(np.ones((2, 2, 2), np.complex64))


@in_both_types
def test_casts(dtype):
    z = random_values(dtype, 70, np.random.default_rng(0))
    z[:3] = 0, 1j, 1
    others = [dtypes.BOOL, dtypes.INT32, dtypes.FLOAT16, dtypes.FLOAT64, *dtypes.COMPLEX]
    for to, got in zip(others, evaluate(lambda z: [lw.astype(z, each) for each in others], z), strict=True):
        assert_identical(got, (z if to.kind in "bc" else z.real).astype(to))
        assert_identical(lw.astype(got, dtype), got.astype(dtype))


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_reductions(axis):
    random = np.random.default_rng(0)
    z = joined(*random.integers(-2, 3, (2, 7, 37)).astype(float))
    lost = np.where(random.random(z.shape) < 0.05, complex(1, np.nan), z)
    exact, rounded = ["sum", "max", "min", "argmax", "argmin", "any", "all"], ["mean", "var", "std", "prod"]
    for x in (z, lost, np.where(z == 0, 1j, z)):
        results = evaluate(lambda x: [getattr(lw, name)(x, axis) for name in exact + rounded], x)
        for name, got in zip(exact + rounded, results, strict=True):
            with np.errstate(all="ignore"):
                wanted = getattr(np, name)(x, axis)
            if name in exact:
                assert_identical(got, wanted, name)
            else:
                np.testing.assert_allclose(got, wanted, 1e-13, strict=True, err_msg=name)
    assert_identical(lw.prod(z[:0], 0), np.ones(37, complex))


def test_numbers_and_lists_as_operands():
    assert_identical(lw.sqrt(-4 + 0j), np.complex128(2j))
    assert_identical(lw.multiply(np.ones(3, np.float32), 2j), np.full(3, 2j, np.complex64))
    assert_identical(lw.abs([3 + 4j, 3e300 - 4e300j]), [5, np.hypot(3e300, 4e300)])
    assert_identical(lw.angle([1j, -1]), [np.pi / 2, np.pi])
    assert_identical(lw.clip(np.array([1 + 5j, 1 - 5j, 3]), 1, 2j + 2), np.array([1 + 5j, 1, 2 + 2j]))
