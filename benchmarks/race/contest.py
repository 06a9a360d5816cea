"""Has the engines take turns at each workload."""

import contextlib
import time

from benchmarks.race.contestant import Contestant, Failure, Runner
from benchmarks.race.engines import OURS, PEERS
from benchmarks.race.workloads import WORKLOADS

ROUNDS = 3
SECONDS_FOR_THREADS_TO_SLEEP = 0.05


class Contest:
    def __init__(self, engines, caches):
        """`caches` is an empty folder, so that a first call compiles."""
        self._engines, self._caches = engines, caches
        self._contestants = {}

    def run(self, name):
        """Each engine's best median and first call in seconds, or why it has none."""
        group, threads = WORKLOADS[name].group, WORKLOADS[name].threads
        first_calls, rounds, failed = {}, {}, {}

        def ask(engine, *request):
            time.sleep(SECONDS_FOR_THREADS_TO_SLEEP)
            try:
                return None if engine in failed else self._contestant(engine, threads).ask(*request)
            except Failure as failure:
                failed[engine] = str(failure)

        for engine in self._engines:
            first_calls[engine] = ask(engine, Runner.first_call, name)
        for engine in self._engines * ROUNDS:
            rounds.setdefault(engine, []).append(ask(engine, Runner.round))
        finished = [engine for engine in self._engines if engine not in failed]
        return {
            "group": group,
            "seconds": {engine: min(rounds[engine]) for engine in finished},
            "first_call": {engine: first_calls[engine] for engine in finished},
            "failed": failed,
            "warm": self._warm_start(name, threads) if group == "fused" and "lanewise" in finished else None,
        }

    def close(self):
        for contestant in self._contestants.values():
            contestant.close()

    def _contestant(self, engine, threads):
        known = self._contestants.get((engine, threads))
        if known is None or not known.process.is_alive():
            self._contestants[engine, threads] = self._start(engine, threads)
        return self._contestants[engine, threads]

    def _start(self, engine, threads):
        return Contestant(engine, threads, self._caches / f"{engine}-{threads}")

    def _warm_start(self, name, threads):
        """A first call in a new process, with the disk cache that the race has just filled."""
        with contextlib.closing(self._start("lanewise", threads)) as fresh:
            return {"seconds": fresh.ask(Runner.first_call, name), "compiled": fresh.ask(Runner.kernels_compiled)}


def best_peer(row):
    return min(row["seconds"].keys() & PEERS.keys(), key=row["seconds"].get, default=None)


def leads(row):
    """For each precision that ran, the best peer's time over ours."""
    seconds, peer = row["seconds"], best_peer(row)
    return {engine: seconds[peer] / seconds[engine] for engine in OURS if peer and engine in seconds}
