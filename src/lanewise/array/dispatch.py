"""Decides who does an operation: a kernel, NumPy while the function is traced, or a step of the tape."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.array import callees, masked
from lanewise.array.boundary import Boundary, Lengths, Origin, is_numeric
from lanewise.array.device import Device, Use
from lanewise.array.folding import fold
from lanewise.array.history import History
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.locations import user_line
from lanewise.array.memory import MOST_ORPHANED_BYTES
from lanewise.array.messages import name_operation
from lanewise.array.named import note_terms, on_sizes
from lanewise.array.operands import holds_lazy, leaves, mapped
from lanewise.array.registry import FallbackError, Lowering, Method, Numbers, Unsupported, find, name_of
from lanewise.array.selection import is_open, pack_old_selections
from lanewise.array.stand_in import Held, Private, StandIn, Symbol
from lanewise.array.tracer import DEPENDS_ON_DATA, Trace
from lanewise.ir import Precision
from lanewise.ir.guarded import expression_of, is_named
from lanewise.ops import Operator
from lanewise.runtime._native import errors_are_quiet
from lanewise.tape import Operand, Register, Tape

UNSTEADY = "the length of an operand depends on data"

_CONVERSIONS = frozenset(map(Method, ("item", "tolist", "tobytes", "tofile", "dump", "dumps", "flush"))) | {
    operator.index
}
_VIEWING = (operator.getitem, Method("reshape"))
_CONVERTING_MODULES = ("builtins", "math", "cmath")


class Manner(enum.Enum):
    """What a callee may do."""

    PURE = "it reads and writes its operands, and keeps no hold on them"
    DRAW = "the same, but it has a state of its own, and gives something new each time"
    READING = "it may read any shared array, and gives new arrays of steady shapes"
    EFFECT = "it may read any shared array and keep its operands, but writes to no array"
    REPORT = "the same, and it looks at its callers"
    UNKNOWN = "it may do anything"


class Dispatch(Trace):
    def __init__(self, tape: Tape, device: Device, precision: Precision, history: History, strict: bool) -> None:
        super().__init__(tape, device, precision, strict)
        self.boundary = Boundary(self, history)
        self.refuses_fallbacks = strict
        self._makes_arrays = device.makes_arrays
        self.fallbacks: list[str] = []
        self.has_stirred = False
        """Whether a step may have changed what the next call will find."""
        self.is_silent = False
        """Whether to leave out what only reports, such as `print`."""
        self.errors_may_differ = False
        """Whether code has run that may have changed what floating-point errors do."""
        self.callers: Callable[[], tuple[Sequence[Callable[..., object]], Sequence[Operand]]] = lambda: ((), ())
        """Functions that play the frames above the jitted function, and the user's within it. The recorder sets it."""

    def call(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
        if self.is_busy:
            return self._dispatch(function, args, kwargs)
        args, kwargs = mapped(self.current_form, (args, kwargs))
        self.is_derived = False
        if (function is operator.getitem or function is operator.setitem) and len(args) > 1 and type(args[1]) is tuple:
            self.memory.device.check_attribute(args[0], f"__{function.__name__}__", args[1:], {})
        try:
            result = self._dispatch(function, args, kwargs)
        except Exception as error:
            if isinstance(error, ValueError):
                name_operation(error, function, args)
            self._pin_sizes(leaves((args, kwargs)))
            raise
        self.end_operation()
        return result

    def _pin_sizes(self, operands: Iterable[object]) -> None:
        """An error's message may have any of them, and the function may catch it."""
        for each in operands if self.sizes else ():
            if isinstance(each, LazyArray):
                each = each._lanes.whole if is_open(each) else each.settled()
            named = each._layout.shape if isinstance(each, LazyArray) else [each._size] if type(each) is Symbol else ()
            for size in filter(is_named, named):
                operator.index(size)

    def end_operation(self) -> None:
        """A fallback is refused only now, so that an operation which NumPy refuses raises NumPy's error."""
        self.check_strict()
        if self.memory.new_bytes > MOST_ORPHANED_BYTES // 4:
            self.boundary.tidy()
            self.memory.let_go()
            if self.has_selections and not self.strict:  # packing is a fallback
                pack_old_selections(self)

    def check_strict(self) -> None:
        if self.refuses_fallbacks and self.fallbacks:
            raise FallbackError(self.fallbacks[0])

    def current_form(self, value: object) -> object:
        """What stands for the value now."""
        if not isinstance(value, LazyArray):
            return self.boundary.current(value)
        return value if is_open(value) else self._refreshed(value.settled())

    def _refreshed(self, value: StandIn) -> StandIn:
        return self.boundary.refreshed(value) if isinstance(value, LazyArray) else value

    def _dispatch(self, function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
        if self.has_selections and self.is_busy:
            args, kwargs = mapped(self.current_form, (args, kwargs))
        if self.sizes:
            args, kwargs = self.exposed((args, kwargs))
            if not kwargs and (result := on_sizes(function, args)) is not None:
                return self.exposed(result)
        operands = list(leaves((args, kwargs) if kwargs else args))
        lowering, arguments = find(function, args)
        is_converted = function in _CONVERSIONS or getattr(function, "__module__", "") in _CONVERTING_MODULES
        reason = None if is_converted and lowering is None else "Lanewise has no kernel for it"
        takes_any = self.is_busy or not self._makes_arrays or (lowering is not None and lowering.calls_back)
        if not (takes_any or all(map(is_inert, operands))):
            return self.step(function, args, kwargs, Manner.UNKNOWN, reason and _why_not_plain(operands))
        if lowering is None and not callees.is_pure(function):
            return self.step(function, args, kwargs, Manner.UNKNOWN, reason and "Lanewise does not know what it does")
        lazies = [x for x in operands if isinstance(x, LazyArray)]
        symbols = [x for x in operands if type(x) is Symbol]
        if symbols and any(x.is_array for x in symbols):
            return self.step(function, args, kwargs, Manner.PURE, reason and UNSTEADY)
        has_data = self._has_data(function, lazies)
        is_made = lowering is not None and ((lowering.creates and not lazies) or isinstance(function, Operator))
        if lowering is not None and (has_data or is_made) and self._makes_arrays:
            try:
                return self._lowered(
                    function, lowering, self._fixed(lowering, (arguments, kwargs)) if symbols else (arguments, kwargs)
                )
            except Unsupported as refusal:
                if self.lanes is not None and holds_lazy((args, kwargs)):
                    raise
                is_view = function is operator.getitem and str(refusal) == DEPENDS_ON_DATA
                reason = None if is_view else str(refusal)
                if self.has_selections:
                    args, kwargs = mapped(_settled, (args, kwargs))
        if lowering is not None and lowering.calls_back and not all(map(is_inert, operands)):
            return self.step(function, args, kwargs, Manner.UNKNOWN, reason)
        is_constant = not symbols and not has_data and all(x._storage.is_constant for x in lazies)
        if (
            is_constant
            and (not lazies or callees.can_be_folded(function, args))
            and callees.is_pure(function)
            and self._makes_arrays
            and (is_converted or not self._errors_are_watched())
        ):
            try:
                return fold(self, function, args, kwargs, callees.may_write(function, args, kwargs))
            except Unsupported:
                pass
        if np.ndarray in map(type, operands) and not callees.may_write(function, args, kwargs):
            args, kwargs = mapped(self._lazily, (args, kwargs))
        result = self.step(function, args, kwargs, Manner.PURE, reason)
        if symbols and not lazies and not kwargs:
            note_terms(result, function, args)
        return result

    def _has_data(self, function: object, lazies: Sequence[LazyArray]) -> bool:
        """Whether the work is for kernels. A new array of named size is asked how small it is only if that decides."""
        if any(is_open(x) or not (x._storage.is_host or x._storage.host_limit) for x in lazies):
            return True
        if function not in _VIEWING or len(lazies) > 1:
            for storage in [x._storage for x in lazies if x._storage.host_limit]:
                storage.is_host, storage.host_limit = storage.layout.size < storage.host_limit, 0
        return not all(x._storage.is_host for x in lazies)

    def _fixed(self, lowering: Lowering, call: tuple[tuple[object, ...], dict[str, object]]) -> Any:
        """With the values of the symbols that the lowering cannot take."""
        kinds = (int, float, np.number, np.bool_) if lowering.numbers is Numbers.ALL else (float, np.floating)
        was_busy, self.is_busy = self.is_busy, True
        try:
            fix = self._sized if lowering.numbers is Numbers.SIZES else self._known
            return mapped(lambda x: fix(x) if type(x) is Symbol and not isinstance(x, kinds) else x, call)
        finally:
            self.is_busy = was_busy

    def _errors_are_watched(self) -> bool:
        if self.errors_may_differ and self.memory.device.target is None:
            self.is_watched, self.errors_may_differ = not self.tape.ask(errors_are_quiet), False
        return self.is_watched

    def _lowered(self, function: Callable[..., object], lowering: Lowering, call: Any) -> Any:
        self._errors_are_watched()
        was_busy, self.is_busy, count = self.is_busy, True, len(self.memory.held)
        try:
            if self.has_selections and masked.has_selection(*call):
                result = masked.lower(self, function, lowering, *call)
            else:
                result = self.lower(lowering, *call)
        finally:
            self.is_busy = was_busy
            del self.memory.held[count:]
        if was_busy:
            return result
        self.counts.operations += 1
        return result if isinstance(result, LazyArray) else self.exposed(mapped(self._lazily, result))

    def _lazily(self, value: object) -> object:
        return self.constant(value.copy("K")) if type(value) is np.ndarray and is_numeric(value.dtype) else value

    # Steps

    def fall_back(
        self, function: Callable[..., object], args: tuple[object, ...], reason: str | None, is_steady: bool = False
    ) -> Any:
        return self.step(function, args, {}, Manner.PURE, reason, is_steady=is_steady)

    def step(
        self,
        function: object,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        manner: Manner,
        reason: str | None = None,
        origin: Origin | None = None,
        is_steady: bool = False,
    ) -> Any:
        """Runs the call on real values. `reason` says why no kernel does, if that is worth saying."""
        if self.is_silent and (manner is Manner.REPORT or function is print):
            function, args, kwargs = type(None), (), {}
        self.has_stirred |= manner in (Manner.DRAW, Manner.UNKNOWN) or (
            manner is Manner.EFFECT and function is not print
        )
        args, kwargs = self.exposed((args, kwargs))
        values = [*args, *kwargs.values()]
        lazies = [*self.boundary.lazies_in((function, values))]
        data = [lazy for lazy in lazies if not lazy._storage.is_host]
        with self.boundary.for_untraced_code(manner is Manner.UNKNOWN and not issubclass(type(function), type)):
            (callee, *operands), use = self._operands(function, args, kwargs, manner, lazies, bool(data))
        why = f"{name_of(function)}: {reason}" if reason else None
        memories = [lazy._storage.memory for lazy in data]
        callee = self.memory.device.outside_kernels(self.tape, callee, use, memories, why if data else None)
        del memories
        outer, inner = self.callers() if manner in (Manner.REPORT, Manner.UNKNOWN) else ((), ())
        try:
            commits = bool(lazies) or manner is not Manner.PURE or any(isinstance(x, np.ndarray) for x in values)
            register = self.tape.call(*inner, callee, *operands, keywords=tuple(kwargs), commits=commits, within=outer)
        finally:
            if manner is Manner.UNKNOWN:
                self.boundary.era, self.errors_may_differ = self.boundary.era + 1, True
        origin = origin or self._origin(function, values, manner, lazies, bool(data))
        if why and origin.is_derived and (lazies or any(map(_is_array, leaves(values)))):
            self.fallbacks.append(f"{user_line()}: {why}")
        return self.boundary.take(register, origin._replace(lengths=None) if is_steady else origin)

    def _operands(
        self,
        function: Any,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        manner: Manner,
        lazies: Sequence[LazyArray],
        has_data: bool,
    ) -> tuple[list[Operand], Use]:
        """The real values, once all the work is done that the callee could see or spoil."""
        values, keeps_nothing = [function, *args, *kwargs.values()], manner in (Manner.PURE, Manner.DRAW)
        arrays = [lazy._storage for lazy in lazies if type(lazy) is not LazyScalar]
        writes = keeps_nothing and bool(lazies) and callees.may_write(function, args, kwargs)
        if keeps_nothing and (writes or not callees.is_steady(function)):  # it must get no view of the tape's constant
            for storage in arrays:
                if storage.is_constant:
                    self.memory.vary(storage)
        operands = self.reals(values, shares=not keeps_nothing)
        if keeps_nothing and self._makes_arrays and any(type(x) is Symbol and x.is_array for x in leaves(values)):
            self.memory.evaluate(self.memory.unwritten)  # it may be a view of any shared array
            writes, manner = False, Manner.UNKNOWN if callees.may_write(function, args, kwargs) else manner
        if writes or manner is Manner.UNKNOWN:
            self.memory.release(arrays if writes else None)
            for storage in arrays:
                self.memory.before_write(storage)
                storage.is_host &= not has_data and manner is not Manner.DRAW
        if writes and np.ndarray in map(type, leaves(values)):
            self.tape.abandon(f"{user_line()}: {name_of(function)} may write to an array of NumPy's own")
        if manner is Manner.UNKNOWN:
            return operands, Use.ANYTHING
        return operands, Use.WRITE if writes else Use.READ if keeps_nothing else Use.KEEP

    def _origin(
        self, function: object, values: Sequence[object], manner: Manner, lazies: Sequence[LazyArray], has_data: bool
    ) -> Origin:
        held = [x for x in leaves(values) if isinstance(x, Held)]
        is_pure, is_unsteady = (
            manner is Manner.PURE,
            any(x._from_data and isinstance(x, np.ndarray | int | np.integer) for x in held),
        )
        is_unsteady |= any(type(x) is LazyScalar and x.dtype.kind in "iu" and not x._storage.is_host for x in lazies)
        from_data = has_data or any(x._from_data for x in held)
        has_shape_rule = manner in (Manner.DRAW, Manner.READING) or (is_pure and callees.is_steady(function))
        is_steady = not is_unsteady and (has_shape_rule or not (from_data or any(map(_is_array, held))))
        arrays = [x._real for x in lazies if type(x) is not LazyScalar] + [x._register for x in held if _is_array(x)]
        return Origin(
            f"{name_of(function)}()",
            is_derived=any(x._storage.is_derived for x in lazies) or any(x._is_derived for x in held if _is_array(x)),
            lengths=None if is_steady or self.strict else self.lengths(values, lazies),
            operands=tuple(arrays) if manner in (Manner.PURE, Manner.DRAW) else None,
            from_data=from_data or not is_pure,
            is_host=is_pure and not from_data and not any(map(_is_array, held)),
        )

    def lengths(self, values: Sequence[object], lazies: Sequence[LazyArray]) -> Lengths:
        """Those that a result may have without its shape depending on data."""
        numbers = [n + extra for n in leaves(list(values)) if type(n) is int for extra in (0, 1)]
        numbers += [x._size for x in leaves(list(values)) if type(x) is Symbol and x._size is not None]
        sizes = [*numbers, *(size for lazy in lazies for size in lazy._layout.shape)]
        return self.boundary.lengths | {expression_of(size): size for size in sizes}

    def reals(self, values: Sequence[object], shares: bool) -> list[Operand]:
        """The operands of a step. One that `shares` them also sees all the writes that came before it."""
        storages = [lazy._storage for lazy in self.boundary.lazies_in(values)]
        self.memory.evaluate([*storages, *(self.memory.unwritten if shares else ())])
        return [self.boundary.real(value, shares) for value in values]

    def value_of(self, scalar: LazyArray) -> Any:
        (register,) = self.reals([scalar], shares=False)
        assert type(register) is Register
        return self.tape.equal(register)

    def decide(self, value: StandIn) -> bool:
        if (truth := on_sizes(operator.truth, [value])) is not None:
            return bool(truth)
        if isinstance(value, LazyArray) and not is_open(value) and value._storage.is_constant:
            return bool(self.peek(value))
        if isinstance(value, LazyArray):
            self.counts.decisions += is_open(value) or not value._storage.is_host
        else:
            self.counts.decisions += isinstance(value, Held) and value._from_data
        (operand,) = self.reals([value], shares=False)
        assert type(operand) is Register
        truth = self.memory.device.outside_kernels(self.tape, operator.truth, Use.READ, [operand], None)
        return self.tape.ask(truth, operand)


def is_inert(value: object) -> bool:
    """Whether NumPy can neither run unknown code nor reach a hidden array through this operand."""
    if isinstance(value, StandIn):
        return not isinstance(value, Held) or type(value) is Symbol
    if isinstance(value, Private) or type(value) in (set, list, dict):  # a list is a leaf if it holds itself
        return type(value) is set and not any(isinstance(item, StandIn) for item in value)
    return not callable(value) or isinstance(value, type) or callees.is_pure(value)


def _why_not_plain(operands: Sequence[object]) -> str:
    kind = next((each.__class__ for each in operands if _is_array(each) and type(each) is not Symbol), None)
    return "an operand is not a plain array" if kind is None else f"a `{kind.__name__}` has a meaning of its own"


def _settled(value: object) -> object:
    return value.settled() if isinstance(value, LazyArray) else value


def _is_array(value: object) -> bool:
    """Whether it is held, and an array of any library's."""
    return isinstance(value, Held) and hasattr(value._kind, "__array__") and not issubclass(value._kind, np.generic)
