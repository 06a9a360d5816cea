"""The tests that `make test-arm` runs by default, and the pytest plugin that picks them."""

import collections
import zlib

import pytest

ALL = None
SELECTION = {
    "tests/jitted/test_sessions.py::test_the_readmes_example_fuses": 1,
    # The runtime: the linker, the pool, plans, and interrupts.
    "tests/runtime/test_buffers.py": ALL,
    "tests/runtime/test_executable.py": ALL,
    "tests/runtime/test_loader.py": ALL,
    "tests/runtime/test_plan.py": ALL,
    "tests/runtime/test_threads.py": ALL,
    "tests/runtime/test_survival.py::test_import_is_light_and_a_warm_cache_compiles_nothing": ALL,
    "tests/runtime/test_survival.py::test_ctrl_c_in_a_long_run_and_in_a_compile": ALL,
    # Machine code, against NumPy on Arm and against exact results.
    "tests/loops": 24,
    "tests/math/test_accuracy.py": 20,
    "tests/math/test_complex.py": 6,
    "tests/math/test_conversion.py": 12,
    "tests/math/test_fma.py": 2,
    "tests/ops/test_complex.py": 20,
    "tests/ops/test_conversions.py": 8,
    "tests/ops/test_elementwise.py": 30,
    "tests/ops/test_known_faults.py": 10,
    "tests/ops/test_reductions.py": 5,
    "tests/lowerings": 30,
    "tests/targets/test_vectors.py": 6,
    "tests/gradient/test_loops.py": 3,
    "tests/gradient/test_operators.py": 12,
    "tests/graph/test_export.py": 8,
    # The rest is mostly Python, which is the same on every CPU.
    "tests/array": 14,
    "tests/capture": 20,
    "tests/cli/test_functions.py": 2,
    "tests/interop/test_host.py": 4,
    "tests/interop/tables/test_pandas.py": 3,
    "tests/ir": 4,
    "tests/jitted/test_jit.py": 8,
    "tests/onnx/test_operators.py": 5,
    "tests/passes": 5,
    "tests/report": 3,
    "tests/tape/test_effects.py": 3,
    "tests/tape/test_threads.py": 2,
}
"""How many tests to run of each folder, file or function."""


@pytest.hookimpl(trylast=True)  # after the slow ones have been left out
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Takes those whose names have the least hashes, so that a new test displaces at most one."""
    groups = collections.defaultdict(list)
    for item in sorted(items, key=lambda item: zlib.crc32(item.nodeid.encode())):
        groups[next(path for path in SELECTION if item.nodeid.startswith(path))].append(item)
    chosen = {item for path, group in groups.items() for item in group[: SELECTION[path]]}
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = [item for item in items if item in chosen]
