"""The files that exporters write, against ONNX Runtime. Writing them takes minutes, the first time."""

import pytest

from benchmarks.pipelines import PIPELINES
from benchmarks.pipelines.contest import Contest
from benchmarks.pipelines.native import CAN_RUN_ARM
from lanewise.graph import ExportError

FILES = [(name, exporter) for name, pipeline in PIPELINES.items() for exporter in pipeline.exporters]


@pytest.mark.parametrize("name", PIPELINES)
def test_each_named_size_changes(name):
    pipeline = PIPELINES[name]
    first, second = pipeline.sizes
    names = {size for each in pipeline.inputs.values() for size in each.shape if isinstance(size, str)}
    assert first.keys() == second.keys() == names
    assert all(1 < first[size] != second[size] for size in names)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "exporter"), FILES)
def test_a_file_agrees_in_python_and_in_c(name, exporter, tmp_path):
    contest = Contest(name, exporter)
    contest.check_run()
    if contest.obstacles:
        with pytest.raises(ExportError, match="|".join(contest.obstacles)):
            contest.check_export(tmp_path)
        return
    for target in [None, *["aarch64"] * CAN_RUN_ARM]:
        contest.check_export(tmp_path, target)
