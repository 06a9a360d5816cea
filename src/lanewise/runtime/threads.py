"""How many threads a kernel may use."""

import contextlib
import math
import operator
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from lanewise.runtime import _native


def set_num_threads(count: int) -> None:
    """Lets each later call use at most `count` threads, the caller's included. No result depends on it."""
    count = operator.index(count)
    if not 1 <= count <= _native.MAX_THREADS:
        raise ValueError(f"set_num_threads: the count must be from 1 to {_native.MAX_THREADS}, not {count}")
    _native.set_thread_limit(count)


def get_num_threads() -> int:
    """The most threads that a call uses: by default, the CPUs that this process may use."""
    return _native.get_thread_limit()


@contextlib.contextmanager
def working_alone() -> Iterator[None]:
    """Keeps this thread's calls off the thread pool, for the tasks of a scheduler that keeps every core busy itself."""
    before = _native.exchange_works_alone(True)
    try:
        yield
    finally:
        _native.exchange_works_alone(before)


def default_num_threads() -> int:
    """`LANEWISE_NUM_THREADS`, or else the least of the limits that this process is under."""
    setting = os.environ.get("LANEWISE_NUM_THREADS", "").strip()
    if not setting:
        cpus = _native.usable_cpus() or os.cpu_count() or 1
        quotas = cpu_quotas(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))
        return min([cpus, _native.MAX_THREADS, *quotas, *_worker_share()])
    if not (setting.isdecimal() and 1 <= int(setting) <= _native.MAX_THREADS):
        raise ValueError(f"LANEWISE_NUM_THREADS must be a number from 1 to {_native.MAX_THREADS}, not {setting!r}")
    return int(setting)


def _worker_share() -> Iterator[int]:
    """A worker process's share of the cores, which Dask and joblib put in OpenMP's variable."""
    processes, share = sys.modules.get("multiprocessing"), os.environ.get("OMP_NUM_THREADS", "")
    if processes is not None and processes.current_process().name != "MainProcess" and share.isdecimal():
        yield max(int(share), 1)


def cpu_quotas(membership: Path, mount: Path) -> Iterator[int]:
    """The limit, in CPUs, of each Linux control group (version 1 or 2) that has one and holds this process."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(name.lstrip("/"))
        for folder in (mount / controllers / path for path in (group, *group.parents)):
            with contextlib.suppress(OSError):
                quota, period = " ".join((folder / file).read_text() for file in files).split()
                if quota.isdecimal():
                    yield math.ceil(int(quota) / int(period))


set_num_threads(default_num_threads())
