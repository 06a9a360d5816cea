"""Element-wise operators. Those whose record names an ONNX operator need no lowering of their own."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise import ir, ops
from lanewise.ir import Node, dtypes
from lanewise.ir.dtypes import BOOL, INT64, UINT8
from lanewise.math import integers
from lanewise.onnx.registry import STANDARD, Call, Lowering, lowers
from lanewise.onnx.tensors import dtype_of
from lanewise.ops.promotion import widened
from lanewise.ops.requirements import require_equal
from lanewise.ops.shapes import broadcast


def _one_to_one(operator: ops.Operator[...]) -> Lowering:
    return lambda call, *inputs, **attributes: operator.build(*inputs, **attributes)


def _variadic(operator: Callable[[Node, Node], Node]) -> Lowering:
    return lambda call, *inputs: functools.reduce(operator, map(widened, inputs))


for _name, _operator in [(operator.onnx, operator) for operator in ops.OPERATORS.values() if operator.onnx]:
    STANDARD.setdefault(_name, _one_to_one(_operator))
STANDARD.update(Expm1=_one_to_one(ops.expm1), Log1p=_one_to_one(ops.log1p), Identity=lambda call, x: x)
STANDARD.update(Max=_variadic(ops.maximum), Min=_variadic(ops.minimum), Sum=_variadic(ops.add))


def scalar(node: Node, role: str) -> Node:
    """The node with no axes. Exporters also write a scalar as a tensor of one element."""
    for size in node.shape:
        require_equal(size, 1, f"{role} must be a scalar, but its shape is {node.shape}")
    return ops.squeeze.build(node, axis=range(node.ndim))


@lowers("Mean")
def mean(call: Call, *inputs: Node) -> Node:
    return ops.divide.build(functools.reduce(ops.add, map(widened, inputs)), len(inputs))


@lowers("Div")
def divide(call: Call, a: Node, b: Node) -> Node:
    if dtypes.is_float(a.dtype):
        return ops.divide.build(a, call.scope.operand(b))
    return integers.quotient(*broadcast("divide", [a, b]), rounding="trunc")


@lowers("Mod")
def modulo(call: Call, a: Node, b: Node, *, fmod: int) -> Node:
    return (ops.fmod if fmod else ops.remainder).build(a, b)


@lowers("Pow")
def power(call: Call, x: Node, y: Node) -> Node:
    if not dtypes.is_float(x.dtype) and not dtypes.is_float(y.dtype):
        # Unlike NumPy, ONNX does not forbid a negative power of an integer.
        return integers.power(*broadcast("pow", [ir.cast(x, INT64), ir.cast(y, INT64)]))
    x, known = widened(x), call.scope.known(y)
    if known is not None and known.size == 1 and known.dtype != object and x.dtype.kind == "f":
        exponent = float(known.item())
        if abs(exponent) < 2**24 and float(x.dtype.type(exponent)) == exponent:
            return ops.pow.build(ir.reshape(x, (1,) * (y.ndim - x.ndim) + x.shape), exponent)
    return ops.pow.build(x, widened(y))


@lowers("BitShift")
def shift(call: Call, x: Node, count: Node, *, direction: str) -> Node:
    if direction not in ("LEFT", "RIGHT"):
        raise ValueError(f"direction must be 'LEFT' or 'RIGHT', not {direction!r}")
    return (ops.bitwise_left_shift if direction == "LEFT" else ops.bitwise_right_shift).build(x, count)


@lowers("Clip")
def clip(call: Call, x: Node, min: Node | float | None = None, max: Node | float | None = None) -> Node:
    bounds = (widened(scalar(bound, "a bound")) if isinstance(bound, Node) else bound for bound in (min, max))
    return ops.clip.build(widened(x), *bounds)


@lowers("Cast")
def cast(call: Call, x: Node, *, to: int, **for_float8: Any) -> Node:
    return ir.cast(x, dtype_of(to))


@lowers("CastLike")
def cast_like(call: Call, x: Node, like: Node, **for_float8: Any) -> Node:
    return ir.cast(x, like.dtype)


@lowers("BitCast")
def bitcast(call: Call, x: Node, *, to: int) -> Node:
    dtype = dtype_of(to)
    if dtype.itemsize != x.dtype.itemsize:
        raise TypeError(f"{x.dtype} and {dtype} are not equally wide")
    source = ir.cast(x, UINT8) if x.dtype == BOOL else x
    return ir.cast(source, BOOL) if dtype == BOOL else ir.bitcast(source, dtype)


@lowers("Dropout")
def dropout(
    call: Call, x: Node, ratio: Node | float | None = None, training: Node | None = None, *, seed: int = 0
) -> tuple[Node, Node]:
    is_training = training is not None and call.scope.read(training, "training_mode").any()
    if is_training and (not isinstance(ratio, Node) or call.scope.read(ratio, "ratio").any()):
        raise ValueError("a random dropout, with training_mode set, is not supported")
    return x, ir.broadcast_to(ir.constant(np.True_, BOOL), x.shape)


@lowers("Swish")
def swish(call: Call, x: Node, *, alpha: float) -> Node:
    x = widened(x)
    return ops.silu.build(x) if alpha == 1 else x * ops.sigmoid.build(ops.multiply.build(x, alpha))


@lowers("SwiGLU")
def swiglu(call: Call, gate: Node, value: Node, *, alpha: float) -> Node:
    return _gated(swish(call, gate, alpha=alpha), value)


@lowers("GeGLU")
def geglu(call: Call, gate: Node, value: Node, *, approximate: str) -> Node:
    return _gated(ops.gelu.build(widened(gate), approximate=approximate), value)


def _gated(gate: Node, value: Node) -> Node:
    for left, right in [(gate.ndim, value.ndim), *zip(gate.shape, value.shape, strict=False)]:
        require_equal(left, right, f"the inputs must have one shape, not {gate.shape} and {value.shape}")
    return ops.multiply.build(gate, widened(value))
