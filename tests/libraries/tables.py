"""Runs pandas's or xarray's own tests, each whole under `lw.jit`.

    python -m tests.libraries.tables pandas|xarray [MODULE[::TEST] ...] [pytest's options]

A module is a path inside the library's `tests`. Without one, all in `MODULES` are run. This file is also the plugin.
"""

import functools
import importlib
import inspect
import os
import re
import sys
import tempfile
from pathlib import Path
from types import FunctionType

import pytest

import lanewise as lw

_SERIES = "astype between clip count diff fillna isna pct_change rename replace round to_numpy values"
MODULES = {
    "pandas": [
        *(f"series/methods/test_{name}.py" for name in _SERIES.split()),
        *(f"series/test_{name}.py" for name in ("cumulative", "logical_ops", "reductions", "ufunc", "unary")),
        *(f"series/indexing/test_{name}.py" for name in ("mask", "where")),
        *(f"frame/methods/test_{name}.py" for name in ("assign", "clip", "diff", "pct_change", "pipe")),
        "copy_view/test_clip.py",
        "copy_view/test_setitem.py",
        "reductions/test_stat_reductions.py",
    ],
    "xarray": ["test_dataarray.py::TestDataArray", "test_ufuncs.py", "test_weighted.py"],
}

LEFT_OUT = {
    "it wants NumPy's last bit of a math function": r"TestXarrayUfuncs::test_ufuncs\[(cbrt|log|log1p|log2|sinh)]",
    "it wants a view, where a kernel gives a copy": "test_clip_no_op",
    "pandas tells a chained assignment by counting references, and the tape holds one": "test_clip_chained_inplace",
    "it needs pyarrow": "test_to_dask_dataframe",
}
"""For each reason, patterns for the ends of the tests' names."""


def pytest_configure(config):
    cache = tempfile.TemporaryDirectory()
    config.add_cleanup(cache.cleanup)
    os.environ.setdefault("LANEWISE_CACHE_DIR", cache.name)


def pytest_collection_modifyitems(items):
    for item in items:
        for reason, patterns in LEFT_OUT.items():
            if any(re.search(rf"\b{pattern}(\[|$)", item.nodeid) for pattern in patterns.split()):
                item.add_marker(pytest.mark.skip(reason=f"left out: {reason}"))


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """The test gets a package of its own, or else `jit` would follow all the library's code as the user's."""
    test, before = pyfuncitem.obj, lw.stats()
    plain = getattr(test, "__func__", test)
    if type(plain) is FunctionType and not hasattr(plain, "__wrapped__"):
        namespace = {**plain.__globals__, "__name__": "library_test"}
        jitted = lw.jit(FunctionType(plain.__code__, namespace, None, plain.__defaults__, plain.__closure__))
        pyfuncitem.obj = functools.partial(jitted, test.__self__) if inspect.ismethod(test) else jitted
    try:
        return (yield)
    finally:
        pyfuncitem.obj, after = test, lw.stats()
        kernels = after.kernels_compiled + after.kernels_loaded - before.kernels_compiled - before.kernels_loaded
        pyfuncitem.user_properties += [("traced calls", after.traces - before.traces), ("new kernels", kernels)]


def pytest_terminal_summary(terminalreporter):
    reports = [dict(each.user_properties) for each in terminalreporter.stats.get("passed", [])]
    counts = [f"{sum(each.get(name, 0) for each in reports):,} {name}" for name in ("traced calls", "new kernels")]
    terminalreporter.section("under lw.jit")
    terminalreporter.line(", ".join(counts))


def main(library, *arguments):
    root = Path(importlib.import_module(library).__file__).parent
    modules = [argument for argument in arguments if argument.partition("::")[0].endswith(".py")]
    options = [argument for argument in arguments if argument not in modules]
    setup = ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}", "-p", "no:cacheprovider", "--assert=plain"]
    setup += ["-p", "tests.libraries.tables", "-m", "not slow", "-q", "--tb=short", "--disable-warnings"]
    return pytest.main([*setup, *(str(root / "tests" / module) for module in modules or MODULES[library]), *options])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
