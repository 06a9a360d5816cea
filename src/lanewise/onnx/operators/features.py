"""The preparation of features in `ai.onnx.ml`, as scikit-learn's models use it. The features are the last axis."""

from collections.abc import Sequence

import numpy as np

from lanewise import ir, ops
from lanewise.ir import DType, Node, dtypes, sizes
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT64
from lanewise.onnx.operators.reductions import scaled_norm
from lanewise.onnx.registry import Call, lowers
from lanewise.ops.rows import over_rows
from lanewise.ops.shapes import along_axis, check_choice


def _for_each_feature(call: Call, role: str, values: Sequence[float], x: Node, dtype: DType) -> Node:
    if not values:
        raise ValueError(f"it needs {role}")
    array = np.array(values).astype(dtype)
    if len(values) == 1:
        return call.scope.constant(array.reshape(()))
    return along_axis("features", role, call.scope.constant(array), x.shape, -1)


def _real(x: Node) -> Node:
    return x if x.dtype == FLOAT32 else ir.cast(x, FLOAT64)


@lowers("ai.onnx.ml.Scaler")
def scaler(call: Call, x: Node, *, offset: Sequence[float] = (), scale: Sequence[float] = ()) -> Node:
    x = _real(x)
    shift, factor = (_for_each_feature(call, *pair, x, x.dtype) for pair in [("offset", offset), ("scale", scale)])
    return ir.cast((x - shift) * factor, FLOAT32)


@lowers("ai.onnx.ml.Imputer")
def imputer(
    call: Call,
    x: Node,
    *,
    replaced_value_float: float,
    replaced_value_int64: int,
    imputed_value_floats: Sequence[float] = (),
    imputed_value_int64s: Sequence[int] = (),
) -> Node:
    if dtypes.is_float(x.dtype):
        replaced = replaced_value_float
        is_missing = ir.isnan(x) if np.isnan(replaced) else ir.equal(x, ir.parameter(replaced, x.dtype))
        values = _for_each_feature(call, "imputed_value_floats", imputed_value_floats, x, x.dtype)
    else:
        is_missing = ir.equal(ir.cast(x, INT64), ir.parameter(replaced_value_int64, INT64))
        values = _for_each_feature(call, "imputed_value_int64s", imputed_value_int64s, x, x.dtype)
    return ir.where(is_missing, values, x)


@lowers("ai.onnx.ml.Normalizer")
def normalizer(call: Call, x: Node, *, norm: str) -> Node:
    """A row whose divisor is 0 stays as it is."""
    check_choice("norm", norm, ["MAX", "L1", "L2"])
    if x.ndim not in (1, 2):
        raise ValueError(f"the input must have 1 or 2 axes, but its shape is {x.shape}")
    x, axes = _real(x), (x.ndim - 1,)
    if norm == "MAX":
        divisor = ir.reduce("maximum", x, axes, keepdims=True)
    else:
        _, x, divisor = scaled_norm(x, axes, int(norm[1]))
    return ir.cast(x / over_rows(ir.where(ir.equal(divisor, 0), 1, divisor), x), FLOAT32)


@lowers("ai.onnx.ml.Binarizer")
def binarizer(call: Call, x: Node, *, threshold: float) -> Node:
    real = _real(x)
    return ir.cast(real > ir.parameter(threshold, real.dtype), x.dtype)


@lowers("ai.onnx.ml.ArrayFeatureExtractor")
def feature_extractor(call: Call, x: Node, indices: Node) -> Node:
    """A vector counts as one row."""
    if not x.ndim:
        raise ValueError("the input needs an axis of features")
    rows = ir.reshape(x, (1, *x.shape)) if x.ndim == 1 else x
    return ops.take.build(rows, ir.reshape(indices, (sizes.product(indices.shape),)), axis=-1)
