"""ONNX's types, tensors and attributes as NumPy's and Python's."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, SparseTensorProto, TensorProto

from lanewise.ir import Array, DType, dtypes
from lanewise.onnx.errors import ModelError

DTYPES: dict[int, DType] = {onnx.helper.np_dtype_to_tensor_dtype(dtype): dtype for dtype in dtypes.REAL}


def type_name(code: int) -> str:
    return str(TensorProto.DataType.Name(code)).lower() if code in TensorProto.DataType.values() else f"type {code}"


def dtype_of(code: int) -> DType:
    if code not in DTYPES:
        raise TypeError(f"unsupported type: {type_name(code)}")
    return DTYPES[code]


def to_array(tensor: TensorProto | SparseTensorProto, path: Path | None) -> Array:
    """The tensor's values. `path` is the model's file, beside which external data lies."""
    name = tensor.name if isinstance(tensor, TensorProto) else tensor.values.name
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError(f"its shape is {list(tensor.dims)}")
        return _dense(tensor, path) if isinstance(tensor, TensorProto) else _sparse(tensor, path)
    except (
        ValueError,
        TypeError,
        IndexError,
        OSError,
        RuntimeError,
        MemoryError,
        onnx.checker.ValidationError,
    ) as error:
        raise ModelError(f"cannot read tensor {name!r}: {error}") from error


def _dense(tensor: TensorProto, path: Path | None) -> Array:
    dtype = dtype_of(tensor.data_type)
    if not onnx.external_data_helper.uses_external_data(tensor):
        return np.asarray(onnx.numpy_helper.to_array(tensor), dtype)
    data = _external_file(onnx.external_data_helper.ExternalDataInfo(tensor).location, path)
    located = TensorProto()
    located.CopyFrom(tensor)
    for entry in located.external_data:
        if entry.key == "location":
            entry.value = data.name
    return np.asarray(onnx.numpy_helper.to_array(located, str(data.parent)), dtype)


def _external_file(location: str, path: Path | None) -> Path:
    """The file of external data, which must lie in the model's folder.

    A download cache keeps a model and its data as links into one store, so the store counts as its folder too.
    """
    if path is None:
        raise ValueError(f"its external data, {location!r}, is not loaded; load the model by its path")
    data = (path.parent / location).resolve()
    if not any(folder in data.parents for folder in (path.parent.resolve(), path.resolve().parent)):
        raise ValueError(f"its external data, {location!r}, lies outside the model's folder")
    return data


def _sparse(tensor: SparseTensorProto, path: Path | None) -> Array:
    values, indices = _dense(tensor.values, path), _dense(tensor.indices, path)
    array = np.zeros(math.prod(tensor.dims), values.dtype)
    array[np.ravel_multi_index(tuple(indices.T), tuple(tensor.dims)) if indices.ndim == 2 else indices] = values
    return array.reshape(tuple(tensor.dims))


def attribute_value(attribute: AttributeProto, path: Path | None) -> Any:
    """The attribute as a number, a string, an array, a graph, or a list of them."""

    def converted(value: Any) -> Any:
        if isinstance(value, TensorProto | SparseTensorProto):
            return to_array(value, path)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    if attribute.ref_attr_name or attribute.type == AttributeProto.UNDEFINED:
        raise ModelError(f"attribute {attribute.name!r} has no value")
    value = onnx.helper.get_attribute_value(attribute)
    return [converted(item) for item in value] if isinstance(value, list) else converted(value)
