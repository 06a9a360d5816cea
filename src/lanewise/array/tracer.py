"""The trace of one call, as lowerings see it: they read nodes from arrays, and make arrays of nodes.

Every operation comes to `call`, which `dispatch.py` provides.
"""

from __future__ import annotations

import abc
import contextlib
import contextvars
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from lanewise import ir, ops
from lanewise.array import placement
from lanewise.array.counts import Counts
from lanewise.array.device import Device
from lanewise.array.layout import Order, dense, is_dense, layout_of, may_overlap_itself, window
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.locations import user_line
from lanewise.array.memory import Memory
from lanewise.array.named import NamedSizes, is_integer
from lanewise.array.operands import as_plain, check_output, fitted, holds_lazy, leaves, mapped
from lanewise.array.placement import supported
from lanewise.array.registry import LOWERINGS, Lowering, Unsupported
from lanewise.array.stand_in import Held, StandIn, Symbol, type_of
from lanewise.array.storage import Access, Storage
from lanewise.array.views import VIEWS
from lanewise.ir import Array, DType, Node, Precision
from lanewise.ir.dtypes import is_complex, part_of
from lanewise.ir.guarded import Guarded, Guards, expression_of
from lanewise.ops.promotion import as_node
from lanewise.ops.requirements import Fault
from lanewise.tape import Register, Roster, Tape

ACTIVE: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("lanewise_trace", default=None)

DEPENDS_ON_DATA = "a size or an option depends on data"

MOST_TERMS_FOR_AN_ELEMENT = 4
_HUGE_BYTES = 1 << 30
_AS_A_SIZE = "a number that is used as a size, an index, a key or an option"


class Lanes(Protocol):
    """What a trace needs of `selection.Lanes`."""

    def spread(self, trace: Trace) -> Node: ...


class Assumption(NamedTuple):
    """A value that a replay depends on, for `explain`."""

    place: str
    what: str
    value: object
    is_of_data: bool
    is_changing: bool
    """Whether it is of a symbol, which has had another value before."""


