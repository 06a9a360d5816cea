"""Main memory, where some of the arrays are tensors' and belong to the `TensorCall` that is under way."""

from collections.abc import Mapping, Sequence

import numpy as np

from lanewise.array.device import Arrival, Host, Placed, Use
from lanewise.array.layout import Layout
from lanewise.interop.pytorch.marked import CURRENT, Marked, marked, unmarked
from lanewise.interop.pytorch.methods import check_stand_in
from lanewise.ir import Array, Precision, Program
from lanewise.tape import Operand, Register, Tape


class WithTensors(Host):
    """The device of a call with CPU tensors.

    An array counts as derived if it depends on a tensor. One of NumPy's among the arguments counts as a global does.
    """

    def holds(self, kind: type) -> bool:
        return kind is Marked or super().holds(kind)

    def incoming(self, tape: Tape, arrival: Arrival) -> Arrival:
        if arrival.kind is Marked:
            return arrival._replace(array=tape.call(unmarked, arrival.array), kind=np.ndarray, is_derived=True)
        return arrival._replace(is_derived=arrival.is_derived and arrival.is_computed)

    def outgoing(self, tape: Tape, value: Register, is_used_unseen: bool) -> Register:
        return tape.call(marked, value) if is_used_unseen else value

    def check_attribute(
        self, array: object, name: str, args: Sequence[object] | None, kwargs: Mapping[str, object]
    ) -> None:
        check_stand_in(array, name, args, kwargs)

    def run(
        self,
        tape: Tape,
        program: Program,
        precision: Precision,
        parameters: Operand,
        inputs: Sequence[Placed],
        outputs: Sequence[Layout],
    ) -> list[Register]:
        if written := dict(program.writes):
            arrays = [array for node, (array, _) in zip(program.inputs, inputs, strict=True) if node in written]
            tape.call(_note_write, *arrays, commits=True)
        return super().run(tape, program, precision, parameters, inputs, outputs)

    def outside_kernels(
        self, tape: Tape, function: Operand, use: Use, data: Sequence[Operand], reason: str | None
    ) -> Operand:
        if use is Use.ANYTHING or use is Use.WRITE:
            tape.call(_note_possible_write, *(data if use is Use.WRITE else ()))
        return function


def _note_write(*arrays: Array) -> None:
    CURRENT.get().note_write(arrays)


def _note_possible_write(*arrays: Array) -> None:
    CURRENT.get().note_possible_write(arrays or None)
