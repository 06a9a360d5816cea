"""ONNX's types, tensors and attributes as NumPy's and Python's."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, SparseTensorProto, TensorProto

from lanewise.ir import Array, DType, dtypes
from lanewise.onnx.errors import ModelError

DTYPES: dict[int, DType] = {onnx.helper.np_dtype_to_tensor_dtype(dtype): dtype for dtype in dtypes.ALL}


def type_name(code: int) -> str:
    return str(TensorProto.DataType.Name(code)).lower() if code in TensorProto.DataType.values() else f"type {code}"


def dtype_of(code: int) -> DType:
    if code not in DTYPES:
        raise TypeError(f"unsupported type: {type_name(code)}")
    return DTYPES[code]


def to_array(tensor: TensorProto | SparseTensorProto, folder: Path | None) -> Array:
    """`folder` is the model's, and the only place that external data may come from."""
    name = tensor.name if isinstance(tensor, TensorProto) else tensor.values.name
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError(f"its shape is {list(tensor.dims)}")
        return _dense(tensor, folder) if isinstance(tensor, TensorProto) else _sparse(tensor, folder)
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


def _dense(tensor: TensorProto, folder: Path | None) -> Array:
    dtype = dtype_of(tensor.data_type)
    if onnx.external_data_helper.uses_external_data(tensor):
        location = onnx.external_data_helper.ExternalDataInfo(tensor).location
        if folder is None:
            raise ValueError(f"its external data, {location!r}, is not loaded; load the model by its path")
        if not (folder / location).resolve().is_relative_to(folder):
            raise ValueError(f"its external data, {location!r}, lies outside the model's folder")
    return np.asarray(onnx.numpy_helper.to_array(tensor, str(folder or "")), dtype)


def _sparse(tensor: SparseTensorProto, folder: Path | None) -> Array:
    values, indices = _dense(tensor.values, folder), _dense(tensor.indices, folder)
    array = np.zeros(math.prod(tensor.dims), values.dtype)
    array[np.ravel_multi_index(tuple(indices.T), tuple(tensor.dims)) if indices.ndim == 2 else indices] = values
    return array.reshape(tuple(tensor.dims))


def attribute_value(attribute: AttributeProto, folder: Path | None) -> Any:
    """A number, a string, an array, or a list of them."""

    def converted(value: Any) -> Any:
        if isinstance(value, TensorProto | SparseTensorProto):
            return to_array(value, folder)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    if attribute.ref_attr_name or attribute.type == AttributeProto.UNDEFINED:
        raise ModelError(f"attribute {attribute.name!r} has no value")
    value = onnx.helper.get_attribute_value(attribute)
    return [converted(item) for item in value] if isinstance(value, list) else converted(value)
