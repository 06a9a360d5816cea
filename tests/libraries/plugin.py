"""The pytest plugin that runs NumPy's tests under `jit`, and counts for each module what was traced."""

import builtins
import collections
import os
import re
import tempfile
import warnings

import pytest

import lanewise as lw
from tests.libraries import jitted_numpy
from tests.libraries.selection import LEFT_OUT, SCIPY_TESTS

_totals = collections.defaultdict(collections.Counter)


def pytest_configure(config):
    cache = tempfile.TemporaryDirectory()
    config.add_cleanup(cache.cleanup)
    os.environ.setdefault("LANEWISE_CACHE_DIR", cache.name)
    builtins.__import__ = jitted_numpy.import_for_tests


@pytest.fixture(autouse=True)
def _kernels_need_not_warn(monkeypatch):
    """Kernels give no floating-point warnings. A test that expects one still checks its values."""

    def warns(expected_warning=Warning, *args, **kwargs):
        if expected_warning is RuntimeWarning and not args:
            return warnings.catch_warnings(record=True, action="always")
        return real(expected_warning, *args, **kwargs)

    real = pytest.warns
    monkeypatch.setattr(pytest, "warns", warns)


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not item.nodeid.startswith("scipy/") or re.search(SCIPY_TESTS, item.nodeid)]
    for item in items:
        for reason, patterns in LEFT_OUT.items():
            if any(re.search(rf"\b{pattern}(::|\[|$)", item.nodeid) for pattern in patterns.split()):
                item.add_marker(pytest.mark.skip(reason=f"left out: {reason}"))


def _kernels(stats):
    return stats.kernels_compiled + stats.kernels_loaded


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    jitted_numpy.calls.clear()
    before = lw.stats()
    try:
        return (yield)
    finally:
        after = lw.stats()
        item.user_properties += [
            ("tests", 1),
            ("traced calls", after.traces - before.traces),
            ("new kernels", _kernels(after) - _kernels(before)),
        ]


def pytest_runtest_logreport(report):
    if report.when == "teardown":
        _totals[report.nodeid.partition("::")[0]].update(dict(report.user_properties))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("under lw.jit")
    for module, counts in [*sorted(_totals.items()), ("all", sum(_totals.values(), collections.Counter()))]:
        terminalreporter.line(f"{module}: " + ", ".join(f"{count:,} {name}" for name, count in counts.items()))
    for module in _untraced():
        terminalreporter.line(f"FAILED {module}: no call was traced, so it tested NumPy alone", red=True)


def _untraced():
    return [module for module, counts in _totals.items() if counts["tests"] and not counts["traced calls"]]


def pytest_sessionfinish(session):
    if _untraced():
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
