"""Runs ONNX models. It needs the `onnx` extra.

`inlining` flattens the graph, `survey` refuses what we lack, and `importer` makes each node a step whose lowering is in
`operators/`.
"""

from lanewise.onnx import operators as operators
from lanewise.onnx.backend import Backend
from lanewise.onnx.errors import ModelError, UnsupportedError
from lanewise.onnx.loading import load
from lanewise.onnx.registry import register

__all__ = ["Backend", "ModelError", "UnsupportedError", "load", "register"]
