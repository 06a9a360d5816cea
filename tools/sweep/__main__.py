"""Measures each math function's largest error, records it, and rewrites docs/accuracy.md. Fails on a broken bound."""

import argparse
import functools
import sys
from collections.abc import Iterator

import numpy as np
from gmpy2 import mpfr
from rich.progress import Progress

from lanewise.ir import Array, DType, Precision, dtypes
from tools.sweep import exhaustive, measure, page, records, samples
from tools.sweep.records import Record
from tools.sweep.subjects import SUBJECTS, Subject, describe

SAMPLES = 200_000
AIMED_ROUNDS = 4


@functools.lru_cache(maxsize=4)
def _trial(name: str, dtype: DType, count: int) -> tuple[list[Array], list[mpfr]]:
    """Inputs and their exact results, which both precisions share."""
    arity = SUBJECTS[name].arity
    both = zip(samples.seeded(dtype, arity, count), samples.special(dtype, arity), strict=True)
    operands = [np.concatenate(pair) for pair in both]
    return operands, measure.exact_values(SUBJECTS[name], operands)


def _peer_error(subject: Subject, operands: list[Array], exact: list[mpfr]) -> float | None:
    if subject.peer is None or dtypes.is_half(operands[0].dtype):
        return None
    with np.errstate(all="ignore"):
        return float(measure.errors(subject.peer(*operands), exact, subject.bound.floor).max())


def _has_a_fast_form(subject: Subject, dtype: DType) -> bool:
    operands = samples.seeded(dtype, subject.arity, SAMPLES)
    return not np.array_equal(subject.compute(operands, "fast"), subject.compute(operands), equal_nan=True)


def _aimed_errors(subject: Subject, operands: list[Array], errors: Array, count: int) -> tuple[list[Array], Array]:
    """With `count` more inputs, in rounds that close in on the largest errors."""
    for seed in range(AIMED_ROUNDS):
        near = samples.near_the_worst(operands, errors, count // AIMED_ROUNDS, seed)
        found = measure.errors(subject.compute(near), measure.exact_values(subject, near), subject.bound.floor)
        operands, errors = [np.concatenate(pair) for pair in zip(operands, near, strict=True)], np.append(errors, found)
    return operands, errors


def sweep(subject: Subject, dtype: DType, precision: Precision, count: int, quick: bool) -> Record:
    repeats_accurate = precision == "fast" and not _has_a_fast_form(subject, dtype)
    covers_all = not quick and not repeats_accurate and exhaustive.is_feasible(subject, dtype)
    # Where every input is tried, samples only guard against a fault that the float64 form shares.
    operands, exact = _trial(subject.name, dtype, count // 10 if covers_all or repeats_accurate else count)
    floor = subject.bound_for(dtype, precision).floor
    tried, errors = operands, measure.errors(subject.compute(operands, precision), exact, floor)
    if precision == "accurate" and not covers_all and not dtypes.is_half(dtype):
        tried, errors = _aimed_errors(subject, operands, errors, count // 2)
    worst = measure.worst_of(errors, tried)
    if covers_all:
        suspect = max(exhaustive.worst_by_block(subject, dtype, precision))
        worst = max(worst, measure.worst_error(subject, measure.as_operands(suspect.operands, dtype), precision))
        if suspect.error > worst.error + 0.01:
            raise ArithmeticError(f"{subject.name} is wrong in float64 at {suspect.operands}")
    inputs = exhaustive.input_count(dtype) if covers_all else len(errors)
    peer_error = _peer_error(subject, operands, exact) if precision == "accurate" else None
    return Record(subject.name, dtype.name, precision, *worst, inputs, peer_error)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.sweep", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUBJECTS, default=SUBJECTS, metavar="FUNCTION")
    parser.add_argument("--dtype", nargs="+", choices=[dtype.name for dtype in dtypes.FLOATS])
    parser.add_argument("--precision", choices=["accurate", "fast"])
    parser.add_argument("--samples", type=int, default=SAMPLES, help="seeded inputs to compare with MPFR")
    parser.add_argument("--quick", action="store_true", help="try the samples alone, and record nothing")
    parser.add_argument("--resume", action="store_true", help="skip what has a record")
    return parser.parse_args()


def _chosen(options: argparse.Namespace) -> Iterator[tuple[Subject, DType, Precision]]:
    done = records.load() if options.resume else {}
    for name in options.only:
        for dtype, precision in records.VARIANTS:
            is_wanted = dtype.name in (options.dtype or [dtype.name]) and options.precision in (None, precision)
            if is_wanted and (name, dtype.name, precision) not in done:
                yield SUBJECTS[name], dtype, precision


def main() -> int:
    options = _parse()
    broken = 0
    with Progress() as progress:
        for subject, dtype, precision in progress.track(list(_chosen(options)), description="Sweeping"):
            record = sweep(subject, dtype, precision, options.samples, options.quick)
            bound = subject.bound_for(dtype, precision)
            verdict = "within" if record.error <= bound.ulp else "BREAKS"
            broken += record.error > bound.ulp
            where = ", ".join(map(repr, record.operands))
            label = f"{subject.name:11} {dtype.name:8} {precision:8}"
            print(f"{label} {record.error:6.3f} {verdict} {describe(bound)} at {where}", flush=True)
            if not options.quick:
                records.save(record)
    if not options.quick:
        page.PATH.write_text(page.render(), encoding="utf-8")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
