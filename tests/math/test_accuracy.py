"""Every function that states a bound, against MPFR. `python -m tools.sweep` does the same at length."""

import functools

import numpy as np
import pytest

from lanewise.ir import dtypes
from tools.sweep import measure, records, samples
from tools.sweep.subjects import SUBJECTS

SAMPLES = 1000
RECORDS = records.load()


@functools.cache
def trial(name, dtype):
    """Special values, recorded worst inputs and seeded samples, with their exact results."""
    subject = SUBJECTS[name]
    worst = [record.operands for key, record in RECORDS.items() if key[:2] == (name, dtype.name)]
    recorded = np.array(worst, dtype).reshape(-1, subject.arity).T
    parts = samples.special(dtype, subject.arity), recorded, samples.seeded(dtype, subject.arity, SAMPLES, seed=1)
    operands = [np.concatenate(columns) for columns in zip(*parts, strict=True)]
    return operands, measure.exact_values(subject, operands)


@pytest.mark.parametrize(("dtype", "precision"), records.VARIANTS, ids=str)
@pytest.mark.parametrize("name", SUBJECTS)
def test_the_bound_holds(name, dtype, precision):
    subject = SUBJECTS[name]
    operands, exact = trial(name, dtype)
    bound = subject.bound_for(dtype, precision)
    worst = measure.worst_of(measure.errors(subject.compute(operands, precision), exact, bound.floor), operands)
    assert worst.error <= bound.ulp, worst


@pytest.mark.parametrize("dtype", [dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
@pytest.mark.parametrize("name", [name for name, subject in SUBJECTS.items() if subject.peer])
def test_zeros_infinities_and_nan_follow_annex_f(name, dtype):
    subject = SUBJECTS[name]
    operands, exact = trial(name, dtype)
    got = subject.compute(operands)
    with np.errstate(all="ignore"):
        wanted = np.array([float(value) for value in exact]).astype(dtype)
    is_special = np.all([~np.isfinite(x) | (x == 0) for x in operands], axis=0) | ~np.isfinite(wanted)
    np.testing.assert_array_equal(got[is_special], wanted[is_special])
    is_zero = (got == 0) & (wanted == 0)
    np.testing.assert_array_equal(np.signbit(got[is_zero]), np.signbit(wanted[is_zero]))
