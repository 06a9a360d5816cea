import contextlib
import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks.race import page, scaling
from benchmarks.race.contest import Contest
from benchmarks.race.contestant import check
from lanewise import targets
from tests.marks import needs_linux


@pytest.mark.parametrize("function", scaling.FUNCTIONS)
@pytest.mark.parametrize("new_shapes", [True, False], ids=["shapes", "numbers"])
def test_two_hundred_new_calls_need_at_most_four_more_kernels(function, new_shapes):
    assert scaling.further_kernels(function, new_shapes) <= 4


@pytest.mark.parametrize("function", scaling.FUNCTIONS)
def test_a_fused_call_allocates_its_result_and_a_tenth(function):
    assert 1 <= scaling.memory_over_result(function) <= 1.1


@pytest.mark.parametrize("wrong", [np.ones(3) * 1.01, np.ones(3, "f4"), np.ones(6)[::2], np.full(3, np.nan)])
def test_a_wrong_result_is_not_timed(wrong):
    with pytest.raises(ValueError, match="wrong"):
        check(wrong, np.ones(3), tolerance=1e-3)


@needs_linux
def test_a_race_becomes_the_page(tmp_path):
    with contextlib.closing(Contest(["lanewise", "numpy"], tmp_path)) as contest:
        row = contest.run("swiglu")
    assert (row["failed"], row["warm"]["compiled"]) == ({}, 0)

    row["seconds"] = {"lanewise": 4e-3, "numpy": 3e-3, "jax": 2e-3, "copy": 1e-3}
    results = {"machine": "a CPU", "versions": dict.fromkeys(row["seconds"], "1"), "workloads": {"swiglu": row}}
    copy = shutil.copy(page.PAGE, tmp_path / "page.md")
    page.write(results | {"scaling": {}}, copy)
    assert "| swiglu | 0.50x | - | 4.00x | 4,000 | 3,000 | **2,000** | 1,000 |" in copy.read_text(encoding="utf-8")
    assert "| swiglu | Lanewise | JAX | 0.50x |" in copy.read_text(encoding="utf-8")
    assert "swiglu (JAX)" in ElementTree.parse(tmp_path / "page.svg").getroot().itertext()


@pytest.mark.skipif("x86-64-v4" not in targets.runnable(), reason="there is nothing to hold back")
def test_a_race_held_to_avx2_names_the_peers_that_it_leaves_out(tmp_path):
    pytest.importorskip("onnxruntime")
    options = [
        "--avx2",
        "--only",
        "lstm_cell",
        "--engines",
        "lanewise",
        "numpy",
        "onnxruntime",
        "--json",
        tmp_path / "r",
    ]
    printed = subprocess.check_output([sys.executable, "-m", "benchmarks.race", *options], cwd=page.PAGE.parents[1])
    results = json.loads((tmp_path / "r").read_text(encoding="utf-8"))
    assert b"Cannot be held to AVX2, and left out: onnxruntime" in printed
    assert "x86-64-v3" in results["machine"]
    assert results["workloads"]["lstm_cell"]["seconds"].keys() == {"lanewise", "numpy"}
