import numpy as np
import pytest

import lanewise as lw
from lanewise.ir import dtypes
from tests.ops.support import assert_identical, mixed_operands


@pytest.mark.parametrize("dtype", [dtypes.FLOAT16, dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
def test_floats_are_taken_apart_and_scaled_exactly(dtype):
    def function(x, power):
        return *np.frexp(x), np.ldexp(x, power), np.ldexp(x, power.astype(np.int8)), np.ldexp(x, -3)

    x = np.tile(mixed_operands(dtype)[0], 8)
    reach = 3 * np.finfo(dtype).maxexp
    power = np.random.default_rng(0).integers(-reach, reach, x.size)
    power[::50] <<= 40
    with np.errstate(all="ignore"):
        results = function(x, power)
        results[1][~np.isfinite(x)] = 0  # C leaves this exponent open, and Windows's library gives -1
        for got, wanted in zip(lw.jit(function, strict=True)(x, power), results, strict=True):
            assert_identical(got, wanted)


@pytest.mark.parametrize("dtype", dtypes.FLOATS, ids=str)
def test_neighbours(dtype):
    x, y, _ = mixed_operands(dtype)
    if dtypes.is_half(dtype):
        x = np.concatenate([x, np.arange(1 << 16, dtype=np.uint16).view(dtype)])
        y = np.resize(y, x.shape)
    with np.errstate(all="ignore"):
        assert_identical(lw.nextafter(x, y), np.nextafter(x, y))
        assert_identical(lw.spacing(x), np.spacing(x))
