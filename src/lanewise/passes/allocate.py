"""Lays temporaries out in one block. One that is dead gives its room to the next."""

from collections.abc import Iterable, Sequence

from lanewise.ir import Size, sizes
from lanewise.ir.plan import ALIGNMENT
from lanewise.ir.stage import Buffer


def allocate(steps: Sequence[Iterable[Buffer]]) -> tuple[dict[Buffer, Size], Size]:
    """Each buffer's offset and the size of the block, given the buffers that each step uses."""
    uses = [list(dict.fromkeys(buffers)) for buffers in steps]
    last_use = {buffer: time for time, buffers in enumerate(uses) for buffer in buffers}
    rooms: list[Size] = []
    room_of: dict[Buffer, int] = {}
    free: list[int] = []
    for time, buffers in enumerate(uses):
        for buffer in buffers:
            if buffer in room_of:
                continue
            if not free:
                free.append(len(rooms))
                rooms.append(0)
            wanted = sizes.hint(buffer.size)
            room = room_of[buffer] = min(free, key=lambda k: abs(sizes.hint(rooms[k]) - wanted))
            free.remove(room)
            rooms[room] = sizes.maximum(rooms[room], buffer.size)
        free += [room_of[buffer] for buffer in buffers if last_use[buffer] == time]

    offsets: list[Size] = [0]
    for size in rooms:
        offsets.append(offsets[-1] + sizes.ceil_div(size, ALIGNMENT) * ALIGNMENT)
    return {buffer: offsets[room] for buffer, room in room_of.items()}, offsets[-1]
