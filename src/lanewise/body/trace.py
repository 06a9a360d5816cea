"""Sorts the operations of a body.

One whose operands are all scalars from outside is left to the trace around the loop: it is done once, by Python, and so
has the same bits before and after a number has become a symbol. The others go through the usual lowerings.
"""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

from lanewise import ir, ops
from lanewise.array import callees
from lanewise.array.boundary import Origin
from lanewise.array.dispatch import UNSTEADY, Dispatch, Manner
from lanewise.array.history import History
from lanewise.array.layout import Layout, dense, layout_of, stride_order
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.named import is_integer
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import Numbers, Unsupported, find, name_of
from lanewise.array.selection import is_open
from lanewise.array.stand_in import Held, Private, StandIn, Symbol
from lanewise.array.storage import Access
from lanewise.array.tracer import ACTIVE, MOST_TERMS_FOR_AN_ELEMENT
from lanewise.body import indexing, numbers
from lanewise.body.code import Code, Refusal
from lanewise.body.facts import Bounds, Facts
from lanewise.body.lengths import least_length
from lanewise.body.memory import BodyMemory, Place
from lanewise.ir import Array, DType, Node, Size, dtypes
from lanewise.ir.dtypes import BOOL, FLOAT64, INT64
from lanewise.ir.guarded import Guarded, expression_of
from lanewise.ir.loops import varies
from lanewise.lowerings.ranges import value_range
from lanewise.ops.requirements import Fault
from lanewise.tape import Operand, Register

T = TypeVar("T")

_KINDS = {BOOL: bool, INT64: int, FLOAT64: float}
_MOST_DOUBTS = 8
_LARGEST_SMALL_PRODUCT = 1 << 15
"""Terms. Calling BLAS from Python takes about as long."""


class _Again(BaseException):
    """The pending work has been done, and the nodes that the operation has read are stale."""


