"""Estimates with llvm-mca what the race's inner loops cost on AVX2 and NEON, whatever this machine is.

The model knows instructions and ports, but no caches, tails or ends of rows. It shows what a change did, not a time.
The command fails if a figure is more than a tenth above the recorded one.
"""

import argparse
import heapq
import json
import math
import re
import shutil
import statistics
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.race.engines import arrays
from benchmarks.race.workloads import WORKLOADS
from lanewise import passes, targets
from lanewise.runtime import llvm

CORES = {"znver3": "x86-64-v3", "skylake": "x86-64-v3", "neoverse-v2": "aarch64"}
RECORD = Path(__file__).with_suffix(".json")
TOLERANCE = 1.1
TURNS = 30
LEAST_VERSION = 17
"""The first with a model of the Neoverse V2."""

_STEP = re.compile(r"^.* = add nsw i64 %\w+, (\S+)$", re.MULTILINE)
_PHASE = re.compile(r"^usual\d+:\n", re.MULTILINE)
_TRAP = "call void @llvm.debugtrap()\n"
_MARK = re.compile(r"int3|brk\s")


def find_llvm_mca():
    """The newest on the path, and its major version."""
    for name in (*(f"llvm-mca-{version}" for version in range(40, LEAST_VERSION - 1, -1)), "llvm-mca"):
        if path := shutil.which(name):
            version = int(re.search(r"version (\d+)", subprocess.check_output([path, "--version"], text=True))[1])
            if version >= LEAST_VERSION:
                return path, version
    return None, None


def inner_loop(kernel, nest, target):
    """The instructions of a usual turn of a nest's hottest loop, and the elements that it takes."""
    module = passes.emit(replace(kernel, nests=(nest,)), target)
    # Loops close innermost first. The vector loop is the first with a constant step of more than 1.
    # Loops that copy operands may come before a pipelined one.
    phase = _PHASE.search(module)
    steps = list(_STEP.finditer(module, phase.start() if phase else module.index("define void @kernel")))
    vector = next(step for step in steps if step[1].isdecimal() and step[1] != "1")
    at = (vector if nest.block is None else steps[0]).start()
    # A pipelined loop has a mark in each phase, since a way round may skip any of them.
    marked = _PHASE.sub(rf"\g<0>{_TRAP}", module) if phase else module[:at] + _TRAP + module[at:]
    assembly = llvm.emit_assembly(f"{marked}declare void @llvm.debugtrap()\n", target)
    return usual_cycle(assembly, marked.count(_TRAP)), int(vector[1])


def usual_cycle(assembly, marks):
    """The way round through this many marks that takes the fewest jumps, since LLVM lays rare paths out of line."""
    lines = [re.split(r"\s(?:# |//)", line)[0].strip() for line in assembly.splitlines()]
    labels = {line[:-1]: k for k, line in enumerate(lines) if line.endswith(":")}
    start = next(k for k, line in enumerate(lines) if _MARK.match(line))
    queue, seen = [(0, 0, start + 1, (), ())], set()
    while True:
        taken, length, k, passed, path = heapq.heappop(queue)
        words = lines[k].split() or ["."]
        if k == start and len(passed) == marks - 1:
            return list(path)
        if k in (start, *passed) or (k, passed) in seen or words[0] in ("ret", "retq", ".size"):
            continue
        seen.add((k, passed))
        if _MARK.match(lines[k]):
            passed += (k,)
        elif not words[0].startswith((".", "#", "//")) and not words[0].endswith(":"):
            length, path = length + 1, (*path, lines[k])
            if words[-1].startswith(".LBB"):
                heapq.heappush(queue, (taken + 1, length, labels[words[-1]], passed, path))
        if words[0] not in ("jmp", "b"):
            heapq.heappush(queue, (taken, length, k + 1, passed, path))


def cycles_a_turn(program, core, instructions):
    triple = targets.named(CORES[core]).triple
    command = [program, f"-mtriple={triple}", f"-mcpu={core}", f"-iterations={TURNS}", "-all-views=0", "-summary-view"]
    report = subprocess.run(command, input="\n".join(instructions), text=True, capture_output=True, check=True).stdout
    return int(re.search(r"Total Cycles:\s+(\d+)", report)[1]) / TURNS


def estimate(program, name):
    """For each core, the cycles for each element of the workload's largest nest."""
    workload = WORKLOADS[name]
    call = arrays.lanewise(workload.function, workload.inputs(np.random.default_rng(0)), 1)
    launches = [report.launch for report in call.func.explain(*call.args).kernels]
    nests = [(x.kernel, nest, _elements(x, nest)) for x in launches for nest in x.kernel.nests if not nest.conditions]
    most, totals = max(count for *_, count in nests), dict.fromkeys(CORES, 0.0)
    for kernel, nest, count in (each for each in nests if 50 * each[2] >= most):
        loops = {target: inner_loop(kernel, nest, targets.named(target)) for target in set(CORES.values())}
        for core, target in CORES.items():
            instructions, lanes = loops[target]
            totals[core] += cycles_a_turn(program, core, instructions) / lanes * count / most
    return {core: round(total, 3) for core, total in totals.items()}


def _elements(launch, nest):
    slots = [loop.extent for loop in nest.loops] + [axis.extent for axis in launch.kernel.grid]
    return math.prod(launch.numbers[slot] for slot in slots)


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.estimates", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, metavar="WORKLOAD")
    parser.add_argument("--record", action="store_true", help=f"write the figures to {RECORD.name}")
    options, (program, version) = parser.parse_args(argv), find_llvm_mca()
    if program is None:
        parser.error(f"llvm-mca {LEAST_VERSION} or later is not on the path; Debian has it in the package llvm-22")
    record = json.loads(RECORD.read_text())
    if record["llvm-mca"] != version:
        print(f"The record is from llvm-mca {record['llvm-mca']}, and is not compared with {version}'s figures.")
    before, found, ratios = record["cycles"] if record["llvm-mca"] == version else {}, {}, []
    print(f"{'cycles an element':22}{''.join(f'{core:>20}' for core in CORES)}")
    for name in options.only or [name for name, workload in WORKLOADS.items() if workload.group != "call"]:
        found[name], cells = estimate(program, name), []
        for core, cycles in found[name].items():
            ratios += [cycles / before[name][core]] if name in before else []
            cells.append(f"{cycles:.3f}" + (f" ({ratios[-1]:.2f}x)" if name in before else ""))
        print(f"{name:22}{''.join(f'{cell:>20}' for cell in cells)}", flush=True)
    if ratios:
        print(f"{statistics.geometric_mean(ratios):.2f}x the record as a geometric mean, {max(ratios):.2f}x at most")
    if options.record:
        rows = ",\n".join(f'  "{name}": {json.dumps(row)}' for name, row in (before | found).items())
        RECORD.write_text(f'{{"llvm-mca": {version}, "cycles": {{\n{rows}\n}}}}\n')
    return not options.record and max(ratios, default=1) > TOLERANCE


if __name__ == "__main__":
    sys.exit(main())
