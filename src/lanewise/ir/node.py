"""The one node type of the graph, and the element-wise primitives that its Python operators build.

| op | args | attr | value |
|---|---|---|---|
| input | | strides in bytes | an array given at run time |
| parameter | | a NumPy scalar, never NaN | that number, passed at run time so that a new one compiles nothing |
| constant | | a NumPy scalar | that number, compiled in |
| size | | a size | that size, as an int64 |
| iota | | | 0, 1, 2, ... as int64 |
| empty | | | anything; the base of updates that cover it |
| a primitive | operands | | see `PRIMITIVES` |
| real, imag | a complex number | | that part, as a float |
| complex | two floats | | the number with those parts |
| apply | operands | an `Application` | a function written on the primitives |
| view | source | an index map | `source[map(i)]` |
| reshape | source | | the source's bytes in C order, in another shape and perhaps another dtype |
| reduce | source, perhaps a mask | a primitive, axes | the axes folded and dropped; anything where the mask is false |
| scan | source | a primitive, an axis | the running fold, in order |
| update | base, value, perhaps a mask | an index map, one to one | `base` with `value[i]` at `map(i)`, if `mask[i]` |
| gather | source, an index for each axis | | `source[indices]`, each clamped into range |
| scatter | base, value, an index for each axis | perhaps a primitive | `base` with `value` at the clamped `indices` |
| pack | value, a mask | | the selected elements side by side, in C order; then anything |
| call | operands | a `HostFunction` | what NumPy computes, between kernels |
| loop | operands | a `Loop` | how the loop ended: see `loops.py` |
| marked | a value, operands | a pullback | the value: see `marks.py` |
| after | an operand, the loop | its position | that operand, as the loop leaves it |

An operand of an element-wise node, like an index, has the node's shape or is a scalar. Nodes compare by identity.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from lanewise.ir.dtypes import BOOL, FLOAT32, DType, is_half
from lanewise.ir.sizes import Shape

# fmt: off
PRIMITIVES = {
    # name: (operands, the dtype kinds that it takes). Floats round to nearest, once; integers wrap.
    # `complex_parts.py` says what each does to complex numbers.
    "add": (2, "iufc"), "subtract": (2, "iufc"), "multiply": (2, "iufc"), "negative": (1, "iufc"), "abs": (1, "if"),
    "divide": (2, "fc"), "sqrt": (1, "f"), "fma": (3, "f"), "copysign": (2, "f"),
    "floor": (1, "f"), "ceil": (1, "f"), "trunc": (1, "f"), "rint": (1, "f"),
    # NaN if either is; which of two zeros is not defined.
    "maximum": (2, "biufc"), "minimum": (2, "biufc"),
    "equal": (2, "biufc"), "not_equal": (2, "biufc"), "less": (2, "biufc"), "less_equal": (2, "biufc"),
    "and": (2, "biu"), "or": (2, "biu"), "xor": (2, "biu"), "not": (1, "biu"),
    "count_ones": (1, "iu"), "count_leading_zeros": (1, "iu"),
    # Any value unless the count is below the width. A signed type shifts right arithmetically.
    "shift_left": (2, "iu"), "shift_right": (2, "iu"),
    # Toward zero. The caller keeps out a divisor of 0, and the least integer over -1: they trap.
    "quotient": (2, "iu"),
}
# fmt: on
COMPARISONS = frozenset({"equal", "not_equal", "less", "less_equal"})
PARTS = frozenset({"real", "imag", "complex"})
ELEMENTWISE = frozenset({*PRIMITIVES, *PARTS, "where", "cast", "convert", "bitcast", "lookup", "apply", "rarely"})
FOLDS = ("add", "multiply", "maximum", "minimum", "and", "or", "xor")
"""The primitives that a reduce, a scan or a scatter can fold with. Complex numbers can only be added. In a scatter with
none, the last value wins."""


class Node:
    """A tensor: an operation on other nodes. Never changed once made."""

    __slots__ = ("args", "attr", "dtype", "op", "shape")
    __array_ufunc__ = None  # so that `np.float32(2) * node` reaches `__rmul__`

    def __init__(self, op: str, args: tuple[Node, ...], dtype: DType, shape: Shape = (), attr: Any = None) -> None:
        self.op = op
        self.args = args
        self.dtype = dtype
        self.shape = shape
        self.attr = attr

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def with_args(self, args: tuple[Node, ...]) -> Node:
        return self if args == self.args else Node(self.op, args, self.dtype, self.shape, self.attr)

    def rebuilt(self, new: Mapping[Node, Node]) -> Node:
        """This node over what `new` has for its operands. It is the node itself if none has changed."""
        args = tuple(map(new.__getitem__, self.args))
        return self if args == self.args else Node(self.op, args, self.dtype, self.shape, self.attr)

    def __repr__(self) -> str:
        return f"<{self.op} {self.dtype}{list(self.shape)}>"

    def __bool__(self) -> bool:
        raise TypeError("a node has no truth value while the graph is being built; use `where`")

    def __add__(self, other: Operand) -> Node:
        return primitive("add", self, other)

    def __radd__(self, other: Operand) -> Node:
        return primitive("add", other, self)

    def __sub__(self, other: Operand) -> Node:
        return primitive("subtract", self, other)

    def __rsub__(self, other: Operand) -> Node:
        return primitive("subtract", other, self)

    def __mul__(self, other: Operand) -> Node:
        return primitive("multiply", self, other)

    def __rmul__(self, other: Operand) -> Node:
        return primitive("multiply", other, self)

    def __truediv__(self, other: Operand) -> Node:
        return primitive("divide", self, other)

    def __rtruediv__(self, other: Operand) -> Node:
        return primitive("divide", other, self)

    def __and__(self, other: Operand) -> Node:
        return primitive("and", self, other)

    def __or__(self, other: Operand) -> Node:
        return primitive("or", self, other)

    def __xor__(self, other: Operand) -> Node:
        return primitive("xor", self, other)

    def __lshift__(self, other: Operand) -> Node:
        return primitive("shift_left", self, other)

    def __rshift__(self, other: Operand) -> Node:
        return primitive("shift_right", self, other)

    def __lt__(self, other: Operand) -> Node:
        return primitive("less", self, other)

    def __le__(self, other: Operand) -> Node:
        return primitive("less_equal", self, other)

    def __gt__(self, other: Operand) -> Node:
        return primitive("less", other, self)

    def __ge__(self, other: Operand) -> Node:
        return primitive("less_equal", other, self)

    def __neg__(self) -> Node:
        return primitive("negative", self)

    def __abs__(self) -> Node:
        return primitive("abs", self)

    def __invert__(self) -> Node:
        return primitive("not", self)


Number: TypeAlias = bool | int | float | complex | np.generic
Operand: TypeAlias = Node | Number


def constant(value: Number, dtype: DType) -> Node:
    """A number that belongs to an algorithm. A user's number is a `parameter`."""
    return Node("constant", (), dtype, (), dtype.type(value))


