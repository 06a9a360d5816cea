"""Times `lw.jit` on NPBench's unchanged NumPy programs, beside NumPy and the Numba ports by NPBench's authors."""

import argparse
import copy
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import lanewise as lw

NUMBA_PORTS = "numba_n", "numba_np", "numba_npr"
PATIENCE = 40
"""Seconds for one engine on one program."""


def describe(checkout, name):
    return json.loads((checkout / "bench_info" / f"{name}.json").read_text())["benchmark"]


def source(checkout, about, suffix):
    package = checkout / "npbench" if (checkout / "npbench").is_dir() else checkout
    return package / "benchmarks" / about["relative_path"] / f"{about['module_name']}{suffix}.py"


def defined_in(path, name):
    namespace = {"__name__": "__main__", "__file__": str(path)}
    exec(compile(path.read_text(), path, "exec"), namespace)
    return namespace[name]


def arguments(checkout, about, preset):
    values = dict(about["parameters"][preset])
    if recipe := about.get("init"):
        initialise = runpy.run_path(source(checkout, about, ""))[recipe["func_name"]]
        made, names = initialise(*map(values.get, recipe["input_args"])), recipe["output_args"]
        values |= zip(names, made if len(names) > 1 else (made,), strict=True)
    return [values[name] for name in about["input_args"]]


def agree(got, wanted):
    """To half the digits, measured against an array's largest element."""
    if isinstance(wanted, tuple | list):
        return len(got) == len(wanted) and all(map(agree, got, wanted))
    got, wanted = np.asarray(got), np.asarray(wanted)
    if got.shape != wanted.shape or got.dtype != wanted.dtype or not np.issubdtype(wanted.dtype, np.inexact):
        return got.dtype == wanted.dtype and np.array_equal(got, wanted)
    largest = np.max(np.abs(wanted), initial=0, where=np.isfinite(wanted))
    return np.allclose(got, wanted, 0, largest * np.sqrt(np.finfo(wanted.dtype).eps), equal_nan=True)


def measure_here(checkout, name, preset, engine):
    about = describe(checkout, name)
    port = "numpy" if engine == "lanewise" else engine
    function = plain = defined_in(source(checkout, about, f"_{port}"), about["func_name"])
    if engine == "lanewise":
        lw.jit(np.negative)(np.ones(8))  # so that the first call does not pay for loading LLVM
        function = lw.jit(plain)
    args, seconds = arguments(checkout, about, preset), []
    for _ in range(12):
        own, start = copy.deepcopy(args), time.perf_counter()
        result = function(*own)
        seconds.append(time.perf_counter() - start)
        if sum(seconds[2:]) >= 0.5:
            break
    is_right = engine != "lanewise" or bool(agree([result, own], [plain(*args), args]))
    return {"first": seconds[0], "later": min(seconds[2:]), "is_right": is_right}


def measure(checkout, name, preset, engine):
    """In a process of its own, with an empty kernel cache. None if the engine fails or has no port."""
    command = [sys.executable, "-m", __spec__.name, checkout, name, "--preset", preset, "--engine", engine]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"LANEWISE_CACHE_DIR": cache}
        try:
            text = subprocess.check_output(command, env=environment, stderr=subprocess.DEVNULL, timeout=PATIENCE)
        except subprocess.SubprocessError:
            return None
    return json.loads(text.splitlines()[-1])


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.npbench", description=__doc__)
    parser.add_argument("checkout", type=Path, help="a clone of https://github.com/spcl/npbench")
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help="(default: all)")
    parser.add_argument("--preset", choices=["S", "M", "L"], default="S", help="NPBench's sizes (default: S)")
    parser.add_argument("--engine", help="measures only that, in this process")
    options = parser.parse_args(argv)
    checkout, preset = options.checkout, options.preset
    if not (known := sorted(path.stem for path in checkout.glob("bench_info/*.json"))):
        parser.error(f"{checkout} has no bench_info folder with programs")
    if unknown := sorted(set(options.names) - set(known)):
        parser.error(f"no such program: {', '.join(unknown)}")
    if options.engine:
        print(json.dumps(measure_here(checkout, options.names[0], preset, options.engine)))
        return 0
    print(f"{'our speed over':28}{'NumPy':>8}{'Numba':>8}  first call")
    leads, failures = {"NumPy": [], "Numba": []}, 0
    for name in options.names or known:
        ours, plain, *ports = (measure(checkout, name, preset, each) for each in ("lanewise", "numpy", *NUMBA_PORTS))
        if not (ours and plain and ours["is_right"]):
            failures += 1
            print(f"{name:28}{'differs from NumPy' if ours and plain else 'did not run'}", flush=True)
            continue
        row = ""
        for peer, runs in zip(leads, ([plain], list(filter(None, ports))), strict=True):
            leads[peer] += [min(run["later"] for run in runs) / ours["later"]] if runs else []
            row += f"{leads[peer][-1]:8.2f}" if runs else f"{'-':>8}"
        print(f"{name:28}{row}{ours['first'] * 1e3:9.0f} ms", flush=True)
    means = (f"{statistics.geometric_mean(each):8.2f}" if each else f"{'-':>8}" for each in leads.values())
    print(f"{'geometric mean':28}{''.join(means)}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
