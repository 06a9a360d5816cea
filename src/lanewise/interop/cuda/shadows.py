"""A trace works out views and overlaps on NumPy arrays, so each GPU array has a shadow among them.

A shadow has the array's geometry, over address space that holds no data and takes no memory. Shadows overlap as their
arrays do.
"""

from __future__ import annotations

import mmap
import weakref
from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np

from lanewise.array.layout import Layout, address, layout_of, window
from lanewise.interop.cuda.stream import GpuArray
from lanewise.ir import Array


def overlapping(arrays: Sequence[GpuArray]) -> list[list[int]]:
    """The positions of the arrays, in groups whose bounds overlap. Each group is in the order of memory."""
    groups: list[list[int]] = []
    end = 0
    for (low, high), position in sorted([(array.bounds, k) for k, array in enumerate(arrays)]):
        if low >= end:
            groups.append([])
        groups[-1].append(position)
        end = max(end, high)
    return groups


class _Region:
    """The address space of one group, whose arrays it keeps alive for as long as a shadow lies in it."""

    def __init__(self, members: Sequence[GpuArray]) -> None:
        self.members = members
        low = members[0].bounds[0] // mmap.PAGESIZE * mmap.PAGESIZE
        self.size = max(member.bounds[1] for member in members) - low + 1
        # The system sets nothing aside for pages that cannot be written, and we never write to them.
        self._space = np.frombuffer(mmap.mmap(-1, self.size, mmap.MAP_PRIVATE, mmap.PROT_READ), np.uint8)
        self.start = address(self._space)
        self.shift = low - self.start
        """From a shadow's address to that on the GPU."""

    def shadow(self, member: GpuArray) -> Array:
        interface = {"version": 3, "data": (self.start, False), "shape": (self.size,), "typestr": "|u1"}
        space = np.asarray(SimpleNamespace(__array_interface__=interface, owner=self))
        return window(space, member.layout._replace(offset=member.address - self.shift - self.start))


class Shadows:
    def __init__(self) -> None:
        self._regions: weakref.WeakSet[_Region] = weakref.WeakSet()

    def cast(self, arrays: Sequence[GpuArray]) -> list[Array]:
        shadows: dict[int, Array] = {}
        for group in overlapping(arrays):
            self._regions.add(region := _Region([arrays[k] for k in group]))
            shadows |= {k: region.shadow(arrays[k]) for k in group}
        return [shadows[k] for k in range(len(arrays))]

    def find(self, array: Array) -> tuple[GpuArray, Layout] | None:
        """The GPU array that a view of a shadow lies in, and where. None for an array that has data of its own."""
        for region in self._regions:
            if 0 <= address(array) - region.start < region.size:
                low, high = (view := GpuArray(None, address(array) + region.shift, layout_of(array))).bounds
                around = (each for each in region.members if each.bounds[0] <= low and high <= each.bounds[1])
                member = next(around, region.members[0])
                return member, layout_of(array, view.address - member.address)
        return None
