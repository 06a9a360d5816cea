"""Repeats a traced call on a GPU without running the function.

The C extension tests all that the function read, as it does for a CPU. The arrays' geometry is tested here.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from lanewise.array import operands
from lanewise.array.results import Place, Recording
from lanewise.interop.cuda.shadows import overlapping
from lanewise.interop.cuda.stream import GpuArray, Stream
from lanewise.ir import Array, Precision
from lanewise.ir.dtypes import BOOL
from lanewise.jitted import patterns
from lanewise.jitted.jit import MOST_REPLAYS
from lanewise.runtime._native import Dispatcher, Replay

if TYPE_CHECKING:
    from lanewise.runtime._native import _Guards

MISS = object()


class Table(NamedTuple):
    """A NumPy array that the function has read, and what it held then."""

    array: Array
    copy: Array

    @property
    def is_unchanged(self) -> bool:
        array, copy = self
        return (array.dtype, array.shape) == (copy.dtype, copy.shape) and array.tobytes() == copy.tobytes()


class Conditions(NamedTuple):
    """What a later call must share with the traced one, beside the geometry of its arguments."""

    guards: _Guards
    tables: Sequence[Table]
    captured: Sequence[Any]
    """The other GPU arrays that the function reaches."""
    geometry: Hashable
    """Of the arguments and those together."""


@dataclass(frozen=True)
class Result:
    """Stands for an array in what the function returns."""

    place: Place


class _Guard(Dispatcher):
    def __init__(self, guards: _Guards) -> None:
        self._replays.append(Replay(guards, ((), (), (), patterns.same(True))))

    def _call_traced(self, /, *args: Any, **kwargs: Any) -> bool:
        return False


class Repetition:
    def __init__(
        self,
        stream: Stream,
        precision: Precision,
        conditions: Conditions,
        recording: Recording,
        given: Sequence[int],
        result: Any,
    ) -> None:
        """`given` has the position of each of the trace's arrays among the arguments and the captured ones."""
        self._conditions, self._holds = conditions, _Guard(conditions.guards)
        self._given, self._written, self._result = given, recording.written, result
        self._steps = [
            (
                stream.plan(step.program, precision),
                [source if isinstance(source, Place) else stream.upload(source) for source in step.inputs],
                step.program.parameter_block(),
                step.expected,
            )
            for step in recording.steps
        ]

    def attempt(self, stream: Stream, arrays: list[GpuArray], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        _, tables, captured, geometry = self._conditions
        if not self._holds(*args, **kwargs) or not all(table.is_unchanged for table in tables):
            return MISS
        if captured and geometry_of(arrays := [*arrays, *map(stream.take, captured)]) != geometry:
            return MISS
        memory: dict[str, list[GpuArray]] = {"given": [arrays[position] for position in self._given], "output": []}

        def address(source: Place | GpuArray) -> int:
            if isinstance(source, GpuArray):
                return source.address
            return memory[source.kind][source.position].address + (source.layout.offset if source.layout else 0)

        def array(result: Result | None) -> Any:
            if result is None:
                return None
            kind, position, layout = result.place[:3]
            return memory[kind][position].owner if layout is None else stream.view(memory[kind][position], layout)

        for plan, inputs, parameters, expected in self._steps:
            memory["output"] += stream.run(plan, [*map(address, inputs)], parameters)
            if any(stream.read(memory["output"][flag].address, BOOL) != value for flag, value in expected):
                return MISS
        for position in self._written:
            stream.library.note_write(memory["given"][position].owner)
        return operands.mapped(array, self._result)


class Replays:
    """Those of one function, the latest first. Each has constants that were uploaded on one stream."""

    def __init__(self) -> None:
        self._known: list[tuple[Hashable, Repetition]] = []

    def add(self, stream: Stream, arrays: list[GpuArray], repetition: Repetition) -> None:
        self._known = [(_key(stream, arrays), repetition), *self._known[: MOST_REPLAYS - 1]]

    def attempt(self, stream: Stream, arrays: list[GpuArray], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The result of the call, or `MISS`."""
        key = _key(stream, arrays)
        for other, repetition in self._known:
            if other == key and (result := repetition.attempt(stream, arrays, args, kwargs)) is not MISS:
                return result
        return MISS


def geometry_of(arrays: Sequence[GpuArray]) -> Hashable:
    """Their layouts, which of them are one object, and how they overlap."""
    first: dict[int, int] = {}
    each = [(array.layout, first.setdefault(id(array.owner), k)) for k, array in enumerate(arrays)]
    groups = [group for group in overlapping(arrays) if len(group) > 1]
    return *each, *sorted(
        [(k, group[0], arrays[k].address - arrays[group[0]].address) for group in groups for k in group]
    )


def _key(stream: Stream, arrays: Sequence[GpuArray]) -> Hashable:
    return stream.library, stream.ordinal, stream.handle, geometry_of(arrays)
