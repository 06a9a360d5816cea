"""Exports each pipeline to ONNX, checks Lanewise against ONNX Runtime at two sizes, and times both on one thread."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import threadpoolctl

import lanewise as lw
from benchmarks.pipelines import PIPELINES
from benchmarks.pipelines.contest import Contest
from benchmarks.pipelines.exporters import FOLDER, model_file


def exported(contest, targets):
    if contest.obstacles:
        return f"no: {', '.join(contest.obstacles)}"
    for target in targets:
        with tempfile.TemporaryDirectory() as folder:
            contest.check_export(Path(folder), None if target == "host" else target)
    return ", ".join(targets) or "not tried"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pipelines", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PIPELINES, default=list(PIPELINES), metavar="PIPELINE")
    parser.add_argument("--targets", nargs="*", default=["host"], help="for the export to C, such as aarch64")
    parser.add_argument("--seconds", type=float, default=0.5, help="to time each file for")
    parser.add_argument("--folder", type=Path, default=FOLDER, help="where the ONNX files are kept")
    parser.add_argument("--write", action="store_true", help="only write the ONNX files")
    options = parser.parse_args()
    lw.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)

    print(f"{'file':40}{'ORT, ms':>10}{'ours, ms':>10}{'speed-up':>10}  exports to C")
    files, gains, failures = [(name, each) for name in options.only for each in PIPELINES[name].exporters], [], 0
    for name, exporter in files:
        print(f"{f'{name}, {exporter}':40}", end="", flush=True)
        try:
            if options.write:
                print(model_file(name, exporter, options.folder))
                continue
            contest = Contest(name, exporter, options.folder)
            contest.check_run()
            theirs, ours = contest.race(options.seconds) * 1e3
            gains.append(theirs / ours)
            print(f"{theirs:10.3f}{ours:10.3f}{gains[-1]:9.2f}x  {exported(contest, options.targets)}")
        except Exception as error:  # the other files still run
            failures += 1
            print(f"FAILED, {type(error).__name__}: {' '.join(str(error).split())[:400]}")
    if gains:
        print(f"geometric mean {statistics.geometric_mean(gains):.1f}x ONNX Runtime, least {min(gains):.2f}x")
    print(f"{len(files)} files, {failures} failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
