"""Links what a step gives to its active operands: by a pullback, by another spelling, or as having no derivative."""

from __future__ import annotations

import contextlib
import inspect
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType, SimpleNamespace
from typing import Any, cast

import numpy as np

from lanewise.array import callees
from lanewise.array.dispatch import Dispatch, Manner
from lanewise.array.incoming import LONGEST_TUPLE
from lanewise.array.lazy import LazyArray
from lanewise.array.locations import user_line
from lanewise.array.operands import leaves, mapped
from lanewise.array.origin import Origin
from lanewise.array.registry import FallbackError, Unsupported, find, name_of
from lanewise.array.stand_in import Held, Private, StandIn, Symbol
from lanewise.capture.ownership import package_of
from lanewise.gradient.lending import INEXACT
from lanewise.gradient.links import ADVICE
from lanewise.gradient.distributions import is_distribution
from lanewise.gradient.numbers import LEAVING_THE_REALS
from lanewise.gradient.sparse import copy_of, entries_of
from lanewise.tape import value_of
from lanewise.gradient.pullbacks import SPARSE_PRODUCT, SPARSE_SOLVE, Rule, is_sparse, key_of, rule_for
from lanewise.gradient.spellings import REPLACEMENTS, SPELLINGS, spelling_of
from lanewise.gradient.unseen import Watching, writable
from lanewise.ir import Node
from lanewise.ir.dtypes import BFLOAT16, BOOL

Arguments = tuple[Sequence[Any], Mapping[str, Any]]


@dataclass(frozen=True)
class Slot:
    """In a call's arguments: one of a mark's operands."""

    position: int


@dataclass(frozen=True, eq=False)
class Stepped:
    """The attribute of the mark on a step's result. Its pullback is made of steps too, so `backward.py` runs it."""

    rule: Rule
    arguments: Arguments
    output: int
    line: str


