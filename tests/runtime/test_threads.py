import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw
from lanewise.runtime.threads import cpu_quotas, default_num_threads
from tests.runtime.handwritten import SECOND, check, plan


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
def test_every_task_is_done_however_they_are_shared(threads):
    lw.set_num_threads(threads)
    for length in (1, 2, 7, 64, 1001, 100_003):
        for work in (0, SECOND // 20_000, SECOND // 100, 100 * SECOND, 2**62):
            check(plan(length, work, rounds=100_000 // length), length)


def test_many_callers_while_the_count_changes():
    bound, is_over = plan(5000, rounds=10), threading.Event()

    def fiddle():
        while not is_over.wait(1e-4):
            lw.set_num_threads(lw.get_num_threads() % 6 + 1)

    with ThreadPoolExecutor(7) as pool:
        fiddler = pool.submit(fiddle)
        try:
            list(pool.map(check, [bound] * 1500, [5000] * 1500))
        finally:
            is_over.set()
        fiddler.result()


def test_many_threads_trace_compile_and_replay_at_once():
    shared = lw.jit(lambda x, k: (x * k).sum(), strict=True)
    own = [
        lw.jit(lambda x, ufunc=ufunc: ufunc(x, 3) - 1) for ufunc in (np.add, np.maximum, np.multiply, np.bitwise_xor)
    ]

    def call(k):
        x = np.arange(50_000 + k % 3)
        assert shared(x, k % 5) == (x * (k % 5)).sum()
        np.testing.assert_array_equal(own[k % 4](x), own[k % 4].__wrapped__(x))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(200)))


def test_the_count_is_checked(monkeypatch):
    for count, error in [(0, ValueError), (10**6, ValueError), (1.5, TypeError)]:
        with pytest.raises(error):
            lw.set_num_threads(count)
    monkeypatch.setenv("LANEWISE_NUM_THREADS", "3")
    assert default_num_threads() == 3
    monkeypatch.setenv("LANEWISE_NUM_THREADS", "many")
    with pytest.raises(ValueError, match=r"LANEWISE_NUM_THREADS.*'many'"):
        default_num_threads()


@pytest.mark.parametrize(
    ("membership", "files", "quotas"),
    [
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000\n"}, [3]),
        ("0::/not/mounted", {"cpu.max": "50000 100000"}, [1]),
        (
            "2:cpuset:/\n1:cpu,cpuacct:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "4", "cpu,cpuacct/cpu.cfs_period_us": "2"},
            [2],
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_control_groups_limit_the_default(tmp_path, membership, files, quotas):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cpu_quotas(tmp_path / "membership", tmp_path)) == quotas
