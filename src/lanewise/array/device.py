"""Where a trace's arrays lie. All that touches their bytes goes through a `Device`, which writes it on the tape."""

import enum
import mmap
import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from lanewise import runtime
from lanewise.array import sized
from lanewise.array.layout import Layout, has_names, overlap
from lanewise.ir import Array, Precision, Program
from lanewise.ir.guarded import are_named
from lanewise.runtime._native import may_overlap, view_of
from lanewise.tape import Operand, Register, Tape, Window
from lanewise.targets import Target

Placed: TypeAlias = tuple[Operand, Layout]
"""An array, and a layout whose offset counts from its first element."""


class Arrival(NamedTuple):
    """An array that comes into a trace. The flags are those of its `Storage`."""

    array: Register
    kind: type
    is_derived: bool
    is_host: bool
    is_computed: bool
    """Whether a pure function has just given it."""


class Use(enum.Enum):
    """What a step may do to its operands."""

    READ, WRITE, KEEP, ANYTHING = range(4)


class Device(Protocol):
    """The interface of a place where arrays lie: main memory, a GPU, or another library's arrays."""

    unrolls_loops: bool
    """Whether every loop is traced, because Python could not run one on these arrays."""
    runs_loops: bool
    """Whether a loop can be a node of its programs."""
    makes_arrays: bool
    """Whether it has lazy arrays at all. If not, every operation is a step."""
    names_sizes: bool
    """Whether layouts and programs may have named sizes. If not, each size needs a trace of its own."""
    target: Target | None
    """The target of a device with memory of its own. None is this CPU, whose kernels can write to NumPy's arrays."""

    def holds(self, kind: type) -> bool:
        """Whether arrays of this type become lazy arrays."""

    def incoming(self, tape: Tape, arrival: Arrival) -> Arrival:
        """The array that the trace is to work on, in place of one of a type that the device `holds`."""

    def outgoing(self, tape: Tape, value: Register, is_used_unseen: bool) -> Register:
        """The value that other code gets. A derived array `is_used_unseen` if untraced code will work on it."""

    def check_attribute(
        self, array: object, name: str, args: Sequence[object] | None, kwargs: Mapping[str, object]
    ) -> None:
        """Raises if the function may not read this attribute of a stand-in, or with `args` call it so."""

    def geometry(self, tape: Tape, array: Register) -> Layout:
        """The array's layout, guarded."""

    def run(
        self,
        tape: Tape,
        program: Program,
        precision: Precision,
        parameters: Operand,
        inputs: Sequence[Placed],
        outputs: Sequence[Layout],
    ) -> list[Register]:
        """Runs the program, and gives new arrays with the layouts of `outputs`.

        An input that is no register is a NumPy array of constants.
        """

    def view(self, tape: Tape, array: Register, layout: Layout) -> Register:
        """The view of the array that has this layout."""

    def copy(self, tape: Tape, array: Operand, layout: Layout) -> Register:
        """A copy in C order of the view that has this layout."""

    def overlapping(self, tape: Tape, array: Register, others: Sequence[Register]) -> list[Register]:
        """Those of `others` that share a byte with the array. The answer is guarded."""

    def scalar(self, tape: Tape, array: Register) -> Register:
        """The NumPy scalar in an array with no axes."""

    def outside_kernels(
        self, tape: Tape, function: Operand, use: Use, data: Sequence[Operand], reason: str | None
    ) -> Operand:
        """The callee of a step that does `function` on real values.

        `data` has the memory of the operands that kernels could work on. With a `reason`, kernels have declined them.
        """


class Host:
    """NumPy's arrays, in main memory."""

    unrolls_loops, runs_loops, makes_arrays, names_sizes = False, True, True, True
    target: Target | None = None

    def holds(self, kind: type) -> bool:
        return kind is np.ndarray or kind is np.memmap

    def incoming(self, tape: Tape, arrival: Arrival) -> Arrival:
        return arrival

    def outgoing(self, tape: Tape, value: Register, is_used_unseen: bool) -> Register:
        return value

    def check_attribute(
        self, array: object, name: str, args: Sequence[object] | None, kwargs: Mapping[str, object]
    ) -> None:
        """Refuses none, since each has NumPy's meaning."""

    def geometry(self, tape: Tape, array: Register) -> Layout:
        _, offset, dtype, shape, strides, writeable = tape.geometry(array)
        return Layout(offset, shape, strides, dtype, writeable)

    def run(
        self,
        tape: Tape,
        program: Program,
        precision: Precision,
        parameters: Operand,
        inputs: Sequence[Placed],
        outputs: Sequence[Layout],
    ) -> list[Register]:
        if are_named() and (results := sized.run(tape, program, precision, parameters, inputs, outputs)) is not None:
            return results
        arrays, windows = [array for array, _ in inputs], tuple([_window(layout) for _, layout in inputs])
        plan = lambda: runtime.prepare(program, precision).bind()  # noqa: E731
        return tape.run(plan, parameters, arrays, windows, tuple(map(_window, outputs)))

    def view(self, tape: Tape, array: Operand, layout: Layout) -> Register:
        if has_names(layout):
            return sized.view(tape, array, layout)
        return tape.call(view_of, array, (_window(layout),))

    def copy(self, tape: Tape, array: Operand, layout: Layout) -> Register:
        return tape.call(np.array, self.view(tape, array, layout), "C", keywords=("order",), commits=True)

    def overlapping(self, tape: Tape, array: Register, others: Sequence[Register]) -> list[Register]:
        if not others or not tape.ask(may_overlap, array, *others):
            return []
        return [other for other in others if tape.ask(_share_a_byte, array, other)]

    def scalar(self, tape: Tape, array: Register) -> Register:
        return tape.call(_GET_ITEM, array, ())

    def outside_kernels(
        self, tape: Tape, function: Operand, use: Use, data: Sequence[Operand], reason: str | None
    ) -> Operand:
        return function


_GET_ITEM: Callable[..., object] = np.ndarray.__getitem__


def _window(layout: Layout) -> Window:
    return 0, layout.offset, layout.dtype, layout.shape, layout.strides, layout.writeable


def _share_a_byte(first: Array, second: Array) -> bool:
    """Whether two arrays overlap, also through two mappings of one file.

    Two mappings are taken to be of one file, unless they are known not to be.
    """
    if not may_overlap(first, second):
        return False
    if np.may_share_memory(first, second):
        return overlap(first, second)
    one, other = map(_file_of, (first, second))
    try:
        return one is None or other is None or os.path.samefile(one, other)
    except OSError:
        return True


def _file_of(array: Array) -> str | None:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return getattr(array, "filename", None) if isinstance(array.base, mmap.mmap) else None
