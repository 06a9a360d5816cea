"""Runs a call on real values, as a step of the tape, once all the work is done that it could see or spoil."""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.array import callees
from lanewise.array.boundary import Boundary
from lanewise.array.device import Device, Use
from lanewise.array.history import History
from lanewise.array.lazy import LazyArray, LazyScalar
from lanewise.array.locations import user_line
from lanewise.array.named import on_sizes
from lanewise.array.operands import leaves, mapped
from lanewise.array.origin import Lengths, Origin
from lanewise.array.registry import name_of
from lanewise.array.selection import is_open
from lanewise.array.stand_in import Held, StandIn, Symbol
from lanewise.array.tracer import Trace
from lanewise.ir import Precision
from lanewise.ir.guarded import expression_of
from lanewise.tape import Operand, Register, Tape, value_of


class Manner(enum.Enum):
    """What a callee may do."""

    PURE = "it reads and writes its operands, and keeps no hold on them"
    DRAW = "the same, but it has a state of its own, and gives something new each time"
    READING = "it may read any shared array, and gives new arrays of steady shapes"
    EFFECT = "it may read any shared array and keep its operands, but writes to no array"
    REPORT = "the same, and it looks at its callers"
    UNKNOWN = "it may do anything"


class Stepping(Trace):
    """A trace that can run calls on real values."""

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
        self.callers: Callable[[bool], tuple[Sequence[Callable[..., object]], Sequence[Operand]]] = lambda _: ((), ())
        """Functions that play the frames above the jitted function, and the user's within it. The recorder sets it.

        It is told whether the callee may look at the exception that is being handled.
        """
        self.before_unknown: Callable[[Iterable[object]], None] | None = None
        """Is called with each unknown callee and its real operands."""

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
        reports_exception: bool = False,
    ) -> Any:
        """Runs the call on real values. `reason` says why no kernel does, if that is worth saying."""
        if self.memory.follower is None:
            return self._step(reason, origin, is_steady, reports_exception, function, args, kwargs, manner)
        run = functools.partial(self._step, reason, origin, is_steady, reports_exception)
        return self.memory.follower.step(run, function, args, kwargs, manner)

    def _step(
        self,
        reason: str | None,
        origin: Origin | None,
        is_steady: bool,
        reports_exception: bool,
        function: object,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        manner: Manner,
    ) -> Any:
        if self.is_silent and (manner is Manner.REPORT or function is print):
            function, args, kwargs = type(None), (), {}
        self.has_stirred |= manner in (Manner.DRAW, Manner.UNKNOWN) or (
            manner is Manner.EFFECT and function is not print
        )
        args, kwargs = self.exposed((args, kwargs))
        values = [*args, *kwargs.values()]
        lazies = [*self.boundary.lazies_in((function, values))]
        if self.has_selections:  # one that is left to NumPy is data all the same
            values = mapped(lambda x: x.settled() if isinstance(x, LazyArray) else x, values)
        data = [lazy for lazy in lazies if not lazy._storage.is_host]
        with self.boundary.for_untraced_code(manner is Manner.UNKNOWN and not issubclass(type(function), type)):
            (callee, *operands), use = self._operands(function, args, kwargs, manner, lazies, bool(data))
        why = f"{name_of(function)}: {reason}" if reason else None
        memories = [lazy._storage.memory for lazy in data]
        callee = self.memory.device.outside_kernels(self.tape, callee, use, memories, why if data else None)
        del memories
        if manner is Manner.UNKNOWN and self.before_unknown is not None:
            self.before_unknown(map(value_of, (callee, *operands)))
        has_callers = manner in (Manner.REPORT, Manner.UNKNOWN)
        outer, inner = self.callers(manner is Manner.UNKNOWN or reports_exception) if has_callers else ((), ())
        try:
            commits = bool(lazies) or manner is not Manner.PURE or any(isinstance(x, np.ndarray) for x in values)
            register = self.tape.call(*inner, callee, *operands, keywords=tuple(kwargs), commits=commits, within=outer)
        finally:
            if manner is Manner.UNKNOWN:
                self.boundary.era, self.errors_may_differ = self.boundary.era + 1, True
        origin = origin or self._origin(function, values, manner, lazies, bool(data))
        if why and origin.is_derived and (lazies or any(map(is_held_array, leaves(values)))):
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
            self.memory.tell_watchers()
            if self.boundary.escapes:  # the callee could notice an object that only the trace keeps alive
                self.boundary.tidy()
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
        """What is known of a step's result, from its callee and its operands."""
        held = [x for x in leaves(values) if isinstance(x, Held)]
        is_pure = manner is Manner.PURE
        is_unsteady = any(x._from_data and isinstance(x, np.ndarray | int | np.integer) for x in held)
        is_unsteady |= any(type(x) is LazyScalar and x.dtype.kind in "iu" and not x._storage.is_host for x in lazies)
        from_data = has_data or any(x._from_data for x in held)
        has_shape_rule = manner in (Manner.DRAW, Manner.READING) or (is_pure and callees.is_steady(function))
        is_steady = not is_unsteady and (has_shape_rule or not (from_data or any(map(is_held_array, held))))
        held_arrays = [x for x in held if is_held_array(x)]
        arrays = [*(x._real for x in lazies if type(x) is not LazyScalar), *(x._register for x in held_arrays)]
        return Origin(
            f"{name_of(function)}()",
            is_derived=any(x._storage.is_derived for x in lazies) or any(x._is_derived for x in held_arrays),
            lengths=None if is_steady or self.strict else self.lengths(values, lazies),
            operands=tuple(arrays) if manner in (Manner.PURE, Manner.DRAW) else None,
            from_data=from_data or not is_pure,
            is_host=is_pure and not from_data and not held_arrays,
        )

    def lengths(self, values: Sequence[object], lazies: Sequence[LazyArray]) -> Lengths:
        """The lengths that a result may have without its shape depending on data."""
        numbers = [n + extra for n in leaves(list(values)) if type(n) is int for extra in (0, 1)]
        numbers += [x._size for x in leaves(list(values)) if type(x) is Symbol and x._size is not None]
        sizes = [*numbers, *(size for lazy in lazies for size in lazy._layout.shape)]
        return self.boundary.lengths | {expression_of(size): size for size in sizes}

    def reals(self, values: Sequence[object], shares: bool) -> list[Operand]:
        """The operands of a step. One that `shares` them also sees all the writes that came before it."""
        storages = [lazy._storage for lazy in self.boundary.lazies_in(values)]
        if storages or (shares and self.memory.unwritten):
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


def is_held_array(value: object) -> bool:
    """Whether the value is held in a register, and is an array of any library's."""
    return isinstance(value, Held) and hasattr(value._kind, "__array__") and not issubclass(value._kind, np.generic)
