import runpy
from pathlib import Path

import numpy as np


def test_the_fit_finds_the_pendulum_and_plots_it(tmp_path):
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "fit.py")
    np.testing.assert_allclose(example["main"](["--output", str(tmp_path / "fit.png")]), example["TRUTH"], rtol=0.05)
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
