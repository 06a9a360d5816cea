import numpy as np
import pytest

from tools.sweep.measure import worst_error
from tools.sweep.subjects import SUBJECTS

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.mark.parametrize(("name", "scale"), [("erfc", 1), ("ndtr", -(2**0.5)), ("gelu", -(2**0.5))])
def test_tails_keep_their_digits_through_the_subnormals(name, scale, dtype):
    low, high = (9, 10.5) if dtype == np.float32 else (26, 28)
    x = (np.linspace(low, high, 300) * scale).astype(dtype)
    assert worst_error(SUBJECTS[name], [x]).error <= SUBJECTS[name].bound.ulp


@pytest.mark.parametrize("precision", ["accurate", "fast"])
@pytest.mark.parametrize(
    ("name", "limits"),
    [("erf", [-1, 1]), ("erfc", [2, 0]), ("ndtr", [0, 1]), ("gelu", [0, np.inf]), ("gelu_tanh", [0, np.inf])],
)
def test_limits_are_reached(name, limits, precision, dtype):
    assert SUBJECTS[name].compute([np.array([-np.inf, np.inf], dtype)], precision).tolist() == limits


@pytest.mark.parametrize("precision", ["accurate", "fast"])
@pytest.mark.parametrize(("name", "least", "most"), [("erf", -1, 1), ("erfc", 0, 2), ("ndtr", 0, 1)])
def test_results_stay_in_range(name, least, most, precision, dtype):
    values = SUBJECTS[name].compute([np.linspace(-10, 10, 20001, dtype=dtype)], precision)
    assert least <= values.min() and values.max() <= most


@pytest.mark.parametrize(("name", "scale"), [("log_ndtr", 2**0.5), ("erfcx", -1)])
def test_tails_reach_the_ends_of_the_range(name, scale, dtype):
    low, high = (9, 10.5) if dtype == np.float32 else (26, 28)
    x = (np.linspace(low, high, 300) * scale).astype(dtype)
    assert worst_error(SUBJECTS[name], [x]).error <= SUBJECTS[name].bound.ulp


@pytest.mark.parametrize(("name", "end"), [("erfinv", 1), ("erfinv", -1), ("ndtri", 0), ("ndtri", 1)])
def test_inverses_keep_their_digits_up_to_the_ends(name, end, dtype):
    gaps = np.exp2(-np.linspace(1, np.finfo(dtype).nmant + 1, 500))
    x = (end + gaps * (-1 if end == 1 else 1)).astype(dtype)
    assert worst_error(SUBJECTS[name], [x]).error <= SUBJECTS[name].bound.ulp
