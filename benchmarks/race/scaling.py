"""What should stay the same as shapes, numbers and sizes change."""

import math
import tracemalloc

import numpy as np

import lanewise as lw
from benchmarks.race.contestant import median_seconds

NEW_CALLS = 200
ROW_SHAPE = (8, 512)
ROWS_PAST_THE_CACHE = 8192
"""128 MiB of float32."""


def elementwise(x, number):
    return np.tanh(x * number) + 1


def softmax(x, number):
    scores = x * number
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def layer_norm(x, number):
    return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + number)


def pooling(x, number):
    return np.clip(x, 0, number).mean(axis=1)


FUNCTIONS = (elementwise, softmax, layer_norm, pooling)


def measure(function):
    seconds = [seconds_an_element(function, rows) for rows in (ROWS_PAST_THE_CACHE, 10 * ROWS_PAST_THE_CACHE)]
    return {
        "new_shapes": further_kernels(function, new_shapes=True),
        "new_numbers": further_kernels(function, new_shapes=False),
        "memory": memory_over_result(function),
        "seconds_an_element": seconds,
    }


def further_kernels(function, new_shapes):
    """After a first call, how many more kernels are needed by calls with new shapes, or else with new numbers."""
    rng, jitted, largest = np.random.default_rng(0), lw.jit(function, strict=True), (16, 64, 512)
    data = rng.standard_normal(math.prod(largest), np.float32)

    def kernels_after(shape=(8, 30, 200), number=0.3):
        jitted(data[: math.prod(shape)].reshape(shape), number)
        return lw.stats().kernels_compiled + lw.stats().kernels_loaded

    before = after = kernels_after()
    for _ in range(NEW_CALLS):
        change = {"shape": rng.integers((1, 5, 5), largest)} if new_shapes else {"number": rng.uniform(0.1, 6)}
        after = kernels_after(**change)
    return after - before


def memory_over_result(function):
    """The most bytes that a traced call and then a replayed one hold at a time, over those of a result."""
    x, jitted = np.ones((1024, *ROW_SHAPE), np.float32), lw.jit(function, strict=True)
    size = jitted(x, 0.3).nbytes
    tracemalloc.start()
    try:
        for _ in range(2):
            jitted(x, 0.4)
        return tracemalloc.get_traced_memory()[1] / size
    finally:
        tracemalloc.stop()


def seconds_an_element(function, rows):
    x = np.tile(np.random.default_rng(0).standard_normal(ROW_SHAPE, np.float32), (rows, 1, 1))
    jitted = lw.jit(function, strict=True)
    out = jitted(x, 0.3)
    return median_seconds(lambda: jitted(x, 0.3, out=out)) / x.size
