"""Gradients through compiled loops."""

import math
import tracemalloc

import numpy as np
import pytest

import lanewise as lw
from lanewise.adjoint import loops
from tests.gradient.support import arrays, assert_gradients, check, check_second_order, weighed


def diffusion(u, rate, steps=30):
    for _ in range(steps):
        u[1:-1] += 0.1 * rate * (u[2:] - 2 * u[1:-1] + u[:-2]) * u[1:-1]
    return weighed(u)


def smoothing(x, rate):
    y, level = np.empty_like(x), 0.0
    for i in range(len(x)):
        level += rate / 2 * (x[i] - level) if x[i] > 1 else -0.1 * level
        y[i] = level * level
    return weighed(y) + level


def newton(x, a):
    y = x.copy()
    while np.abs(y * y - x * a).max() > 1e-13:
        y = (y + x * a / y) / 2
    return weighed(y)


def swaps(u, rate):
    v = u * 0.5
    for _ in range(11):
        v[1:] = np.sin(u[:-1]) * rate + v[1:] / 2
        u, v = v, u
    return weighed(u * v)


def exits(x, limit):
    total = 1.0
    for i in range(len(x)):
        if i % 3 == 1:
            continue
        for j in range(i):
            total += math.sin(x[j] * total) / 9
            if j > 4:
                break
        if total > 2.5 * limit:
            return total * x[i]
    return total


def triangle(x, scale):
    for i in range(1, len(x)):
        x[i] = np.tanh(x[i] - scale * (x[:i] @ x[:i][::-1]) / i)
        x[i:] *= 1 + x[i - 1] / 9
    return weighed(x)


def indexed(x, scale):
    index = np.arange(len(x)) * 5 % 7
    for i in range(12):
        x[index] = np.cos(x * x[index[i]])
        x[x > 0.9] *= scale / 2
    return weighed(x)


def waves(x, rate):
    z = x * (1 + 1j)
    for _ in range(12):
        z = z * np.exp(1j * rate * abs(z) / 9)
    return weighed(z)


def twice(x, rate):
    scale = x[::-1].copy()
    for _ in range(10):
        x = np.sin(x + scale)
    for i in range(10):
        scale[i] = scale[i] * rate * x[i]
    return weighed(x * scale)


LOOPS = [diffusion, smoothing, newton, swaps, exits, triangle, indexed, waves, twice]


@pytest.mark.parametrize("has_checkpoints", [False, True])
@pytest.mark.parametrize("function", LOOPS)
def test_the_gradient_agrees_with_differences(function, has_checkpoints, monkeypatch):
    if has_checkpoints:
        monkeypatch.setattr(loops.LoopAdjoint, "_segments", lambda _, needs: loops.Segments((needs.rounds + 3) // 4, 4))
    before = lw.stats().loops
    check(function, *arrays((14,)), 0.9)
    assert lw.stats().loops > before


@pytest.mark.parametrize("function", [diffusion, smoothing, newton])
def test_so_does_the_gradient_of_the_gradient(function):
    check_second_order(function, *arrays((12,)), 0.9)


def test_a_new_count_and_a_new_size_replay():
    compiled = lw.grad(diffusion, (0, 1))
    for size, steps in [(40, 20), (41, 21), (50, 33)]:
        before, args = lw.stats().traces, [*arrays((size,)), 0.9, steps]
        assert_gradients(diffusion, compiled(*args), args)
    assert lw.stats().traces == before


def test_a_loop_that_cannot_be_compiled_is_unrolled():
    def steps(x, w):
        seen = []
        for _ in range(150):
            x = np.tanh(x @ w / 6 + x)
            seen.append(x.sum())
        return weighed(x) + sum(seen) / 100

    check(steps, *arrays((40, 30), (30, 30)))


def test_checkpoints_keep_a_long_loop_small():
    (u,) = arrays((4096,))
    compiled = lw.grad(diffusion)
    compiled(u, 0.9, 5000)
    tracemalloc.start()
    gradient = compiled(u, 0.9, 5000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * u.nbytes
    assert_gradients(lw.jit(diffusion), [gradient], [u, 0.9, 5000])


def test_an_error_in_a_loop_is_the_function_s():
    def overruns(x):
        for i in range(20):
            x[i] *= x[i - 1]
        return x.sum()

    with pytest.raises(IndexError):
        lw.grad(overruns)(np.ones(12))
