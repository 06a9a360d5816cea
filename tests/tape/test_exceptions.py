"""Calls that raise, or that handle an exception, are replayed, and Python cannot tell."""

import contextlib
import logging
import traceback

import numpy as np
import pytest

import lanewise as lw


class Refusal(Exception):
    def __init__(self, size):
        super().__init__(f"refused {size}")
        self.size = size


def refuse(size):
    raise Refusal(size)


def raises_a_class(x, seen):
    x += 1
    raise ValueError


def raises_for_odd_sizes(x, seen):
    x *= 2
    if len(x) % 2:
        refuse(len(x))
    return x + 1


def asserts(x, seen):
    x += 1
    assert len(x) < 0, f"{len(x)} is too long"


def indexes_past_the_end(x, seen):
    x += 1
    return x[1000]


def gathers_past_the_end(x, seen):
    return x[(x * 1000).astype(int)]


def catches_an_index_error(x, seen):
    try:
        return x[1000]
    except IndexError as error:
        seen.append(str(error))
        return x * 2


def reshapes_badly(x, seen):
    return (x + 1).reshape(1000, -1)


def names_a_bad_axis(x, seen):
    return (x[:3] + 1).sum(axis=4)


def misses_a_key(x, seen):
    x += 1
    return {"a": x}["b"]


def misses_a_name(x, seen):
    return x + missing  # noqa: F821


def chains(x, seen):
    try:
        refuse(len(x))
    except Refusal as error:
        raise ValueError(error.size) from error


def hides_its_context(x, seen):
    try:
        {}["a"]
    except KeyError:
        raise Refusal(len(x)) from None


def fails_in_a_handler(x, seen):
    try:
        {}["a"]
    except KeyError:
        try:
            x[1000]
        except IndexError:
            return [][0]


def raises_again(x, seen):
    try:
        [][0]
    except IndexError as error:
        error.args = (*error.args, len(x))
        seen.append(error.args)
        if len(x) % 3:
            raise
        raise error


def reports_in_a_handler(x, seen):
    try:
        refuse(len(x))
    except Refusal:
        seen.append(traceback.format_exc().splitlines()[-1])
        seen.append(traceback.format_exc().count("in refuse"))
        logging.getLogger(__name__).exception("failed")
    return x * 2


def cleans_up(x, seen):
    try:
        with contextlib.suppress(KeyError):
            {}["a"]
        refuse(len(x))
    finally:
        x += 1
        seen.append(traceback.format_exc().splitlines()[-1])


FUNCTIONS = [
    raises_a_class, raises_for_odd_sizes, asserts, indexes_past_the_end, gathers_past_the_end, catches_an_index_error,
    reshapes_badly, names_a_bad_axis, misses_a_key, misses_a_name, chains, hides_its_context, fails_in_a_handler,
    raises_again, reports_in_a_handler, cleans_up,
]  # fmt: skip


def described(error):
    if error is None:
        return None
    frames = [
        (each.name, each.lineno) for each in traceback.extract_tb(error.__traceback__) if each.filename == __file__
    ]
    return (
        type(error),
        str(error),
        frames,
        error.__suppress_context__,
        *map(described, (error.__cause__, error.__context__)),
    )


def outcome(function, size):
    x, seen = np.arange(float(size)), []
    try:
        result = function(x, seen).tolist()
    except Exception as error:
        result = described(error)
    return result, x.tolist(), seen


def outcome_in_a_handler(function, size):
    try:
        raise OSError("the caller's")
    except OSError:
        return outcome(function, size)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_an_exception_is_replayed_as_python_would_raise_it(function):
    jitted = lw.jit(function)
    for size in range(4, 40):
        if size == 28:
            traces = lw.stats().traces
        run = outcome_in_a_handler if size % 5 == 0 else outcome
        expected = run(function, size)
        if function in (reshapes_badly, names_a_bad_axis):  # our message names the operation too
            assert run(jitted, size)[0][1].endswith(expected[0][1])
        else:
            assert run(jitted, size) == expected
    assert lw.stats().traces == traces


def test_a_replay_gives_the_message_that_a_trace_would():
    jitted = lw.jit(reshapes_badly)
    for size in range(4, 9):
        assert outcome(jitted, size) == outcome(lw.jit(reshapes_badly), size)


@pytest.mark.parametrize("function", [misses_a_key, raises_a_class])
def test_each_replay_raises_an_exception_of_its_own(function):
    jitted, errors = lw.jit(function), []
    for _ in range(3):
        with pytest.raises((KeyError, ValueError)) as caught:
            jitted(np.ones(3), [])
        errors.append(caught.value)
    assert len(set(map(id, errors))) == 3
    assert traceback.format_exception(errors[0]) == traceback.format_exception(errors[2])


def test_a_bare_raise_gives_what_the_caller_is_handling():
    @lw.jit
    def again(x):
        raise

    for error in (ValueError(1), ValueError(2), KeyError(3)):
        try:
            raise error
        except Exception:
            with pytest.raises(type(error)) as caught:
                again(np.ones(3))
        assert caught.value is error
