"""A trace whose programs run on a GPU. It refuses whatever would bring more than one number back to the host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise import ir
from lanewise.array.layout import layout_of
from lanewise.array.lazy import LazyArray
from lanewise.array.locations import user_line
from lanewise.array.memory import Memory
from lanewise.array.registry import FallbackError
from lanewise.array.storage import Storage
from lanewise.array.tracer import Trace
from lanewise.interop.cuda.shadows import Shadows
from lanewise.interop.cuda.stream import Stream
from lanewise.ir import Array, Precision, Program


def refusal(reason: str) -> FallbackError:
    return FallbackError(f"{user_line()}: {reason}; arrays on a GPU are never copied to the host")


class GpuMemory(Memory):
    """What a program computes lies on the GPU. Constants lie on the host, and are uploaded for each that reads them."""

    is_remote = True

    def __init__(self, trace: Trace, stream: Stream, precision: Precision) -> None:
        super().__init__(precision, trace.counts, trace.journal, is_replayable=True)
        self.stream, self.shadows = stream, Shadows()

    def execute(self, program: Program, arrays: Sequence[Array]) -> list[Array]:
        plan, written = self.stream.plan(program, self.precision), dict(program.writes)
        places = []
        for node, array in zip(program.inputs, arrays, strict=True):
            place = self.shadows.find(array)
            if place is not None and node in written:
                self.stream.library.note_write(place[0].owner)
            elif node in written:
                raise refusal("the function writes to a NumPy array")
            places.append(place or (self.stream.upload(array), layout_of(array)))
        addresses = [array.address + layout.offset for array, layout in places]
        return self.shadows.cast(self.stream.run(plan, addresses, program.parameter_block()))

    def copy(self, array: Array) -> Array:
        if (place := self.shadows.find(array)) is None:
            return array.copy()
        return self.shadows.cast([self.stream.copy(place[0].address + place[1].offset, place[1])])[0]

    def overwrite(self, array: Array, values: Array) -> None:
        target, source = (ir.placeholder(x.dtype, x.shape, x.strides) for x in (array, values))
        self.execute(Program((target, source), (), ((target, source),)), [array, values])

    def visible(self, array: Array, is_final: bool) -> Any:
        if not isinstance(array, np.ndarray) or (place := self.shadows.find(array)) is None:
            return array
        if is_final:
            return self.stream.view(*place)
        if array.size > 1:
            raise refusal(f"Python needs the values of an array of shape {array.shape}")
        value = self.stream.read(place[0].address + place[1].offset, array.dtype) if array.size else array
        return np.broadcast_to(value, array.shape)

    def expose(self, storages: Sequence[Storage]) -> None:
        if not all(storage.is_constant for storage in storages):
            raise refusal("code that is not traced asks for an array's memory")
        super().expose(storages)


class GpuTrace(Trace):
    memory: GpuMemory

    def __init__(self, stream: Stream, precision: Precision, name: str, most_steps: int) -> None:
        super().__init__(precision, True, True, name, most_steps)
        self.memory = GpuMemory(self, stream, precision)

    def leave_kernels(self, name: str, reason: str | None) -> None:
        raise refusal(f"{name} would have to run in NumPy: {reason}")

    def hand_over(self, array: LazyArray) -> Array:
        self.memory.expose([array._storage])
        return super().hand_over(array)
