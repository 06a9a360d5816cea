"""Describes a finished call to the C extension, which can then repeat it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lanewise import runtime
from lanewise.array.layout import Layout, layout_of
from lanewise.array.results import Place, Recording, Step
from lanewise.ir import Array
from lanewise.jitted import patterns
from lanewise.jitted.containers import is_container, items_of
from lanewise.jitted.kinds import Kind, kind_of
from lanewise.jitted.patterns import Pattern
from lanewise.jitted.scope import Scope
from lanewise.jitted.survey import describe
from lanewise.runtime._native import Replay

if TYPE_CHECKING:
    from lanewise.runtime._native import _Leg, _Window


class Unrepeatable(Exception):
    """The message says why."""


def make_replay(
    scope: Scope,
    recording: Recording,
    arguments: Sequence[Pattern],
    keywords: tuple[str, ...],
    result: Any,
    places: Mapping[int, Place | None],
) -> Replay:
    """`places` has those of the lazy arrays in `result`, by `id`."""
    if any(id(array) not in scope.array_registers for array in scope.trace.given):
        raise Unrepeatable("it uses an array that a later call could not find")
    builder = _Builder(scope, recording, places)
    arrays, twins = builder.arrays()
    pattern = builder.result(result)
    return Replay(
        (tuple(arguments), keywords, tuple(scope.lookups), len(scope.registers), arrays, twins),
        (tuple(constants_of(recording)), tuple(map(builder.leg, recording.steps)), tuple(builder.views), pattern),
    )


def constants_of(recording: Recording) -> list[Array]:
    return [source for step in recording.steps for source in step.inputs if not isinstance(source, Place)]


class _Builder:
    """Numbers the registers: what the patterns met, then the constants, the outputs and the views."""

    def __init__(self, scope: Scope, recording: Recording, places: Mapping[int, Place | None]) -> None:
        constants = constants_of(recording)
        self.views: list[_Window] = []
        self._scope = scope
        self._recording = recording
        self._places = places
        self._given = [scope.array_registers[id(array)] for array in scope.trace.given]
        self._constants = {id(array): k for k, array in enumerate(constants, len(scope.registers))}
        self._first_output = len(scope.registers) + len(constants)
        self._first_view = self._first_output + sum(len(step.program.outputs) for step in recording.steps)
        self._made: dict[int, Pattern] = {}

    def arrays(self) -> tuple[tuple[_Window, ...], tuple[int, ...]]:
        """A window for each given array, and the position of the first one that has the same memory."""
        twins = list(range(len(self._given)))
        for first, later in self._recording.same:
            twins[later] = first
        written = {twins[position] for position in self._recording.written}
        windows = [
            _window(register, layout_of(array)._replace(writeable=twin in written))
            for register, array, twin in zip(self._given, self._scope.trace.given, twins, strict=True)
        ]
        return tuple(windows), tuple(twins)

    def leg(self, step: Step) -> _Leg:
        plan = runtime.prepare(step.program, self._scope.trace.memory.precision).bind()
        expected = tuple((self._first_output + output, bool(value)) for output, value in step.expected)
        return plan, tuple(map(self._input, step.inputs)), step.program.parameter_block(), expected

    def _register(self, place: Place) -> int:
        return self._given[place.position] if place.kind == "given" else self._first_output + place.position

    def _input(self, source: Place | Array) -> _Window:
        if not isinstance(source, Place):
            return _window(self._constants[id(source)], layout_of(source))
        assert source.layout is not None
        return _window(self._register(source), source.layout)

    def result(self, value: Any) -> Pattern:
        scope = self._scope
        original = scope.originals.get(id(value), value)
        if id(original) in scope.registers:
            return patterns.register(scope.registers[id(original)])
        if (place := self._places.get(id(value))) is not None:
            if id(value) not in self._made:
                self._made[id(value)] = self._array(place)
            return self._made[id(value)]
        if is_container(value):
            if id(value) in self._made and not isinstance(value, tuple):
                raise Unrepeatable(f"it returns one {type(value).__name__} twice")
            self._made[id(value)] = patterns.ABSENT
            return patterns.container(type(value), [self.result(item) for item in items_of(value)])
        if kind_of(original, scope.survey.home) not in (Kind.VALUE, Kind.PURE) or type(original) is object:
            raise Unrepeatable(f"it returns {describe(original)} that no kernel makes")
        return patterns.same(original)

    def _array(self, place: Place) -> Pattern:
        register = self._register(place)
        if place.layout is not None:
            self.views.append(_window(register, place.layout))
            register = self._first_view + len(self.views) - 1
        if place.is_owner:
            return patterns.owner(register)
        return patterns.scalar(register) if place.scalar else patterns.register(register)


def _window(register: int, layout: Layout) -> _Window:
    return register, layout.offset, layout.dtype, layout.shape, layout.strides, layout.writeable
