"""Times Lanewise beside each peer that is installed. It fails if Lanewise cannot run a workload, or gets one wrong."""

import argparse
import contextlib
import json
import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks.race import page, scaling
from benchmarks.race.contest import Contest, leads
from benchmarks.race.engines import ENGINES, OURS
from benchmarks.race.workloads import GROUPS, WORKLOADS
from lanewise import runtime, targets


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.race", description=__doc__)
    parser.add_argument("--group", nargs="+", choices=[*GROUPS, "scaling"], default=[*GROUPS, "scaling"])
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, metavar="WORKLOAD", help="in place of whole groups")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument(
        "--avx2", action="store_true", help="hold the engines to AVX2, and leave out those that cannot be"
    )
    parser.add_argument("--json", type=Path, default=Path("build/race.json"), help="default: %(default)s")
    return parser.parse_args()


def machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "a CPU")
    cores, system = len(os.sched_getaffinity(0)), f"{platform.system()}, Python {platform.python_version()}"
    return f"{model} ({runtime.cpu_name()}, {targets.host().name}), {cores} cores, {system}"


def hold_to_avx2(engines):
    """Sets the environment that their processes inherit. Gives those that would use AVX-512 all the same."""
    for engine in engines:
        os.environ.update(ENGINES[engine].avx2 or {})
    return [engine for engine in engines if ENGINES[engine].avx2 is None and "x86-64-v4" in targets.runnable()]


def race(names, engines):
    print(f"{'microseconds':20}{''.join(f'{engine:>14}' for engine in engines)}   lead over the best peer")
    with tempfile.TemporaryDirectory() as caches, contextlib.closing(Contest(engines, Path(caches))) as contest:
        for name in names:
            row = contest.run(name)
            cells = [f"{row['seconds'][e] * 1e6:14.2f}" if e in row["seconds"] else f"{'-':>14}" for e in engines]
            remarks = [f"{lead:.2f}x" for lead in leads(row).values()] + [row["failed"].get(e, "") for e in OURS]
            print(f"{name:20}{''.join(cells)}   {'  '.join(remarks)}".rstrip(), flush=True)
            yield name, row


def main():
    options = parse()
    versions = {engine: version for engine in options.engines if (version := ENGINES[engine].version)}
    if missing := [engine for engine in options.engines if engine not in versions]:
        print(f"Not installed, and left out: {', '.join(missing)}")
    if uncapped := hold_to_avx2(versions) if options.avx2 else []:
        print(f"Cannot be held to AVX2, and left out: {', '.join(uncapped)}")
    versions = {engine: version for engine, version in versions.items() if engine not in uncapped}
    names = options.only or [name for name, workload in WORKLOADS.items() if workload.group in options.group]
    results = {"machine": machine(), "versions": versions, "uncapped": uncapped if options.avx2 else None}
    results["workloads"] = dict(race(names, list(versions)))
    functions = scaling.FUNCTIONS if "scaling" in options.group and not options.only else ()
    results["scaling"] = {function.__name__: scaling.measure(function) for function in functions}
    options.json.parent.mkdir(parents=True, exist_ok=True)
    options.json.write_text(json.dumps(results, indent=1) + "\n")
    print("", page.summary(results), *[page.scaling(results)] * bool(functions), f"Saved {options.json}", sep="\n\n")
    return any(row["failed"].keys() & OURS.keys() for row in results["workloads"].values())


if __name__ == "__main__":
    sys.exit(main())
