"""A GPU as a trace's device. Registers hold the library's own arrays, and each launch is a step that calls Python.

NumPy's arrays stay on the host: NumPy does the work on them, and a kernel that reads one gets a copy on the GPU.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import cast

import numpy as np

from lanewise.array import operands
from lanewise.array.device import Arrival, Host, Placed, Use
from lanewise.array.layout import Layout, intersect, window
from lanewise.array.locations import user_line
from lanewise.array.registry import FallbackError, name_of
from lanewise.interop.cuda.libraries import Library, home_of
from lanewise.interop.cuda.stream import GpuArray, Stream
from lanewise.interop.pytorch.methods import check_stand_in
from lanewise.ir import Array, Precision, Program
from lanewise.runtime import cuda
from lanewise.tape import Operand, Register, Tape


def refusal(reason: str) -> FallbackError:
    return FallbackError(f"{user_line()}: {reason}; arrays on a GPU are never copied to the host")


class Gpu(Host):
    """One GPU of one library. It may be used only while it is that library's current device."""

    runs_loops = names_sizes = False

    def __init__(self, library: Library, ordinal: int) -> None:
        self.library, self.ordinal, self.target = library, ordinal, cuda.device(ordinal).target

    def stream(self) -> Stream:
        return Stream(self.library, self.ordinal)

    def holds(self, kind: type) -> bool:
        return issubclass(kind, self.library.array_type) or super().holds(kind)

    def incoming(self, tape: Tape, arrival: Arrival) -> Arrival:
        is_numpys = issubclass(arrival.kind, np.ndarray)
        return arrival._replace(is_derived=not is_numpys, is_host=is_numpys)

    def check_attribute(
        self, array: object, name: str, args: Sequence[object] | None, kwargs: Mapping[str, object]
    ) -> None:
        if not self.library.has_numpys_methods:
            check_stand_in(array, name, args, kwargs)

    def geometry(self, tape: Tape, array: Register) -> Layout:
        if _is_numpys(tape, array):
            return super().geometry(tape, array)
        shape, strides, dtype = tape.equal(tape.call(self._geometry, array))
        return Layout(0, shape, strides, dtype)

    def _geometry(self, array: object) -> tuple[object, ...]:
        if home_of(array) != (self.library, self.ordinal):
            raise refusal(f"the function reaches a `{type(array).__name__}` that is not on GPU {self.ordinal}")
        return self.stream().take(array).layout[1:4]

    def run(
        self,
        tape: Tape,
        program: Program,
        precision: Precision,
        parameters: Operand,
        inputs: Sequence[Placed],
        outputs: Sequence[Layout],
    ) -> list[Register]:
        launch = _Launch(self, program, precision, inputs, outputs)
        results = tape.call(launch, parameters, *[array for array, _ in inputs], commits=True)
        return [tape.call(list.__getitem__, results, k) for k in range(len(outputs))]

    def view(self, tape: Tape, array: Operand, layout: Layout) -> Register:
        return super().view(tape, array, layout) if _is_numpys(tape, array) else tape.call(self._view, array, layout)

    def _view(self, array: object, layout: Layout) -> object:
        return self.stream().view(array, layout)

    def copy(self, tape: Tape, array: Operand, layout: Layout) -> Register:
        if _is_numpys(tape, array):
            return super().copy(tape, array, layout)
        return tape.call(self._copy, array, layout, commits=True)

    def _copy(self, array: object, layout: Layout) -> object:
        return self.stream().copy(self.library.address(array) + layout.offset, layout).owner

    def overlapping(self, tape: Tape, array: Register, others: Sequence[Register]) -> list[Register]:
        if not others:
            return []
        is_numpys = _is_numpys(tape, array)
        others = [other for other in others if _is_numpys(tape, other) == is_numpys]
        if is_numpys or not others:
            return super().overlapping(tape, array, others)
        return [others[k] for k in tape.equal(tape.call(self._overlapping, array, *others))]

    def _overlapping(self, *arrays: object) -> tuple[int, ...]:
        first, *others = map(self.stream().take, arrays)
        low, high = first.bounds
        near = [(k, other) for k, other in enumerate(others) if other.bounds[0] < high and low < other.bounds[1]]
        return tuple(
            [k for k, x in near if intersect(first.layout, x.layout._replace(offset=x.address - first.address))]
        )

    def scalar(self, tape: Tape, array: Register) -> Register:
        return super().scalar(tape, tape.call(self._on_host, array, commits=True))

    def outside_kernels(
        self, tape: Tape, function: Operand, use: Use, data: Sequence[Operand], reason: str | None
    ) -> Operand:
        """Refuses a step that needs a GPU's array on the host.

        An effect or a class of the user's gets the library's arrays, and Python may have single numbers.
        """
        if not data or use is Use.KEEP:
            return function
        if reason is not None:
            raise refusal(reason.replace(":", " would have to run in NumPy:", 1))
        if use is Use.READ:
            return functools.partial(self._call_on_host, cast(Callable[..., object], function))
        if issubclass(type(function), type) and getattr(function, "__module__", None) != "builtins":
            return function
        name = "code that is not traced" if type(function) is Register else name_of(function)
        raise refusal(f"{name} asks for an array's memory")

    def _call_on_host(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
        args, kwargs = operands.mapped(self._on_host, (args, kwargs))
        return function(*args, **kwargs)

    def _on_host(self, value: object) -> object:
        if not isinstance(value, self.library.array_type):
            return value
        _, address, layout = (stream := self.stream()).take(value)
        if layout.size > 1:
            raise refusal(f"Python needs the values of an array of shape {layout.shape}")
        return stream.read(address, layout.dtype).reshape(layout.shape) if layout.size else np.empty(*layout[1:4:2])


def _is_numpys(tape: Tape, array: Operand) -> bool:
    return type(array) is not Register or issubclass(tape.kind(array), np.ndarray)


class _Launch:
    """The step that queues one program's kernels."""

    def __init__(
        self, gpu: Gpu, program: Program, precision: Precision, inputs: Sequence[Placed], outputs: Sequence[Layout]
    ) -> None:
        self._gpu, self._plan, self._outputs = gpu, gpu.stream().plan(program, precision), outputs
        self._layouts = [layout for _, layout in inputs]
        self._may_change = [type(array) is Register for array, _ in inputs]
        written = dict(program.writes)
        self._written = [k for k, node in enumerate(program.inputs) if node in written]
        self._uploads: dict[int, tuple[tuple[int, bytes], GpuArray]] = {}
        """For each NumPy input: the stream and the contents with which it was last uploaded, and the copy."""

    def __call__(self, parameters: bytes, /, *arrays: object) -> list[object]:
        library, stream = self._gpu.library, self._gpu.stream()
        if any(isinstance(arrays[k], np.ndarray) for k in self._written):
            raise refusal("the function writes a GPU's values to a NumPy array")
        uploads = {k: self._uploaded(stream, k, x) for k, x in enumerate(arrays) if isinstance(x, np.ndarray)}
        addresses = [
            uploads[k].address if k in uploads else library.address(array) + self._layouts[k].offset
            for k, array in enumerate(arrays)
        ]
        outputs = stream.run(self._plan, addresses, parameters)
        for k in self._written:
            library.note_write(arrays[k])
        return [
            output.owner if layout[1:4] == output.layout[1:4] else stream.view(output.owner, layout)
            for output, layout in zip(outputs, self._outputs, strict=True)
        ]

    def _uploaded(self, stream: Stream, position: int, array: Array) -> GpuArray:
        values = window(array, self._layouts[position])
        key = stream.handle, values.tobytes() if self._may_change[position] else b""
        if (upload := self._uploads.get(position)) is None or upload[0] != key:
            upload = self._uploads[position] = key, stream.upload(values)
        return upload[1]


@functools.cache
def gpu(library: Library, ordinal: int) -> Gpu:
    return Gpu(library, ordinal)
