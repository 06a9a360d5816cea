"""The programs of a call, kept so that a later call can run them again without Python."""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.array.evaluation import Batch
from lanewise.array.layout import Layout, overlap
from lanewise.array.locations import user_line
from lanewise.array.storage import Binding, Place, Storage
from lanewise.ir import Array, Program

_MOST_STEPS = 96
_MOST_BYTES = 1 << 26
"""A replay holds each step's outputs until it ends. Beside so much work, tracing costs little."""


class Step(NamedTuple):
    program: Program
    inputs: tuple[Place | Array, ...]
    """An array is a constant. Outputs are numbered through all the steps."""
    expected: tuple[tuple[int, bool], ...] = ()
    """The outputs that Python branched on, and their values. No given array is written before they are known."""


class Journal:
    def __init__(self, most_steps: int) -> None:
        """All but the last of `most_steps` may end in a branch. With 1, a replay is a single program."""
        self.steps: list[Step] = []
        self.written: list[int] = []
        """The positions of the given arrays that the steps write."""
        self.obstacle: str | None = None
        """Why the call cannot be repeated."""
        self._branches_left = most_steps - 1
        self._most_steps = _MOST_STEPS if most_steps > 1 else 1
        self._outputs = self._output_bytes = 0

    def abandon(self, reason: str) -> None:
        if self.obstacle is None:
            self.obstacle = f"{user_line()}: {reason}"
            self.steps.clear()

    @property
    def has_room(self) -> bool:
        """Whether a step before the last is of any use."""
        return self.obstacle is None and len(self.steps) + 1 < self._most_steps

    @property
    def can_branch(self) -> bool:
        """Whether a replay could still check a condition, and leave no mark if it fails."""
        return self.has_room and not self.written and self._branches_left > 0

    def add(self, work: Batch) -> None:
        if any(binding.place is None and not binding.is_constant for binding in work.bindings):
            self.abandon("an array is written while its old values are still needed")
        if self.obstacle is None:
            self.written += [s.place.position for s in work.written if s.place is not None and s.is_given]
            self.add_step(Step(work.program, tuple(map(_input, work.bindings))), work.fresh)

    def add_step(self, step: Step, outputs: Sequence[Storage]) -> None:
        if len(self.steps) == self._most_steps:
            self.abandon("a part of the work must be done before the rest")
        elif self._output_bytes > _MOST_BYTES:
            self.abandon("a replay would keep its large intermediate arrays for too long")
        if self.obstacle is None:
            self.steps.append(step)
            for storage in outputs:
                storage.place = Place("output", self._outputs)
                self._outputs += 1
                self._output_bytes += storage.frame.nbytes

    def expect(self, flag: Storage, value: bool) -> None:
        """Notes that Python has branched on an output of the last step."""
        if self.written:
            self.abandon("it branches on data after it has written to an argument")
        if self.obstacle is None and flag.place is not None:
            self._branches_left -= 1
            self.steps[-1] = self.steps[-1]._replace(expected=((flag.place.position, value),))

    def release(self, memories: Sequence[Array]) -> None:
        """Notes that this memory is about to change."""
        constants = [source for step in self.steps for source in step.inputs if not isinstance(source, Place)]
        if any(overlap(constant, memory) for constant in constants for memory in memories):
            self.abandon("it changes an array that an earlier kernel has read")


def _input(binding: Binding) -> Place | Array:
    place, array = binding.place, binding.array
    if place is None:
        return array
    offset = 0 if place.layout is None else place.layout.offset
    return place._replace(layout=Layout(offset, array.shape, array.strides, array.dtype))
