"""Other threads see a call's writes, and it sees theirs."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import lanewise as lw
from tests.agreement import assert_same
from tests.calls import X, programs, traces

PATIENCE = 60
"""Seconds. A test that passes does not wait for them."""


def test_a_stop_flag_is_seen():
    class Worker:
        def __init__(self):
            self.stop, self.u, self.steps = False, np.zeros(1 << 18), 0

        @lw.jit
        def run(self):
            while not self.stop and self.steps < 50_000:
                self.u += 1
                self.steps += 1

    for _ in range(3):
        worker = Worker()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(worker.run)
            while worker.steps < 3 and not running.done():
                pass
            worker.stop = True
        running.result()
        assert 3 <= worker.steps == worker.u[-1] < 50_000


def test_two_threads_take_turns_in_the_middle_of_a_call():
    class Shared:
        asked, answered = threading.Semaphore(0), threading.Semaphore(0)

    @lw.jit
    def publish(x, shared):
        shared.question = x * 2
        shared.asked.release()
        shared.answered.acquire(timeout=PATIENCE)
        return shared.answer + 1

    shared = Shared()
    for k in range(4):
        before = lw.stats().traces
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(publish, X + k, shared)
            shared.asked.acquire(timeout=PATIENCE)
            assert_same(shared.question, (X + k) * 2)
            shared.answer = X * k
            shared.answered.release()
        assert_same(running.result(), X * k + 1)
    assert (lw.stats().traces - before, programs(publish)) == (0, 2)


def test_threads_count_their_calls():
    class Model:
        calls, weights = 0, np.ones(200_000)

        @lw.jit
        def step(self, x):
            with lock:
                self.calls += 1
            return np.tanh(x * self.weights)

    model, x, lock = Model(), np.ones(200_000), threading.Lock()
    with ThreadPoolExecutor(8) as pool:
        assert len({result.tobytes() for result in pool.map(model.step, [x] * 160)}) == 1
    assert model.calls == 160
    model.step(x)  # the first trace, with its constant count, may have been the last to end
    assert traces(model.step, x) == 0


def test_a_replay_loses_no_count_that_python_would_not_lose():
    class Model:
        def __init__(self):
            self.calls = 0

        @lw.jit
        def step(self, x):
            self.calls += 1
            return np.tanh(x)

    model, x = Model(), np.ones(200_000)
    assert [traces(model.step, x) for _ in range(3)] == [1, 1, 0]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: model.step(x)[0], range(400)))
    assert model.calls == 403


def test_threads_trace_and_replay_one_function_at_once():
    @lw.jit
    def scale(x, k, events):
        events.append(k)
        return x * k if x.sum() > 20 else x - k

    def work(k):
        events, x = [], np.arange(5.0 + k % 4)
        assert_same(scale(x, k, events), x * k if x.sum() > 20 else x - k)
        assert events == [k]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(400)))
    # If the first trace was the last to end, its replay is tried first, and its constant `k` costs one more trace.
    for k in range(400, 404):
        work(k)
    assert [traces(work, k) for k in range(404, 412)] == [0] * 8
