"""Finds the time steps that can take turns on a tile while it is in cache.

A round must be the same few launches each time, on arrays that no cache holds. If each task then touches only what its
own number and the two next to it touch in the other launches, it can run as soon as those three have. The runtime does
so in diagonals (`runtime/native/skew.c`). Each task does what it would have done, so no bit changes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from lanewise.ir import Size
from lanewise.ir.kernel import Kernel
from lanewise.ir.plan import Launch
from lanewise.ir.stage import WRITES, jumps_of

LEAST_BYTES = 24 << 20
"""The least that one of a round's launches must move."""
MOST_LAUNCHES = 4


class _Reach(NamedTuple):
    """The bytes that the first task touches. Each later one is a step further."""

    variable: str
    first: int
    end: int
    step: int
    tasks: int
    writes: bool


def can_skew(launches: Sequence[tuple[Launch, tuple[str, ...]]]) -> bool:
    """Whether the launches of a round can take turns on a tile. Each comes with the variables in its table."""
    numbers: list[Size] = [n for launch, _ in launches for n in (launch.traffic, launch.tasks, *launch.numbers)]
    if not 0 < len(launches) <= MOST_LAUNCHES or not all(isinstance(each, int) for each in numbers):
        return False
    if max(cast(int, launch.traffic) for launch, _ in launches) < LEAST_BYTES:
        return False
    reaches = [each for launch, table in launches for each in _reaches(launch, table)]
    known = [each for each in reaches if each is not None]
    return known == reaches and all(
        _are_neighbours(a, b) for a in known if a.writes for b in known if a.variable == b.variable
    )


def _are_neighbours(a: _Reach, b: _Reach) -> bool:
    """Whether a task of `a` meets at most the task of `b` with its own number and the two next to that."""
    if a.step == b.step > 0 and max(a.end - b.first, b.end - a.first) <= 2 * a.step:
        return True
    ends = [each.end + (each.tasks - 1) * each.step for each in (a, b)]
    return min(a.step, b.step) >= 0 and (ends[0] <= b.first or ends[1] <= a.first)


def _reaches(launch: Launch, table: tuple[str, ...]) -> Iterator[_Reach | None]:
    """The reach of each access to a variable, with None for one that is not known."""
    kernel, numbers = launch.kernel, cast(tuple[int, ...], launch.numbers)
    if not isinstance(kernel, Kernel) or not kernel.grid or any(numbers[axis.tiles] != 1 for axis in kernel.grid[1:]):
        yield None
        return
    for nest in kernel.nests:
        tiles = [1 if loop.grid is None else numbers[kernel.grid[loop.grid].tile] for loop in nest.loops]
        for node in [node for node in nest.nodes if node.op == "load" or node.op in WRITES]:
            stream = node.attr.stream
            if jumps_of(node):
                yield None
            elif isinstance(stream.base, int):
                steps = zip(nest.loops, tiles, stream.steps, strict=True)
                spans = [
                    (numbers[loop.extent] * tile - 1) * numbers[slot] for loop, tile, slot in steps if slot is not None
                ]
                start = numbers[stream.offset] + node.attr.member * node.dtype.itemsize
                first, last = (start + sum(pick(span, 0) for span in spans) for pick in (min, max))
                step = 0 if stream.tile_steps[0] is None else numbers[stream.tile_steps[0]]
                variable, tasks = table[numbers[stream.base]], cast(int, launch.tasks)
                yield _Reach(variable, first, last + node.dtype.itemsize, step, tasks, node.op in WRITES)


def without_bypass(launch: Launch) -> Launch:
    """The launch with no non-temporal stores, so that its results stay in cache."""
    assert isinstance(launch.kernel, Kernel)
    slots = {store.attr.bypass for nest in launch.kernel.nests for store in nest.stores}
    return replace(launch, numbers=tuple([0 if slot in slots else n for slot, n in enumerate(launch.numbers)]))
