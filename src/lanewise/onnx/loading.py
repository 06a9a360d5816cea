"""From a file or a message to a `Runtime`."""

import os
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto

from lanewise.graph import Runtime
from lanewise.graph.recipe import USER_ERRORS
from lanewise.graph.runtime import check_precision
from lanewise.ir import Precision
from lanewise.onnx.errors import ModelError
from lanewise.onnx.importer import recipe_of


def load(model: str | os.PathLike[str] | bytes | ModelProto, precision: Precision = "accurate") -> Runtime:
    """A `Runtime` for a model, given as a path, a `ModelProto` or its bytes.

    Raises `ModelError`, or its subclass `UnsupportedError`.
    """
    check_precision(precision)
    path = None
    if isinstance(model, str | os.PathLike):
        path = Path(model)
        model = _parsed(path.read_bytes(), str(path))
    elif isinstance(model, bytes):
        model = _parsed(model, "the data")
    elif not isinstance(model, ModelProto):
        raise TypeError(f"load takes a path or a ModelProto, not {type(model).__name__}")
    recipe = recipe_of(model, path)
    try:
        return Runtime(recipe, precision)
    except USER_ERRORS as error:
        raise ModelError(str(error)) from error


def _parsed(data: bytes, source: str) -> ModelProto:
    try:
        return onnx.load_model_from_string(data)
    except DecodeError:
        raise ModelError(f"{source} is not a valid ONNX model; it may be truncated or damaged") from None
