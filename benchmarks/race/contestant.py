"""An engine in a process of its own, which is pinned to as many cores as the workload has threads."""

import contextlib
import gc
import multiprocessing
import os
import statistics
import time
import warnings

import numpy as np

from benchmarks.race.engines import ENGINES
from benchmarks.race.workloads import WORKLOADS

SECONDS_A_ROUND = 0.12
SHORTEST_SAMPLE_SECONDS = 2e-4


class Failure(Exception):
    """The engine cannot run the workload, or its result is wrong."""


class Contestant:
    def __init__(self, engine, threads, cache):
        context = multiprocessing.get_context("spawn")
        self._pipe, far = context.Pipe()
        self.process = context.Process(target=_serve, args=(engine, threads, cache, far), daemon=True)
        self.process.start()
        far.close()

    def ask(self, method, *args):
        """Calls a method of the process's `Runner`."""
        try:
            self._pipe.send((method.__name__, args))
            reply = self._pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            raise Failure("the process died") from None
        if isinstance(reply, Failure):
            raise reply
        return reply

    def close(self):
        self._pipe.close()
        self.process.join()


class Runner:
    def __init__(self, engine):
        self._engine, self._call = ENGINES[engine], None

    def first_call(self, name):
        """Takes up a workload, and checks the result against NumPy's. Gives the seconds of that first call."""
        workload = WORKLOADS[name]
        inputs = workload.inputs(np.random.default_rng(0))
        self._call = call = self._engine.prepare(workload.function, inputs, workload.threads)
        gc.collect()  # or the call would pay for freeing the arrays that recording the workload has left
        start = time.perf_counter()
        result = call()
        seconds = time.perf_counter() - start
        wanted = ENGINES["numpy"].prepare(workload.function, inputs, 1)()
        check(call.results() if hasattr(call, "results") else result, wanted, workload.tolerance)
        return seconds

    def round(self):
        return median_seconds(self._call)

    def kernels_compiled(self):
        import lanewise as lw

        return lw.stats().kernels_compiled


def check(result, reference, tolerance):
    arrays = [map(np.asarray, each if isinstance(each, tuple | list) else [each]) for each in (result, reference)]
    for got, wanted in zip(*arrays, strict=True):
        if (got.shape, got.dtype) != (wanted.shape, wanted.dtype) or not got.flags.c_contiguous:
            raise ValueError(f"wrong shape, type or order: {got.shape} {got.dtype}")
        error = np.abs(got.astype(float) - wanted).max() / np.abs(wanted.astype(float)).max()
        if not error <= tolerance:
            raise ValueError(f"wrong result: off by {error:.1e}")


def median_seconds(call):
    def seconds(count):
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count

    batch = max(1, int(SHORTEST_SAMPLE_SECONDS / seconds(1)))
    samples, end = [], time.perf_counter() + SECONDS_A_ROUND
    while len(samples) < 3 or time.perf_counter() < end:
        samples.append(seconds(batch))
    return statistics.median(samples)


def _serve(engine, threads, cache, pipe):
    os.environ["LANEWISE_CACHE_DIR"] = str(cache)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the peers' C++ logs would bury the table
    warnings.simplefilter("ignore")
    runner = Runner(engine)
    with contextlib.suppress(EOFError):
        while True:
            method, args = pipe.recv()
            try:
                pipe.send(getattr(runner, method)(*args))
            except Exception as error:
                pipe.send(Failure(f"{type(error).__name__}: {error}"[:160]))
