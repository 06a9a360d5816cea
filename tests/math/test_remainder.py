import numpy as np
import pytest

from lanewise import ir, runtime
from lanewise.ir import dtypes
from lanewise.math import remainder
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
    inputs = tuple(ir.placeholder(dtype, x.shape) for x in operands)
    (got,) = runtime.run(ir.Program(inputs, (getattr(remainder, name)(*inputs),)), operands, precision)
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]))
