"""The values of a body: its own views of the arrays and numbers from outside, and the integers that change."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from lanewise import ir, ops
from lanewise.array.dispatch import Dispatch
from lanewise.array.layout import Layout, dense, layout_of, stride_order
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.named import is_integer
from lanewise.array.operands import mapped
from lanewise.array.registry import Unsupported
from lanewise.array.selection import is_open
from lanewise.array.stand_in import Held, StandIn, Symbol
from lanewise.array.storage import Access
from lanewise.body.checks import CheckedTrace
from lanewise.body.code import Refusal
from lanewise.body.facts import Bounds
from lanewise.body.memory import Place
from lanewise.ir import Array, DType, Node, Size, dtypes
from lanewise.ir.dtypes import BOOL, COMPLEX128, FLOAT64, INT64
from lanewise.ir.guarded import Guarded, expression_of
from lanewise.ir.loops import varies
from lanewise.lowerings.ranges import value_range
from lanewise.tape import Register

_KINDS = {BOOL: bool, INT64: int, FLOAT64: float, COMPLEX128: complex}


class ValueTrace(CheckedTrace):
    """Turns values from outside into the body's, and integers into polynomials and back."""

    def __init__(self, outer: Dispatch) -> None:
        super().__init__(outer)
        self.originals: dict[int, LazyArray] = {}
        """The array from outside, by the `id` of the body's array that stands for it."""
        self._adopted: dict[int, tuple[LazyArray, LazyArray]] = {}

    def is_varying(self, value: object) -> bool:
        """Whether the value may differ from round to round. Any array may."""
        if type(value) is Guarded:
            return varies(value.expression)
        is_array = isinstance(value, LazyArray) and type(value) is not LazyScalar
        return is_array or (isinstance(value, StandIn) and value._trace is self)

    def adopted(self, value: object, scalars: bool = False) -> object:
        """`own` for an array, and for a lazy scalar too if `scalars` is set. Any other value stays as it is."""
        if isinstance(value, LazyArray) and (scalars or type(value) is not LazyScalar):
            return self.own(value)
        return value

    def own(self, value: LazyArray) -> LazyArray:
        """The body's array for one from outside, with the same layout over the variable that mirrors its storage."""
        if value._trace is self:
            return value
        if id(value) not in self._adopted:
            self._adopted[id(value)] = value, self._mirrored(value)
        return self._adopted[id(value)][1]

    def _mirrored(self, value: LazyArray) -> LazyArray:
        with self.hoisting():
            array = self.outer.current_form(value)
        if not isinstance(array, LazyArray) or is_open(array) or not dtypes.ALL.count(array.dtype.newbyteorder("=")):
            raise Refusal("an operand is no array of a steady length and a type that kernels take")
        if type(array) is LazyScalar:
            return self.scalar_at(self.code.variable(array.dtype, given=array), array.dtype)
        offset, shape, strides, dtype, writeable = array._layout
        place, itemsize = self.memory.mirror(array._storage), dtype.itemsize
        steps = [
            self.memory.aligned(stride, itemsize) if size > 1 else 0
            for size, stride in zip(shape, strides, strict=True)
        ]
        layout = Layout(
            self.memory.aligned(offset, itemsize), (*map(self.facts.inside, shape),), (*steps,), dtype, writeable
        )
        mirror = LazyArray(self, place, layout, None if array._base is None else LazyArray(self, place, place.layout))
        self.originals[id(mirror)] = array
        return mirror

    def original_of(self, place: Place) -> LazyArray:
        """An array from outside that lies in this storage."""
        return next(each for each in self.originals.values() if each._storage is place.outer)

    def scalar_at(self, name: str, dtype: DType) -> LazyScalar:
        """The scalar that reads the variable of that name."""
        layout = dense((), dtype)
        return LazyScalar(self, Place(layout, layout, Access.PRIVATE, is_derived=True, name=name), layout)

    def number(self, value: Node | LazyScalar) -> Symbol:
        """Python's bool, int, float or complex with this value."""
        scalar = self.new(value, scalar=True) if type(value) is Node else value
        return Symbol(self, cast(Register, scalar), _KINDS[scalar.dtype], True)

    def integer(self, size: Size) -> object:
        """Python's int that equals a size."""
        if not varies(expression := expression_of(size)):
            return self.outer.exposed(self.facts.outside(expression))
        symbol = Symbol(self, cast(Register, None), int, True)
        symbol._size = self.facts.inside(expression)
        return symbol

    def exposed(self, value: object) -> object:
        return mapped(lambda x: self.integer(x.expression) if type(x) is Guarded else x, value)

    def size_of(self, value: Any) -> Size | None:
        """An integer as a polynomial, if it has one."""
        if type(value) is Symbol and value._trace is self:
            return None if value._size is None else expression_of(value._size)
        if type(value) is Symbol:
            return expression_of(self.outer.sized(value)) if is_integer(value) and not value._from_data else None
        if type(value) is Guarded:
            return value.expression
        return operator.index(value) if type(value) is int or issubclass(type(value), np.integer) else None

    def length(self, size: Size) -> object:
        """A size that is not negative, as a length. Equal ones get one name, so that their arrays are seen to fit."""
        if not varies(size := self.facts.plain(size)):
            return self.facts.inside(size)
        lengths = self.code.path.known.get("lengths", {})
        for other, name in lengths.items():
            if size == name or (not varies(size - other) and self.facts.outside(size - other) == 0):
                return self.facts.inside(name)
        name = self.code.named(ir.size_value(size), Bounds(size, size, is_length=True))
        self.code.path.known["lengths"] = lengths | {size: name}
        return self.facts.inside(name)

    def parameter(self, symbol: Symbol, dtype: DType) -> Node:
        node = ir.size_value(symbol._size) if symbol._size is not None else self.read(symbol._register)
        if node.dtype == INT64 and dtype.kind in "iu" and dtype != INT64:
            least, greatest = np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1)
            if (size := self.size_of(symbol)) is not None:
                self.code.require(size - least)
                self.code.require(min(greatest, 2**62) - size)
            elif not least <= (found := value_range(node))[0] <= found[1] <= greatest:
                self.forbid((node < least) | (node > greatest))
        if node.dtype == INT64 and dtype.kind not in "biu":
            node = ir.cast(node, FLOAT64)
        return ir.cast(node, dtype)

    def satisfies(self, symbol: Symbol, test: Callable[..., bool], *args: object) -> bool:
        if test is ops.pow.depends_on:  # its short cuts are within the bound of the general way
            return False
        if type(getattr(test, "__self__", None)) is range:  # `parameter` checks it
            return True
        raise Unsupported("an option changes from round to round")

    def _known(self, value: object) -> object:
        if not isinstance(value, Held):
            return value
        if self.is_varying(value):
            raise Unsupported("an option changes from round to round")
        was_busy, self.outer.is_busy = self.outer.is_busy, True
        try:
            return self.outer.known(value)
        finally:
            self.outer.is_busy = was_busy

    def _sized(self, value: object) -> object:
        if type(value) is not Symbol or (size := self.size_of(value)) is None:
            return self._known(value)
        if varies(size):
            self.code.require(size)
        return self.length(size)

    def read(self, value: object) -> Node:
        return super().read(self.adopted(value, scalars=True))

    def constant(self, array: Array) -> LazyArray:
        layout = layout_of(array)
        return self.new(self.memory.read_plain(array), stride_order(layout.shape, layout.strides), dtype=array.dtype)
