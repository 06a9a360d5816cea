"""One traced call on a GPU's arrays."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.array import operands
from lanewise.array.layout import dense
from lanewise.array.lazy import LazyArray
from lanewise.array.results import Recording
from lanewise.interop.cuda.libraries import home_of
from lanewise.interop.cuda.replay import Conditions, Repetition, Result, Table, geometry_of
from lanewise.interop.cuda.shadows import overlapping
from lanewise.interop.cuda.stream import GpuArray, Stream
from lanewise.interop.cuda.tracing import GpuTrace, refusal
from lanewise.interop.pytorch.overseer import TensorOverseer
from lanewise.ir import Array
from lanewise.ir.dtypes import UINT8
from lanewise.jitted import patterns
from lanewise.jitted.call import MOST_STEPS, Subject, TracedCall
from lanewise.jitted.kinds import Kind
from lanewise.jitted.scope import Adapted, Scope
from lanewise.jitted.survey import Route, Survey


class GpuCall(TracedCall):
    trace: GpuTrace
    scope: _GpuScope

    def __init__(
        self,
        subject: Subject,
        stream: Stream,
        arguments: list[GpuArray],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        is_rehearsal: bool = False,
    ) -> None:
        function = subject.function
        if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
            raise refusal(f"the body of {subject.name} runs only after the call has returned, so it cannot be traced")
        survey = _GpuSurvey([function, *args, *kwargs.values()], subject.home, (stream.library, stream.ordinal))
        if survey.foreign_array is not None:
            raise refusal(
                f"{subject.name} reaches a `{survey.foreign_array.__name__}` that is not on GPU {stream.ordinal}, or "
                "that is hidden in a class or an object and must be passed as an argument"
            )
        super().__init__(subject, survey)
        self.repetition: Repetition | None = None
        self._stream, self._count, self._is_rehearsal = stream, len(arguments), is_rehearsal
        given = {id(array.owner) for array in arguments}
        self._arrays = [*arguments, *(stream.take(array) for key, array in survey.arrays.items() if key not in given)]
        self.trace = GpuTrace(stream, subject.precision, subject.name, MOST_STEPS if survey.may_repeat else 1)
        self._shadows = self.trace.memory.shadows.cast(_copies(stream, self._arrays) if is_rehearsal else self._arrays)
        self.scope = _GpuScope(self.trace, survey, self._arrays, self._shadows)
        self._overseer = TensorOverseer(subject.home)
        if not stream.library.has_numpys_methods:
            self.trace.overseer = self._overseer
            for shadow in self._shadows:
                self._overseer.follow(shadow)

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.subject.adds_out and "out" in kwargs:
            kwargs = {**kwargs, "out": operands.mapped(self.scope.shadow_of, kwargs["out"])}
        try:
            return super().run(args, kwargs)
        finally:
            self._overseer.close()
            for lazy in () if self.trace.memory.is_interrupted else self.scope.lazies.values():
                lazy.real_array()  # if the function has kept it, it now stands for the library's array

    def _keep(
        self, recording: Recording, arguments: list[Any], keywords: tuple[str, ...], result: Any, leaves: Any
    ) -> None:
        scope = self.scope
        results = {
            id(leaf): Result(place)
            for leaf, place in zip(leaves, recording.results, strict=True)
            if place is not None and not isinstance(scope.originals.get(id(leaf)), np.ndarray)
        }
        is_flat = type(result) in (tuple, list, dict) and bool(result) and id(result) not in scope.originals
        items = (result.values() if type(result) is dict else result) if is_flat else [result]
        if any(item is not None and id(item) not in results for item in items):
            scope.cannot_repeat("it returns something other than GPU arrays in one tuple, list or dict")
            return
        positions = {id(shadow): position for position, shadow in enumerate(self._shadows)}
        guards = tuple(arguments), keywords, tuple(scope.lookups), len(scope.registers), (), ()
        # An argument that was captured as well is listed again, so a later call must pass that very array.
        arrays = [*self._arrays, *(each for each in self._arrays[: self._count] if id(each.owner) in scope.captured)]
        conditions = Conditions(
            guards, scope.tables, [each.owner for each in arrays[self._count :]], geometry_of(arrays)
        )
        given = [positions[id(shadow)] for shadow in self.trace.given]
        template = operands.mapped(lambda item: results.get(id(item)), result)
        self.repetition = Repetition(self._stream, self.subject.precision, conditions, recording, given, template)


class _GpuSurvey(Survey):
    """Finds the arrays on the call's GPU. One that is hidden stays foreign, as no stand-in could replace it."""

    def __init__(self, roots: list[object], packages: frozenset[str], home: object) -> None:
        self.arrays: dict[int, Any] = {}
        self._gpu = home
        super().__init__(roots, packages)

    def _visit(self, value: Any, kind: Kind, route: Route) -> None:
        if kind is Kind.FOREIGN_ARRAY and route is not Route.HIDDEN and home_of(value) == self._gpu:
            self.arrays[id(value)] = value
        else:
            super()._visit(value, kind, route)


