"""Sizes, and the work of a kernel that has no loops, as scalar instructions."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from lanewise.ir import DType, Node, Size, dtypes, sizes
from lanewise.ir.kernel import Nest, Stream
from lanewise.ir.node import PRIMITIVES
from lanewise.ir.stage import WRITES, jumps_of, mask_of
from lanewise.targets.cpu.compute import compute
from lanewise.targets.cpu.frame import Frame
from lanewise.targets.llvm import Builder, Value, element_type, integer

_ON_ANY_WIDTH = frozenset({*PRIMITIVES, "where", "convert", "bitcast", "constant"})


def size_value(builder: Builder, size: Size, named: Callable[[str], Value]) -> Value:
    def of_atom(atom: sizes.Atom) -> Value:
        if isinstance(atom, str):
            return named(atom)
        left, right = (size_value(builder, side, named) for side in (atom.left, atom.right))
        return _floor_div(builder, left, right) if atom.op == "div" else builder.overloaded(f"s{atom.op}", left, right)

    total = None
    for atoms, factor in sizes.terms_of(size).items():
        term = integer((factor + 2**63) % 2**64 - 2**63)
        for position, atom in enumerate(atoms):
            term = of_atom(atom) if factor == 1 and not position else builder.binary("mul", term, of_atom(atom))
        total = term if total is None else builder.binary("add", total, term)
    assert total is not None
    return total


def _floor_div(builder: Builder, dividend: Value, divisor: Value) -> Value:
    if divisor.name.isdecimal() and int(divisor.name).bit_count() == 1:
        return builder.binary("ashr", dividend, int(divisor.name).bit_length() - 1)
    is_zero = builder.binary("icmp eq", divisor, 0)
    safe = builder.select(is_zero, integer(1), divisor)
    quotient, rest = builder.binary("sdiv", dividend, safe), builder.binary("srem", dividend, safe)
    is_above = builder.binary("icmp slt", builder.binary("mul", rest, builder.binary("or", _sign(builder, safe), 1)), 0)
    return builder.select(
        is_zero, integer(0), builder.binary("sub", quotient, builder.convert("zext", is_above, "i64"))
    )


def _sign(builder: Builder, x: Value) -> Value:
    return builder.binary("ashr", x, 63)


class Address(NamedTuple):
    """Where a scalar is kept."""

    pointer: Value
    is_register: bool = False
    """Whether it is a driver's own slot on the stack, where a bool is one bit and not a byte."""

    def load(self, builder: Builder, dtype: DType) -> Value:
        if dtype == dtypes.BOOL and not self.is_register:
            return builder.binary("icmp ne", builder.load(self.pointer, "i8"), 0)
        return builder.load(self.pointer, element_type(dtype))

    def store(self, builder: Builder, value: Value) -> None:
        is_widened = value.element == "i1" and not self.is_register
        builder.store(builder.convert("zext", value, "i8") if is_widened else value, self.pointer)


class Carry(NamedTuple):
    """A register that holds the element that the round before has stored."""

    register: Address
    counter: Value

    def load(self, builder: Builder, dtype: DType, address: Address) -> Value:
        is_first = builder.binary("icmp eq", self.counter, 0)
        builder.branch(is_first, lambda: self.register.store(builder, address.load(builder, dtype)), is_rare=True)
        return self.register.load(builder, dtype)


def write_scalar_nest(
    frame: Frame, nest: Nest, start: Callable[[Stream], Address], carries: Mapping[Node, Carry]
) -> None:
    builder, values = frame.builder, dict[Node, Value]()

    def address(node: Node) -> Address:
        place, jumps = start(node.attr.stream), jumps_of(node)
        return Address(builder.advance(place.pointer, values[jumps[0]])) if jumps else place

    for node in nest.nodes:
        args = [values[arg] for arg in node.args]
        if node.op == "load" and node in carries:
            values[node] = carries[node].load(builder, node.dtype, address(node))
        elif node.op == "load":
            values[node] = address(node).load(builder, node.dtype)
        elif node.op == "index":
            values[node] = builder.convert("trunc", start(node.attr.stream).pointer, element_type(node.dtype))
        elif node.op in _ON_ANY_WIDTH:
            values[node] = compute(frame, node, args, 0)
        elif node.op not in WRITES:
            values[node] = builder.lane(compute(frame, node, [builder.splat(arg, 1) for arg in args], 1), 0)
    for node in nest.stores:

        def write(node: Node = node) -> None:
            place, value = address(node), values[node.args[0]]
            if node.attr.fold is not None:
                value = frame.machine.primitive(
                    builder, node.attr.fold, node.dtype, place.load(builder, node.dtype), value
                )
            place.store(builder, value)
            if node in carries:
                carries[node].register.store(builder, value)

        if (mask := mask_of(node)) is None:
            write()
        else:
            builder.branch(values[mask], write)
