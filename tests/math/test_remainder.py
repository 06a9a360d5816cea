import numpy as np
import pytest

from lanewise.ir import dtypes
from lanewise.math import remainder
from tests.math.evaluation import assert_identical, evaluate
from tools.sweep import samples


def pairs(dtype):
    """Special values, any bits at all, and dividends within an ULP of a multiple of the divisor."""
    rng = np.random.default_rng(0)
    anything = np.frombuffer(rng.bytes(2 * 4000 * dtype.itemsize), dtype).reshape(2, -1)
    divisor = rng.standard_normal(4000).astype(dtype)
    multiples = (divisor.astype(float) * np.rint(2 ** rng.uniform(0, 4 + 7 * dtype.itemsize, 4000))).astype(dtype)
    parts = samples.special(dtype, 2), samples.seeded(dtype, 2, 4000), anything, (multiples, divisor)
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


@pytest.mark.parametrize("precision", ["accurate", "fast"])
@pytest.mark.parametrize("dtype", [dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
@pytest.mark.parametrize("name", ["fmod", "remainder", "floor_divide"])
def test_the_bits_are_numpys(name, dtype, precision):
    operands = pairs(dtype)
    with np.errstate(all="ignore"):
        wanted = getattr(np, name)(*operands)
    assert_identical(evaluate(getattr(remainder, name), *operands, precision=precision), wanted)
