import gmpy2
import numpy as np
import pytest

from lanewise import ir
from lanewise.ir import dtypes
from lanewise.ir.function import expansion
from lanewise.math.fma import emulated_fma
from tests.math.evaluation import assert_identical, evaluate
from tools.sweep import samples

COUNT = 6000
pytestmark = pytest.mark.parametrize("dtype", [dtypes.FLOAT32, dtypes.FLOAT64], ids=str)


def sparse(rng, dtype, powers):
    """Floats of three set bits, whose sums and products are often ties."""
    digits = 1 + rng.choice([-1, 1], (2, COUNT)) * 2.0 ** -rng.integers(1, np.finfo(dtype).nmant + 1, (2, COUNT)) / 2
    return np.ldexp(digits.sum(0) * rng.choice([-0.5, 0.5], COUNT), powers).astype(dtype)


def triples(dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    yield samples.special(dtype, 3)
    yield np.frombuffer(rng.bytes(3 * COUNT * dtype.itemsize), dtype).reshape(3, -1)
    for centre in (0, limits.minexp, limits.minexp - limits.nmant, limits.minexp + limits.nmant, limits.maxexp):
        power = centre + rng.integers(-12, 12, COUNT)
        share = np.clip(rng.integers(limits.minexp - 20, limits.maxexp, COUNT), power - limits.maxexp, None)
        a, b = sparse(rng, dtype, share), sparse(rng, dtype, power - share)
        yield a, b, sparse(rng, dtype, power + rng.integers(-3 * limits.nmant, 3 * limits.nmant, COUNT))
        yield a, b, sparse(rng, dtype, power + rng.integers(-3, 3, COUNT))
        yield a, b, -(a * b)


def test_it_rounds_once(dtype):
    with np.errstate(all="ignore"):
        operands = [np.concatenate(column) for column in zip(*triples(dtype), strict=True)]
    with gmpy2.context(gmpy2.ieee(8 * dtype.itemsize)):
        rows = zip(*(x.tolist() for x in operands), strict=True)
        wanted = np.array([float(gmpy2.fma(*map(gmpy2.mpfr, row))) for row in rows], dtype)
    assert_identical(evaluate(emulated_fma, *operands), wanted)


def test_it_needs_no_fma(dtype):
    pending = [emulated_fma(*[ir.placeholder(dtype, ())] * 3)]
    for node in pending:
        assert node.op != "fma"
        pending += expansion(node.attr).nodes if node.op in ("apply", "rarely") else []
