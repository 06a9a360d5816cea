"""Every operator's derivative, against differences, and in the tails against 2,000-bit arithmetic."""

import mpmath
import numpy as np
import pytest

import lanewise as lw
from lanewise.ir.dtypes import COMPLEX128, FLOAT64
from lanewise.ops import OPERATORS, Elementwise, Kind
from tests.gradient.support import arrays, check, check_second_order, weighed

SHIFTS = {"asin": -1, "acos": -1, "atanh": -1, "erfinv": -1, "acosh": 1, "logit": -0.5, "ndtri": -0.5}
POSITIVE = "log log2 log10 sqrt rsqrt entr pow float_power xlogy xlog1py log1p betaln".split()  # noqa: SIM905
SCALED = {"astype": (np.float64,), "ldexp": (3,), "prelu": (0.25,), "clip": (-0.3, 0.9)}
LAYOUTS = {
    "reshape": ((5, 4),), "expand_dims": (1,), "permute_dims": ((2, 0, 1),), "broadcast_to": ((3, 2, 2, 5),),
    "pad": (((1, 0), (0, 2), (1, 1)),), "take": (np.array([1, 0, 1]), 1), "resize": ((2, 3, 7),),
}  # fmt: skip


def _call_of(operator):
    """A function of the operands that are differentiated, and their number."""
    name = operator.name
    if name in SCALED | LAYOUTS:
        return lambda x: operator(x, *(SCALED | LAYOUTS)[name]), 1
    if name == "where":
        return lambda x, y: operator(x > y, x, y), 2
    if operator.takes_sequence:
        return lambda x, y: operator([x, y]), 2
    if operator.kind is Kind.REDUCTION and "axis" in operator.signature.parameters:
        return lambda x: operator(x, axis=-1), 1
    return operator, len(operator.operand_names)


def _gives_floats(operator):
    if FLOAT64 not in operator.types or operator.name in ("quantize", "stop_gradient", "spacing"):
        return False
    return not operator.name.startswith(
        ("is", "logical_", "arg", "all", "any", "less", "greater", "equal", "not_", "signbit", "frexp_exp")
    )


@pytest.mark.parametrize("name", [name for name, operator in OPERATORS.items() if _gives_floats(operator)])
def test_the_first_and_second_derivatives_agree_with_differences(name):
    function, count = _call_of(OPERATORS[name])
    args = [x + SHIFTS.get(name, 0) for x in arrays(*[(2, 2, 5)] * count)]
    if name not in SHIFTS and name not in POSITIVE:
        args = [x * np.where(np.arange(5) % (2 + k), 2, -1.1) for k, x in enumerate(args)]

    def loss(*args):
        return weighed(np.sin(function(*args) / 4))

    check(loss, *args, replays=False)
    check_second_order(loss, *args)


ON_COMPLEX = [
    name
    for name, each in OPERATORS.items()
    if isinstance(each, Elementwise) and COMPLEX128 in each.types and _gives_floats(each)
]


@pytest.mark.parametrize("name", [*ON_COMPLEX, "sum", "mean", "prod", "var", "std"])
def test_complex_derivatives_agree_with_differences(name):
    function, count = _call_of(OPERATORS[name])
    args = [x * np.array([1, -1, 2j, -2j, 0.3]) for x in arrays(*[("c", 2, 5)] * count)]
    check(lambda *args: weighed(function(*args)), *args, replays=False)


def _sigmoid(x):
    return 1 / (1 + mpmath.exp(-x))


TAILS = {
    "tanh": (mpmath.tanh, [-300, 20, 0, 1e-9]),
    "sigmoid": (_sigmoid, [-700, 40, 700]),
    "silu": (lambda x: x * _sigmoid(x), [-600, 40]),
    "softplus": (lambda x: mpmath.log1p(mpmath.exp(x)), [-700, 50]),
    "mish": (lambda x: x * mpmath.tanh(mpmath.log1p(mpmath.exp(x))), [-300, 30]),
    "elu": (mpmath.expm1, [-500, -1e-12]),
    "expm1": (mpmath.expm1, [-500]),
    "erf": (mpmath.erf, [-25.3, 6.1]),
    "erfc": (mpmath.erfc, [-25.3, 26.1]),
    "ndtr": (mpmath.ncdf, [-36.7, 30.1]),
    "gelu": (lambda x: x * mpmath.ncdf(x), [-35.1, 9]),
    "log_ndtr": (lambda x: mpmath.log(mpmath.ncdf(x)), [-1e6, -3, 30.1]),
    "erfcx": (lambda x: mpmath.exp(x * x) * mpmath.erfc(x), [-20.1, 1, 5.1, 1e3, 1e9]),
    "i0e": (lambda x: mpmath.besseli(0, x) * mpmath.exp(-abs(x)), [-1e7, 33, 1e4]),
    "i1e": (lambda x: mpmath.besseli(1, x) * mpmath.exp(-abs(x)), [-1e7, 1e-30, 33]),
    "asinh": (mpmath.asinh, [-1e300]),
    "acosh": (mpmath.acosh, [1 + 2.0**-40, 1e300]),
    "asin": (mpmath.asin, [1 - 2.0**-40]),
    "atanh": (mpmath.atanh, [-1 + 2.0**-40]),
    "softsign": (lambda x: x / (1 + abs(x)), [0, -1e100]),
}


