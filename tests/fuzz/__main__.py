"""Runs the generators in turn on consecutive seeds, and prints each failure with the command that repeats it."""

import argparse
import collections
import faulthandler
import itertools
import secrets
import sys
import time
import traceback

from rich.progress import Progress, TextColumn, TimeElapsedColumn

from tests.fuzz import generators


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--seconds", type=float, help="stop after this long (default: 60, unless --cases is given)")
    parser.add_argument("--cases", type=int, help="stop after this many cases of each generator")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9), help="the first (default: random)")
    parser.add_argument("--only", nargs="+", help="the generators to run, by their names in tests/fuzz (default: all)")
    options = parser.parse_args(argv)
    available = generators(options.only)
    seconds = options.seconds or (float("inf") if options.cases else 60)

    print(f"Starting at seed {options.seed}", flush=True)
    deadline, cases, failures = time.monotonic() + seconds, 0, collections.Counter()
    with Progress(TimeElapsedColumn(), TextColumn("{task.description}")) as progress:
        task = progress.add_task("")
        for seed in itertools.islice(itertools.count(options.seed), options.cases):
            for name in available:
                # Should a case crash the process, this line is what names it.
                progress.update(task, description=f"{name}, seed {seed}; {failures.total()} failures", refresh=True)
                try:
                    available[name].check(seed)
                except Exception:
                    failures[name] += 1
                    print(f"FAILED python -m tests.fuzz --only {name} --seed {seed} --cases 1")
                    print(traceback.format_exc(limit=-4), flush=True)
            cases += 1
            if time.monotonic() > deadline:
                break
    for name in available:
        print(f"{name}: {cases} cases, {failures[name]} failures")
        if hasattr(available[name], "summary"):
            print(f"  {available[name].summary()}")
    return int(failures.total() > 0)


if __name__ == "__main__":
    faulthandler.enable()
    sys.exit(main())