def cast(x: Node, dtype: DType) -> Node:
    """`astype`, defined for every value: see `lanewise.math.conversion`."""
    return x if x.dtype == dtype else Node("cast", (x,), dtype, x.shape)


def as_nodes(operands: Sequence[Operand]) -> tuple[Node, ...]:
    """The operands, with each bare number made a constant of the first node's dtype."""
    dtype = next(x.dtype for x in operands if isinstance(x, Node))
    return tuple([x if isinstance(x, Node) else constant(x, dtype) for x in operands])


def common_shape(args: Iterable[Node]) -> Shape:
    """The one shape of those operands that are not scalars."""
    shape: Shape = ()
    for arg in args:
        if arg.shape != shape and arg.shape:
            if shape:
                raise ValueError(f"operands of shapes {shape} and {arg.shape} must be broadcast first")
            shape = arg.shape
    return shape


def primitive(op: str, *operands: Operand) -> Node:
    """One of `PRIMITIVES` on operands of one dtype. 16-bit floats compute in float32 and round once."""
    args = as_nodes(operands)
    dtype = args[0].dtype
    for arg in args:
        if arg.dtype != dtype:
            raise TypeError(f"{op}: operands of {dtype} and {arg.dtype} must be cast first")
    if is_half(dtype):
        wide = primitive(op, *(cast(arg, FLOAT32) for arg in args))
        return wide if op in COMPARISONS else cast(wide, dtype)
    if dtype.kind not in PRIMITIVES[op][1]:
        raise TypeError(f"the primitive {op} does not take {dtype}")
    return Node(op, args, BOOL if op in COMPARISONS else dtype, common_shape(args))


def topological(roots: Iterable[Node], known: Iterable[Node] = ()) -> list[Node]:
    """Every node that `roots` need, each after its operands; the walk stops short of those that are `known`."""
    order: list[Node] = []
    seen = set(known)
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        stack = [(root, iter(root.args))]
        while stack:
            for arg in stack[-1][1]:
                if arg not in seen:
                    seen.add(arg)
                    stack.append((arg, iter(arg.args)))
                    break
            else:
                order.append(stack.pop()[0])
    return order
