"""A call on a graph's values, kept so that it can be traced for each lowering."""

import itertools
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lanewise import ir
from lanewise.array.boundary import Origin
from lanewise.array.lazy import LazyArray
from lanewise.array.locations import user_line
from lanewise.array.operands import mapped
from lanewise.array.registry import FallbackError, Unsupported
from lanewise.array.stand_in import Symbol
from lanewise.array.tracer import ACTIVE
from lanewise.capture.call import Subject
from lanewise.capture.recorder import Recorder
from lanewise.graph.named_size import plain
from lanewise.graph.refusal import Refusal
from lanewise.graph.scope import Scope
from lanewise.graph.tracing import nodes
from lanewise.graph.tracing.branches import Branches, Results, Way
from lanewise.graph.tracing.results import Place, is_numeric, with_parts
from lanewise.graph.tracing.snapshot import Snapshot, SnapshotTape
from lanewise.graph.tracing.text import Text
from lanewise.graph.tracing.trace import GraphTrace, Refused
from lanewise.ir import Node, sizes
from lanewise.ops.promotion import common
from lanewise.tape import value_of

Views: TypeAlias = set[tuple[int, int]]
"""Pairs of arrays that share memory, by position among the results and then the operands."""


class Slot:
    """Stands for one of the graph's values among the arguments, or for one of the step's in the result."""

    def __init__(self, position: int) -> None:
        self.position = position


class Form(NamedTuple):
    """The structure of a call's result. The first lowering gives it, and all others must agree."""

    result: object
    """The result, with a slot for each array and number."""
    key: Hashable
    dtypes: list[ir.DType]
    written: list[int]
    """The operands whose new values follow the results."""
    views: Views


