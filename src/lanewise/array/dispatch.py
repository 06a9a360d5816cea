"""Decides who does an operation: a kernel, NumPy while the function is traced, or a step of the tape."""

from __future__ import annotations

import contextlib
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from lanewise.array import callees, masked
from lanewise.array.folding import fold
from lanewise.array.incoming import is_numeric
from lanewise.array.lazy import LazyArray
from lanewise.array.memory import MOST_ORPHANED_BYTES
from lanewise.array.messages import name_operation, raise_with_sizes, subject_of
from lanewise.array.named import note_terms, on_sizes
from lanewise.array.operand_parameters import takes_elements
from lanewise.array.operands import holds_lazy, leaves, mapped
from lanewise.array.registry import FallbackError, Lowering, Method, Numbers, Unsupported, find
from lanewise.array.selection import has_selection, is_open, pack_old_selections
from lanewise.array.stand_in import UNSTEADY, Held, Private, StandIn, Symbol
from lanewise.array.stepping import Manner, Stepping, is_held_array
from lanewise.array.tracer import DEPENDS_ON_DATA
from lanewise.array.views import PYTHON_VIEWS, VIEWS
from lanewise.ir.guarded import Guarded, is_named
from lanewise.ops import Operator
from lanewise.runtime._native import errors_are_quiet
from lanewise.tape import value_of

__all__ = ["Dispatch", "Manner", "is_inert"]

_Call: TypeAlias = tuple[tuple[object, ...], dict[str, object]]


_CONVERSIONS = frozenset(map(Method, ("item", "tolist", "tobytes", "tofile", "dump", "dumps", "flush"))) | {
    operator.index
}
_VIEWING = (operator.getitem, Method("reshape"))
_CONVERTING_MODULES = ("builtins", "math", "cmath")


