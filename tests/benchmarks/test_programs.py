import numpy as np
import pytest

import lanewise as lw
from benchmarks.programs.catalogue import PROGRAMS, compare


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", PROGRAMS)
def test_an_unchanged_program_is_right_and_fuses(name):
    function, arguments, fallbacks = PROGRAMS[name]
    compiled = lw.jit(function)
    compiled(*arguments(np.random.default_rng(0)))  # so that the call compared is a replay, on other data
    args = arguments(np.random.default_rng(1))
    compare(function, compiled, args)
    report = compiled.explain(*args)
    assert report.kernels
    assert len(report.fallbacks) == fallbacks, report.fallbacks
