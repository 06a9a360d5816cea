"""Writes LLVM IR as text. No optimiser runs on a kernel afterwards, so what is written is what the machine does."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from lanewise.ir import DType, dtypes

OPTIMISED = '"lanewise-optimised"'
"""The attribute of the one kind of function that LLVM's optimiser is run on: a loop's driver."""

_FLOAT_TYPES = {dtypes.FLOAT32: "float", dtypes.FLOAT64: "double"}
_SUFFIXES = {"half": "f16", "float": "f32", "double": "f64", "ptr": "p0"}


class Value(NamedTuple):
    """An operand: the name of a register, or the text of a constant, with its type."""

    name: str
    element: str
    lanes: int = 0
    """0 for a scalar."""

    @property
    def type(self) -> str:
        return type_name(self.element, self.lanes)

    @property
    def suffix(self) -> str:
        """The type as the name of an intrinsic spells it."""
        element = _SUFFIXES.get(self.element, self.element)
        return f"v{self.lanes}{element}" if self.lanes else element

    def __str__(self) -> str:
        name, element, lanes = self
        return f"<{lanes} x {element}> {name}" if lanes else f"{element} {name}"


def type_name(element: str, lanes: int) -> str:
    return f"<{lanes} x {element}>" if lanes else element


@functools.cache
def element_type(dtype: DType) -> str:
    """LLVM's type for a dtype in a register. The 16-bit floats are held as their bits."""
    if dtype == dtypes.BOOL:
        return "i1"
    return _FLOAT_TYPES.get(dtype) or f"i{dtypes.bits(dtype)}"


def integer(number: int, element: str = "i64", lanes: int = 0) -> Value:
    """An integer constant, or a vector with it in every lane."""
    return Value(f"splat ({element} {number})" if lanes else str(number), element, lanes)


def integers(numbers: Sequence[int], element: str) -> Value:
    """A constant vector."""
    return Value(f"<{element} {f', {element} '.join(map(str, numbers))}>", element, len(numbers))


@functools.lru_cache(maxsize=256)
def _shuffle_mask(order: tuple[int, ...]) -> str:
    return str(integers(order, "i32") if any(order) else Value("zeroinitializer", "i32", len(order)))


def literal(number: np.generic, lanes: int) -> Value:
    """A constant of a NumPy scalar's type, in every lane. With no lanes it is a scalar."""
    element = element_type(number.dtype)
    if element in ("float", "double"):  # both are spelled as the bits of a double
        text = "0x" + struct.pack(">d", number.item()).hex().upper()
    else:
        text = str(int.from_bytes(number.tobytes(), "little", signed=True))
    return Value(f"splat ({element} {text})" if lanes else text, element, lanes)