class Call:
    """A function with its arguments, and a snapshot of all else that it reads."""

    def __init__(
        self, subject: Subject, args: Sequence[object], kwargs: Mapping[str, object], kind: type[Any], is_users: bool
    ) -> None:
        """The instances of `kind` that the call can reach are its operands.

        If `is_users`, the function is a jitted one, and otherwise one of NumPy's.
        """
        self.operands: list[Any] = []
        self._is_users = is_users
        self.used: set[int] = set()
        """The positions of the operands that some trace has read."""
        self._form: Form | None = None
        self.line, self._kind, self._is_open = user_line(), kind, True
        self._snapshot = Snapshot(subject.home, self._slot)
        function, self._args, self._kwargs = self._snapshot.taken((subject.function, tuple(args), dict(kwargs)))
        self._subject, self._is_open = subject._replace(function=function), False

    @property
    def form(self) -> Form:
        assert self._form is not None, "it has not been lowered"
        return self._form

    def _slot(self, value: object) -> object:
        if type(value) is not self._kind or not self._is_open:
            return value
        self.operands.append(value)
        return Slot(len(self.operands) - 1)

    def lower(self, scope: Scope, operands: Sequence[Node | Exception]) -> tuple[list[Node], Views]:
        """Traces the call, and gives the nodes of its results and then of the operands that it writes to.

        An operand that may not be used is given as the error to raise if the call does use it.
        """
        scope.has_guessed = True
        first: list[Form] = []
        branches = Branches(lambda answers: self._follow(scope, operands, answers, first))
        with scope.path.in_use():
            key, found, are_numbers = branches.results()
        count = len(found) - len(operands)
        written = [k for k, node in enumerate(found[count:]) if node.op != nodes.OPERAND]
        views = set().union(*(each.views for each in first))
        self._form = form = self._form or Form(first[0].result, key, [x.dtype for x in found[:count]], written, views)
        if key != form.key or not set(written) <= set(form.written):
            what = "another kind of result" if key != form.key else "a write to another of its arguments"
            raise Refusal(f"{self.line}: at these sizes {self._subject.name} gives {what}; make it the same at all")
        typed = zip(found, form.dtypes, are_numbers, strict=False)
        results = [ir.cast(node, common(node.dtype, dtype)) if is_number else node for node, dtype, is_number in typed]
        translated = nodes.Translation(scope)
        for fault in branches.faults:
            condition, culprit = translated([fault.condition, fault.culprit])
            scope.forbid(fault._replace(condition=condition, culprit=culprit))
        return translated([*results, *(found[count + k] for k in form.written)]), views

    def _follow(
        self, scope: Scope, operands: Sequence[Node | Exception], answers: Sequence[bool], forms: list[Form]
    ) -> Way:
        """Traces one path, with these answers to its first tests on data."""
        lazies: dict[int, tuple[LazyArray, Node]] = {}

        def meet(value: object) -> object:
            if isinstance(value, sizes.Expression):
                return trace.exposed(scope.path.guarded(scope.size(plain(value))))
            if type(value) is self._kind:
                trace.refuse("it reaches a graph's value in a way that cannot be followed; pass that as an argument")
            if type(value) is Slot and value.position not in lazies:
                if isinstance(node := operands[value.position], Exception):
                    raise node
                leaf, trace.is_derived = nodes.operand(scope, node), True
                lazies[value.position] = trace.new(leaf, scalar=True), leaf
            return lazies[value.position][0] if type(value) is Slot else None

        trace = GraphTrace(tape := SnapshotTape(self._snapshot), scope, answers, meet)
        world, token = Recorder(trace, self._subject.home, sys._getframe(), None, unrolls=True), ACTIVE.set(trace)
        outcome: Results | Exception
        try:
            with np.errstate(all="ignore"):
                result = value_of(trace.reals([self._record(world, tape)], shares=True)[0])
                outcome = self._results(trace, result, meet, forms, lazies)
            after = [_after(trace, scope, lazies.get(k), node) for k, node in enumerate(operands)]
            outcome = Results(outcome.form, outcome.nodes + after, outcome.are_numbers + [False] * len(after))
        except Refused as refused:
            outcome = refused.refusal.with_traceback(refused.__traceback__)
        except FallbackError as error:
            outcome = Refusal(str(error))
        except Unsupported as reason:
            outcome = Refusal(f"{self.line}: a graph cannot hold the result of {self._subject.name}: {reason}")
        except Exception as error:
            outcome = error
        finally:
            ACTIVE.reset(token)
            world.close()
        self.used.update(lazies)
        return Way(outcome, trace.tests, trace.faults)

    def _record(self, world: Recorder, tape: SnapshotTape) -> object:
        def taken(value: object, name: str = "an argument") -> object:
            return world.boundary.take(tape.holding(value), Origin(name, True))

        if not self._is_users:
            args, kwargs = mapped(taken, (self._args, self._kwargs))
            return world.trace.call(self._subject.function, *args, **kwargs)
        return self._subject.record(world, [*map(taken, self._args)], {k: taken(v, k) for k, v in self._kwargs.items()})

    def _results(
        self,
        trace: GraphTrace,
        result: object,
        meet: Callable[[object], object],
        forms: list[Form],
        lazies: Mapping[int, tuple[LazyArray, Node]],
    ) -> Results:
        parts: list[Any] = []
        key: list[Hashable] = []

        def slot(place: Place, part: Any) -> object:
            part = part if (met := meet(part)) is None else met
            part = part.exact() if type(part) is Text else part
            if not is_numeric(part):
                if not isinstance(part, str | bytes | type | np.dtype | None):
                    trace.refuse(
                        f"{self._subject.name} returns a {type(part).__name__}; return arrays, in tuples or dicts"
                    )
                key.append((place, part))
                return part
            key.append(place)
            parts.append(part)
            return Slot(len(parts) - 1)

        shape = with_parts(slot, result, self._subject.home)
        are_numbers = [type(part) in (bool, int, float, Symbol) for part in parts]
        found = [trace.read(trace.current_form(part)) for part in parts]
        arrays = dict(enumerate(parts)) | {len(parts) + k: lazy for k, (lazy, _) in lazies.items()}
        storages = {k: array._storage for k, array in arrays.items() if type(array) is LazyArray}
        views = {(k, j) for k, j in itertools.combinations(storages, 2) if storages[k] is storages[j]}
        forms.append(Form(shape, tuple(key), [], [], views))
        return Results(tuple(key), found, are_numbers)


def _after(trace: GraphTrace, scope: Scope, lazy: tuple[LazyArray, Node] | None, operand: Node | Exception) -> Node:
    """What an operand holds when the call ends."""
    if lazy is not None:
        return lazy[1] if lazy[0]._storage.value is lazy[1] else trace.read(lazy[0])
    node = ir.size_value(0) if isinstance(operand, Exception) else operand
    return Node(nodes.OPERAND, (), node.dtype, tuple(map(scope.path.guarded, node.shape)), node)
