"""The casts of each target against the interpreter's, which are written in NumPy and share no code with them."""

import numpy as np
import pytest

from lanewise import ir, runtime, targets
from lanewise.ir import dtypes
from lanewise.ir.interpreter import interpret
from tests.fuzz.compiler import assert_same_bits


def hard_values(dtype):
    """Every 16-bit pattern; or the ties of both 16-bit floats and the limits of the integers, with their neighbours."""
    patterns = np.arange(1 << 16, dtype=np.uint16)
    if dtype.itemsize <= 2:
        return patterns.astype(dtypes.unsigned_like(dtype)).view(dtype) if dtype != dtypes.BOOL else patterns % 2 == 0
    halves = np.concatenate([patterns.view(half).astype(np.float64) for half in dtypes.HALVES])
    powers = 2.0 ** np.arange(66)
    exact = np.concatenate([halves, (halves[1:] + halves[:-1]) / 2, powers, -powers, [65520]]).astype(dtype)
    bits = exact.view(dtypes.signed_like(dtype))
    return np.concatenate([bits - 1, bits, bits + 1]).view(dtype)


@pytest.mark.parametrize("target", targets.runnable().values(), ids=lambda target: target.name)
@pytest.mark.parametrize("source", dtypes.REAL, ids=str)
def test_every_cast(source, target):
    with np.errstate(all="ignore"):
        values = hard_values(source)
        x = ir.placeholder(source, values.shape)
        program = ir.Program((x,), tuple(ir.cast(x, dtype) for dtype in dtypes.REAL))
        results = runtime.prepare(program, target=target).run([values], b"")
        for got, wanted in zip(results, interpret(program, [values]), strict=True):
            assert_same_bits(got, wanted)
