"""The complex functions, against MPC for their errors and against NumPy for their special values."""

import operator

import gmpy2
import numpy as np
import pytest

import lanewise as lw
from tests.marks import needs_annex_g
from tests.math.evaluation import evaluate, sizes, uniform
from tests.ops.support import assert_identical, joined

in_both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])
BOUND, COUNT = 4, 400
ANNEX_G = "sqrt exp log sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split()  # noqa: SIM905
ORACLES = {name: getattr(gmpy2, name) for name in (*ANNEX_G, "log10")} | {
    "log2": lambda z: gmpy2.log(z) / gmpy2.log(2),
    "log1p": lambda z: gmpy2.log(gmpy2.mpc(1 + z.real, z.imag)) if abs(z) > 1e-30 else z,
    "expm1": lambda z: gmpy2.exp(z) - 1 if abs(z) > 1e-25 else z,
    "reciprocal": lambda z: 1 / z,
    "sign": lambda z: z / abs(z),
}


def samples(dtype, count=COUNT, seed=0, reach=np.inf):
    """Ordinary points, those near 0, 1, i and the unit circle, and parts of every size up to `reach`."""
    random = np.random.default_rng(seed)

    def signed(x):
        return x * random.choice([-1, 1], count).astype(dtype)

    def scaled(low, high):
        return signed(np.exp2(random.uniform(low, high, count)).astype(dtype))

    angle, edge = uniform(dtype, -4, 4, count, seed), np.log(np.finfo(dtype).max)
    wide = [signed(random.permutation(sizes(dtype, count, seed + k))) for k in range(2)]
    parts = [
        (angle, uniform(dtype, -4, 4, count, seed + 1)),
        (scaled(-30, 6), scaled(-30, 6)),
        (signed(1 + scaled(-25, -1)), scaled(-40, 0)),
        (scaled(-40, 0), signed(1 + scaled(-25, -1))),
        (np.cos(angle), np.sin(angle)),
        (signed(uniform(dtype, edge - 3, edge + 1, count, seed)), scaled(-5, 40)),
        (wide[0], wide[0] * uniform(dtype, -1, 1, count, seed)),
        wide,
    ]
    z = np.concatenate([joined(*each) for each in parts])
    return z[np.minimum(abs(z.real), abs(z.imag)) <= reach]


def errors(got, oracle, *operands):
    """In ULP of the exact modulus, wherever that is finite in the type."""
    limits, found = np.finfo(got.dtype), []
    with gmpy2.context(precision=160):
        for ours, *row in zip(got.tolist(), *(x.tolist() for x in operands), strict=True):
            exact = oracle(*map(gmpy2.mpc, row))
            if (size := max(abs(exact), float(limits.smallest_normal))) < float(limits.max) * 0.999:
                ulp = gmpy2.exp2(gmpy2.get_exp(gmpy2.mpfr(size)) - 1 - limits.nmant)
                found.append(float(abs(gmpy2.mpc(ours) - exact) / ulp))
            else:
                found.append(0.0)
    return np.nan_to_num(found, nan=np.inf)


def operands_for(name, dtype, count=COUNT, seed=0):
    """MPC takes minutes over a part that is far smaller or larger than the other, in some functions."""
    z = samples(dtype, count, seed)
    if name in ("sqrt", "log", "log2", "log10", "reciprocal", "sign"):
        return z
    x, y = abs(z.real).astype(float), abs(z.imag).astype(float)
    limit = {"exp": x, "expm1": x, "sinh": x, "cosh": x, "tanh": x, "sin": y, "cos": y, "tan": y}.get(name, 0 * x)
    is_early = (name == "expm1") & (z.real > np.log(np.finfo(float).max))
    return z[~is_early & (limit < 800) & (x < 1e60) & (y < 1e60) & (x > 1e-60) & (y > 1e-60)]


@in_both_types
@pytest.mark.parametrize("name", ORACLES)
def test_the_bound_holds(name, dtype):
    z = operands_for(name, dtype, COUNT // 4)
    found = errors(evaluate(getattr(lw, name), z), ORACLES[name], z)
    assert found.max() <= BOUND, z[found.argmax()]


@in_both_types
def test_a_quotient_is_numpys_unless_that_overflows_early(dtype):
    z, w = samples(dtype), np.random.default_rng(0).permutation(samples(dtype, seed=5))
    got, limits = evaluate(lw.divide, z, w), np.finfo(dtype)
    assert errors(got, operator.truediv, z, w).max() <= BOUND
    ordinary = slice(4 * COUNT)
    assert_identical(evaluate(lw.divide, z[ordinary], z[ordinary][::-1]), z[ordinary] / z[ordinary][::-1])
    ends = joined(*[np.array([limits.max, limits.smallest_subnormal * 8], dtype)] * 2)
    np.testing.assert_allclose(evaluate(lw.divide, ends, ends), [1, 1], rtol=2 * limits.eps)


@in_both_types
def test_a_power_is_within_the_bound_of_its_condition(dtype):
    z, w = (samples(dtype, seed=seed)[: 2 * COUNT] for seed in (0, 7))
    w[::3] = np.rint(w[::3].real)
    condition = 1 + abs(w) * (1 + abs(np.log(z.astype(complex))))
    assert (errors(evaluate(lw.pow, z, w), operator.pow, z, w) / condition).max() <= BOUND
    z, n = z[:300], np.arange(-150, 150, dtype=np.int16)
    assert_identical(evaluate(lw.pow, z, n), evaluate(lw.pow, z, n.astype(dtype)))


@in_both_types
def test_a_power_of_two_is_within_the_bound_of_its_condition(dtype):
    z = operands_for("exp", dtype, COUNT // 4)
    found = errors(evaluate(lw.exp2, z), lambda z: gmpy2.exp(z * gmpy2.log(2)), z)
    assert (found / (1 + abs(z.astype(complex)))).max() <= BOUND


def assert_alike(got, wanted, z):
    """Each part on its own. Beside a NaN, C leaves most signs open."""
    has_nan = np.isnan(wanted) | ~np.isfinite(z.real + z.imag) & (np.isnan(z) | (wanted.real * wanted.imag == 0))
    for ours, theirs in ((got.real, wanted.real), (got.imag, wanted.imag)):
        is_close = np.isclose(abs(ours), abs(theirs), 1e-5, np.finfo(got.dtype).smallest_normal, equal_nan=True)
        is_right = is_close & (has_nan | (np.signbit(ours) == np.signbit(theirs)))
        assert is_right.all(), [*zip(z[~is_right], got[~is_right], wanted[~is_right], strict=True)][:6]


@needs_annex_g
@in_both_types
@pytest.mark.parametrize("name", [*ANNEX_G, "log10", "exp2"])
def test_branch_cuts_zeros_infinities_and_extremes_are_numpys(name, dtype):
    limits = np.finfo(dtype)
    parts = np.array(
        [0, limits.smallest_normal, 0.5, 1, 2, 3.5, np.inf, np.nan, *[limits.max] * (name != "exp2")], dtype
    )
    parts = np.concatenate([parts, -parts])
    z = joined(parts[:, None], parts).ravel()
    with np.errstate(all="ignore"):
        assert_alike(evaluate(getattr(lw, name), z), getattr(np, name)(z), z)


def test_a_sine_and_a_cosine_share_their_reduction():
    x = np.ones(5000)

    def reductions(function):
        return lw.jit(function).explain(x).kernels[0].llvm.split("define internal")[0].count("@llvm.fma")

    assert reductions(lambda x: np.exp(1j * x)) < 1.1 * reductions(lambda x: np.exp(1j * x).real + 0)
