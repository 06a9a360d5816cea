"""The memory of a simulated GPU, and the checks on what threads do with it."""

import numpy as np

from lanewise.ir import Array
from lanewise.targets.cuda.simt import THREADS

_ALIGNMENT = 256
_RUBBISH = 0xFF
"""What new memory holds. As a float it is NaN."""


class Fault(Exception):
    """A thread has done what no GPU promises to allow."""


class SimulatedMemory:
    def __init__(self, contents: Array, start: int) -> None:
        """`start` is the address of the first of these bytes."""
        self.bytes, self._start = contents, start
        self._ends: dict[int, int] = {0: 0}
        """Of each allocation by its start, in rising order. No address is used twice."""
        self._next = start

    @property
    def allocated(self) -> int:
        return sum(end - start for start, end in self._ends.items())

    def allocate(self, size: int) -> int:
        address, self._next = self._next, self._next + (size // _ALIGNMENT + 2) * _ALIGNMENT
        self._ends[address] = address + size
        self.view(address, size)[:] = _RUBBISH
        return address

    def free(self, address: int) -> None:
        del self._ends[address]

    def view(self, address: int, size: int) -> Array:
        """For the host's use."""
        start = address - self._start
        if size and (not self._is_inside(np.array([address]), size) or start + size > self.bytes.size):
            raise Fault(f"{size} bytes at {address:#x} lie outside the memory")
        return self.bytes[start : start + size]

    def allocation_of(self, addresses: Array) -> Array:
        starts = np.array([*self._ends])
        return starts[np.searchsorted(starts, addresses, "right") - 1]

    def locate(self, addresses: Array, size: int) -> Array:
        """The positions in `bytes` of an access of this size at each address."""
        if (addresses % size).any():
            raise Fault(f"an access of {size} bytes is not aligned")
        if not self._is_inside(addresses, size):
            raise Fault(f"an access of {size} bytes lies outside every allocation")
        positions: Array = addresses[:, None] - self._start + np.arange(size)
        return positions

    def _is_inside(self, addresses: Array, size: int) -> bool:
        starts, ends = np.array([*self._ends.items()]).T
        found = np.searchsorted(starts, addresses, "right") - 1
        return bool(((found >= 0) & (addresses + size <= ends[found])).all())


class Accesses:
    """Who touched which bytes during one launch, and after how many barriers."""

    def __init__(self) -> None:
        self._log: list[tuple[Array, ...]] = []

    def add(self, positions: Array, threads: Array, barriers: Array, writes: bool) -> None:
        self._log.append((positions, threads, barriers, np.full(threads.shape, writes)))

    def check_for_races(self) -> None:
        written = [positions for positions, _, _, writes in self._log if writes.any()]
        if not written:
            return
        first, last = min(map(np.min, written)), max(map(np.max, written))
        unit = min(positions.shape[1] for positions, *_ in self._log)
        columns = []
        for positions, *facts in self._log:
            if positions.min() <= last and first <= positions.max():
                places = positions[:, ::unit]
                columns.append([places.ravel(), *(fact.repeat(places.shape[1]) for fact in facts)])
        places, threads, barriers, writes = map(np.concatenate, zip(*columns, strict=True))
        if _is_contested(places, threads // THREADS, writes):
            raise Fault("a block touches what another writes")
        if _is_contested(places * (barriers.max() + 1) + barriers, threads, writes):
            raise Fault("a thread touches what another writes, with no barrier between them")


def _is_contested(places: Array, users: Array, writes: Array) -> bool:
    """Whether any place that is written has two users."""
    order = np.argsort(places, kind="stable")
    starts = np.flatnonzero(np.diff(places[order], prepend=-1))
    has_two = np.minimum.reduceat(users[order], starts) != np.maximum.reduceat(users[order], starts)
    return bool((has_two & np.logical_or.reduceat(writes[order], starts)).any())