class Module:
    """The text of a module: functions, declarations and constants. The names of its own symbols begin with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.parts: dict[str, None] = {}
        self.routines: dict[Hashable, str] = {}
        """The symbols of the functions that have been written for kernels to call."""
        self._constants: dict[bytes, Value] = {}
        self._declared: set[str] = set()

    def add(self, text: str) -> None:
        """Adds a definition, unless the module has the same text already."""
        self.parts[text] = None

    def declare(self, name: str, result: str, args: Sequence[Value]) -> None:
        if name not in self._declared:
            self._declared.add(name)
            self.add(f"declare {result} @{name}({', '.join(arg.type for arg in args)})")

    def constant(self, data: bytes) -> Value:
        """The address of these bytes."""
        if data not in self._constants:
            name = f"@{self.prefix}.table{len(self._constants)}"
            escaped = "\\" + data.hex("\\")
            self.add(f'{name} = private unnamed_addr constant [{len(data)} x i8] c"{escaped}", align 64')
            self._constants[data] = Value(name, "ptr")
        return self._constants[data]

    def __str__(self) -> str:
        return "\n".join(self.parts) + "\n"


class Builder:
    """Writes one function, an instruction at a time."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._block = "entry"
        self._names = 0

    def finish(self, header: str) -> None:
        """Adds the function to the module. `header` is what stands between `define` and the body."""
        self.module.add("\n".join([f"define {header} {{", "entry:", *self._entry, *self._lines, "}"]))

    def fresh(self, stem: str = "v") -> str:
        """A name that the function has not used yet."""
        self._names += 1
        return f"{stem}{self._names}"

    def do(self, instruction: str) -> None:
        """Adds an instruction that has no result."""
        self._lines.append(f"  {instruction}")

    def assign(self, instruction: str, element: str, lanes: int = 0) -> Value:
        """Adds an instruction whose result has this type."""
        self._names += 1
        name = f"%v{self._names}"
        self._lines.append(f"  {name} = {instruction}")
        return Value(name, element, lanes)

    def stack(self, size: int, alignment: int = 64) -> Value:
        """The address of so many bytes on the stack, which last for the whole function."""
        name = f"%{self.fresh('stack')}"
        self._entry.append(f"  {name} = alloca [{size} x i8], align {alignment}")
        return Value(name, "ptr")

    def binary(self, op: str, a: Value, b: Value | int) -> Value:
        b = integer(b, a.element, a.lanes) if isinstance(b, int) else b
        return self.assign(f"{op} {a}, {b.name}", "i1" if "cmp" in op else a.element, a.lanes)

    def select(self, condition: Value, chosen: Value, otherwise: Value) -> Value:
        return self.assign(f"select {condition}, {chosen}, {otherwise}", chosen.element, chosen.lanes)

    def convert(self, op: str, x: Value, element: str, lanes: int | None = None) -> Value:
        lanes = x.lanes if lanes is None else lanes
        if (element, lanes) == (x.element, x.lanes):
            return x
        return self.assign(f"{op} {x} to {type_name(element, lanes)}", element, lanes)

    def intrinsic(self, name: str, args: Sequence[Value], element: str, lanes: int = 0) -> Value:
        return self.assign(self._call(name, args, type_name(element, lanes)), element, lanes)

    def effect(self, name: str, args: Sequence[Value] = ()) -> None:
        """An intrinsic with no result."""
        self.do(self._call(name, args, "void"))

    def _call(self, name: str, args: Sequence[Value], result: str) -> str:
        self.module.declare(f"llvm.{name}", result, args)
        return f"call {result} @llvm.{name}({', '.join(map(str, args))})"

    def overloaded(self, name: str, *args: Value) -> Value:
        """An intrinsic whose result has the type of its first operand."""
        return self.intrinsic(f"{name}.{args[0].suffix}", args, args[0].element, args[0].lanes)

    def any(self, mask: Value) -> Value:
        return self.intrinsic(f"vector.reduce.or.{mask.suffix}", [mask], "i1")

    def advance(self, address: Value, distance: Value | int) -> Value:
        """A pointer moved by bytes, or an integer by as much."""
        if distance == 0:
            return address
        distance = integer(distance) if isinstance(distance, int) else distance
        if address.element != "ptr":
            return self.binary("add", address, distance)
        return self.assign(f"getelementptr i8, {address}, {distance}", "ptr", distance.lanes)

    def load(self, address: Value, element: str, lanes: int = 0) -> Value:
        return self.assign(f"load {type_name(element, lanes)}, {address}, align 1", element, lanes)

    def store(self, value: Value, address: Value) -> None:
        self.do(f"store {value}, {address}, align 1")

    def lane(self, x: Value, position: int) -> Value:
        return self.assign(f"extractelement {x}, i32 {position}", x.element)

    def vector(self, scalars: Sequence[Value]) -> Value:
        result = Value("poison", scalars[0].element, len(scalars))
        for position, scalar in enumerate(scalars):
            result = self.assign(f"insertelement {result}, {scalar}, i32 {position}", result.element, result.lanes)
        return result

    def shuffle(self, x: Value, positions: Iterable[int], second: Value | None = None) -> Value:
        """The lanes of `x` at these positions. Those past its end are in `second`."""
        order = tuple(positions)
        if order == tuple(range(x.lanes)):
            return x
        other = second or f"{x.type} poison"
        return self.assign(f"shufflevector {x}, {other}, {_shuffle_mask(order)}", x.element, len(order))

    def splat(self, x: Value, lanes: int) -> Value:
        """A vector with a scalar, or the one lane of a vector, in every lane."""
        if x.name.startswith("splat"):
            return x._replace(lanes=lanes)
        return self.shuffle(x if x.lanes else self.vector([x]), [0] * lanes)

    def pieces(self, x: Value, lanes: int) -> list[Value]:
        """`x` cut into vectors of this width. A shorter vector is repeated to fill one."""
        if x.name.startswith("splat"):
            return [x._replace(lanes=lanes)] * max(1, x.lanes // lanes)
        positions = [*range(x.lanes)] * (lanes // x.lanes + 2)
        return [self.shuffle(x, positions[at : at + lanes]) for at in range(0, x.lanes, lanes)]

    def concatenate(self, parts: Sequence[Value]) -> Value:
        """Joins vectors of one width. Where their number is no power of two, the result has spare lanes at its end."""
        while len(parts) > 1:
            pairs = zip(parts[::2], [*parts[1::2], None], strict=False)
            parts = [self.shuffle(first, range(2 * first.lanes), second) for first, second in pairs]
        return parts[0]

    def by_pieces(self, lanes: int, operation: Callable[..., Value], *args: Value) -> Value:
        """Applies an operation that takes only vectors of this width."""
        results = [operation(*pieces) for pieces in zip(*(self.pieces(arg, lanes) for arg in args), strict=True)]
        return self.shuffle(self.concatenate(results), range(args[0].lanes))

    def loop(
        self,
        start: Value,
        stop: Value,
        step: Value | int,
        body: Callable[[Value, list[Value]], Sequence[Value] | None],
        carried: Sequence[Value] = (),
    ) -> list[Value]:
        """`for index in range(start, stop, step): carried = body(index, carried)`"""
        head, after = self.fresh("loop"), self.fresh("after")
        self.do(f"br {self.binary('icmp slt', start, stop)}, label %{head}, label %{after}")
        before = self.begin(head)
        index, *inside = phis = [value._replace(name=f"%{self.fresh()}") for value in (start, *carried)]
        position = len(self._lines)
        results = body(index, inside) or ()
        following = self.binary("add nsw", index, step)
        # A rotation by nothing costs no instruction, and hides the induction from LLVM's strength reduction, which
        # would take a third of the compile time and leave the code no faster.
        following = self.overloaded("fshl", following, following, integer(0, following.element))
        self.do(f"br {self.binary('icmp slt', following, stop)}, label %{head}, label %{after}")
        last = self.begin(after)
        self._lines[position:position] = [
            f"  {phi.name} = phi {phi.type} [{first.name}, %{before}], [{then.name}, %{last}]"
            for phi, first, then in zip(phis, (start, *carried), (following, *results), strict=True)
        ]
        return [self._phi({before: first, last: then}) for first, then in zip(carried, results, strict=True)]

    def repeat(self, start: Value, stop: Value, step: Value | int, body: Callable[[Value], None]) -> None:
        """A loop that carries nothing."""
        self.loop(start, stop, step, lambda index, _: body(index))

    def branch(
        self,
        condition: Value,
        then: Callable[[], Value | None],
        otherwise: Callable[[], Value | None] = lambda: None,
        is_rare: bool = False,
    ) -> Value:
        """`then() if condition else otherwise()`"""
        arms, after = {self.fresh("then"): then, self.fresh("else"): otherwise}, self.fresh("after")
        weights = ', !prof !{!"branch_weights", i32 1, i32 100000}' * is_rare
        self.do(f"br {condition}, {', '.join(f'label %{label}' for label in arms)}{weights}")
        results = {}
        for label, arm in arms.items():
            self.begin(label)
            if (value := arm()) is not None:
                results[self._block] = value
            self.do(f"br label %{after}")
        self.begin(after)
        return self._phi(results) if results else Value("", "void")

    def when(self, condition: Value, then: Callable[[], Sequence[Value]], otherwise: Sequence[Value]) -> list[Value]:
        """`then() if condition else otherwise`, for a condition that nearly always holds."""
        arm, after = self.fresh("usual"), self.fresh("after")
        self.do(f'br {condition}, label %{arm}, label %{after}, !prof !{{!"branch_weights", i32 1000, i32 1}}')
        before = self.begin(arm)
        results = then()
        self.do(f"br label %{after}")
        last = self.begin(after)
        return [self._phi({before: old, last: new}) for old, new in zip(otherwise, results, strict=True)]

    def begin(self, label: str) -> str:
        """Starts a block, and gives the label of the one that has ended."""
        ended, self._block = self._block, label
        self._lines.append(f"{label}:")
        return ended

    def _phi(self, sources: dict[str, Value]) -> Value:
        first = next(iter(sources.values()))
        incoming = ", ".join(f"[{value.name}, %{label}]" for label, value in sources.items())
        return self.assign(f"phi {first.type} {incoming}", first.element, first.lanes)
