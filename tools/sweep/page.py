"""Writes docs/accuracy.md from the bounds, the records and the docstrings of the math functions."""

import inspect
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from lanewise import ir
from lanewise.ir import DType
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from tools.sweep import records
from tools.sweep.records import Record
from tools.sweep.subjects import FAST, HALF_ULP, SUBJECTS, Subject, describe

PATH = Path(__file__).parents[2] / "docs" / "accuracy.md"

TEMPLATE = """\
# Accuracy

<!-- Written by `python -m tools.sweep`. Edit tools/sweep/page.py. -->

Arithmetic, `sqrt`, `fmod`, `remainder`, `floor_divide`, comparisons and casts give NumPy's bits. The functions on this page
are approximations, each within a bound over its whole range, subnormal results included. They give the same bits on every
target, so the errors do not depend on the hardware. Zeros, infinities and NaN follow C99 Annex F, or SciPy for the functions
that come from it, and activations give their limit at an infinity.

An error is the distance from the exact value in ULP, the spacing of floats there. With a `*` it is the spacing at
max(|result|, 1). "NumPy" is the largest error of NumPy's or SciPy's function on the seeded samples alone, on x86-64 with
AVX-512 and glibc. Its huge figures come from results that it lets underflow or overflow early, or from terms that cancel.

## float32

{float32}

## float64

{float64}

## 16-bit floats and `precision="fast"`

16-bit floats compute in float32 and round once, and stay within {half} ULP. Under `precision="fast"` the bound is {fast}.

{others}

## Methods

{methods}

## How the errors are measured

| inputs | tried | reference |
|---|---|---|
| one float32 or 16-bit float | every bit pattern | the function's own float64 form; MPFR confirms the worst input and seeded samples |
| float64, or two operands | special values, seeded samples spread over intervals from 0 to the largest float, then half as many again around the worst of each binade | MPFR, through gmpy2 |

A sampled figure is the largest error seen, which may be less than the largest there is. A function with no fast form of its
own is only sampled under `precision="fast"`.

```sh
python -m tools.sweep                          # everything; rewrites tools/sweep/records.jsonl and this page
python -m tools.sweep --only sin cos           # two functions
python -m tools.sweep --only sin --quick       # samples alone, while working on a function
python -m tools.fit                            # regenerates the coefficients
```

Each bound is stated in its operator's record. The test suite checks a seeded sample, the special values and every recorded
worst input against them.
"""  # noqa: E501


def render() -> str:
    found = records.load()
    others = [
        (dtype.name, precision) for dtype, precision in records.VARIANTS if dtype.itemsize == 2 or precision == "fast"
    ]
    return TEMPLATE.format(
        float32=_worst_inputs(found, FLOAT32),
        float64=_worst_inputs(found, FLOAT64),
        half=HALF_ULP,
        fast=describe(FAST),
        others=_table(
            ["function", *(f"{dtype}, fast*" if precision == "fast" else dtype for dtype, precision in others)],
            (
                [name, *(_ulps(found[name, *variant].error, 3) for variant in others)]
                for name in SUBJECTS
                if all((name, *variant) in found for variant in others)
            ),
        ),
        methods=_table(["function", "method"], ([name, m] for name in SUBJECTS if (m := _method(SUBJECTS[name])))),
    )


def _worst_inputs(found: dict[tuple[str, str, str], Record], dtype: DType) -> str:
    def row(record: Record) -> list[str]:
        where = ", ".join(str(dtype.type(x)) for x in record.operands)
        inputs = "all" if record.inputs == 2**32 else f"{record.inputs:,}"
        bound = describe(SUBJECTS[record.function].bound_for(dtype, "accurate"))
        return [record.function, bound, _ulps(record.error), where, inputs, _ulps(record.peer_error)]

    rows = (row(found[key]) for name in SUBJECTS if (key := (name, dtype.name, "accurate")) in found)
    return _table(["function", "bound", "largest error", "at", "inputs", "NumPy"], rows)


def _method(subject: Subject) -> str:
    """The first paragraph of the docstring of the math function that the operator lowers to."""
    result = subject.build(*[ir.placeholder(FLOAT32, ())] * subject.arity)
    text = inspect.getdoc(result.attr.function.body) if result.op == "apply" else None
    return " ".join((text or "").split("\n\n")[0].split()).replace("|", r"\|")


def _ulps(error: float | None, digits: int = 2) -> str:
    """Rounded up, so that the figure is itself a bound."""
    if error is None:
        return ""
    return f"{math.ceil(error * 10**digits) / 10**digits:.{digits}f}" if error < 1000 else f"{error:.0e}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
