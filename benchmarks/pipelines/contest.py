"""One file in Lanewise and in ONNX Runtime, each on one thread."""

import time

import numpy as np
import onnx

import lanewise.onnx
from benchmarks.pipelines.catalogue import PIPELINES
from benchmarks.pipelines.exporters import FOLDER, model_file
from benchmarks.pipelines.native import Program

NEEDING_PYTHON = {"Compress", "NonMaxSuppression", "NonZero", "TopK"}


class Contest:
    def __init__(self, name, exporter, folder=FOLDER):
        import onnxruntime

        self.pipeline, path = PIPELINES[name], model_file(name, exporter, folder)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self.session = onnxruntime.InferenceSession(path, options)
        self.runtime = lanewise.onnx.load(path)
        self.obstacles = sorted(NEEDING_PYTHON & {node.op_type for node in onnx.load(path).graph.node})
        """The operators for which `export` must refuse it."""

    def check_run(self):
        self._check(lambda arrays, _: self.runtime.run(arrays).values(), self.pipeline.sizes)

    def check_export(self, folder, target=None):
        self._check(Program(self.runtime, folder, target).run, self.pipeline.sizes)

    def _check(self, run, all_sizes):
        tolerance = self.pipeline.tolerance
        for arrays in map(self.pipeline.arrays, all_sizes):
            expected = self.session.run(None, arrays)
            for got, wanted in zip(run(arrays, expected), expected, strict=True):
                assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), (got.shape, wanted.shape, got.dtype)
                largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
                bound = tolerance * largest if wanted.dtype.kind == "f" else int(tolerance)
                np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol=0, atol=bound)

    def race(self, seconds):
        """The best times of ONNX Runtime and of Lanewise, which take turns."""
        arrays, rounds = self.pipeline.arrays(self.pipeline.sizes[1]), []
        while len(rounds) < 5 or np.sum(rounds) < seconds:
            rounds.append((_seconds(self.session.run, None, arrays), _seconds(self.runtime.run, arrays)))
        return np.min(rounds, axis=0)


def _seconds(function, *args):
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start
