import numpy as np
import pandas as pd
import pytest

from benchmarks.tables import PROGRAMS
from tests.labelled import agrees


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_fuses_and_gives_what_its_library_does(name):
    function, make = PROGRAMS[name]
    calls = [make(np.random.default_rng(seed), 400) for seed in range(2)]
    has_fallback = name == "derived_fields" or (name == "cross_section" and pd.__version__.startswith("2."))
    _, traces = agrees(function, *calls, strict=not has_fallback, tolerance=1e6)
    assert traces == [1, 0]
