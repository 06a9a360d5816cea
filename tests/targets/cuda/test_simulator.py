"""The simulator catches each fault that it promises to, and passes the same program without it."""

import numpy as np
import pytest

from lanewise import ir
from lanewise.ir.dtypes import INT64, UINT32
from lanewise.targets.cuda.folds import WHOLE_WARP, shuffled
from lanewise.targets.cuda.simt import BLOCK, SHARED, THREAD, THREADS, Writer
from tests.gpu.simulated_memory import Fault, SimulatedMemory
from tests.gpu.simulator import simulate


def run(body, blocks=1):
    """`body` gets a writer and the address of an int64 for each thread of a block."""
    memory, writer = SimulatedMemory(np.empty(1 << 16, np.uint8), 1 << 40), Writer()
    array = memory.allocate(8 * THREADS)
    body(writer, writer.argument(0))
    simulate(writer.finish(), [array], blocks, 8 * THREADS, memory)
    return memory.view(array, 8 * THREADS).view(INT64)


def reverse(writer, array, waits=True):
    writer.store("shared", THREAD * 8, [THREAD])
    if waits:
        writer.barrier()
    writer.store("global", array + THREAD * 8, writer.load("generic", SHARED + (THREADS - 1 - THREAD) * 8, INT64))


def test_threads_exchange_through_shared_memory():
    np.testing.assert_array_equal(run(reverse), np.arange(THREADS)[::-1])


def test_lanes_exchange_by_shuffles():
    got = run(lambda writer, array: writer.store("global", array + THREAD * 8, [shuffled(writer, -THREAD, THREAD ^ 5)]))
    np.testing.assert_array_equal(got, -(np.arange(THREADS) ^ 5))


ZERO = ir.constant(0, UINT32)
FAULTS = {
    "no barrier between them": lambda writer, array: reverse(writer, array, waits=False),
    "a block touches what another writes": lambda writer, array: writer.store("global", array + THREAD * 8, [BLOCK]),
    "outside every allocation": lambda writer, array: writer.load("global", array + THREAD * 8 + 8, INT64),
    "16 bytes is not aligned": lambda writer, array: writer.load("global", array + 8, INT64, 2),
    "global access to shared memory": lambda writer, array: writer.load("global", SHARED, INT64),
    "only some threads": lambda writer, array: writer.branch(THREAD < 64, writer.barrier),
    "a lane is missing": lambda writer, array: writer.branch(
        THREAD < 7, lambda: [writer.shuffle(WHOLE_WARP, ZERO, ZERO)], lambda: [ZERO]
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_fault(message):
    with pytest.raises(Fault, match=message):
        run(FAULTS[message], blocks=2 if "block" in message else 1)