class Dispatch(Stepping):
    """The complete trace of a jitted call. `Trace` builds nodes, `Stepping` adds steps, and this chooses."""

    def _check_index(self, function: Callable[..., object], args: Sequence[object]) -> None:
        if (function is operator.getitem or function is operator.setitem) and len(args) > 1 and type(args[1]) is tuple:
            self.memory.device.check_attribute(args[0], f"__{function.__name__}__", args[1:], {})

    def call(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
        if self.inner is not None:
            return self.inner.call(function, *args, **kwargs)
        if self.is_busy:
            return self._dispatch(function, args, kwargs)
        args, kwargs = mapped(self.current_form, (args, kwargs))
        self.is_derived = False
        self._check_index(function, args)
        try:
            result = self._dispatch_or_raise(function, args, kwargs)
        except Exception as error:
            self._describe(error, function, args, kwargs)
            raise
        self.end_operation()
        return result

    def _dispatch_or_raise(
        self, function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
    ) -> object:
        """Dispatches the call. An error whose message has named sizes is raised by a step.

        One tape then gives each size its own message. To find where the sizes stand, the call is lowered again while
        they print as numbered slots.
        """
        try:
            return self._dispatch(function, args, kwargs)
        except (ValueError, IndexError) as error:
            lowering, kind = find(function, args)[0], type(error)
            is_ours = type(self) is Dispatch and kind in (ValueError, IndexError) and not self.tape.has_raised(error)
            if not (self.sizes and is_ours and lowering is not None and not lowering.calls_back):
                raise
        self.sizes.shown = shown = list[Guarded]()
        try:
            return self._dispatch(function, args, kwargs)
        except kind as error:
            parts = [shown[int(x)] if k % 2 else x for k, x in enumerate(re.split("\0([0-9]+)\0", str(error)))]
        finally:
            self.sizes.shown = None
        return self.tape.call(raise_with_sizes, kind, *self.reals(self.exposed(parts), shares=False))

    def _describe(
        self, error: Exception, function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
    ) -> None:
        """Puts the operation's name and shapes in the error's message.

        A step's error is made anew in each replay. Any other must be the same each time, so its sizes are pinned.
        """
        raised = None if self.tape.abandoned else self.tape.raised.get(id(error))
        if isinstance(error, ValueError) and (subject := subject_of(function, args)) is not None:
            if raised is None:
                name_operation(error, *subject)
            else:
                self.tape.call(name_operation, raised.register, *self.reals(self.exposed(subject), shares=False))
        if raised is None:
            self._pin_sizes(leaves((args, kwargs)))

    def _pin_sizes(self, operands: Iterable[object]) -> None:
        """Fixes the named sizes of the operands at their values, since an error's message may show any of them."""
        for each in operands if self.sizes else ():
            if isinstance(each, LazyArray):
                each = each._lanes.whole if is_open(each) else each.settled()
            named = each._layout.shape if isinstance(each, LazyArray) else [each._size] if type(each) is Symbol else ()
            for size in filter(is_named, named):
                operator.index(size)

    def end_operation(self) -> None:
        """Refuses a fallback under `strict`, and frees memory that only pending work keeps.

        A fallback is refused only now, so that an operation which NumPy refuses raises NumPy's error.
        """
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
        """What stands for the value now. An array's layout is guarded again if unknown code has run."""
        if not isinstance(value, LazyArray):
            return self.boundary.current(value)
        return value if is_open(value) else self._refreshed(value.settled())

    def _refreshed(self, value: StandIn) -> StandIn:
        return self.boundary.refreshed(value) if isinstance(value, LazyArray) else value

    def why_not_lazy(self, arrays: Sequence[Symbol]) -> str:
        """Why NumPy works on these arrays. It is only a message, so their dtypes need no guard."""
        return self.tape.note(lambda: _why_not_lazy([value_of(each._register) for each in arrays]))

    def _dispatch(self, function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> object:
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
        if arrays := [x for x in symbols if x.is_array]:
            return self.step(function, args, kwargs, Manner.PURE, reason and self.why_not_lazy(arrays))
        has_data = self._has_data(function, lazies) or (bool(lazies) and any(map(self.is_active, operands)))
        is_made = lowering is not None and ((lowering.creates and not lazies) or isinstance(function, Operator))
        if lowering is not None and not has_data and self._may_come_to_be_active(function, lazies):
            with contextlib.suppress(Unsupported):
                views = self._lowered(function, lowering, self._fixed(lowering, (arguments, kwargs)))
                if all(type(each) is LazyArray and each._storage is lazies[0]._storage for each in leaves(views)):
                    return views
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
            and (is_converted or not self.are_errors_watched())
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
        """Whether any operand is data for kernels, as opposed to a small array made from Python's numbers.

        A new array of named size is asked how small it is only if that decides.
        """
        if any(is_open(x) or not (x._storage.is_host or x._storage.host_limit) for x in lazies):
            return True
        if function not in _VIEWING or len(lazies) > 1:
            for storage in [x._storage for x in lazies if x._storage.host_limit]:
                storage.is_host, storage.host_limit = storage.layout.size < storage.host_limit, 0
        return not all(x._storage.is_host for x in lazies)

    def _may_come_to_be_active(self, function: object, lazies: Sequence[LazyArray]) -> bool:
        """Whether the call may give a view through which a value that is being differentiated could be written.

        A step would give that view a storage of its own, and the derivative could not pass to the array.
        """
        return (
            self.memory.follower is not None
            and len(lazies) == 1
            and not lazies[0]._storage.is_constant
            and function in (*VIEWS, *PYTHON_VIEWS, Method("ravel"), np.real, np.imag)
        )

    def _fixed(self, lowering: Lowering, call: _Call) -> _Call:
        """The call, with a value or a named size in place of each symbol that the lowering cannot take."""
        fix = self._sized if lowering.numbers is Numbers.SIZES else self._known

        def is_taken(symbol: Symbol, key: int | str) -> bool:
            if isinstance(symbol, float | complex | np.inexact):
                return True
            if not isinstance(symbol, int | np.number | np.bool_):
                return False
            if lowering.numbers is Numbers.ALL:
                return True
            return takes_elements(lowering.body, key) and not symbol.exceeds_int64()

        def fixed(key: int | str, value: object) -> object:
            return mapped(lambda x: fix(x) if type(x) is Symbol and not is_taken(x, key) else x, value)

        args, kwargs = call
        was_busy, self.is_busy = self.is_busy, True
        try:
            return tuple(map(fixed, range(len(args)), args)), {name: fixed(name, x) for name, x in kwargs.items()}
        finally:
            self.is_busy = was_busy

    def are_errors_watched(self) -> bool:
        """Whether floating-point errors must be reported, which only NumPy can do. The answer is guarded."""
        if self.errors_may_differ and self.memory.device.target is None:
            self.is_watched, self.errors_may_differ = not self.tape.ask(errors_are_quiet), False
        return self.is_watched

    def _lowered(self, function: Callable[..., object], lowering: Lowering, call: _Call) -> object:
        self.are_errors_watched()
        was_busy, self.is_busy, count = self.is_busy, True, len(self.memory.held)
        try:
            if self.has_selections and has_selection(*call):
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


def is_inert(value: object) -> bool:
    """Whether NumPy can neither run unknown code nor reach a hidden array through this operand."""
    if isinstance(value, StandIn):
        return not isinstance(value, Held) or type(value) is Symbol
    if isinstance(value, Private) or type(value) in (set, list, dict):  # a list is a leaf if it holds itself
        return type(value) is set and not any(isinstance(item, StandIn) for item in value)
    return not callable(value) or isinstance(value, type) or callees.is_pure(value)


def _why_not_plain(operands: Sequence[object]) -> str:
    kind = next((each.__class__ for each in operands if is_held_array(each) and type(each) is not Symbol), None)
    return "an operand is not a plain array" if kind is None else f"a `{kind.__name__}` has a meaning of its own"


def _why_not_lazy(arrays: Sequence[object]) -> str:
    lacking = [each.dtype for each in arrays if isinstance(each, np.ndarray) and not is_numeric(each.dtype)]
    return f"Lanewise has no kernels for {lacking[0]}" if lacking else UNSTEADY


def _settled(value: object) -> object:
    return value.settled() if isinstance(value, LazyArray) else value