class BodyTrace(Dispatch):
    only_collects = True
    memory: BodyMemory

    def __init__(self, outer: Dispatch) -> None:
        hook = outer.tape.before_step
        super().__init__(outer.tape, outer.memory.device, outer.memory.precision, History(), strict=True)
        outer.tape.before_step = hook
        self.outer, self.facts = outer, Facts(outer.guards)
        self.code = Code(self.facts)
        self.memory, self.boundary, self.sizes = BodyMemory(outer, self.code), outer.boundary, self.facts  # type: ignore[assignment]
        self.originals: dict[int, LazyArray] = {}
        """By the `id` of each array that stands for one from outside."""
        self._adopted: dict[int, tuple[LazyArray, LazyArray]] = {}
        self._doubts: list[object] = []
        self._granted: list[object] = []
        self._tests, self._may_restart, self._is_operating = 0, False, False
        self.facts.on_doubt = self._doubt

    def close(self) -> None:
        """Breaks the circles of references, so that the call's arrays are freed at once."""
        for each in (self.memory, self.code, self.facts, self):
            vars(each).clear()

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        token, self.outer.inner = ACTIVE.set(self), self
        try:
            with self.facts.in_use():
                yield
        finally:
            ACTIVE.reset(token)
            self.outer.inner = None

    @contextlib.contextmanager
    def hoisting(self) -> Iterator[None]:
        token, self.outer.inner = ACTIVE.set(self.outer), None
        try:
            yield
        finally:
            ACTIVE.reset(token)
            self.outer.inner = self

    # Values

    def is_varying(self, value: object) -> bool:
        """Whether it may differ from round to round. Any array may."""
        if type(value) is Guarded:
            return varies(value.expression)
        is_array = isinstance(value, LazyArray) and type(value) is not LazyScalar
        return is_array or (isinstance(value, StandIn) and value._trace is self)

    def adopted(self, value: Any, scalars: bool = False) -> Any:
        """An array from outside as one of the body's."""
        if not isinstance(value, LazyArray) or value._trace is self or (type(value) is LazyScalar and not scalars):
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
        """An array from outside that lies in it."""
        return next(each for each in self.originals.values() if each._storage is place.outer)

    def scalar_at(self, name: str, dtype: DType) -> LazyScalar:
        layout = dense((), dtype)
        return LazyScalar(self, Place(layout, layout, Access.PRIVATE, is_derived=True, name=name), layout)

    def number(self, value: Node | LazyScalar) -> Symbol:
        """Python's bool, int or float with this value."""
        scalar = self.new(value, scalar=True) if type(value) is Node else value
        return Symbol(self, cast(Register, scalar), _KINDS[scalar.dtype], True)

    def integer(self, size: Any) -> Any:
        """Python's int that equals a size."""
        if not varies(expression := expression_of(size)):
            return self.outer.exposed(self.facts.outside(expression))
        symbol = Symbol(self, cast(Register, None), int, True)
        symbol._size = self.facts.inside(expression)
        return symbol

    def exposed(self, value: object) -> Any:
        return mapped(lambda x: self.integer(x) if type(x) is Guarded else x, value)

    def size_of(self, value: Any) -> Size | None:
        """An integer as a polynomial, if it has one."""
        if type(value) is Symbol and value._trace is self:
            return None if value._size is None else expression_of(value._size)
        if type(value) is Symbol:
            return expression_of(self.outer.sized(value)) if is_integer(value) and not value._from_data else None
        if type(value) is Guarded:
            return value.expression
        return operator.index(value) if type(value) is int or issubclass(type(value), np.integer) else None

    def length(self, size: Size) -> Any:
        """For a size that is not negative. Equal ones get one name, so that their arrays are seen to fit."""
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
        if node.dtype == INT64 and dtypes.is_float(dtype):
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

    def _sized(self, value: Any) -> object:
        if type(value) is not Symbol or (size := self.size_of(value)) is None:
            return self._known(value)
        if varies(size):
            self.code.require(size)
        return self.length(size)

    def read(self, value: Any) -> Node:
        return super().read(self.adopted(value, scalars=True))

    def constant(self, array: Array) -> LazyArray:
        layout = layout_of(array)
        return self.new(self.memory.read_plain(array), stride_order(layout.shape, layout.strides), dtype=array.dtype)

    def is_worth_contracting(self, terms: int, moved: Sequence[int]) -> bool:
        if any(
            self.facts.proves(MOST_TERMS_FOR_AN_ELEMENT * expression_of(count) - expression_of(terms), True)
            for count in moved
        ):
            return True
        return self.facts.proves(_LARGEST_SMALL_PRODUCT - expression_of(terms))

    # Checks

    def early(self, node: Node) -> Node:
        """For a scalar that is about to be computed ahead of the pending work."""
        if self._may_restart and self.memory.is_heavy(node):
            self._may_restart = False
            self.memory.flush()
            raise _Again
        return node

    def forbid(self, condition: Node) -> None:
        flag = self.new(self.early(condition), scalar=True)
        self.memory.flush_scalars()
        self.code.forbid(self.read(flag))

    def finds_fault(self, fault: Fault) -> bool:
        if 0 not in fault.condition.shape:
            axes = range(fault.condition.ndim)
            self.forbid(ir.reduce("or", fault.condition, axes) if axes else fault.condition)
        return False

    def _doubt(self, question: Any) -> bool:
        """An operation is first tried as if lengths differed and tests failed, and the other way if that raises."""
        if question in self._granted:
            if not isinstance(question, int):
                self.code.forbid(ir.not_equal(ir.size_value(question), 0))
                self.facts.equate(question)
            return True
        self._doubts.append(question)
        return False

    def decide(self, value: StandIn) -> bool:
        if not self.is_busy:
            raise Refusal("code that is not traced tests a value that changes from round to round")
        condition = self.truth(value)
        self._tests += 1
        answer = self._doubt(self._tests)
        self.forbid(~condition if answer else condition)
        return answer

    def truth(self, value: object) -> Node:
        node = self.read(value)
        if any(size != 1 for size in node.shape):
            raise ValueError("The truth value of an array with more than one element is ambiguous")
        return ir.cast(ir.reshape(node, ()), BOOL)

    # Operations

    def call(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
        args, kwargs = mapped(self.adopted, self.exposed((args, kwargs)))
        operands = list(leaves((args, kwargs)))
        lowering, _ = find(function, args)
        if not any(map(self.is_varying, operands)) and not (lowering and lowering.creates and not self.is_busy):
            return self._hoisted(function, args, kwargs)
        if self._is_operating:
            return self._dispatch(function, args, kwargs)
        self._check_index(function, args)
        try:
            return self._attempted(lambda: self._dispatch(function, args, kwargs), function, operands)
        except Refusal:
            if any(map(self.is_varying, operands)):
                raise
        return self._hoisted(function, args, kwargs)

    def _attempted(self, operation: Callable[[], T], function: object, operands: Sequence[Any]) -> T:
        if least := least_length(function, operands):
            for array in [x for x in operands if isinstance(x, LazyArray) and not is_open(x)]:
                for size in filter(varies, map(expression_of, array._layout.shape)):
                    self.code.require(size - least)
        self._is_operating, self._may_restart, self._granted = True, True, []
        try:
            while True:
                path = self.code.path
                self._doubts, self._tests = [], 0
                known, equal, count = dict(path.known), path.equal, len(path.statements)
                try:
                    return operation()
                except _Again:
                    continue
                except (Exception, Refusal):
                    if not self._doubts or len(self._granted) == _MOST_DOUBTS:
                        raise
                self._granted.append(self._doubts[-1])
                path.statements[count:] = [each for each in path.statements[count:] if not self.code.is_check(each)]
                path.known, self.facts.equal = known, equal
        finally:
            self._is_operating = self._may_restart = False
            self._granted = []

    def _hoisted(self, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]) -> Any:
        is_plain = all(not isinstance(x, Held | Private) or type(x) is Symbol for x in leaves((args, kwargs)))
        if any(type(x) is Symbol and x.is_array for x in leaves((args, kwargs))):
            self.refuse(function, UNSTEADY)
        if not is_plain or not callees.is_pure(function) or callees.may_write(function, args, kwargs):
            self.refuse(function, "Lanewise cannot compile it")
        with self.hoisting():
            result = self.outer.call(function, *args, **kwargs)
        return mapped(self._fresh, result)

    def _fresh(self, value: Any) -> object:
        """Each round gets an array of its own."""
        if type(value) is Symbol and value.is_array:
            raise Refusal("it makes an array whose length depends on data")
        if not isinstance(value, LazyArray) or type(value) is LazyScalar:
            return value
        array = self.adopted(value)
        return self.new(self.read(array), stride_order(array.shape, array.strides), dtype=array.dtype)

    def _dispatch(self, function: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, object]) -> Any:
        try:
            if not kwargs and (result := numbers.calculated(self, function, args)) is not NotImplemented:
                return result
            if function in (operator.getitem, operator.setitem) and type(args[0]) is LazyArray:
                array, index = indexing.resolved(self, *args[:2])
                if index is None and function is operator.getitem:
                    return array
                if index == () and np.ndim(args[2:] and args[2]) and function is operator.setitem:
                    raise Unsupported("an array is assigned to one element")
                args = array, ... if index is None else index, *args[2:]
            lowering, arguments = find(function, args)
            if lowering is None or lowering.calls_back:
                raise Unsupported("Lanewise has no kernel for it")
            if not lowering.is_elementwise and lowering.numbers is Numbers.FLOATS and function is not operator.setitem:
                arguments = (*mapped(self.as_scalar, arguments[:1]), *arguments[1:])
            call = mapped(lambda x: self.adopted(x, scalars=True), (arguments, kwargs))
            if any(isinstance(x, Held | Private) and (type(x) is not Symbol or x.is_array) for x in leaves(call)):
                raise Unsupported("an operand is not a plain array")
            return self._lowered(function, lowering, self._fixed(lowering, call))
        except Unsupported as reason:
            if self.lanes is not None:
                raise
            self.refuse(function, str(reason))

    def as_scalar(self, value: object) -> object:
        """A number that varies, as the NumPy scalar that it would be in an array."""
        return self.new(self.read(value), scalar=True) if type(value) is Symbol and self.is_varying(value) else value

    def refuse(self, function: object, reason: str | None) -> NoReturn:
        raise Refusal(f"{name_of(function)}: {reason or 'Lanewise cannot compile it'}")

    def step(
        self,
        function: object,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        manner: Manner,
        reason: str | None = None,
        origin: Origin | None = None,
        is_steady: bool = False,
        reports_exception: bool = False,
    ) -> Any:
        if manner is not Manner.PURE or any(map(self.is_varying, leaves((args, kwargs)))):
            self.refuse(function, reason or ("it has an effect" if manner is not Manner.PURE else None))
        with self.hoisting():
            return mapped(self._fresh, self.outer.step(function, args, kwargs, manner, reason, origin, is_steady))

    def reals(self, values: Sequence[object], shares: bool) -> list[Operand]:
        if shares or any(map(self.is_varying, leaves(list(values)))):
            raise Refusal("Python needs a value that changes from round to round")
        with self.hoisting():
            return self.outer.reals(values, shares)

    def current_form(self, value: object) -> object:
        return self.adopted(self.boundary.current(value))

    def peek(self, array: LazyArray) -> Array:
        raise Unsupported("it needs the values of an array")

    def value_of(self, scalar: LazyArray) -> Any:
        return self.peek(scalar)

    def are_errors_watched(self) -> bool:
        return False

    def end_operation(self) -> None:
        """Nothing is held, and nothing falls back."""
