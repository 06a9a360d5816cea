"""The trace of one call. Every operation on a lazy array comes to `Trace.call`, and lowerings build on the rest."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from types import TracebackType
from typing import Any, Self

import numpy as np

from lanewise import ir
from lanewise.array import fallback, masked, placement
from lanewise.array.budget import SMALL_OPERATION, Counts
from lanewise.array.journal import Journal
from lanewise.array.layout import Layout, Order, address, dense, layout_of, may_overlap_itself, viewed
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.locations import user_line
from lanewise.array.memory import Memory
from lanewise.array.messages import name_operation
from lanewise.array.operands import as_plain, check_output, fitted, holds_lazy, leaves, mapped, supported
from lanewise.array.overseer import OVERSEER
from lanewise.array.registry import LOWERINGS, FallbackError, Lowering, Unsupported, find
from lanewise.array.selection import Lanes
from lanewise.array.storage import Place, Storage
from lanewise.ir import Array, DType, Node, Precision, Program
from lanewise.ir.dtypes import BOOL
from lanewise.runtime._native import errors_are_quiet


class _Active(threading.local):
    trace: Trace | None = None


_active = _Active()


class Trace:
    def __init__(
        self,
        precision: Precision = "accurate",
        strict: bool = False,
        replayable: bool = False,
        name: str = "jit",
        most_steps: int = 1,
    ) -> None:
        self.strict = strict
        self.name = name
        self.overseer = OVERSEER.get()
        self.counts = Counts()
        self.journal = Journal(most_steps)
        self.memory = Memory(precision, self.counts, self.journal, replayable)
        self.fallbacks: list[str] = []
        self.given: list[Array] = []
        self.same: list[tuple[int, int]] = []
        self.is_recording = True
        """Afterwards every storage has its memory, and a lazy array is no more than a proxy of it."""
        self.gave_up: str | None = None
        self.has_selections = self.has_constants = False
        self.lanes: Lanes | None = None
        """While an operation on selections is lowered for whole arrays: which elements count."""
        self._wrapped: dict[tuple[int, Layout], LazyArray] = {}
        self._lock = threading.RLock()
        self._is_busy = False
        """Whether an operation of the user's is under way, of which further calls are parts."""
        self._is_derived = False
        """Whether the present operation has read anything that depends on an argument."""
        self._is_watched = False
        """Whether `np.errstate` wants to hear of floating-point errors in the present operation."""

    @staticmethod
    def current() -> Trace | None:
        trace = _active.trace
        return trace if trace is not None and trace.is_recording else None

    @property
    def programs(self) -> list[Program]:
        return self.memory.programs

    @property
    def unrepeatable(self) -> str | None:
        """Why the call cannot be replayed."""
        return self.gave_up or self.journal.obstacle

    def __enter__(self) -> Self:
        self._outer, _active.trace = _active.trace, self
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        _active.trace = self._outer
        with self._lock:
            try:
                if self.is_recording and not self.memory.is_interrupted:
                    self.memory.evaluate(self.memory.waiting())
            finally:
                self.is_recording = False
                self._wrapped.clear()

    def cannot_repeat(self, reason: str) -> None:
        if self.is_recording:
            self.journal.abandon(reason)

    def leave_kernels(self, name: str, reason: str | None) -> None:
        """NumPy is about to compute on more than constants. A trace on another device refuses that."""

    def note_fallback(self, name: str, reason: str | None) -> None:
        """Records that NumPy has computed on the arguments' data."""
        if self.is_recording:
            self.fallbacks.append(f"{user_line()}: {name}: {reason}")
            if not self._is_busy:
                self.check_strict()

    def check_strict(self) -> None:
        """It comes after an operation, so that one which NumPy refuses raises NumPy's error."""
        if self.strict and self.fallbacks:
            raise FallbackError(self.fallbacks[0])

    # What comes in

    def argument(self, array: Any, exposed: bool = False) -> Any:
        return self._wrap(array, exposed, is_derived=True)

    def capture(self, array: Any, exposed: bool = False) -> Any:
        return self._wrap(array, exposed, is_derived=False)

    def _wrap(self, value: Any, exposed: bool, is_derived: bool) -> Any:
        array = np.asanyarray(value)
        position, layout = len(self.given), layout_of(array)
        self.given.append(array)
        if array.dtype.hasobject or not self.is_recording:
            return value
        if isinstance(value, np.generic):
            return self.adopt_scalar(array, is_derived, Place("given", position))
        with self._lock:
            key = (address(array), layout)
            if (lazy := self._wrapped.get(key)) is None:
                lazy = self._wrapped[key] = self.adopt(array, is_derived, Place("given", position))
            else:
                assert lazy._storage.place is not None
                self.same.append((lazy._storage.place.position, position))
                lazy._storage.is_derived |= is_derived
                if lazy._real is not array:
                    lazy = LazyArray(self, lazy._storage, layout, real=array)
            if exposed:
                self.cannot_repeat("the function may reach its arrays by ways that are not traced")
                self.memory.evaluate([lazy._storage])
                self.memory.expose([lazy._storage])
            return lazy

    def adopt(self, array: Array, is_derived: bool, place: Place | None = None) -> LazyArray:
        """The lazy array for memory that no unknown code will touch."""
        if place is not None and self.counts.operations:  # an array met late may share memory with one already written
            sharing = self.memory.sharing(array)
            self.memory.evaluate(sharing)
            for other in sharing:
                other.is_aliased = True
        storage = self.memory.add(Storage.over(array, is_derived, place))
        return LazyArray(self, storage, layout_of(array), real=array)

    def adopt_scalar(self, value: np.generic | Array, is_derived: bool, place: Place | None = None) -> LazyScalar:
        array = np.asarray(value)
        return LazyScalar(self, self.memory.add(Storage.over(array, is_derived, place)), layout_of(array))

    def lazy(self, value: Any) -> LazyArray:
        """A constant: a private copy of plain data. NumPy does the work on it until it meets a lazy value."""
        array = np.array(as_plain(value))
        supported(array.dtype)
        return self.constant(array)

    def constant(self, array: Array) -> LazyArray:
        self.has_constants = True
        storage = self.memory.add(Storage.over(array, is_constant=True))
        storage.owner = array
        return LazyArray(self, storage, layout_of(array))

    # Operations

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """`function(*args, **kwargs)`, recorded if it has a lowering that takes these operands, or else run."""
        result = self._call(function, args, kwargs)
        return result if self.overseer is None else self.overseer.followed((args, kwargs), result, self.is_recording)

    def _call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self.is_recording:
            return fallback.pass_through(self, function, args, kwargs)
        with self._lock:
            if self._is_busy:
                return self._dispatch(function, args, kwargs)
            elements = self.counts.elements
            self._is_busy, self._is_derived = True, False
            self._is_watched = not errors_are_quiet()
            try:
                result = self._dispatch(function, args, kwargs)
            except ValueError as error:
                name_operation(error, function, args)
                raise
            finally:
                self._is_busy = False
                self._return_outside()
            self.counts.operations += 1
            self.counts.small_operations += self.counts.elements - elements < SMALL_OPERATION
            if self.strict:
                self.check_strict()
            elif self.is_recording and (excess := self.counts.excess()):
                self.gave_up = f"{user_line()}: {excess}"
                self.memory.abandon()
                self.is_recording = False
            return result

    def _return_outside(self) -> None:
        if self.memory.outside:
            self.cannot_repeat("an array outside the trace is used where it lies")
            self.memory.return_outside()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """While code that we do not know runs. It may use lazy arrays, also on threads that it waits for."""
        self._return_outside()
        state, self._is_busy = (self._is_busy, self._is_derived, self._is_watched), False
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()
            self._is_busy, self._is_derived, self._is_watched = state

    def call_from_numpy(self, array: LazyArray, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """NumPy looks for arrays in any sequence, and would come back for one that we failed to replace."""
        if not any(leaf is array for leaf in leaves((args, kwargs))):
            args = [list(x) if isinstance(x, Sequence) and not isinstance(x, str | tuple) else x for x in args]
            if not any(leaf is array for leaf in leaves(args)):
                function = getattr(function, "_implementation", function)
        return self.call(function, *args, **kwargs)

    def _dispatch(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.has_constants and fallback.is_work_on_constants(self, function, args, kwargs):
            return fallback.run(self, function, args, kwargs, None)
        lowering, arguments = find(function, args)
        held = self.memory.held
        count = len(held)
        try:
            if self.has_selections and masked.has_selection(args, kwargs):
                return masked.lower(self, function, lowering, arguments, kwargs)
            return self.lower(lowering, arguments, kwargs)
        except Unsupported as refusal:
            if self.lanes is not None and holds_lazy((args, kwargs)):
                raise
            reason = str(refusal)
        finally:
            del held[count:]
        return fallback.run(self, function, args, kwargs, reason)

    def fall_back(self, function: Callable[..., Any], args: tuple[Any, ...], reason: str) -> Any:
        with self._lock:
            return fallback.run(self, function, args, {}, reason)

    def lower(self, lowering: Lowering | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if lowering is None:
            raise Unsupported("Lanewise has no kernel for it")
        try:
            return lowering.body(self, *args, **kwargs)
        except TypeError as error:
            if error.__traceback__ is not None and error.__traceback__.tb_next is None:
                raise Unsupported("Lanewise has no kernel for it with these arguments") from None
            raise

    # For lowerings

    def operand(self, value: Any) -> Any:
        """As `read`, but a number stays a number, which is how operators take it."""
        if type(value) in (float, int, bool):
            return value
        return value if type(value) in np.ScalarType and np.dtype(type(value)) in placement.RAW else self.read(value)

    def read(self, value: Any) -> Node:
        """What an array holds now, in native byte order."""
        if self._is_watched:
            raise Unsupported("np.errstate asks for floating-point errors, which kernels do not report")
        if isinstance(value, LazyArray) and value._trace is self:
            self._is_derived |= value._storage.is_derived
            return self.memory.read(value._storage, value._layout)
        if type(value) in (list, tuple) and (assembled := self.assembled(value)) is not value:
            return self.read(assembled)
        return self.memory.read_plain(as_plain(value))

    def assembled(self, value: Any) -> Any:
        """A list that holds lazy values as one lazy array, and anything else as it is."""
        if type(value) in (list, tuple) and holds_lazy(value):
            return self.lower(LOWERINGS[np.asarray], (value,), {})
        return value

    def new(self, node: Node, order: Order = None, scalar: bool = False, dtype: DType | None = None) -> LazyArray:
        """A new array that will hold the node's values. `dtype` may ask for the other byte order, or `longlong`."""
        layout = dense(node.shape, node.dtype if dtype is None else dtype, order)
        if dtype is not None:
            node = placement.encoded(node, dtype)
        if order is not None:
            node = ir.permute(node, order)
        frame = layout if order is None and dtype is None else dense(node.shape, node.dtype)
        storage = self.memory.add(Storage(frame, node, self._is_derived))
        return (LazyScalar if scalar and not node.shape else LazyArray)(self, storage, layout)

    def write(self, target: Any, node: Node) -> None:
        """`target[...] = node`, for a lazy or a plain target."""
        is_lazy = isinstance(target, LazyArray) and target._trace is self
        layout = target._layout if is_lazy else layout_of(target := as_plain(target))
        if not layout.writeable:
            raise ValueError(f"assignment destination of shape {layout.shape} is read-only")
        node = fitted(node, layout.shape, supported(layout.dtype))
        if may_overlap_itself(layout):
            raise Unsupported("the array written to overlaps itself")
        if 0 in layout.shape:
            return
        if is_lazy:
            target._storage.is_derived |= self._is_derived
            self.memory.write(target._storage, layout, node)
        else:
            self.memory.write_plain(target, node)

    def deliver(
        self,
        name: str,
        node: Node,
        out: Any,
        order: Order = None,
        casting: str = "same_kind",
        dtype: DType | None = None,
    ) -> Any:
        """The result of an operation that takes `out=`."""
        if out is None:
            return self.new(node, order, scalar=True, dtype=dtype)
        check_output(name, out, node.shape, node.dtype, casting)
        self.write(out, node)
        return out

    def view(self, array: LazyArray, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """`function(array, *args, **kwargs)`, for a function that gives views and reads no element."""
        if isinstance(array, LazyScalar):
            array = self.new(self.read(array), dtype=array.dtype)
        stand_in = array.dummy()
        return mapped(functools.partial(self._view_like, array, stand_in), function(stand_in, *args, **kwargs))

    def _view_like(self, array: LazyArray, stand_in: Array, view: Any) -> LazyArray:
        if view is stand_in:
            return array
        layout = viewed(array._layout, view) if type(view) is np.ndarray else None
        if layout is None:
            raise Unsupported("it gives no plain view of this array")
        return array.with_layout(layout)

    def decide(self, array: LazyArray) -> bool:
        """`bool(array)`. A replay can compute a condition too, and holds if it comes out the same."""
        with self._lock:
            is_recorded = self.is_recording and self.journal.can_branch and array._layout.size == 1
            if not is_recorded or array._storage.is_constant or array.dtype not in placement.RAW:
                return bool(array._peek())
            held = len(self.memory.held)
            flag = self.new(ir.reshape(ir.cast(self.memory.read(array._storage, array._layout), BOOL), ()))
            del self.memory.held[held:]
            value = bool(flag.real_array())
            self.journal.expect(flag._storage, value)
            return value

    def peek(self, array: LazyArray) -> Array:
        """The values, as a real array that the caller reads at once and does not keep."""
        with self._lock:
            if not array._storage.is_constant:
                self.cannot_repeat("Python needs the value of an array")
            self.memory.write_outside()
            return array.real_array()

    def hand_over(self, array: LazyArray) -> Array:
        """The real array, for code that may keep it and write to it at any time."""
        with self._lock:
            self.peek(array)
            if self.is_recording:
                self.memory.expose([array._storage])
            return array.real_array()
