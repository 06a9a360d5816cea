"""Autograd hears of every write to a tensor, and of nothing else."""

import contextlib

import numpy as np
import pytest

import lanewise as lw
from tests.interop.pytorch.paths import PATHS, ordinary

torch = pytest.importorskip("torch")


def double(x):
    x *= 2


def clear_a_part(x):
    x[1:][x[1:] > 2] = 0


def sort(x):
    x.sort(kind="stable")


def through_the_buffer(x):
    np.frombuffer(memoryview(x), x.dtype)[0] = -1


def write_and_raise(x):
    x += 1
    raise ZeroDivisionError


def nested(x):
    lw.jit(double, strict=True)(x)


WRITERS = [double, clear_a_part, sort, through_the_buffer, write_and_raise, nested, lambda x: lw.exp(x, out=x)]
READERS = [lambda x: x * 2, lambda x: x[1:], np.sort, lambda x: bytes(memoryview(x)), lambda x: x[len(x)]]


def saved(size=8):
    x = torch.arange(size, 0.0, -1)
    return x, (torch.ones(size, requires_grad=True) * x).sum()


def assert_is_stale(loss):
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("function", WRITERS)
def test_a_write_is_noticed(function, path):
    jitted = path(function)
    for _ in range(3):
        x, loss = saved()
        with contextlib.suppress(ZeroDivisionError):
            jitted(x)
        assert_is_stale(loss)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("function", READERS)
def test_a_read_changes_nothing(function, path):
    jitted = path(function)
    for _ in range(3):
        x, loss = saved()
        with contextlib.suppress(IndexError):
            jitted(x)
        loss.backward()
        assert x._version == 0
        assert x.resize_(100).shape == (100,)


def test_a_replay_reports_only_the_tensors_and_the_branch_that_it_writes():
    @lw.jit
    def add_if_positive(total, x):
        if x.max() > 0:
            total += x

    for sign in (1, -1):
        add_if_positive(torch.ones(8), sign * torch.ones(8))
    traces = lw.stats().traces
    for sign in (1, -1, 1):
        total, x = torch.ones(8), torch.full((8,), float(sign))
        add_if_positive(total, x)
        assert (total._version > 0, x._version) == (sign > 0, 0)
    assert lw.stats().traces == traces


def test_calls_with_numbers_that_change():
    def scale(x, y, factor):
        x *= float(y[0]) * factor

    jitted = lw.jit(scale)
    for factor in range(2, 60):
        (x, stale), (y, loss), traces = saved(), saved(), lw.stats().traces
        jitted(x, y, factor)
        assert_is_stale(stale)
        loss.backward()
    assert lw.stats().traces == traces


def test_large_tensors_on_the_ordinary_path():
    x, loss = saved(100_000)
    ordinary(np.sum)(x[::2])
    loss.backward(retain_graph=True)
    ordinary(sort)(x[::2])
    assert_is_stale(loss)
    ordinary(double)(unsaved := torch.ones(100_000))
    assert unsaved._version > 0


@pytest.mark.parametrize("function", [lw.exp, lw.jit(lambda x: x + 1), lw.jit(lambda x: torch.neg(x))])
def test_out(function):
    for _ in range(2):
        (x, loss), (out, stale) = saved(), saved()
        assert function(x, out=out) is out
        loss.backward()
        assert_is_stale(stale)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    "function", [lambda x: x.reshape(2, 4).T, lambda x: x[3:], lambda x: x.view(np.int16)[3:], lambda x: x.view("f8")]
)
def test_a_write_through_a_returned_view(function, path):
    jitted = path(function)
    for _ in range(2):
        x, loss = saved(10)
        view = jitted(x[2:])
        np.testing.assert_array_equal(view.clone().numpy(), function(x[2:].clone().numpy()), strict=True)
        view.zero_()
        assert x[-1] == 0
        assert_is_stale(loss)


@pytest.mark.parametrize("path", PATHS)
def test_a_tensor_that_was_written_is_returned_itself(path):
    def bump(x):
        x += 1
        return x

    assert path(bump)(x := torch.ones(3)) is x


def test_a_generator_is_given_the_tensor():
    def steps(x):
        x += 1
        yield x

    x, loss = saved()
    assert next(lw.jit(steps)(x)) is x
    assert_is_stale(loss)


def test_parameters_and_inference_tensors_can_be_written():
    weight = torch.nn.Parameter(torch.ones(3))
    loss = (weight * weight).sum()
    with torch.no_grad():
        lw.jit(double)(weight)
    assert_is_stale(loss)
    with torch.inference_mode():
        lw.jit(double)(x := torch.ones(3))
    assert x.tolist() == [2, 2, 2]


@pytest.mark.parametrize("path", PATHS)
def test_memory_that_the_function_keeps_cannot_be_freed_by_a_resize(path):
    class Cache:
        pass

    def keep(x, cache):
        cache.head = x[:2]

    path(keep)(x := torch.ones(4), cache := Cache())
    with pytest.raises(RuntimeError, match="not resizable"):
        x.resize_(1000)
    assert type(cache.head + 1) is np.ndarray
    assert lw.jit(lambda x: x + 1, strict=True)(cache.head).tolist() == [2, 2]