class Trace(abc.ABC):
    """What lowerings call to read operands, and to make and write arrays."""

    iterate: Callable[[object], Iterator[object]] = staticmethod(iter)  # type: ignore[assignment]
    """Iterates over a value that is held. The recorder sets it."""
    inner: Any = None
    """While the body of a loop is recorded: its trace, which gets the operations."""
    hashes_unguarded = False
    """Whether a symbol's hash needs no guard, since the outcome of the search has one."""
    only_collects = False
    """Whether its nodes are for a graph, so that no memory is used and nothing can be left to NumPy to save time."""

    def __init__(self, tape: Tape, device: Device, precision: Precision, strict: bool) -> None:
        self.tape = tape
        self.strict = strict
        """Whether to trace all that can be, even if each call then needs a trace of its own."""
        self.counts = Counts()
        self.memory = Memory(tape, device, precision, self.counts)
        self.sizes = NamedSizes(tape, lambda size: self.assume(_AS_A_SIZE, size, is_changing=True))
        self.guards: Guards = self.sizes
        """Where comparisons of its named sizes leave their bounds."""
        self.assumptions: list[Assumption] | None = None
        self.has_selections = False
        self.selections: Roster[LazyArray] = Roster(tape)
        self.lanes: Lanes | None = None
        """While an operation on selections is lowered for whole arrays: which elements count."""
        self.is_busy = False
        """Whether an operation of the user's is under way, of which further calls are parts."""
        self.is_derived = False
        """Whether the present operation has read anything that depends on an argument."""
        self.is_watched = False
        """Whether floating-point errors must raise or be reported, as under `np.errstate`. Kernels cannot do that."""

    @staticmethod
    def current() -> Trace | None:
        return ACTIVE.get()

    @abc.abstractmethod
    def call(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
        """`function(*args, **kwargs)`: lowered if it can be, and otherwise run on real values."""

    @abc.abstractmethod
    def fall_back(
        self, function: Callable[..., object], args: tuple[object, ...], reason: str | None, is_steady: bool = False
    ) -> Any:
        """Runs a pure function on real values. With a `reason` it counts as a fallback.

        An array that it gives is lazy if it `is_steady`, or if its shape does not seem to depend on data.
        """

    @abc.abstractmethod
    def decide(self, value: StandIn) -> bool:
        """`bool(value)`. A replay holds if it comes out the same."""

    @abc.abstractmethod
    def value_of(self, scalar: LazyArray) -> Any:
        """The NumPy scalar, for a message. A replay holds only for that value."""

    def finds_fault(self, fault: Fault) -> bool:
        """Whether the condition holds for any element. A graph says no, and checks in each run."""
        return bool(self.new(ir.reduce("or", fault.condition, range(fault.condition.ndim))))

    def parameter(self, symbol: Symbol, dtype: DType) -> Node:
        """The symbol's number in a kernel."""
        node, follower = self._scalar_node(self.tape.call(dtype.type, symbol._register), dtype), self.memory.follower
        return symbol._nodes.setdefault(dtype, node if follower is None else follower.parameter(symbol, node))

    def _scalar_node(self, scalar: Register, dtype: DType) -> Node:
        if is_complex(dtype):
            parts = (self.tape.call(getattr, scalar, name) for name in ("real", "imag"))
            return ir.make_complex(*(self._scalar_node(part, part_of(dtype)) for part in parts))
        is_nan = dtype.kind not in "biu" and self.tape.ask(math.isnan, scalar)
        op, attribute = ("constant", dtype.type(math.nan)) if is_nan else ("symbol", scalar)
        return Node(op, (), dtype, (), attribute)

    def check_cast(self, source: DType, target: DType) -> None:
        """Declines a cast that drops imaginary parts, so that NumPy warns of it. A strict trace does the cast."""
        if is_complex(source) and target.kind not in "bc" and not self.strict:
            raise Unsupported("it discards imaginary parts, of which NumPy warns")

    def is_worth_contracting(self, terms: int, moved: Sequence[int]) -> bool:
        """Whether a kernel, and not BLAS, does a matrix product of so many terms.

        `moved` has the sizes of its operands and its result.
        """
        return any(terms <= MOST_TERMS_FOR_AN_ELEMENT * count for count in moved)

    @property
    def may_decline(self) -> bool:
        """Whether work may be left to NumPy for the sake of speed."""
        return not (self.strict or self.only_collects) and self.memory.device.target is None

    def satisfies(self, symbol: Symbol, test: Callable[..., bool], *args: object) -> bool:
        """`test(number, *args)` for the symbol's number. The answer is guarded."""
        if test is ops.pow.depends_on and self.is_active(symbol):  # its short cuts have no derivative by the exponent
            return False
        return self.tape.ask(test, symbol._register, *args)

    def is_active(self, value: object) -> bool:
        """Whether the value depends on an argument that is being differentiated."""
        return self.memory.follower is not None and self.memory.follower.is_active(value)

    def call_from_numpy(
        self, array: object, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
    ) -> object:
        """Takes a call that comes through `__array_function__`.

        NumPy looks for arrays in any sequence, and would come back for one that we failed to replace. So other
        sequences become lists, and if that does not help, NumPy's dispatch is passed by.
        """
        if not any(leaf is array for leaf in leaves((tuple(args), kwargs))):
            args = [list(x) if isinstance(x, Sequence) and not isinstance(x, str | tuple) else x for x in args]
            if not any(leaf is array for leaf in leaves(args)):
                function = getattr(function, "_implementation", function)
        return self.call(function, *args, **kwargs)

    def lower(self, lowering: Lowering | None, args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
        """Runs the lowering. Arguments that do not fit its signature raise `Unsupported`."""
        if lowering is None:
            raise Unsupported("Lanewise has no kernel for it")
        try:
            return lowering.body(self, *args, **kwargs)
        except TypeError as error:
            if error.__traceback__ is not None and error.__traceback__.tb_next is None:
                raise Unsupported("Lanewise has no kernel for it with these arguments") from None
            raise

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Ends the present operation for a while, so that a lowering can call the user's code."""
        state, self.is_busy = (self.is_busy, self.is_derived), False
        try:
            yield
        finally:
            self.is_busy, self.is_derived = state[0], state[1] or self.is_derived

    # Values that Python needs

    def known(self, value: object) -> Any:
        """The nested value, with each symbol's number in its place. A replay holds only for those numbers."""
        return mapped(self._known, value)

    def _known(self, value: object) -> object:
        if type(value) is Symbol and value._size is not None and value._kind is int and not value._from_data:
            if self.is_busy and self.may_decline and self.sizes.of_data & ir.sizes.names(expression_of(value._size)):
                raise Unsupported(DEPENDS_ON_DATA)
            return operator.index(value._size)
        if not isinstance(value, Held) or type(value._register) is not Register:
            return value
        if self.is_busy and ((value._from_data and not self.strict) or isinstance(value, np.ndarray)):
            raise Unsupported(DEPENDS_ON_DATA)
        if self.memory.follower is not None:
            self.memory.follower.refuse(value, "code that is not traced needs the very number")
        number = self.tape.equal(value._register)
        self.assume(_AS_A_SIZE, number, value._from_data, is_changing=True)
        return number

    def sized(self, value: object) -> Any:
        """As `known`, but an integer becomes a named size. Those are for lowerings: the function gets symbols."""
        return mapped(self._sized, value)

    def _sized(self, value: Any) -> object:
        can_be_named = is_integer(value) and self.memory.device.names_sizes and (self.strict or not value._from_data)
        return self.sizes.of_symbol(value) if can_be_named else self._known(value)

    def named(self, symbol: Symbol) -> Any:
        """An integer as a named size, even if it comes from data."""
        return self.known(symbol) if self.only_collects else self.sizes.of_symbol(symbol)

    def length_from_data(self, symbol: Symbol) -> int:
        """The named size for a length that was computed from data. 0 and 1 stay plain numbers, as everywhere."""
        size: int = self.named(symbol)
        self.sizes.note_data([size])
        return size if size > 1 else int(size == 1)

    def exposed(self, value: object) -> Any:
        """The nested value, with a symbol in place of each named size, as the user's function must see it."""
        return mapped(lambda x: Symbol.of_size(self, x) if type(x) is Guarded else x, value) if self.sizes else value

    def assume(self, what: str, value: object, is_of_data: bool = False, is_changing: bool = False) -> None:
        """Tells a report that a replay will hold only for this value."""
        if self.assumptions is not None:
            self.assumptions.append(Assumption(user_line(), what, value, is_of_data, is_changing))

    def peek(self, array: LazyArray) -> Array:
        """The values of a constant, to be read at once and not kept. Any other array raises `Unsupported`."""
        storage = array._storage
        if self.strict and type(array) is LazyScalar and not self.is_active(array):
            return np.asarray(self.value_of(array))
        if not isinstance(storage.memory, np.ndarray):
            raise Unsupported("NumPy's own code needs the values")
        return window(storage.memory, array._layout)

    # Reads

    def operand(self, value: object) -> Any:
        """As `read`, but a number stays a number, which is how operators take it."""
        kind = type_of(value := self.exposed(value) if type(value) is Guarded else value)
        if kind in (float, int, bool, complex):
            return value
        return value if kind in np.ScalarType and np.dtype(kind) in placement.RAW else self.read(value)

    def read(self, value: object) -> Node:
        """What an array holds now, in native byte order."""
        if self.is_watched:
            raise Unsupported("the program asks for floating-point errors, which kernels do not report")
        if isinstance(value, LazyArray):
            self.is_derived |= value._storage.is_derived
            return self.memory.read(value._storage, value._layout)
        value = self.exposed(value) if type(value) is Guarded else value
        if type(value) is Symbol and not value.is_array:
            supported(np.dtype(value.__class__))
            return as_node("read", value)
        if type(value) in (list, tuple) and (assembled := self.assembled(value)) is not value:
            return self.read(assembled)
        return self.memory.read_plain(as_plain(value))

    def assembled(self, value: object) -> Any:
        """A list that holds lazy values or symbols as one array, and anything else as it is."""
        if type(value) not in (list, tuple):
            return value
        if holds_lazy(value):
            return self.lower(LOWERINGS[np.asarray], (value,), {})
        return self.call(np.asarray, value) if Symbol in map(type, leaves(value)) else value

    # New arrays and writes

    def new(self, node: Node, order: Order = None, scalar: bool = False, dtype: DType | None = None) -> LazyArray:
        """A new array that will hold the node's values. `dtype` may ask for the other byte order, or `longlong`."""
        layout = dense(node.shape, node.dtype if dtype is None else dtype, order)
        if not self.only_collects and layout.nbytes >= _HUGE_BYTES:  # a lack of memory must lose no earlier write
            self.memory.held.append(node)
            self.memory.evaluate(self.memory.unwritten)
        if dtype is not None:
            node = placement.encoded(node, dtype)
        if order is not None:
            node = ir.permute(node, order)
        frame = layout if order is None and dtype is None else dense(node.shape, node.dtype)
        storage = self.memory.add(Storage(layout, frame, Access.PRIVATE, None, node, self.is_derived))
        return (LazyScalar if scalar and not node.shape else LazyArray)(self, storage, layout)

    def lazy(self, value: object) -> LazyArray:
        """A constant: a private copy of plain data. NumPy does the work on it until it meets a lazy value."""
        if type(value) is Symbol or type(value) in (list, tuple):
            array: LazyArray = self.call(np.array, value)
            if not isinstance(array, LazyArray):
                raise Unsupported("an operand is not an array of numbers")
            return array
        plain = np.array(as_plain(value))
        supported(plain.dtype)
        return self.constant(plain)

    def constant(self, array: Array) -> LazyArray:
        """A lazy constant that takes over the array, to which nothing else may refer."""
        if not is_dense(layout := layout_of(array)):
            return self.constant(array.copy("K"))
        return LazyArray(self, self.memory.add(Storage.over(array, layout, Access.CONSTANT)), layout)

    def write(self, target: object, node: Node) -> None:
        """`target[...] = node`"""
        if not isinstance(target, LazyArray):
            raise Unsupported("the array written to is not the trace's")
        layout, storage = target._layout, target._storage
        if not layout.writeable:
            raise ValueError(f"assignment destination of shape {layout.shape} is read-only")
        self.check_cast(node.dtype, layout.dtype)
        node = fitted(node, layout.shape, supported(layout.dtype))
        if may_overlap_itself(layout):
            raise Unsupported("the array written to overlaps itself")
        if 0 not in layout.shape:
            if storage.is_host and storage.access is not Access.SHARED and self.memory.device.target is not None:
                storage.leave_memory()
            storage.is_derived, storage.is_host, storage.host_limit = storage.is_derived or self.is_derived, False, 0
            self.memory.write(storage, layout, node)

    def deliver(
        self,
        name: str,
        node: Node,
        out: Any,
        order: Order = None,
        casting: str = "same_kind",
        dtype: DType | None = None,
    ) -> Any:
        """The result of an operation that takes `out=`: that array, after the write, or else a new one."""
        if out is None:
            return self.new(node, order, scalar=True, dtype=dtype)
        check_output(name, out, node.shape, node.dtype, casting)
        self.write(out, node)
        return out

    def view(self, array: LazyArray, function: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
        """`function(array, *args, **kwargs)`, for one of `VIEWS`."""
        if isinstance(array, LazyScalar):
            array = self.new(self.read(array), dtype=array.dtype)
        try:
            layout = VIEWS[function](array._layout, *mapped(self.plain_integers, args), **kwargs)
        except TypeError:
            layout = None
        if layout is None:
            raise Unsupported("it gives no plain view of this array")
        return array if layout is array._layout else array.with_layout(layout)

    def plain_integers(self, value: object) -> object:
        """Turns a NumPy integer, or a list of them in a constant array, into Python's, for a size or a bound."""
        if isinstance(value, np.ndarray | np.integer) and value.dtype.kind in "iu" and value.ndim < 2:
            return (self.peek(value) if isinstance(value, LazyArray) else value).tolist()
        return value
