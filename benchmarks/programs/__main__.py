"""Puts `lw.jit` on each unchanged program, checks it against NumPy and times both."""

import argparse
import copy
import statistics
import time

import numpy as np

import lanewise as lw
from benchmarks.programs.catalogue import PROGRAMS, compare


def seconds(function, args):
    args = copy.deepcopy(args)  # some programs write into their arguments
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.programs", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS), metavar="PROGRAM")
    parser.add_argument("--repeat", type=int, default=11, help="the best of this many calls counts")
    options = parser.parse_args()

    print(f"{'program':32}{'NumPy, ms':>10}{'jit, ms':>10}{'speed-up':>10}{'kernels':>9}{'fallbacks':>11}")
    gains, whole = [], 0
    for name in options.only:
        function, arguments, _ = PROGRAMS[name]
        compiled, args = lw.jit(function), arguments(np.random.default_rng(0))
        compare(function, compiled, args)
        report = compiled.explain(*args)
        rounds = [(seconds(function, args), seconds(compiled, args)) for _ in range(options.repeat)]
        plain, fused = np.min(rounds, axis=0) * 1e3
        gains.append(plain / fused)
        whole += not report.fallbacks
        print(f"{name:32}{plain:10.2f}{fused:10.2f}{gains[-1]:9.1f}x{len(report.kernels):9}{len(report.fallbacks):11}")
    print(f"{len(gains)} programs, {whole} with no fallback;", end=" ")
    print(f"geometric mean {statistics.geometric_mean(gains):.1f}x NumPy, least {min(gains):.2f}x")


if __name__ == "__main__":
    main()
