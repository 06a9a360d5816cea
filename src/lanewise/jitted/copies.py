"""Copies of arguments, for a call that must leave them as they were."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from lanewise.array import operands
from lanewise.array.layout import address, extent, layout_of
from lanewise.ir import Array
from lanewise.jitted.containers import is_container, items_of, rebuilt
from lanewise.jitted.kinds import Kind, kind_of


def copied(arguments: Any, home: frozenset[str]) -> Any:
    """Arrays keep their strides, and overlap as the originals do. The user's objects are copied where they can be."""
    arrays = [x for x in operands.leaves(arguments) if type(x) in (np.ndarray, np.memmap)]
    copies: dict[int, Any] = {}
    for group in _overlapping(x for x in arrays if x.size and not x.dtype.hasobject):
        is_writable = any(array.flags.writeable for array in group)
        copies.update(zip(map(id, group), _copy_together(group) if is_writable else group, strict=True))

    def visit(value: Any) -> Any:
        if id(value) in copies:
            return copies[id(value)]
        if is_container(value):
            return copies.setdefault(id(value), copy.copy(rebuilt(value, [visit(item) for item in items_of(value)])))
        has_state = kind_of(value, home) in (Kind.OBJECT, Kind.ARRAY) or type(value).__name__ == "Generator"
        try:
            return copy.deepcopy(value, copies) if has_state else value
        except TypeError:  # it holds a lock, a file or a module
            return value

    return visit(arguments)


def _overlapping(arrays: Iterable[Array]) -> list[list[Array]]:
    groups: list[list[Array]] = []
    end = 0
    for array in sorted(arrays, key=_bounds):
        if _bounds(array)[0] >= end:
            groups.append([])
        groups[-1].append(array)
        end = max(end, _bounds(array)[1])
    return groups


def _copy_together(arrays: list[Array]) -> list[Array]:
    begin = _bounds(arrays[0])[0] // 16 * 16  # which keeps their alignment too
    memory = np.empty(max(_bounds(array)[1] for array in arrays) - begin, np.uint8)
    copies: list[Array] = [np.ndarray(x.shape, x.dtype, memory, address(x) - begin, x.strides) for x in arrays]
    for array, duplicate in zip(arrays, copies, strict=True):
        duplicate[...] = array
        duplicate.flags.writeable = array.flags.writeable
    return copies


def _bounds(array: Array) -> tuple[int, int]:
    before, after = extent(layout_of(array))
    return address(array) - before, address(array) + after
