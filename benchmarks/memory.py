"""Measures the peak memory of loops with and without `lw.jit`, and holds it to twice NumPy's plus 64 MB. Needs Linux.

Each measurement has a process of its own.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.ndimage

import lanewise as lw

SIZE = 1_000_000
ROWS = 250
"""Of one chunk of a product with `COLUMNS`, which then has `SIZE` elements."""
COLUMNS = 4000
ALLOWANCE_MB = 64
CALLS = 3
"""A function that changes its state is traced twice, so the third is a replay."""
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


class Data:
    def __init__(self, rounds):
        self.rng = np.random.default_rng(0)
        self.x, self.u = np.linspace(0, 1, SIZE), np.zeros(SIZE)
        self.a, self.b = np.linspace(0, 1, rounds * ROWS), np.linspace(0, 1, COLUMNS)
        self.points, self.centres = self.rng.random((rounds * ROWS, 8)), self.rng.random((8, COLUMNS))
        self.last = []


@program
def random_draws(data, rounds):
    x, rng = data.x, data.rng
    total = np.zeros_like(x)
    for _ in range(rounds):
        total += rng.random(x.shape) * x
    return total


@program
def chunks_stored(data, rounds):
    result = np.empty(len(data.a))
    for start in range(0, len(result), ROWS):
        result[start : start + ROWS] = np.exp(data.a[start : start + ROWS, None] * data.b).sum(1)
    return result


@program
def chunks_joined(data, rounds):
    return np.concatenate([np.exp(np.outer(part, data.b)).sum(1) for part in np.split(data.a, rounds)])


@program
def matmul_chunks_stored(data, rounds):
    result = np.empty(len(data.points))
    for start in range(0, len(result), ROWS):
        result[start : start + ROWS] = (data.points[start : start + ROWS] @ data.centres).max(1)
    return result


@program
def matmul_chunks_appended(data, rounds):
    parts = []
    for part in np.array_split(data.points, rounds):
        parts.append(np.dot(part, data.centres).argmax(1))
    return np.concatenate(parts)


@program
def matmul_chunks_summed(data, rounds):
    return sum(np.tanh(part @ data.centres).sum(0) for part in data.points.reshape(rounds, ROWS, -1))


@program
def einsum_chunks(data, rounds):
    total = 0
    for part in np.split(data.points, rounds):
        total = total + np.einsum("ik,kj->ij", part, data.centres).max()
    return total


@program
def rebound_attribute(data, rounds):
    for _ in range(rounds):
        data.u = 0.5 * data.u + np.roll(data.x, 1)
    return data.u


@program
def stencil(data, rounds):
    u = data.x
    for _ in range(rounds):
        u = (np.roll(u, 1) + np.roll(u, -1)) / 2
    return u


@program
def normalised(data, rounds):
    u = data.x
    for _ in range(rounds):
        u = u + data.x
        u = u / u.max()
    return u


@program
def convergence_test(data, rounds):
    u = data.x
    for _ in range(rounds):
        u, before = u * 0.999 + 1, u
        if np.abs(u - before).max() < 1e-9:
            break
    return u


@program
def unknown_calls(data, rounds):
    total = np.zeros(SIZE)
    for _ in range(rounds):
        total += np.frombuffer(data.rng.bytes(8 * SIZE), np.uint64) % 7 * data.x
    return total


@program
def library_calls(data, rounds):
    u = data.x
    for _ in range(rounds):
        u = 0.5 * u + 0.5 * scipy.ndimage.uniform_filter1d(u, 3)
    return u


@program
def transforms(data, rounds):
    total = np.zeros((SIZE // 1000, 501))
    for k in range(rounds):
        total += np.fft.rfft(data.x.reshape(-1, 1000) + k).real
    return total


@program
def new_constants(data, rounds):
    total = np.zeros(SIZE)
    for k in range(rounds):
        total += np.linspace(0, k, SIZE) * data.x
    return total


@program
def small_views(data, rounds):
    total = 0.0
    for k in range(rounds):
        total += np.sort(np.arange(k, k + SIZE) * 0.5)[:8] * data.x[:8]
    return total


@program
def small_views_of_buffers(data, rounds):
    total = 0.0
    for _ in range(rounds):
        total += np.frombuffer(bytearray(8 * SIZE), np.uint8, 8) + data.x[:8]
    return total


@program
def running_sums(data, rounds):
    total = np.zeros(SIZE)
    for k in range(rounds):
        total += np.cumsum(data.x * k)
    return total


@program
def ends_of_running_sums(data, rounds):
    return sum(np.cumsum(data.x * k)[-8:] for k in range(rounds))


@program
def rows_of_running_sums(data, rounds):
    return np.stack([np.cumsum(data.x * k)[::1000].copy() for k in range(rounds)])


@program
def two_totals(data, rounds):
    total, squares = np.zeros(SIZE), np.zeros(SIZE)
    for gain in [float(k) for k in range(rounds)]:
        running = np.cumsum(data.x * gain)
        total, squares = total + running, squares + running * running
    return total + squares


@program
def scratch_arrays(data, rounds):
    total = np.zeros(SIZE)
    for k in range(rounds):
        pulse = np.zeros(SIZE)
        pulse[k] = 1
        total += pulse * data.x
    return total


@program
def delays(data, rounds):
    total = np.zeros(SIZE)
    for k in range(rounds):
        total += np.pad(data.x, (k, 0))[:SIZE]
    return total


@program
def rare_selections(data, rounds):
    return np.concatenate([data.x[data.rng.random(SIZE) > 0.9999] for _ in range(rounds)])


@program
def selections_of_new_arrays(data, rounds):
    parts = []
    for k in range(rounds):
        draws = data.rng.random(SIZE)
        parts.append(draws[draws > 0.9999] + k)
    return np.concatenate(parts)


@program
def dropped_appends(data, rounds):
    window = []
    for k in range(rounds):
        window.append(np.sort(data.x[::-1] + k))
        window = window[-2:]
    return window[0] + window[1]


@program
def dropped_effects(data, rounds):
    for k in range(rounds):
        data.last.clear()
        data.last.append(data.x * k)
    return data.last[0]


def _megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def _measure_here(name, rounds, is_jitted):
    lw.jit(lambda x: x + 1)(np.ones(1 << 16))  # loading the compiler is no part of a call
    function, data = lw.jit(PROGRAMS[name]) if is_jitted else PROGRAMS[name], Data(rounds)
    before, peaks, sums = _megabytes("VmRSS"), [], []
    for _ in range(CALLS):
        Path("/proc/self/clear_refs").write_text("5")  # sets the peak back
        traces = lw.stats().traces
        sums.append(float(np.abs(function(data, rounds)).sum()))
        peaks.append(_megabytes("VmHWM") - before)
    return {"peaks": peaks, "sums": sums, "is_replayed": lw.stats().traces == traces}


def _measure_apart(name, rounds, side):
    """The kernel cache is empty, since a process that finds its first kernel there would not load the compiler."""
    command = [sys.executable, "-m", "benchmarks.memory", name, "--rounds", str(rounds), "--side", side]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"LANEWISE_CACHE_DIR": cache}
        return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1], env=environment))


def measure(name, rounds):
    """NumPy's peak, and ours in each call, in MB over what the process had before the first."""
    plain, jitted = (_measure_apart(name, rounds, side) for side in ("numpy", "jit"))
    np.testing.assert_allclose(jitted["sums"], plain["sums"], rtol=1e-9)
    return max(plain["peaks"]), jitted["peaks"], jitted["is_replayed"]


def bound(plain):
    return 2 * plain + ALLOWANCE_MB


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.memory", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help=f"any of {', '.join(PROGRAMS)} (default: all)")
    parser.add_argument("--rounds", type=int, nargs="+", default=[40, 400], help="(default: %(default)s)")
    parser.add_argument("--side", choices=["numpy", "jit"], help="measures only that, in this process")
    options = parser.parse_args()
    if unknown := sorted(set(options.names) - PROGRAMS.keys()):
        parser.error(f"no such program: {', '.join(unknown)}")
    if options.side:
        print(json.dumps(_measure_here(options.names[0], options.rounds[0], options.side == "jit")))
        return 0
    print(f"{'MB':24}{'rounds':>8}{'NumPy':>8}{'bound':>8}{'first':>8}{'later':>8}")
    failures = 0
    for name in options.names or PROGRAMS:
        for rounds in options.rounds:
            plain, (first, *later), is_replayed = measure(name, rounds)
            failures += (is_over := max(first, *later) > bound(plain))
            figures = "".join(f"{each:8.0f}" for each in (rounds, plain, bound(plain), first, max(later)))
            print(f"{name:24}{figures}{'' if is_replayed else '  not replayed'}{'  OVER' * is_over}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
