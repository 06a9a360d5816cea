import time

import numpy as np
import pytest

from lanewise.runtime._native import BoundPlan, kept_bytes
from tests.runtime.handwritten import plan, vector


def allocate(length):
    return BoundPlan((), (vector(length),), 0, ()).run((), b"")[0]


@pytest.mark.parametrize("length", [5000, 1 << 19])
def test_a_large_result_is_an_ordinary_array_whose_memory_is_reused(length):
    x = np.arange(length)
    (first,) = plan(length).run((x,), b"")
    address = first.ctypes.data
    assert (first.flags.owndata, first.base, address % 64) == (True, None, 0)
    assert allocate(length).ctypes.data != address
    del first
    (second,) = plan(length).run((x,), b"")
    assert second.ctypes.data == address
    second.resize(2 * length, refcheck=False)
    np.testing.assert_array_equal(second, np.append(3 * x + 1, 0 * x))


def test_what_is_kept_is_capped_and_given_back_when_idle():
    arrays = [allocate(10 << 20) for _ in range(10)]
    arrays.clear()
    assert 0 < kept_bytes() <= 512 << 20
    for _ in range(600):
        if not kept_bytes():
            break
        time.sleep(0.1)
    assert kept_bytes() == 0
