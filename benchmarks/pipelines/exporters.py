"""Writes a pipeline as an ONNX file. That takes seconds, so a file is kept until its definition changes."""

import hashlib
import inspect
import warnings
from pathlib import Path

from benchmarks.pipelines.catalogue import PIPELINES

FOLDER = Path(__file__).parents[2] / "build" / "pipelines"


def model_file(name, exporter, folder=FOLDER):
    """Only the decorated function's own text is watched. Delete the file after a change to what it calls."""
    pipeline = PIPELINES[name]
    digest = hashlib.sha256(inspect.getsource(pipeline.function).encode()).hexdigest()[:8]
    path = folder / f"{name}.{exporter}.{digest}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with warnings.catch_warnings(action="ignore"):
            _WRITERS[exporter](pipeline, partial)
        partial.replace(path)
    return path


def _torch_export(pipeline, path, **options):
    import torch

    class Module(torch.nn.Module):
        def forward(self, *tensors):
            return pipeline.function(torch, *tensors)

    example = tuple(map(torch.from_numpy, pipeline.arrays(pipeline.sizes[0]).values()))
    names = list(pipeline.inputs)
    torch.onnx.export(Module().eval(), example, path, input_names=names, opset_version=pipeline.opset, **options)


def _dynamic_axes(pipeline):
    return {
        name: {axis: size for axis, size in enumerate(each.shape) if isinstance(size, str)}
        for name, each in pipeline.inputs.items()
    }


def _torchscript(pipeline, path):
    _torch_export(pipeline, path, dynamo=False, dynamic_axes=_dynamic_axes(pipeline))


def _dynamo(pipeline, path):
    shapes = (tuple(_dynamic_axes(pipeline).values()),)
    _torch_export(pipeline, path, dynamo=True, dynamic_shapes=shapes, external_data=False, verbose=False)


def _skl2onnx(pipeline, path):
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType

    (rows,) = pipeline.arrays(pipeline.sizes[0]).values()
    kind = DoubleTensorType if rows.dtype == "float64" else FloatTensorType
    declared = [(name, kind([None, *rows.shape[1:]])) for name in pipeline.inputs]
    model = convert_sklearn(pipeline.function(rows), initial_types=declared, target_opset=pipeline.opset)
    path.write_bytes(model.SerializeToString())


_WRITERS = {"torchscript": _torchscript, "dynamo": _dynamo, "skl2onnx": _skl2onnx}
