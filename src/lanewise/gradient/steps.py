"""Watches each call that Python, NumPy or unknown code runs, and links what it gives or marks that as lost."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FunctionType, SimpleNamespace
from typing import Any, TypeGuard

import numpy as np

from lanewise.array import callees
from lanewise.array.dispatch import Dispatch, Manner
from lanewise.array.incoming import LONGEST_TUPLE
from lanewise.array.lazy import LazyArray
from lanewise.array.locations import user_line
from lanewise.array.operands import leaves, mapped
from lanewise.array.origin import Origin
from lanewise.array.registry import Unsupported, name_of
from lanewise.array.stand_in import Held, Private, Symbol
from lanewise.capture.ownership import package_of
from lanewise.gradient.decompositions import DECOMPOSITIONS, REPLACEMENTS
from lanewise.gradient.deriving import Deriving
from lanewise.gradient.distributions import is_distribution
from lanewise.gradient.lending import INEXACT
from lanewise.gradient.links import ADVICE
from lanewise.gradient.pullbacks import SPARSE_PRODUCT, SPARSE_SOLVE, key_of
from lanewise.gradient.unseen import writable
from lanewise.ir.dtypes import BFLOAT16
from lanewise.tape import value_of


class Follower(Deriving):
    """Implements the hooks of `array/following.py`."""

    def __init__(self, trace: Dispatch, home: frozenset[str]) -> None:
        super().__init__(trace, home)
        self.depth = 0
        """How many differentiations are under way."""
        self._texts: set[int] = set()
        """The registers of the strings and bytes that were made of active values."""

    def step(
        self,
        run: Callable[..., Any],
        function: Any,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        manner: Manner,
    ) -> Any:
        trace, is_given = self.trace, any(map(self.is_active, leaves((args, kwargs))))
        if manner is Manner.UNKNOWN:
            function, args, manner = self._recognised(function, args, is_given)
        if manner is Manner.PURE and is_given:
            if (given := mapped(self.adopted, arguments := (args, kwargs))) is not arguments:
                return trace.call(function, *given[0], **given[1])
            if (replacement := REPLACEMENTS.get(function)) is not None:
                with trace.paused(), contextlib.suppress(Unsupported):
                    return replacement(trace, *args, **kwargs)
        watched = self._watch([*trace.boundary.lazies_in((function, args, kwargs))]) if manner is Manner.UNKNOWN else {}
        reason = f"{user_line()}: {self._name(function)} has no derivative; {ADVICE}"
        count, outer = trace.memory.storage_count, (self.operands, self.only_shows)
        self.operands, self.only_shows = [], manner is Manner.REPORT or manner is Manner.READING or function is print
        operands, self.unknown = self.operands, reason if manner is Manner.UNKNOWN else None
        try:
            result = run(function, args, kwargs, manner)
        finally:
            self.operands, self.only_shows, self.unknown = [], outer[1], None
            is_active = any(map(self._is_source, operands))
            if manner is Manner.UNKNOWN:
                self._after_unknown(function, [*leaves((args, kwargs))], operands, watched, reason)
            elif is_active and manner in (Manner.PURE, Manner.DRAW) and callees.may_write(function, args, kwargs):
                for storage in dict.fromkeys(trace.memory.with_aliases(writable(operands))):
                    self.lose(storage, reason)
            self.operands = outer[0]
        has_text = any(type(each) is Symbol and each._register.number in self._texts for each in operands)
        if (is_active or has_text) and type(result) is Symbol and issubclass(result._kind, str | bytes):
            self._texts.add(result._register.number)
        elif has_text or (is_active and manner in (Manner.PURE, Manner.DRAW, Manner.READING)):
            results = [each if _is_new(each, count) else None for each in self._parts(result, reason)]
            if any(x is not None for x in results) and (
                has_text or not self._followed(function, (args, kwargs), results)
            ):
                for each in [x for x in results if x is not None]:
                    self.lose(each if type(each) is Symbol else each._storage, reason)
        return result

    def _recognised(
        self, function: Any, args: Sequence[object], is_given: bool
    ) -> tuple[Any, Sequence[object], Manner]:
        """The call as a known one, for the code that is unknown to `jit` but has a rule here."""
        tape = self.trace.tape
        if isinstance(function, Held) and function._kind.__module__ == "uarray":  # as `scipy.fft` has them
            return tape.same(function._register), args, Manner.PURE
        if _only_holds(function):
            return function, args, Manner.EFFECT
        if key_of(function, args) in (SPARSE_PRODUCT, SPARSE_SOLVE):
            return function, args, Manner.READING
        if is_given and function.__class__ is FunctionType:
            operand = getattr(function, "_register", function)
            if tape.note(lambda: key_of(value_of(operand)) in DECOMPOSITIONS):
                owner = args[0] if args and isinstance(args[0], Held) else None
                if owner is not None and tape.ask(is_distribution, owner._register):
                    args = (tape.same(owner._register), *args[1:])
                if not any(isinstance(x, Private | Held) and type(x) is not Symbol for x in leaves(args)):
                    return tape.same(operand), args, Manner.PURE
        return function, args, Manner.UNKNOWN

    def _name(self, function: object) -> str:
        return (
            "Python's run of this loop"
            if package_of(getattr(function, "func", None)) == "lanewise"
            else name_of(function)
        )

    def adopted(self, value: object) -> object:
        """An array that was left to NumPy, since its length depends on data, as a lazy one."""
        if type(value) is not Symbol or not value.is_array or self.is_active(value):
            return value
        array = self.trace.boundary.take(value._register, Origin("an array", value._is_derived))
        return array if isinstance(array, LazyArray) else value

    def _parts(self, result: object, reason: str) -> Iterator[object]:
        """The numbers and arrays in a result. Those of a list or a named tuple are known again when they are read."""
        tape, boundary = self.trace.tape, self.trace.boundary
        for each in leaves(result):
            if not isinstance(each, Held) or type(each) is Symbol:
                yield each
            elif (
                issubclass(each._kind, tuple | list)
                and (n := tape.equal(tape.call(len, each._register))) <= LONGEST_TUPLE
            ):
                for register in [tape.call(operator.getitem, each._register, k) for k in range(n)]:
                    item = boundary.take(register, Origin("an item", True, operands=(), from_data=True))
                    for part in [x for x in leaves(item) if isinstance(x, LazyArray | Symbol)]:
                        self.lend(part._register if type(part) is Symbol else register, part)
                    yield from self._parts(item, reason)
            elif not issubclass(each._kind, np.dtype | range):
                self.suspect(reason)


def _only_holds(function: object) -> bool:
    """Whether the callee is a class whose instances keep their arguments, and do nothing else."""
    if not issubclass(type(function), type):
        return False
    return function is SimpleNamespace or "_fields" in vars(function) or issubclass(function, BaseException)  # type: ignore[arg-type]


def _is_new(value: object, count: int) -> TypeGuard[LazyArray | Symbol]:
    """Whether a result can have a derivative, and was made by the step, before which there were `count` storages."""
    if type(value) is Symbol:
        return issubclass(value._kind, INEXACT | np.ndarray) or value._kind is BFLOAT16.type
    return isinstance(value, LazyArray) and value._storage.serial >= count and value.dtype.kind not in "biu"