class _GpuScope(Scope):
    def __init__(self, trace: GpuTrace, survey: Survey, arrays: Sequence[GpuArray], shadows: Sequence[Array]) -> None:
        super().__init__(trace, survey)
        self.lazies: dict[int, LazyArray] = {}
        """By the `id` of the shadow."""
        self.captured: set[int] = set()
        self.tables: list[Table] = []
        self._is_direct = True
        """Whether only tuples, lists and dicts lie on the way to the value in hand."""
        self._known = {
            id(key): (array.owner, shadow)
            for array, shadow in reversed([*zip(arrays, shadows, strict=True)])
            for key in (array.owner, shadow)
        }

    def shadow_of(self, value: Any) -> Any:
        return self._known[id(value)][1] if id(value) in self._known else value

    def adapt(self, value: Any, name: str) -> Adapted:
        if id(value) not in self._known:
            was_direct = self._is_direct
            self._is_direct &= isinstance(value, tuple) or type(value) in (list, dict)
            adapted, self._is_direct = super().adapt(value, name), was_direct
            return adapted
        owner, shadow = self._known[id(value)]
        if id(shadow) not in self.lazies:
            self.lazies[id(shadow)] = self.trace.argument(shadow)
            self._pair(owner, self.lazies[id(shadow)])
        # A repetition is given the arguments' arrays. One that is reached in any other way must be the same again.
        if self._is_direct and self._wrap == self.trace.argument:
            return Adapted(self.lazies[id(shadow)], patterns.fields(type(owner), (), ()))
        self.captured.add(id(owner))
        return Adapted(self.lazies[id(shadow)], patterns.same(owner))

    def _array(self, value: Array, name: str) -> Adapted:
        """A NumPy array that the function reaches is a table of constants."""
        if isinstance(value, LazyArray) or value.dtype.hasobject or self.survey.exposes(value):
            return self._unknown(value, f"other code may change `{name}` during the call")
        if id(value) not in self._stand_ins:
            self.tables.append(Table(value, copy := np.array(value)))
            copy.flags.writeable = False
            self._pair(value, self.trace.constant(copy))
        return Adapted(self._stand_ins[id(value)], patterns.same(value))


def _copies(stream: Stream, arrays: Sequence[GpuArray]) -> list[GpuArray]:
    """They keep their strides, and overlap as the originals do."""
    copies = list(arrays)
    for group in overlapping(arrays):
        low, high = arrays[group[0]].bounds[0] // 8 * 8, max(arrays[k].bounds[1] for k in group)
        memory = stream.copy(low, dense((high - low,), UINT8))
        for k in (k for k in group if arrays[k].layout.size):
            layout = arrays[k].layout._replace(offset=arrays[k].address - low)
            copies[k] = GpuArray(
                stream.library.view(memory.owner, layout), memory.address + layout.offset, arrays[k].layout
            )
    return copies
