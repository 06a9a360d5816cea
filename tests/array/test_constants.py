"""Arrays that a function makes from nothing, and the types and options that kernels do not have."""

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same
from tests.calls import X, agrees, replaying


@pytest.mark.parametrize("dtype", [complex, str, bytes, object, "M8[D]", np.longdouble, "i4,f8", ">f4"])
def test_a_constant_of_any_type_can_be_returned(dtype):
    agrees(lambda x: (x + 1, np.arange(len(x)).astype(dtype), np.arange(len(x)) * 1j))


@pytest.mark.parametrize("dtype", [float, complex, str])
def test_each_call_returns_a_constant_of_its_own(dtype):
    compiled = replaying(lambda x: (x + 1, np.zeros(3, dtype)), X)
    compiled(X)[1][:] = 7
    assert_same(compiled(X)[1], np.zeros(3, dtype))


def test_a_constant_may_change_between_branches():
    def work(x):
        weights = np.arange(6.0)
        is_positive = bool((x * weights).sum() > 0)
        weights[0] = 5
        return x * weights, is_positive

    agrees(work, lambda: (X + 1,), lambda: (-1 - X,))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.linspace(1, x.max(), 5),
        lambda x: np.pad(x + 1, 4, "linear_ramp", end_values=3),
        lambda x: np.cross(x[:3] + 1, x[3:]),
        lambda x: np.add(x[0], x[1], out=...),
        lambda x: x + np.full_like(x, 3, device="cpu"),
        lambda x: x + np.array(np.random.default_rng(0).random(6), copy=np._CopyMode.IF_NEEDED),
        lambda x: np.reshape(x[::-1], (2, -1), copy=np._CopyMode.IF_NEEDED) + 1,
        lambda x: x.astype(np.longlong) + x.astype(np.longlong),
    ],
)
def test_plain_and_lazy_values_mix(function):
    agrees(function)


def test_a_result_can_be_resized():
    def grown(y):
        y.resize(13, refcheck=False)
        return y, y.base

    agrees(lambda x: x.repeat(2), seen=grown)


def test_a_failed_write_to_a_constant_raises():
    def work(x):
        np.broadcast_to(np.zeros(1), 6)[:] = x

    with pytest.raises(ValueError, match="read-only"):
        lw.jit(work)(X)
