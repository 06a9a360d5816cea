"""Where an array's elements lie in memory. Its sizes may be named, and then pass for ints: see `ir/guarded.py`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lanewise.ir import Array, DType
from lanewise.ir.guarded import Guarded, are_same, cached

Order: TypeAlias = tuple[int, ...] | None
"""The axes from slowest to fastest in memory. None is C order."""


class Layout(NamedTuple):
    """An array's place in a storage. Offset and strides are in bytes, from the storage's first element."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: DType
    writeable: bool = True

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def has_names(layout: Layout) -> bool:
    return Guarded in map(type, (layout.offset, *layout.shape, *layout.strides))


def address(array: Array) -> int:
    pointer: int = array.__array_interface__["data"][0]
    return pointer


def layout_of(array: Array, offset: int = 0) -> Layout:
    return Layout(offset, array.shape, array.strides, array.dtype, array.flags.writeable)


def are_alike(first: Layout, second: Layout) -> bool:
    """Whether two layouts are equal. Unlike `==`, it tells `longlong` from `int64`, and compares metadata."""
    return first == second and (first.dtype.type, first.dtype.metadata) == (second.dtype.type, second.dtype.metadata)


def dense(shape: tuple[Any, ...], dtype: DType, order: Order = None) -> Layout:
    """The layout of a new array. It is not cached, since a cache would mix up dtypes that are merely equal."""
    return Layout(0, shape, _dense_strides(shape, dtype.itemsize, order), dtype)


@cached
def _dense_strides(shape: tuple[int, ...], itemsize: int, order: Order) -> tuple[int, ...]:
    strides, step = [0] * len(shape), itemsize
    for axis in reversed(order or range(len(shape))):
        strides[axis], step = step, step * max(shape[axis], 1)
    return tuple(strides)


@cached
def extent(layout: Layout) -> tuple[int, int]:
    """How many bytes the elements reach before the first one's address, and from there on."""
    reaches = [stride * (size - 1) for size, stride in zip(layout.shape, layout.strides, strict=True) if size]
    return -sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + layout.dtype.itemsize


@cached
def may_overlap_itself(layout: Layout) -> bool:
    """Whether two elements may share a byte. Not if each axis steps over all the faster ones, as in a slice."""
    covered = layout.dtype.itemsize
    for stride, size in sorted(zip(map(abs, layout.strides), layout.shape, strict=True)):
        if size > 1 and stride < covered:
            return 0 not in layout.shape
        covered += stride * max(size - 1, 0)
    return False


def overlap(first: Array, second: Array) -> bool:
    """Whether the two share a byte. Where that is hard to tell, they are taken to."""
    try:
        return np.may_share_memory(first, second) and np.shares_memory(first, second, max_work=1000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def window(memory: Array, layout: Layout) -> Array:
    """The real array with this layout, whose offset counts from the first element of `memory`."""
    before, after = extent(layout)
    is_inside = before <= layout.offset <= memory.nbytes - after or layout.offset == layout.size == memory.size == 0
    if memory.flags.c_contiguous and is_inside:
        view: Array = np.ndarray(layout.shape, layout.dtype, memory, layout.offset, layout.strides)
    else:
        interface = {
            "version": 3,
            "data": (address(memory) + layout.offset, False),
            "shape": layout.shape,
            "strides": layout.strides,
            "typestr": f"|V{layout.dtype.itemsize}",
        }
        view = np.asarray(SimpleNamespace(__array_interface__=interface, owner=memory)).view(layout.dtype)
    if not layout.writeable:
        view.flags.writeable = False
    return view


def is_contiguous(layout: Layout, order: str = "C") -> bool:
    step = layout.dtype.itemsize
    for size, stride in list(zip(layout.shape, layout.strides, strict=True))[:: -1 if order == "C" else 1]:
        if size != 1 and stride != step:
            return 0 in layout.shape
        step *= size
    return True


def is_only_fortran(layout: Layout) -> bool:
    return not is_contiguous(layout) and is_contiguous(layout, "F")


def miniature(layout: Layout) -> Array:
    """Zeros with at most two elements along each axis, on which NumPy shows cheaply how it lays out a result."""
    shape = tuple([2 if size > 1 else int(size) for size in layout.shape])
    steps = layout.strides
    ranks = [sum(abs(step) > abs(other) for other in steps) for step in steps]
    strides = [
        0 if not step else (3 * rank + 1 + (abs(step) > layout.dtype.itemsize)) * (1 if step > 0 else -1)
        for step, rank in zip(steps, ranks, strict=True)
    ]
    small = Layout(0, shape, tuple([stride * layout.dtype.itemsize for stride in strides]), layout.dtype)
    before, after = extent(small)
    return np.ndarray(shape, layout.dtype, np.zeros(before + after, np.uint8), before, small.strides)


@cached
def stride_order(shape: tuple[int, ...], strides: tuple[int, ...]) -> Order:
    """The axes by falling stride. Those of length 1 stay where they are."""
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    moved = dict(zip(axes, sorted(axes, key=lambda axis: -abs(strides[axis])), strict=True))
    return None if list(moved.values()) == axes else tuple(moved.get(axis, axis) for axis in range(len(shape)))


def geometry(array: Any) -> Layout:
    """The layout of a lazy array, or of anything that NumPy takes as an array."""
    layout: Layout | None = dense((), np.dtype(int)) if type(array) is Guarded else getattr(array, "_layout", None)
    return layout if type(layout) is Layout else layout_of(np.asarray(array))


def order_of(array: object, order: str | None = "K") -> Order:
    """The order of a copy of `array`."""
    layout = geometry(array)
    match "K" if order is None else str(order).upper():
        case "K":
            return stride_order(layout.shape, layout.strides)
        case "C":
            return None
        case "A" | "F" as letter:
            return tuple(reversed(range(len(layout.shape)))) if letter == "F" or is_only_fortran(layout) else None
    raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")


def common_order(*operands: object) -> Order:
    """The order of an element-wise result. The operands must broadcast together."""
    return _iteration_order(tuple([geometry(x) for x in operands if type(x) not in (bool, int, float)]))


@cached
def _iteration_order(layouts: tuple[Layout, ...]) -> Order:
    if all(stride_order(layout.shape, layout.strides) is None for layout in layouts):
        return None
    operands = [*map(miniature, layouts), None]
    result = np.nditer(operands, ["zerosize_ok"], op_dtypes=[*[None] * len(layouts), np.uint8]).operands[-1]
    return stride_order(result.shape, result.strides)


def reduced_order(array: object, axes: Sequence[int], keepdims: bool = False, where: object = True) -> Order:
    """The order of the result of a reduction."""
    order = common_order(array, where)
    if order is None or keepdims:
        return order
    kept = sorted(set(order) - set(axes))
    return tuple(kept.index(axis) for axis in order if axis in kept)


def intersect(first: Layout, second: Layout) -> bool:
    """Whether two views of one array share a byte. Where their sizes are named, they are taken to."""
    if are_same(first[:3], second[:3]) or has_names(first) or has_names(second):
        return bool(first.size)
    start = np.zeros(1, np.uint8)
    return overlap(window(start, first), window(start, second))


def is_dense(layout: Layout) -> bool:
    """Whether the layout is that of a new array, in some order of the axes."""
    wanted = dense(layout.shape, layout.dtype, stride_order(layout.shape, layout.strides)).strides
    return not layout.size or all(
        size == 1 or a == b for size, a, b in zip(layout.shape, layout.strides, wanted, strict=True)
    )
