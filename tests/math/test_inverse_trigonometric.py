import numpy as np
import pytest

from tools.sweep.measure import worst_error
from tools.sweep.subjects import SUBJECTS

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def test_atan2_of_the_least_and_the_largest_coordinates(dtype):
    limits = np.finfo(dtype)
    sizes = np.concatenate([np.arange(1, 20) * limits.smallest_subnormal, np.linspace(0.2, 1, 12) * limits.max])
    y, x = np.meshgrid(sizes, np.concatenate([sizes, -sizes]))
    atan2 = SUBJECTS["atan2"]
    assert worst_error(atan2, [y.ravel().astype(dtype), x.ravel().astype(dtype)]).error <= atan2.bound.ulp_in(dtype)


@pytest.mark.parametrize(
    ("name", "x", "turns"),
    [("asin", [1, -1], [1 / 4, -1 / 4]), ("acos", [1, 0, -1], [0, 1 / 4, 1 / 2]), ("atan", [1, -1], [1 / 8, -1 / 8])],
)
def test_plain_angles_are_correctly_rounded(name, x, turns, dtype):
    wanted = (np.array(turns) * 2 * np.pi).astype(dtype)
    np.testing.assert_array_equal(SUBJECTS[name].compute([np.array(x, dtype)]), wanted)
