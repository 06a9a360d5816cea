"""Which of the arrays that other code can reach share memory. Each answer is guarded, and asked for once."""

from collections.abc import Sequence

from lanewise.array.device import Device
from lanewise.array.layout import Layout, intersect
from lanewise.tape import Operand, Register, Roster, Tape


class Aliases:
    """The shared arrays of one trace, and which pairs of them overlap."""

    def __init__(self, tape: Tape, device: Device) -> None:
        self._tape, self._device = tape, device
        self._shared: Roster[Register] = Roster(tape)
        self._ranks: dict[int, int] = {}
        """The order in which the registers came to be shared."""
        self._compared: dict[int, int] = {}
        """For a register: how many had been shared when it was last compared with them all."""
        self._pairs: set[tuple[int, int]] = set()

    def add(self, memory: Register) -> None:
        self._ranks[self._shared.add(memory).number] = len(self._ranks)

    def is_shared(self, memory: Operand) -> bool:
        return type(memory) is Register and memory.number in self._ranks

    def among(self, memory: Register, others: Sequence[Register]) -> list[Register]:
        """Those of `others` that overlap `memory`."""
        found = self._device.overlapping(self._tape, memory, others)
        self._pairs.update((memory.number, other.number) for other in found)
        self._pairs.update((other.number, memory.number) for other in found)
        return found

    def of(self, memory: Operand) -> list[Register]:
        """The other arrays in use that overlap this one."""
        if type(memory) is not Register or memory.number not in self._ranks:
            return []
        compared = self._compared.get(memory.number, 0)
        if compared == len(self._ranks) and not self._pairs:
            return []
        others = [other for other in self._shared.alive() if other is not memory]
        self._compared[memory.number] = len(self._ranks)
        self.among(memory, [other for other in others if self._ranks[other.number] >= compared])
        return [other for other in others if (memory.number, other.number) in self._pairs]

    def meet(self, memory: Operand, layout: Layout, written: Register, region: Layout) -> bool:
        """Whether a write to a region of one array changes a view of another. `of(written)` has been asked."""
        if memory is written:
            return intersect(layout, region)
        return type(memory) is Register and (memory.number, written.number) in self._pairs
