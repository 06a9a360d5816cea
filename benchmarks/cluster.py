"""Times functions on Dask arrays with and without `lw.jit`, on a local cluster of two worker processes."""

import argparse
import time

import dask.array as da
import distributed
import numpy as np

import lanewise as lw


def gated(x):
    return x / (1 + np.exp(-x)) * np.clip(x + 3, 0, 6)


def softmax(x):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def log_mel(x):
    level = np.log10(np.maximum(x * x, 1e-10))
    return (np.maximum(level, level.max() - 8) + 4) / 4


def seconds(client, function, x):
    """From the call until the workers hold every chunk of the result."""
    start = time.perf_counter()
    distributed.wait(result := function(x).persist())
    elapsed = time.perf_counter() - start
    client.cancel(result)  # or the next call would find its tasks done
    return elapsed


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--chunks", type=int, default=8, help="of 64 MiB each (default: %(default)s)")
    parser.add_argument("--repeat", type=int, default=3, help="the best of this many calls counts")
    options = parser.parse_args()

    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client:
        shape, chunk = (4096 * options.chunks, 4096), (4096, 4096)
        distributed.wait(x := da.random.default_rng(0).standard_normal(shape, chunks=chunk, dtype="f4").persist())
        print(f"{'function':12}{'Dask, ms':>10}{'jit, ms':>10}{'speed-up':>10}")
        for function in (gated, softmax, log_mel):
            both = function, lw.jit(function)
            np.testing.assert_allclose(*(each(x[:64]).compute() for each in both), rtol=1e-4, atol=1e-6)
            rounds = [[seconds(client, each, x) for each in both] for _ in range(options.repeat)]
            plain, fused = np.min(rounds, axis=0) * 1e3
            print(f"{function.__name__:12}{plain:10.0f}{fused:10.0f}{plain / fused:9.1f}x", flush=True)


if __name__ == "__main__":
    main()
