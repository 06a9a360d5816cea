import gmpy2
import numpy as np
import pytest

from lanewise.math import activation
from tests.math.evaluation import assert_identical, evaluate, in_both_types, largest_error, sizes, uniform
from tools.sweep import oracles

pytestmark = in_both_types
in_both_precisions = pytest.mark.parametrize("precision", ["accurate", "fast"])


@pytest.mark.parametrize(("name", "bound"), [("sigmoid", 4), ("silu", 4), ("softplus", 4), ("mish", 6)])
def test_the_tail_keeps_its_digits_down_to_zero(dtype, name, bound):
    x = np.log(np.finfo(dtype).smallest_subnormal) + uniform(dtype, -12, 45)
    assert largest_error(getattr(activation, name), getattr(oracles, name), x) <= bound


@in_both_precisions
def test_sigmoid_stays_between_its_limits(dtype, precision):
    x = np.concatenate([np.array([-np.inf, 0, np.inf], dtype), sizes(dtype), -sizes(dtype), uniform(dtype, 10, 45)])
    got = evaluate(activation.sigmoid, x, precision=precision)
    assert_identical(got[:3], np.array([0, 0.5, 1], dtype))
    assert (got.min(), got.max()) == (0, 1)


@in_both_precisions
@pytest.mark.parametrize("function", [activation.silu, activation.softplus, activation.mish])
def test_smooth_rectifiers_become_relu(dtype, function, precision):
    x = np.concatenate([np.maximum(sizes(dtype), 800), np.array([np.finfo(dtype).max, np.inf], dtype)])
    assert_identical(evaluate(function, x, precision=precision), x)
    assert not evaluate(function, -x, precision=precision).any()


@pytest.mark.parametrize("alpha", [1e-3, 0.3, 1.9, 1000, -0.7, -1e-3])
def test_exponential_units_hold_their_bound_for_any_alpha(dtype, alpha):
    x = np.concatenate([-sizes(dtype, 500), abs(alpha) * uniform(dtype, -3, 1), abs(alpha) * uniform(dtype, -800, 0)])
    alpha, gamma = dtype(alpha), dtype(1.3)

    def elu(x, alpha):
        return x if x > 0 else alpha * gmpy2.expm1(x)

    assert largest_error(activation.elu, elu, x, alpha) <= 4
    assert largest_error(activation.selu, lambda x, alpha, gamma: gamma * elu(x, alpha), x, alpha, gamma) <= 4
    assert (
        largest_error(activation.celu, lambda x, alpha: x if x > 0 else alpha * gmpy2.expm1(x / alpha), x, alpha) <= 4
    )
