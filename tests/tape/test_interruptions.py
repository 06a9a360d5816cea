"""What Ctrl-C and a lack of memory leave behind."""

import signal

import numpy as np
import pytest

import lanewise as lw
from tests.array.tracing import Traced
from tests.calls import X, traces
from tests.marks import needs_memory_limit
from tests.processes import run_script


@pytest.fixture(autouse=True)
def _interrupts_raise():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_does_not_wait_for_pending_work():
    def work(u):
        for _ in range(8):
            u += np.sin(u)
        raise KeyboardInterrupt

    traced, u = Traced(work), np.ones(1000)
    with pytest.raises(KeyboardInterrupt):
        traced(u)
    assert (traced.programs, u[0]) == ([], 1)


class Simulation:
    def __init__(self):
        self.u, self.steps, self.is_closed = np.zeros(1000), 0, False

    def run(self, between):
        for _ in range(3):
            self.u += 1
            self.steps += 1
            between(self.steps)
        return self.u.sum()

    def run_and_close(self, between):
        try:
            return self.run(between)
        finally:
            self.is_closed = True


@pytest.mark.parametrize("calls_before", [0, 3])
@pytest.mark.parametrize("method", [Simulation.run, Simulation.run_and_close])
def test_ctrl_c_leaves_arrays_and_attributes_in_step(method, calls_before):
    class Signals(dict):
        __missing__ = staticmethod(lambda _: signal.raise_signal(signal.SIGINT))

    compiled, simulation = lw.jit(method), Simulation()
    for _ in range(calls_before):
        compiled(Simulation(), Signals.fromkeys([1, 2, 3]).__getitem__)
    with pytest.raises(KeyboardInterrupt):
        compiled(simulation, Signals.fromkeys([1]).__getitem__)
    assert simulation.steps == simulation.u[0] == simulation.u[-1] == 2
    assert simulation.is_closed == (method is Simulation.run_and_close)
    assert traces(compiled, Simulation(), Signals.fromkeys([1, 2, 3]).__getitem__) == (not calls_before)


def test_ctrl_c_in_a_long_kernel_keeps_the_steps_before_it(tmp_path):
    run_script(
        tmp_path,
        """
        from tests.processes import press_ctrl_c

        class Simulation:
            u, steps = np.zeros(1_000_000), 0

            @lw.jit
            def run(self):
                for _ in range(3):
                    self.u += 1
                    self.steps += 1
                press_ctrl_c(0.3)
                return np.sin(self.u[:, None] + self.u).sum()

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            (simulation := Simulation()).run()
        except KeyboardInterrupt:
            assert simulation.steps == simulation.u[0] == simulation.u[-1] == 3
        else:
            raise AssertionError("it was not interrupted")
        """,
    )


@pytest.mark.parametrize("make", [lambda x, n: np.broadcast_to(x[0], n) * 2, lambda x, n: np.ones(n) + x[0]])
def test_a_memory_error_keeps_the_earlier_writes(make):
    @lw.jit
    def work(x, count):
        x += 1
        return make(x, count)

    x = X.copy()
    for calls in (1, 2):
        with pytest.raises(MemoryError):
            work(x, 1 << 56)
        assert x.tolist() == (X + calls).tolist()


@needs_memory_limit
def test_a_memory_error_in_a_replay_keeps_the_earlier_writes(tmp_path):
    run_script(
        tmp_path,
        """
        from tests.processes import limit_memory

        @lw.jit
        def work(count, x):
            count += 1
            return x * 2

        count, x = np.zeros(3), np.broadcast_to(np.ones(1), 1 << 25)
        kept = [work(count, x), work(count, x)]
        limit_memory(100 << 20)
        try:
            work(count, x)
        except MemoryError:
            assert count.tolist() == [3, 3, 3], count
        else:
            raise AssertionError("there was memory enough")
        """,
    )