class Follower(Watching):
    def __init__(self, trace: Dispatch, home: frozenset[str]) -> None:
        super().__init__(trace, home)
        self.depth = 0
        """How many differentiations are under way."""
        self._texts: set[int] = set()
        """The registers of the strings and bytes that were made of active values."""
        self._matrices: dict[int, object] = {}
        """By the `id` of a sparse matrix: the last copy of it."""

    def step(
        self, run: Callable[..., Any], function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], manner: Manner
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
                self._after_unknown(function, operands, watched, reason)
            elif is_active and manner in (Manner.PURE, Manner.DRAW) and callees.may_write(function, args, kwargs):
                for storage in dict.fromkeys(writable(operands)):
                    self.lose(storage, reason)
            self.operands = outer[0]
        has_text = any(type(each) is Symbol and each._register.number in self._texts for each in operands)
        if (is_active or has_text) and type(result) is Symbol and issubclass(result._kind, str | bytes):
            self._texts.add(result._register.number)
        elif has_text or (is_active and manner in (Manner.PURE, Manner.DRAW, Manner.READING)):
            results = [each if _is_new(each, count) else None for each in self._parts(result, reason)]
            if any(x is not None for x in results) and (has_text or not self._followed(function, (args, kwargs), results)):
                for each in [x for x in results if x is not None]:
                    self.lose(each if type(each) is Symbol else each._storage, reason)
        return result

    def _recognised(self, function: Any, args: Sequence[Any], is_given: bool) -> tuple[Any, Sequence[Any], Manner]:
        """Some code that is unknown to `jit` is known here."""
        tape = self.trace.tape
        if isinstance(function, Held) and function._kind.__module__ == "uarray":  # as `scipy.fft` has them
            return tape.same(function._register), args, Manner.PURE
        if _only_holds(function):
            return function, args, Manner.EFFECT
        if key_of(function, args) in (SPARSE_PRODUCT, SPARSE_SOLVE):
            return function, args, Manner.READING
        if is_given and function.__class__ is FunctionType:
            operand = getattr(function, "_register", function)
            if tape.note(lambda: key_of(value_of(operand)) in SPELLINGS):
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

    def adopted(self, value: Any) -> Any:
        """An array that was left to NumPy, since its length depends on data, as a lazy one."""
        if type(value) is not Symbol or not value.is_array or self.is_active(value):
            return value
        array = self.trace.boundary.take(value._register, Origin("an array", value._is_derived))
        return array if isinstance(array, LazyArray) else value

    def _is_source(self, value: StandIn) -> bool:
        if isinstance(value, Held) and type(value) is not Symbol:
            return self.suspicion is not None or self.is_hidden_in(value) or self._has_active_entries(value)
        return self.is_active(value)

    def _has_active_entries(self, value: Held) -> bool:
        if not is_sparse(value) or not (active := [each for each in self.shared() if self.is_active(each)]):
            return False
        tape, memory = self.trace.tape, self.trace.memory
        return bool(memory.device.overlapping(tape, tape.call(entries_of, value._register), [*map(memory.vary, active)]))

    def _as_it_is_now(self, value: StandIn) -> object:
        """A sparse matrix may change before the way back reads it."""
        if not is_sparse(value):
            return value
        key = self.trace.tape.note(lambda: id(value_of(cast(Held, value)._register)))
        self._matrices[key] = self.trace.step(copy_of, (value, self._matrices.get(key)), {}, Manner.READING)
        return self._matrices[key]

    def _parts(self, result: object, reason: str) -> Iterator[Any]:
        """The numbers and arrays in it. Those of a list or a named tuple are known again when they are read."""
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
                    self.lend(register, item) if isinstance(item, LazyArray | Symbol) else None
                    yield from self._parts(item, reason)
            elif not issubclass(each._kind, np.dtype | range):
                self.suspect(reason)

    # Calls that have a derivative

    def _followed(self, function: Any, arguments: Arguments, results: Sequence[Any]) -> bool:
        values = list(leaves(arguments))
        if any(self._is_source(x) for x in values if isinstance(x, Held) and (type(x) is not Symbol or x.is_array)):
            return False
        rule, spelling, refusal = rule_for(key := key_of(function, arguments[0])), spelling_of(key), self.refusal
        if key in LEAVING_THE_REALS and results[0].__class__ is complex:
            arguments = (self.trace.call(np.asarray, arguments[0][0], complex), *arguments[0][1:]), arguments[1]
        has_numbers = any(type(x) is Symbol and self.is_active(x) for x in values)
        try:
            with self.trace.paused():
                if spelling is None and has_numbers and (rule or find(function, tuple(arguments[0]))[0]):
                    spelling = lambda trace, *args, **kwargs: trace.call(function, *args, **kwargs)  # noqa: E731
                if spelling is not None and (rule is None or has_numbers):
                    origins = self._spelled(spelling, arguments)
                elif rule is not None and (isinstance(function, Held) or not callees.may_write(function, *arguments)):
                    origins = self._marked(rule, function, arguments, results)
                else:
                    return False
                for result, origin in zip(results, origins, strict=True):
                    if result is not None and origin is not None:
                        self.link_value(result, origin)
        except (Unsupported, TypeError, FallbackError):  # the spelling lacks an option, or kernels lack a type
            self.refusal = refusal
            return False
        return True

    def _spelled(self, spelling: Callable[..., Any], arguments: Arguments) -> list[Node | None]:
        """The nodes of the same call, made on arrays. They are computed only if the way back needs them."""
        trace = self.trace

        def lazily(value: object) -> object:
            return trace.new(trace.read(value)) if type(value) is Symbol and self.is_active(value) else value

        args, kwargs = mapped(lazily, arguments)
        return [trace.read(x) if self.is_active(x) else None for x in leaves(spelling(trace, *args, **kwargs))]

    def _marked(self, rule: Rule, function: Any, arguments: Arguments, results: Sequence[Any]) -> list[Node | None]:
        trace, nodes = self.trace, list[Node]()

        def slot(value: object) -> object:
            if not isinstance(value, StandIn):
                return value
            is_array = isinstance(value, LazyArray)
            nodes.append(trace.read(value) if is_array else Node("object", (), BOOL, (), self._as_it_is_now(value)))
            return Slot(len(nodes) - 1)

        if not isinstance(function, Held):
            with contextlib.suppress(ValueError):  # keywords become positional where the signature is known
                bound = inspect.signature(function).bind(*arguments[0], **arguments[1])
                arguments = bound.args, bound.kwargs
        inspect.signature(rule).bind(None, *arguments[0], **arguments[1])
        if any(map(self.is_active, leaves(arguments[1]))):
            raise Unsupported("an active value is in a keyword")
        args = [trace.call(np.asarray, x) if any(map(self.is_active, leaves(x))) else x for x in arguments[0]]
        template, line = mapped(slot, (args, arguments[1])), f"{user_line()}: {name_of(function)}"
        return [
            None
            if each is None
            else Node(
                "marked",
                (value := trace.read(each), *nodes),
                value.dtype,
                value.shape,
                Stepped(rule, template, output, line),
            )
            for output, each in enumerate(results)
        ]


def _only_holds(function: object) -> bool:
    """Whether it makes an object that keeps its arguments, and does nothing else."""
    if not issubclass(type(function), type):
        return False
    return function is SimpleNamespace or "_fields" in vars(function) or issubclass(function, BaseException)  # type: ignore[arg-type]


def _is_new(value: Any, count: int) -> bool:
    """Whether it can have a derivative, and is the step's own."""
    if type(value) is Symbol:
        return issubclass(value._kind, INEXACT | np.ndarray) or value._kind is BFLOAT16.type
    return isinstance(value, LazyArray) and value._storage.serial >= count and value.dtype.kind not in "biu"
