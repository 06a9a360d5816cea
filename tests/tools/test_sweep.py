import dataclasses
import math

import numpy as np
import pytest
from gmpy2 import mpfr

from lanewise.ir.dtypes import BFLOAT16, FLOAT16
from lanewise.ops.record import Bound
from tools.sweep import exhaustive, measure, page, records, samples
from tools.sweep.__main__ import main
from tools.sweep.subjects import SUBJECTS


@pytest.mark.parametrize(
    ("result", "exact", "floor", "error"),
    [
        (1 + 2**-23, 1, 0, 1),
        (1, 1 - 2**-25, 0, 0.5),
        (0, 3 * 2**-149, 0, 3),
        (2**-22, 0, 1, 2),
        (math.inf, 1e39, 0, 0),
        (math.inf, 2.0**128 - 2.0**105, 0, 2),
        (math.nan, math.nan, 0, 0),
        (math.nan, 1, 0, math.inf),
        (1, math.nan, 0, math.inf),
        (-math.inf, math.inf, 0, math.inf),
    ],
)
def test_the_measure(result, exact, floor, error):
    assert measure.errors(np.array([result], np.float32), [mpfr(exact)], floor).tolist() == [error]


@pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16], ids=str)
def test_the_fused_search_finds_what_mpfr_finds(dtype):
    subject = SUBJECTS["exp"]
    with np.errstate(invalid="ignore"):
        wanted = measure.worst_error(subject, [np.arange(2**16, dtype=np.uint16).view(dtype)])
    (found,) = exhaustive.worst_by_block(subject, dtype)
    assert (found.error, found.operands) == (pytest.approx(wanted.error), wanted.operands)


@pytest.mark.parametrize(("ulp", "status", "verdict"), [(2, 0, "within"), (0.5, 1, "BREAKS")])
def test_the_command_fails_on_a_broken_bound(ulp, status, verdict, monkeypatch, capsys):
    monkeypatch.setitem(SUBJECTS, "sin", dataclasses.replace(SUBJECTS["sin"], bound=Bound(ulp)))
    monkeypatch.setattr("sys.argv", ["sweep", "--only", "sin", "--dtype", "float32", "--quick", "--samples", "500"])
    assert main() == status
    assert verdict in capsys.readouterr().out


def test_aimed_samples_lie_around_the_worst_of_several_binades():
    x = np.linspace(0.01, 100, 10_000)
    (near,) = samples.near_the_worst([x], np.exp(-abs(x - 70)) + 0.5 * np.exp(-abs(x - 3)), 6000)
    assert all(np.isclose(near, peak, rtol=0.01).sum() > 200 for peak in (3, 70))


def test_every_function_has_been_swept_and_kept_its_bound():
    found = records.load()
    for name, subject in SUBJECTS.items():
        for dtype, precision in records.VARIANTS:
            assert found[name, dtype.name, precision].error <= subject.bound_for(dtype, precision).ulp


def test_the_page_shows_the_records():
    assert page.PATH.read_text(encoding="utf-8") == page.render(), "`python -m tools.sweep --resume` rewrites it"
