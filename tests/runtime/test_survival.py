"""What a long-lived process meets. Each test has a process of its own."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.marks import needs_fork, needs_memory_limit
from tests.processes import run_script


def test_import_is_light_and_a_warm_cache_compiles_nothing(tmp_path):
    script = """
        assert "llvmlite" not in sys.modules
        assert lw.jit(lambda x: np.exp(x).sum())(np.zeros(100)) == 100
        print(lw.stats().kernels_compiled, lw.stats().kernels_loaded, "llvmlite.binding" in sys.modules)
    """
    outputs = [
        run_script(tmp_path, script, LANEWISE_CACHE_DIR=str(tmp_path / "cache")).stdout.strip() for _ in range(2)
    ]
    assert outputs == ["1 0 True", "0 1 False"]


def test_import_starts_no_thread():
    script = (
        "import numpy; from tests.processes import *; n = thread_count(); import lanewise; assert thread_count() <= n"
    )
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], check=True)


def test_exit_during_calls(tmp_path):
    script = """
        lw.set_num_threads(3)
        total, x = lw.jit(lambda x: (x * 2).sum(), strict=True), np.arange(1 << 20)
        assert total(x) == 2 * x.sum()
        threading.Thread(target=lambda: [total(x) for _ in range(10**9)], daemon=True).start()
        time.sleep(0.01)
    """
    run_script(tmp_path, script)


@needs_fork
def test_fork_during_calls_and_compiles_and_exit_during_both(tmp_path):
    run_script(
        tmp_path,
        """
        import itertools
        from tests.processes import thread_count

        def forever(action):
            threading.Thread(target=lambda: [action(k) for k in itertools.count(1)], daemon=True).start()

        def compile_one(length):
            def chain(x):
                for _ in range(length):
                    x = x * 0.5 + 1
                return x

            assert lw.jit(chain)(np.full(99, 2.0))[-1] == 2

        def call(k):
            assert total(x) == x.sum()

        lw.set_num_threads(3)
        total, x = lw.jit(lambda x: x.sum(), strict=True), np.arange(1 << 20)
        forever(call)
        forever(compile_one)
        for k in range(12):
            time.sleep(0.002 * k)
            if (child := os.fork()) == 0:
                signal.alarm(20)
                call(k)
                assert thread_count() >= 3
                compile_one(30 + k)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        """,
    )


def test_ctrl_c_in_a_long_run_and_in_a_compile(tmp_path):
    run_script(
        tmp_path,
        """
        from tests.processes import press_ctrl_c
        from tests.runtime.handwritten import SECOND, check, plan

        def interrupt(action):
            press_ctrl_c(0.1)
            try:
                action()
            except KeyboardInterrupt:
                check(plan(1000), 1000)
            else:
                raise AssertionError("it was not interrupted")

        def chain(x, length):
            for _ in range(length):
                x = x * 0.5 + 1
            return x

        signal.signal(signal.SIGINT, signal.default_int_handler)
        hours = plan(10**6, 10**4 * SECOND, rounds=10**7)
        for threads in (1, 3):
            lw.set_num_threads(threads)
            interrupt(lambda: hours.run((np.arange(10**6),), b""))
        compiled = lw.jit(chain, strict=True)
        interrupt(lambda: [compiled(np.ones(99), length) for length in range(100, 10**4)])
        assert (compiled(np.ones(99), 100) == 2).all()
        """,
    )


@needs_memory_limit
def test_a_failed_allocation_raises_and_the_process_goes_on(tmp_path):
    run_script(
        tmp_path,
        """
        from tests.processes import limit_memory

        double, x = lw.jit(lambda x: x * 2), np.broadcast_to(np.ones(1), 1 << 24)
        assert double(x)[-1] == 2  # its 128 MB are kept for reuse, and must make way
        limit_memory(100 << 20)
        assert lw.add(x[: 1 << 23], 1.0)[-1] == 2
        kept = []
        try:
            for _ in range(9):
                kept.append(double(x))
        except MemoryError:
            kept.clear()
        assert not kept and double(x)[-1] == 2
        """,
    )


RESIDENT = """
        import gc
        from tests.processes import resident_bytes

        def megabytes():
            gc.collect()
            return resident_bytes() / 2**20
"""


def test_memory_is_level_over_a_million_calls(tmp_path):
    script = """
        state = {"x": np.ones((4, 4))}
        replayed = lw.jit(lambda state, k=2: {"y": (state["x"].T * k)[1:], "sum": state["x"].sum()})
        traced = lw.jit(lambda state: state["x"] * 2 if state["x"].any() else None, strict=True)

        def rounds(count):
            for _ in range(count):
                traced(state)
                for _ in range(1000):
                    replayed(state, k=3)
            return megabytes(), sys.getallocatedblocks()

        warm, later = rounds(600), rounds(1000)
        assert later[0] - warm[0] < 2 and later[1] - warm[1] < 500, (warm, later)
    """
    run_script(tmp_path, RESIDENT + script)


@pytest.mark.slow
def test_memory_is_level_over_five_thousand_kernels(tmp_path):
    script = """
        import itertools
        chains = itertools.product([np.add, np.subtract, np.multiply, np.bitwise_xor, np.maximum], repeat=6)
        x, y = np.arange(100), np.arange(100)[::-1].copy()

        def rounds(count):
            for chain in itertools.islice(chains, count):
                def function(x, y):
                    for ufunc in chain:
                        x, y = ufunc(x, y), x
                    return x

                assert (lw.jit(function)(x, y) == function(x, y)).all()
            return megabytes()

        warm, later = rounds(1500), rounds(4000)
        assert lw.stats().kernels_compiled >= 5000 and later - warm < 10, (lw.stats(), warm, later)
    """
    run_script(tmp_path, RESIDENT + script, LANEWISE_CACHE_DIR=str(tmp_path / "cache"))


@pytest.mark.slow
def test_more_than_two_to_the_31_elements(tmp_path):
    run_script(
        tmp_path,
        """
        x = np.zeros(2**31 + 77, np.uint8)
        x[-1] = 5
        y, total = lw.jit(lambda x: (x + 1, x.sum()))(x)
        assert (y[0], y[2**31], y[-1], total) == (1, 1, 6, 5)
        """,
    )