def _exact_slopes(function, points):
    with mpmath.workprec(2000):
        step = mpmath.mpf(2) ** -200
        return [float((function(x + step) - function(x - step)) / (2 * step)) for x in map(mpmath.mpf, points)]


@pytest.mark.parametrize("name", TAILS)
def test_a_tail_is_accurate_relative_to_the_derivative(name):
    exact, points = TAILS[name]
    found = lw.grad(lambda x: OPERATORS[name](x).sum())(np.array(points, float))
    np.testing.assert_allclose(found, _exact_slopes(exact, points), rtol=1e-14)


@pytest.mark.parametrize(
    ("function", "exact"),
    [
        (np.sinc, mpmath.sincpi),
        (np.i0, lambda x: mpmath.besseli(0, x)),
    ],
)
def test_an_even_function_has_an_accurate_derivative_near_zero(function, exact):
    x = np.array([0, 1e-30, -1e-9, 1e-3, 0.49, -0.51, 1.2])
    value, pullback = lw.vjp(function, x)
    np.testing.assert_array_equal(value, lw.jit(function)(x))
    np.testing.assert_allclose(pullback(np.ones_like(x))[0], _exact_slopes(exact, x), rtol=1e-14)


def test_sinc_has_its_curvature_at_zero():
    assert lw.grad(lw.grad(np.sinc))(0.0) == pytest.approx(-(np.pi**2) / 3, rel=1e-15)


def test_tails_of_functions_of_several_numbers():
    beta = lw.grad(lambda a: lw.betaln(a, 0.5).sum())(np.array([30, 1e12]))
    np.testing.assert_allclose(beta, _exact_slopes(lambda a: mpmath.log(mpmath.beta(a, 0.5)), [30, 1e12]), rtol=1e-14)
    for function in (lw.softmax, lw.log_softmax):
        found = lw.grad(lambda x, function=function: function(x)[0])(np.array([50.0, 0.0]))
        np.testing.assert_allclose(found, [np.exp(-50), -np.exp(-50)], rtol=1e-14)


def _masked_log(x):
    y, positive = np.zeros_like(x), x > 0
    y[positive] = np.log(x[positive])
    return y


def _overwritten(x):
    y = np.sqrt(x)
    y[:2] = 1
    return y


@pytest.mark.parametrize(
    ("function", "x", "wanted"),
    [
        (lambda x: np.where(x > 0, np.sqrt(x), 0), [-1, 0, 4], [0, 0, 0.25]),
        (_masked_log, [-1, 0, 4], [0, 0, 0.25]),
        (_overwritten, [-1, 0, 4], [0, 0, 0.25]),
        (lambda x: (1 / x)[1:], [0, 2], [0, -0.25]),
        (lambda x: np.nansum(x * x), [np.nan, 2], [0, 4]),
        (lambda x: np.log(x).max(), [0, 2], [0, 0.5]),
        (lambda x: x.max() + np.maximum(x[0], 3), [3, 3, 1], [1, 0.5, 0]),
        (lambda x: np.clip(x, 0, 1), [-1, 0, 0.5, 1], [0, 0.5, 1, 0.5]),
        (lambda x: abs(x) + lw.relu(x) + np.linalg.norm(x) + np.hypot(x[0], x[1]) + x.std(), [0, 0], [0, 0]),
        (np.prod, [2, 0, 3], [0, 6, 0]),
        (np.prod, [2, 0, 0], [0, 0, 0]),
        (np.cumprod, [2, 0, 3, 0], [1, 8, 0, 0]),
        (lambda x: x**0.0 + x**1.0 + x**2.0, [0], [1]),
        (lambda x: 0.0**x, [2], [0]),
        (lw.logsumexp, [1000, 1000, -np.inf], [0.5, 0.5, 0]),
        (lambda x: np.logaddexp(x[0], x[1]), [-np.inf, -np.inf], [0.5, 0.5]),
        (lambda x: lw.silu(x) + lw.gelu(x) + lw.mish(x), [-np.inf, np.inf], [0, 3]),
        (lambda x: x * lw.stop_gradient(x), [3], [3]),
        (lambda x: x.astype(int) * x + np.floor(x), [2.5], [2]),
    ],
)
def test_exact_values_at_kinks_ties_and_unused_elements(function, x, wanted):
    found = lw.grad(lambda x: np.sum(function(x)))(np.array(x, float))
    np.testing.assert_allclose(found, wanted, rtol=1e-14, atol=0)


def test_the_options_of_activations_and_norms_have_derivatives():
    def loss(x, a, b):
        return weighed(
            lw.elu(x - 1, a)
            + lw.celu(x - 1, b)
            + lw.selu(x - 1, a, b)
            + lw.layer_norm(x, eps=a)
            + lw.gelu(x, "tanh")
            + lw.leaky_relu(x - 1, a)
            + lw.log2(x, b)
        )

    check(loss, *arrays((3, 6)), 0.7, 1.2)
