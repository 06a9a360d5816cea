"""A program that asks for floating-point errors gets NumPy's."""

import subprocess
import sys
import warnings

import numpy as np
import pytest

import lanewise as lw
from lanewise.runtime import error_state
from tests.agreement import assert_same_outcome, outcome
from tests.calls import X, programs, replaying, traces


@pytest.mark.parametrize("category", [Warning, RuntimeWarning])
def test_a_warning_that_is_an_error_is_raised(category):
    compiled = lw.jit(lambda x: 1 / x)
    for _ in range(2):
        with warnings.catch_warnings(action="error", category=category), pytest.raises(RuntimeWarning):
            compiled(X)
        assert compiled(X)[0] == np.inf
    assert (traces(compiled, X), programs(compiled)) == (0, 1)


def test_a_filter_for_other_warnings_changes_nothing():
    compiled = replaying(lambda x: 1 / x, X)
    with warnings.catch_warnings(action="error", category=DeprecationWarning):
        assert compiled(X)[0] == np.inf
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", RuntimeWarning)
        assert compiled(X)[0] == np.inf


@pytest.mark.parametrize(
    ("loud", "error"),
    [
        (lambda: warnings.catch_warnings(action="error"), RuntimeWarning),
        (lambda: np.errstate(divide="raise"), FloatingPointError),
    ],
)
def test_the_function_itself_may_ask(loud, error):
    @lw.jit
    def invert(x):
        with loud():
            return 1 / x

    for _ in range(3):
        assert invert(X + 1)[1] == 0.5
        with pytest.raises(error):
            invert(X + 0)


def test_strict_refuses_errstate_that_raises():
    with np.errstate(all="raise"), pytest.raises(lw.FallbackError, match="errstate"):
        lw.jit(lambda x: x + 1, strict=True)(X)


def test_numpys_private_variable_is_still_what_errstate_sets():
    before = error_state.NUMPY_STATE.get()
    with np.errstate(divide="raise"):
        assert error_state.NUMPY_STATE.get() is not before
    assert error_state.NUMPY_STATE.get() is before


WITHOUT_THE_VARIABLE = """
import numpy as np, numpy._core.umath, pytest
del numpy._core.umath._extobj_contextvar
import lanewise as lw
from lanewise.runtime.error_state import NUMPY_STATE

invert = lw.jit(lambda x: 1 / x)
for _ in range(2):
    assert invert(np.zeros(3))[0] == np.inf
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        invert(np.zeros(3))
assert lw.stats().traces == 1 and NUMPY_STATE is None
"""


def test_errstate_is_followed_without_that_variable():
    subprocess.run([sys.executable, "-c", WITHOUT_THE_VARIABLE], check=True)


def assigned(a, b):
    a[:] = b


def added_to(a, b):
    a += b


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a + b,
        lambda a, b: a @ b,
        lambda a, b: np.stack([a, b]),
        lambda a, b: np.where(a > 0, a, b),
        lambda a, b: a.reshape(len(b)),
        lambda a, b: a[len(b)],
        lambda a, b: a[[3, 40, 900]],
        lambda a, b: a[b > 0],
        assigned,
        added_to,
    ],
)
def test_an_error_at_a_new_size_is_replayed_with_its_own_message(function):
    def message(function, size):
        with pytest.raises((ValueError, IndexError)) as caught:
            function(np.ones(size), np.ones(size + 3))
        return caught.type, str(caught.value)

    compiled, sizes = lw.jit(function), [10, 11, 50, 51, 20, 33, 64, 101]
    wanted, got = [message(lw.jit(function), size) for size in sizes], [message(compiled, n) for n in sizes[:4]]
    before = lw.stats().traces
    assert [*got, *(message(compiled, size) for size in sizes[4:])] == wanted
    assert lw.stats().traces == before


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: added_to(a.astype(int), b),
        lambda a, b: np.add(b, b, out=a.astype(int)),
        lambda a, b: np.multiply(a, a, out=a.astype(bool), where=b > 0),
        lambda a, b: (a > 0) - (b > 0),
        lambda a, b: a & b,
    ],
)
def test_a_call_with_wrong_types_and_wrong_shapes_raises_for_its_types(function):
    with pytest.raises(TypeError) as wanted:
        function(np.ones(17), np.ones(4))
    with pytest.raises(wanted.type):
        lw.jit(function)(np.ones(17), np.ones(4))


@pytest.mark.parametrize("numbers", [(2**70,), (1, 2, 2**70, 3, -(2**70)), (1.0, 2.0, np.nan)])
def test_a_number_that_a_flat_iterator_cannot_store_raises_its_error(numbers):
    def store(x, number):
        x.flat[0] = number
        return x + 1

    compiled = lw.jit(store)
    for number in numbers:
        assert_same_outcome(*(outcome(each, np.zeros(3, int), number) for each in (compiled, store)))
