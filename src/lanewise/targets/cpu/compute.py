"""Element-wise nodes as vector instructions."""

import functools
from collections.abc import Sequence

import numpy as np

from lanewise.ir import Node, dtypes, topological
from lanewise.ir.kernel import Routine
from lanewise.math.conversion import widen_float16
from lanewise.targets import primitives
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.cpu.lookups import look_up
from lanewise.targets.llvm import Builder, Value, element_type, literal, type_name

LONGEST_INLINED = 64
"""A routine of up to so many nodes is written out where it is needed. Calls would cost more than its work."""


def compute(frame: Frame, node: Node, args: Sequence[Value], lanes: int) -> Value:
    """The node's value from those of its operands. No lanes means a scalar."""
    builder, machine = frame.builder, frame.machine
    match node.op:
        case "constant":
            return literal(node.attr, lanes)
        case "apply":
            return machine.instructions[node.attr.function](builder, node, *args)
        case "convert":
            return primitives.convert(builder, args[0], node.args[0].dtype, node.dtype)
        case "bitcast":
            return builder.convert("bitcast", args[0], element_type(node.dtype))
        case "lookup":
            return look_up(frame, node.attr, args[0], node.dtype)
        case "rarely":
            return _rarely(frame, node.attr, *args)
        case "maximum" | "minimum" if any(map(_is_never_nan, node.args)):
            operands = args if _is_never_nan(node.args[1]) else args[::-1]
            return machine.primitive(builder, node.op, node.dtype, *operands, ordered=True)
        case "add" | "subtract" if (
            lanes > 1 and machine.converts_on_adders and any(map(_is_rounded_to_half, node.args))
        ):
            return _sum_by_multiplier(builder, node.op, *args)
    return machine.primitive(builder, node.op, node.args[-1].dtype, *args)


def _is_rounded_to_half(node: Node) -> bool:
    """Whether the node is a float32 that has just been converted to float16 and back."""
    if node.op != "apply" or node.attr.function is not widen_float16:
        return False
    (source,) = node.args
    while source.op == "bitcast":
        (source,) = source.args
    return source.op == "apply"


def _sum_by_multiplier(builder: Builder, op: str, a: Value, b: Value) -> Value:
    """`a + 1 * b` has the bits of the sum. The factor is loaded, since LLVM would see through a literal."""
    factor = builder.load(builder.module.constant(np.float32(1 if op == "add" else -1).tobytes()), "float")
    return builder.overloaded("fma", b, builder.splat(factor, b.lanes), a)


def _is_never_nan(node: Node) -> bool:
    while _keeps_nan_out(node):
        node = node.args[0]
    if node.op == "constant":
        return bool(node.attr == node.attr)
    return node.attr.is_parameter if node.op == "load" else node.op == "convert"


def _keeps_nan_out(node: Node) -> bool:
    """Whether the node has one operand, a float or a float's bits, and gives NaN only for NaN."""
    if node.op == "apply":
        return node.attr.function is widen_float16 and node.args[0].op == "bitcast"
    if node.op == "bitcast":
        return dtypes.is_half(node.args[0].dtype)
    return node.op in ("convert", "negative") and node.args[0].dtype.kind == "f"


def _rarely(frame: Frame, routine: Routine, condition: Value, otherwise: Value, *args: Value) -> Value:
    builder = frame.builder

    def rare() -> Value:
        value = run_routine(frame, routine, *args)
        return value if routine.is_general else builder.select(condition, value, otherwise)

    return builder.branch(_any(frame, condition, _widest(routine)), rare, lambda: otherwise, is_rare=True)


def _any(frame: Frame, condition: Value, itemsize: int) -> Value:
    """Whether the condition holds in any lane. Without mask registers, joining whole registers spares packing them."""
    builder, lanes = frame.builder, frame.machine.register_bytes // itemsize
    if condition.lanes > lanes and not frame.machine.has_mask_registers:
        registers = builder.pieces(builder.convert("sext", condition, f"i{8 * itemsize}"), lanes)
        condition = builder.binary("icmp slt", functools.reduce(functools.partial(builder.binary, "or"), registers), 0)
    return builder.any(condition)


def _widest(routine: Routine) -> int:
    return max(node.dtype.itemsize for node in (routine.result, *routine.arguments))


def _evaluate(frame: Frame, routine: Routine, *args: Value) -> Value:
    values = dict(zip(routine.arguments, args, strict=True))
    for node in topological([routine.result], values):
        values[node] = compute(frame, node, [values[arg] for arg in node.args], args[0].lanes)
    return values[routine.result]


def run_routine(frame: Frame, routine: Routine, *args: Value) -> Value:
    return (_evaluate if _is_inlined(routine) else _call)(frame, routine, *args)


def makes_call(node: Node) -> bool:
    return node.op == "rarely" and not _is_inlined(node.attr)


def _is_inlined(routine: Routine) -> bool:
    nodes = topological([routine.result])
    return len(nodes) <= LONGEST_INLINED and all(node.op != "rarely" for node in nodes)


def _call(frame: Frame, routine: Routine, *args: Value) -> Value:
    builder, element = frame.builder, element_type(routine.result.dtype)
    lanes = frame.machine.register_bytes // _widest(routine)
    if routine not in builder.module.routines:
        builder.module.routines[routine] = name = (
            f"@{builder.module.prefix}.{routine.name}{len(builder.module.routines)}"
        )
        _write_routine(frame, routine, name, lanes)

    def call(*pieces: Value) -> Value:
        text = f"call {type_name(element, lanes)} {builder.module.routines[routine]}({', '.join(map(str, pieces))})"
        return builder.assign(text, element, lanes)

    return builder.by_pieces(lanes, call, *args)


def _write_routine(caller: Frame, routine: Routine, name: str, lanes: int) -> None:
    frame = Frame(Builder(caller.builder.module), caller.machine)
    args = [Value(f"%x{k}", element_type(node.dtype), lanes) for k, node in enumerate(routine.arguments)]
    result = _evaluate(frame, routine, *args)
    frame.builder.do(f"ret {result}")
    frame.builder.finish(f"internal {result.type} {name}({', '.join(map(str, args))}) cold noinline #0")
