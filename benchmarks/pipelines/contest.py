"""One file in Lanewise and in ONNX Runtime, each on one thread."""

import time
import warnings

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
        self._check(lambda arrays, _: self.runtime.run(arrays).values())

    def check_export(self, folder, target=None):
        self._check(Program(self.runtime, folder, target).run)

    def _check(self, run):
        pipeline = self.pipeline
        for arrays in map(pipeline.arrays, pipeline.sizes):
            expected = self.session.run(None, arrays)
            results = list(run(arrays, expected))
            assert [x.dtype for x in results] == [x.dtype for x in expected]
            _compare(results, expected, pipeline.peer_error or pipeline.tolerance)
            if pipeline.peer_error:
                _compare(results, _in_float64(pipeline.function, arrays.values()), pipeline.tolerance)

    def race(self, seconds):
        """The median times of ONNX Runtime and of Lanewise. Each round has new data, and so a selection a new count."""
        rounds, end = [], time.perf_counter() + seconds
        while len(rounds) < 6 or time.perf_counter() < end:
            arrays = self.pipeline.arrays(self.pipeline.sizes[1], seed=len(rounds))
            rounds.append((_seconds(self.session.run, None, arrays), _seconds(self.runtime.run, arrays)))
        return np.median(rounds[1:], axis=0)


def _compare(results, expected, tolerance):
    for got, wanted in zip(results, expected, strict=True):
        assert got.shape == wanted.shape, (got.shape, wanted.shape)
        bound = tolerance * np.abs(wanted[np.isfinite(wanted)]).max(initial=0) if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol=0, atol=bound)


def _in_float64(function, arrays):
    """The results of a definition in PyTorch, with each float32 operand widened."""
    import torch

    def widened(x):
        return x.double() if torch.is_tensor(x) and x.dtype == torch.float32 else x

    class Widening(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, operator, types, args=(), kwargs=None):
            return widened(operator(*map(widened, args), **(kwargs or {})))

    with Widening(), warnings.catch_warnings(action="ignore"):
        results = function(torch, *map(torch.from_numpy, arrays))
    return [x.numpy() for x in (results if isinstance(results, tuple) else [results])]


def _seconds(function, *args):
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start
