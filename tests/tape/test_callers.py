"""What looks at the stack finds the user's frames, in a trace as in a replay."""

import logging
import traceback
import warnings

import numpy as np
import pytest

import lanewise as lw
from tests.calls import X, programs, traces

LOG = logging.getLogger(__name__)


def note(x):
    LOG.info("peak %s", x.max())
    LOG.warning("from the caller", stacklevel=2)


def logs(x):
    LOG.debug("first")
    note(x + 1)
    logging.getLogger(__name__).error("sum %.1f of %s", x.sum(), x.shape)
    LOG.info("from outside", stacklevel=2)
    return x * 2


def test_log_records_are_those_of_a_plain_call(caplog):
    caplog.set_level(logging.DEBUG, __name__)
    compiled, seen = lw.jit(logs), []
    for function in (logs, compiled):
        caplog.clear()
        counts = [traces(function, X + k) for k in range(3)]
        seen.append([(r.pathname, r.lineno, r.funcName, r.levelname, r.getMessage()) for r in caplog.records])
    assert seen[1] == seen[0]
    assert (len(seen[0]), counts) == (15, [1, 0, 0])
    assert programs(compiled)


def test_a_replay_follows_the_loggers_level(caplog):
    compiled = lw.jit(logs)
    for level, count in [(logging.ERROR, 1), (logging.DEBUG, 5), (logging.CRITICAL, 0)]:
        caplog.set_level(level, __name__)
        caplog.clear()
        compiled(X)
        assert len(caplog.records) == count


def warns(x, level):
    (lambda: warnings.warn("careful", stacklevel=level))()
    return x + 1


@pytest.mark.parametrize("level", [1, 2, 3, 4])
def test_stacklevel_points_where_it_does_without_jit(level):
    seen = []
    for function in (warns, lw.jit(warns)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            counts = [traces(function, X, level) for _ in range(3)]
        seen.append([(each.filename, each.lineno) for each in caught])
    assert seen[1] == seen[0]
    assert (len(seen[0]), counts) == (3, [1, 0, 0])


def pick(x, index):
    return x[index] + 1


def fail(x, index):
    if index[0] < 0:
        raise KeyError("negative")
    return np.linalg.inv(np.diag(pick(x, index) - 1))


def frames(function, *args):
    with pytest.raises((KeyError, IndexError, np.linalg.LinAlgError)) as caught:
        function(*args)
    return [(each.filename, each.lineno, each.name) for each in traceback.extract_tb(caught.tb)], caught.value


@pytest.mark.parametrize("calls_before", [0, 3])
@pytest.mark.parametrize("index", [[-1, 1], [1, 9], [0, 1]], ids=["raise", "index", "numpy"])
def test_a_traceback_has_the_users_frames_alone(index, calls_before):
    compiled = lw.jit(fail)
    for _ in range(calls_before):
        compiled(X, np.array([1, 2]))
    (got, error), (wanted, _) = (frames(function, X, np.array(index)) for function in (compiled, fail))
    assert [each for each in got if not each[0].endswith("jit.py")] == wanted
    assert len(got) <= len(wanted) + 1
    assert error.__context__ is None or error.__suppress_context__


def test_a_message_in_a_handler_is_replayed_and_a_traceback_is_true(caplog):
    def attempt(x, limit, report):
        try:
            raise OverflowError(limit)
        except OverflowError as error:
            report("retrying after %s", error)
        return x + limit

    jitted, logger = lw.jit(attempt), logging.getLogger("handler")
    assert [traces(jitted, np.ones(3), limit, logger.warning) for limit in range(4)][2:] == [0, 0]
    assert caplog.messages[-1] == "retrying after 3"
    for limit in range(4):
        jitted(np.ones(3), limit, logger.exception)
        assert caplog.records[-1].exc_info[1].args == (limit,)


def test_a_caught_or_chained_exception_has_the_users_frames_alone():
    def fail(x, texts):
        try:
            x[len(x)]
        except IndexError as error:
            texts.append(traceback.format_exc())
            raise KeyError({id(x), texts}) from error

    plain, jitted = [], []
    for function, texts in ((fail, plain), (lw.jit(fail), jitted)):
        with pytest.raises(TypeError) as raised:
            function(X, texts)
        texts += traceback.format_exception(raised.value)
    assert jitted == plain
