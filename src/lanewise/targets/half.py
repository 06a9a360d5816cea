"""Conversions between float32 and the bits of a float16, for targets that have instructions for them."""

from collections.abc import Callable, Mapping

from lanewise.ir import Function, Node
from lanewise.math import conversion
from lanewise.targets.llvm import Builder, Value


def _widen(builder: Builder, _: Node, bits: Value) -> Value:
    return builder.convert("fpext", builder.convert("bitcast", bits, "half"), "float")


def _narrow(builder: Builder, _: Node, x: Value) -> Value:
    return builder.convert("bitcast", builder.convert("fptrunc", x, "half"), "i16")


INSTRUCTIONS: Mapping[Function, Callable[..., Value]] = {
    conversion.widen_float16: _widen,
    conversion.narrow_to_float16: _narrow,
}
