"""Operators that make a tensor from attributes or from sizes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise import ir, ops
from lanewise.graph.regions.conditions import Condition
from lanewise.ir import Array, Node, Size, dtypes, sizes
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT64
from lanewise.onnx.operators.elementwise import scalar
from lanewise.onnx.registry import Call, lowers


@lowers("Constant")
def constant(call: Call, **given: Any) -> Node:
    if len(given) != 1:
        raise ValueError(f"it needs exactly one attribute with its value, but has {len(given)}")
    ((name, value),) = given.items()
    dtype = FLOAT32 if name.startswith("value_float") else INT64 if name.startswith("value_int") else None
    return call.scope.constant(np.asarray(value, dtype))


@lowers("ConstantOfShape")
def constant_of_shape(call: Call, shape: Node, *, value: Array | None = None) -> Node:
    fill = scalar(call.scope.constant(np.zeros(1, FLOAT32) if value is None else value), "value")
    return ops.broadcast_to.build(fill, shape=call.sizes(shape, "the shape"))


@lowers("Shape")
def shape(call: Call, x: Node, *, start: int = 0, end: int | None = None) -> Node:
    return _vector(call, x.shape[start:end])


@lowers("Size")
def size(call: Call, x: Node) -> Node:
    return ir.size_value(sizes.product(x.shape))


def _vector(call: Call, elements: Sequence[Size]) -> Node:
    if all(isinstance(element, int) for element in elements):
        return call.scope.constant(np.array(elements, INT64))
    return ops.stack.build(*map(ir.size_value, elements))


@lowers("Range")
def range_(call: Call, start: Node, limit: Node, delta: Node, *, stash_type: int = 1) -> Node:
    """Floats are computed in float64, whatever the stash type, and rounded once."""
    start, limit, delta = scalar(start, "start"), scalar(limit, "limit"), scalar(delta, "delta")
    first, last, step = (_number(call, *pair) for pair in [(start, "start"), (limit, "limit"), (delta, "delta")])
    if step == 0:
        raise ValueError("delta cannot be 0")
    if any(isinstance(number, float) for number in (first, last, step)):
        first, last, step = (
            float(call.scope.read(x, "a bound of a range of fractions")) for x in (start, limit, delta)
        )
        if not math.isfinite((last - first) / step):
            raise ValueError(f"the range from {first} to {last} by {step} has no finite length")
        length: Size = max(math.ceil((last - first) / step), 0)
    else:
        sign = -1 if call.scope.path.value(step) < 0 else 1
        call.scope.assume(Condition(1, "<=", sign * step))
        length = sizes.ceil_div(sizes.maximum(sign * (last - first), 0), sign * step)
    working = FLOAT64 if dtypes.is_float(start.dtype) else INT64
    return ir.cast(start, working) + ir.cast(ir.iota(length), working) * ir.cast(delta, working)


def _number(call: Call, node: Node, role: str) -> Any:
    """A bound or the step of a range, as a number or a size.

    A whole float is an integer, and a size that was cast to a float is that size: exporters count that way.
    """
    source = node
    while source.op == "cast" and source.dtype in (FLOAT32, FLOAT64, INT64):
        source = source.args[0]
    if source.op == "size" and source is not node and not isinstance(source.attr, int):
        call.scope.assume(Condition(sizes.maximum(source.attr, -source.attr), "<=", 2**24))
        return source.attr
    number = call.scope.read(node, role).item()
    return int(number) if isinstance(number, float) and number.is_integer() else number
