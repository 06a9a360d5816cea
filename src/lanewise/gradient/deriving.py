"""Links the results of a call that has a derivative to its operands: by a pullback, or by a decomposition."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np

from lanewise.array import callees
from lanewise.array.dispatch import Dispatch, Manner
from lanewise.array.lazy import LazyArray
from lanewise.array.locations import user_line
from lanewise.array.operands import leaves, mapped
from lanewise.array.registry import FallbackError, Unsupported, find, name_of
from lanewise.array.stand_in import Held, StandIn, Symbol
from lanewise.gradient.decompositions import Decomposition, decomposition_of
from lanewise.gradient.numbers import LEAVING_THE_REALS
from lanewise.gradient.pullbacks import Rule, is_sparse, key_of, rule_for
from lanewise.gradient.sparse import copy_of, entries_of
from lanewise.gradient.unseen import Watching
from lanewise.ir import Node
from lanewise.ir.dtypes import BOOL
from lanewise.tape import value_of

Arguments: TypeAlias = tuple[Sequence[object], Mapping[str, object]]


@dataclass(frozen=True)
class Slot:
    """Stands, in a call's arguments, for the operand of its mark that has this position."""

    position: int


@dataclass(frozen=True, eq=False)
class Stepped:
    """The attribute of the mark on a step's result. Its pullback is made of steps too, so `backward.py` runs it."""

    rule: Rule
    arguments: Arguments
    output: int
    line: str


class Deriving(Watching):
    """Gives the results of a step their derivative, if the callee has a rule."""

    def __init__(self, trace: Dispatch, home: frozenset[str]) -> None:
        super().__init__(trace, home)
        self._matrices: dict[int, object] = {}
        """By the `id` of a sparse matrix: the last copy of it."""

    def _is_source(self, value: StandIn) -> bool:
        """Whether a derivative may come from this operand, also from inside an object."""
        if isinstance(value, Held) and type(value) is not Symbol:
            return self.suspicion is not None or self.is_hidden_in(value) or self._has_active_entries(value)
        return self.is_active(value)

    def _has_active_entries(self, value: Held) -> bool:
        """Whether it is a sparse matrix that shares memory with an active array."""
        if not is_sparse(value) or not (active := [each for each in self.shared() if self.is_active(each)]):
            return False
        tape, memory = self.trace.tape, self.trace.memory
        return bool(
            memory.device.overlapping(tape, tape.call(entries_of, value._register), [*map(memory.vary, active)])
        )

    def _as_it_is_now(self, value: StandIn) -> object:
        """The operand for the backward pass. A sparse matrix is copied, since it may change meanwhile."""
        if not is_sparse(value):
            return value
        key = self.trace.tape.note(lambda: id(value_of(cast(Held, value)._register)))
        self._matrices[key] = self.trace.step(copy_of, (value, self._matrices.get(key)), {}, Manner.READING)
        return self._matrices[key]

    def _followed(self, function: Any, arguments: Arguments, results: Sequence[LazyArray | Symbol | None]) -> bool:
        """Links the call's results to its operands. Gives False if no rule applies."""
        values = list(leaves(arguments))
        if any(self._is_source(x) for x in values if isinstance(x, Held) and (type(x) is not Symbol or x.is_array)):
            return False
        rule, decomposition, refusal = (
            rule_for(key := key_of(function, arguments[0])),
            decomposition_of(key),
            self.refusal,
        )
        if key in LEAVING_THE_REALS and results[0].__class__ is complex:
            arguments = (self.trace.call(np.asarray, arguments[0][0], complex), *arguments[0][1:]), arguments[1]
        has_numbers = any(type(x) is Symbol and self.is_active(x) for x in values)
        try:
            with self.trace.paused():
                if decomposition is None and has_numbers and (rule or find(function, tuple(arguments[0]))[0]):
                    decomposition = lambda trace, *args, **kwargs: trace.call(function, *args, **kwargs)  # noqa: E731
                if decomposition is not None and (rule is None or has_numbers):
                    origins = self._decomposed(decomposition, arguments)
                elif rule is not None and (isinstance(function, Held) or not callees.may_write(function, *arguments)):
                    origins = self._marked(rule, function, arguments, results)
                else:
                    return False
                for result, origin in zip(results, origins, strict=True):
                    if result is not None and origin is not None:
                        self.link_value(result, origin)
        except (Unsupported, TypeError, ValueError, FallbackError):  # the rule lacks a case, or kernels lack a type
            self.refusal = refusal
            return False
        return True

    def _decomposed(self, decomposition: Decomposition, arguments: Arguments) -> list[Node | None]:
        """The nodes of the results, by the decomposition. They are computed only if the backward pass needs them."""
        trace = self.trace

        def lazily(value: object) -> object:
            return trace.new(trace.read(value)) if type(value) is Symbol and self.is_active(value) else value

        args, kwargs = mapped(lazily, arguments)
        return [trace.read(x) if self.is_active(x) else None for x in leaves(decomposition(trace, *args, **kwargs))]

    def _marked(
        self, rule: Rule, function: Any, arguments: Arguments, results: Sequence[LazyArray | Symbol | None]
    ) -> list[Node | None]:
        """The nodes of the results, each with a mark that holds the rule and the operands."""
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

        def mark(output: int, value: Node) -> Node:
            return Node("marked", (value, *nodes), value.dtype, value.shape, Stepped(rule, template, output, line))

        return [None if each is None else mark(output, trace.read(each)) for output, each in enumerate(results)]
