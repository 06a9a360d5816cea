"""Runs the GPU tests, then times Lanewise against `torch.compile` and a device-to-device copy: `make gpu`."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

import lanewise as lw

ROWS = 16384
"""With 4096 columns of float32 that is 256 MB, several times the largest GPU's cache."""
CALLS, ROUNDS = 20, 5


class Workload(NamedTuple):
    ours: Callable
    shapes: tuple[tuple[int, ...], ...]
    """-1 stands for the number of rows."""
    theirs: Callable | None = None
    """Unless the same code serves PyTorch."""
    dtype: torch.dtype = torch.float32

    def inputs(self, rows, device):
        shapes = ([rows if size == -1 else size for size in shape] for shape in self.shapes)
        return [torch.randn(shape, device=device).to(self.dtype) for shape in shapes]


def adam_step(sqrt, weight, gradient, mean, square):
    mean = 0.9 * mean + 0.1 * gradient
    square = 0.999 * abs(square) + 0.001 * gradient * gradient
    return weight - 1e-3 * mean / (sqrt(square) + 1e-3), mean, square


MATRIX, ROW = (-1, 4096), (4096,)
WORKLOADS = {
    "axpby": Workload(lambda x, y: 2.0 * x + 3.0 * y, (MATRIX, MATRIX)),
    "axpby float64": Workload(lambda x, y: 2.0 * x + 3.0 * y, (MATRIX, MATRIX), dtype=torch.float64),
    "bias gelu": Workload(lambda x, b: lw.gelu(x + b), (MATRIX, ROW), lambda x, b: F.gelu(x + b)),
    "swiglu bfloat16": Workload(
        lambda x, y: lw.silu(x) * y, (MATRIX, MATRIX), lambda x, y: F.silu(x) * y, torch.bfloat16
    ),
    "adam step": Workload(lambda *x: adam_step(np.sqrt, *x), (MATRIX,) * 4, lambda *x: adam_step(torch.sqrt, *x)),
    "softmax": Workload(lambda x: lw.softmax(x), (MATRIX,), lambda x: F.softmax(x, -1)),
    "softmax of 197": Workload(lambda x: lw.softmax(x), ((-1, 20, 197),), lambda x: F.softmax(x, -1)),
    "add layer norm": Workload(
        lambda x, y, w, b: lw.layer_norm(x + y, w, b),
        (MATRIX, MATRIX, ROW, ROW),
        lambda x, y, w, b: F.layer_norm(x + y, ROW, w, b),
    ),
    "row means": Workload(lambda x: x.mean(1), (MATRIX,)),
    "column means": Workload(lambda x: x.mean(0), (MATRIX,)),
    "mean square": Workload(lambda x: (x * x).mean(), (MATRIX,)),
}


def assert_agree(got, wanted):
    tolerance = 100 * torch.finfo(_tensors(wanted)[0].dtype).eps
    torch.testing.assert_close(got, wanted, rtol=min(tolerance, 0.03), atol=min(tolerance, 0.03))


def _tensors(result):
    return result if isinstance(result, tuple) else (result,)


def first_call(function, inputs):
    """Its result, and the seconds until that is ready."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    result = function(*inputs)
    torch.cuda.synchronize()
    return result, time.perf_counter() - start


def seconds_a_call(function, inputs):
    rounds = []
    for _ in range(ROUNDS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        function(*inputs)  # so that the GPU is busy when the clock starts
        start.record()
        for _ in range(CALLS):
            function(*inputs)
        end.record()
        end.synchronize()
        rounds.append(start.elapsed_time(end) / 1e3 / CALLS)
    return statistics.median(rounds)


def race(name, workload, rows, device, copy_rate):
    inputs, reference = workload.inputs(rows, device), workload.theirs or workload.ours
    contenders = lw.jit(workload.ours), torch.compile(reference, dynamic=False)
    (result, our_first), (_, their_first) = (first_call(function, inputs) for function in contenders)
    assert_agree(result, reference(*inputs))
    ours, theirs = (seconds_a_call(function, inputs) for function in contenders)
    share = sum(tensor.nbytes for tensor in (*inputs, *_tensors(result))) / ours / copy_rate
    cells = f"{ours * 1e6:.0f}", f"{theirs * 1e6:.0f}", f"{share:.0%}", f"{our_first:.2f}", f"{their_first:.2f}"
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def benchmark(rows, device="cuda"):
    source = torch.empty(rows, 4096, device=device)
    copy_rate = 2 * source.nbytes / seconds_a_call(torch.empty_like(source).copy_, [source])
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; a copy moves {copy_rate / 1e9:.0f} GB/s\n")
    print("| workload | Lanewise, µs | torch.compile, µs | of the copy's bandwidth | our first call, s | theirs, s |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, workload in WORKLOADS.items():
        race(name, workload, rows, device, copy_rate)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=ROWS, help="fewer for a GPU with less than 6 GB")
    rows = parser.parse_args().rows
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "gpu", "-n", "auto", "--maxprocesses", "8"])
    with tempfile.TemporaryDirectory() as folder:  # so that every first call is a first
        for cache in ("LANEWISE_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH"):
            os.environ[cache] = os.path.join(folder, cache)
        if not torch.cuda.is_available():  # it starts the driver, which reads its cache's path then
            sys.exit("PyTorch finds no NVIDIA GPU")
        benchmark(rows)
    sys.exit(tests.returncode)


if __name__ == "__main__":
    main()
